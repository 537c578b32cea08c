// Draws the charts from the figures that the page holds: one entry for each configuration.
const results = JSON.parse(document.getElementById("figures").textContent);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const translucent = (name, alpha) => {
  const [red, green, blue] = colour(name).match(/\w\w/g).map((hex) => parseInt(hex, 16));
  return `rgba(${red},${green},${blue},${alpha})`;
};
const PALETTE = ["#2f6fde", "#d98a14", "#1a9c60", "#d1453d", "#8a5cd6", "#15a0b0", "#d4569f",
  "#8a6a48", "#7f8a99", "#9aa11c"];
const SETTINGS = { displayModeBar: false, responsive: true };

function timeUnit(longestSeconds) {
  const units = [["d", 86400], ["h", 3600], ["min", 60]];
  return units.find(([, size]) => longestSeconds >= 3 * size) ?? ["s", 1];
}

function layout(xaxis, yaxis, more) {
  const axis = { gridcolor: colour("--line"), zeroline: false, automargin: true, ticklabelstandoff: 6 };
  return {
    margin: { l: 10, r: 16, t: 6, b: 24 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: "system-ui, sans-serif", size: 12, color: colour("--muted") },
    hovermode: "x unified",
    hoverlabel: { bgcolor: colour("--card"), font: { color: colour("--text") } },
    showlegend: false,
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
    ...more,
  };
}

function drawUsage(element, resource) {
  const queue = element.dataset.queue;
  const usage = results[element.dataset.result].usage[queue];
  const series = usage.series[resource];
  const endSeconds = Math.max(1, ...results.map((result) => result.usage.root.times.at(-1)));
  const [unit, size] = timeUnit(endSeconds);
  const x = usage.times.map((time) => time / size);
  const area = (name, y, variable, fill) => ({
    name, x, y, fill, mode: "lines", fillcolor: translucent(variable, 0.22),
    line: { shape: "hv", width: 1.5, color: colour(variable) },
  });
  const level = (name, value, variable, dash) => ({
    name, x: [0, endSeconds / size], y: [value, value], mode: "lines", hoverinfo: "skip",
    line: { dash, width: 1.5, color: colour(variable) },
  });
  const demand = series.used.map((used, index) => used + series.waiting[index]);
  const traces = [
    { ...area("used and waiting", demand, "--waiting", "tonexty"), line: { shape: "hv", width: 0 } },
  ];
  traces.unshift(area("used", series.used, "--used", "tozeroy"));
  if ("guaranteed" in series) traces.push(level("guarantee", series.guaranteed, "--good", "dash"));
  if ("maximum" in series) traces.push(level("maximum", series.maximum, "--bad", "dot"));

  // Configurations share a scale. A backlog far above the limits would flatten all else.
  const peers = results.map((result) => result.usage[queue]?.series[resource]).filter(Boolean);
  const highest = (values) => Math.max(0, ...peers.flatMap(values));
  const held = highest((peer) => [...peer.used, peer.guaranteed ?? 0, peer.maximum ?? 0]);
  const wanted = highest((peer) => peer.used.map((used, index) => used + peer.waiting[index]));
  const top = 1.08 * (held ? Math.max(held, Math.min(wanted, 2 * held)) : wanted || 1);
  Plotly.react(element, traces, layout(
    { ticksuffix: ` ${unit}`, range: [0, endSeconds / size], hoverformat: ".4~r" },
    { title: { text: series.unit }, range: [0, top], hoverformat: ",.4~r" },
  ), SETTINGS);
}

function drawWaits(element) {
  const queues = [...new Set(results.flatMap((result) => Object.keys(result.waits)))].sort();
  const longest = Math.max(1, ...results.flatMap(({ waits }) => Object.values(waits).flat()));
  const [unit, size] = timeUnit(longest);
  const traces = Object.entries(results[element.dataset.result].waits).map(([queue, waits]) => ({
    name: queue,
    x: waits.map((_, index) => (100 * index) / (waits.length - 1)),
    y: waits.map((wait) => wait / size),
    mode: "lines",
    line: { width: 2, color: PALETTE[queues.indexOf(queue) % PALETTE.length] },
  }));
  Plotly.react(element, traces, layout(
    { ticksuffix: "%", range: [0, 100], title: { text: "share of the queue's pods" } },
    { ticksuffix: ` ${unit}`, range: [-0.02, 1.05].map((end) => (end * longest) / size),
      hoverformat: ".3~r" },
    { showlegend: true, legend: { orientation: "h", y: 1, yanchor: "bottom" } },
  ), SETTINGS);
}

const buttons = [...document.querySelectorAll("button[data-resource]")];

function draw(chosen) {
  for (const button of buttons) button.setAttribute("aria-pressed", button === chosen);
  for (const chart of document.querySelectorAll(".usage")) drawUsage(chart, chosen.dataset.resource);
  document.querySelectorAll(".waits").forEach(drawWaits);
}

for (const button of buttons) button.addEventListener("click", () => draw(button));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
  draw(buttons.find((button) => button.getAttribute("aria-pressed") === "true")));
draw(buttons[0]);
