// Charts over time. Plotly is large, so it is fetched only once there is something to draw.

import { h } from "./dom.js";
import { legend } from "./parts.js";

let loading;

export const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function plotly() {
  loading ??= new Promise((resolve) => {
    const script = h("script", { src: "ui/plotly.min.js" });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => resolve((loading = undefined)); // The next update tries again.
    document.head.append(script);
  });
  return loading;
}

/** `lines` are `[colour, name, values]`. */
export function chart(timesMs, lines, { format = ",~r", top } = {}) {
  if (timesMs.length < 2) return h("div.chart.blank", "The first measurements take a few seconds.");
  const paint = async (element) => {
    const drawn = JSON.stringify([timesMs.at(-1), timesMs[0], colour("ink"), element.clientWidth]);
    const library = await plotly();
    if (!library || !element.isConnected || element.drawn === drawn || element.matches(":hover"))
      return;
    element.drawn = drawn;
    const times = timesMs.map((atMs) => new Date(atMs));
    const highest = top ?? Math.max(1, ...lines.flatMap(([, , values]) => values));
    const shape = layout(element, format, highest, timesMs.at(-1) - timesMs[0]);
    library.react(
      element,
      lines.map((line) => trace(times, line, !top)),
      shape,
      { displayModeBar: false },
    );
  };
  const label = lines.map(([, name, values]) => `${name}: now ${values.at(-1)}`).join(", ");
  return h(
    "figure",
    { role: "img", "aria-label": label },
    h("div.chart.painted", { key: "plot", paint }),
    legend(lines.map(([kind, name]) => [kind, name])),
  );
}

function trace(x, [kind, name, y], filled) {
  return {
    x,
    y,
    name: name.replace(/[<>&]/g, ""), // Plotly reads a few HTML tags in names.
    mode: "lines",
    line: { color: colour(kind), width: 2 },
    fill: filled ? "tozeroy" : "none",
    fillcolor: `${colour(kind)}1c`,
  };
}

function layout(element, tickformat, highest, spanMs) {
  const axis = {
    fixedrange: true,
    zeroline: false,
    gridcolor: colour("line"),
    ticklabelstandoff: 5,
  };
  return {
    width: element.clientWidth,
    height: element.clientHeight,
    margin: { l: 50, r: 16, t: 8, b: 26 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: colour("sans"), size: 11, color: colour("muted") },
    showlegend: false,
    dragmode: false,
    hovermode: "x unified",
    hoverlabel: {
      bgcolor: colour("card"),
      bordercolor: colour("line"),
      font: { color: colour("ink") },
    },
    xaxis: {
      ...axis,
      showgrid: false,
      nticks: 5,
      tickformat: spanMs < 300_000 ? "%H:%M:%S" : "%H:%M",
    },
    yaxis: { ...axis, nticks: 5, tickformat, range: [0, highest * 1.05] },
  };
}
