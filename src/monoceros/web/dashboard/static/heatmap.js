// Every node as one cell of a canvas. Arrow keys move among them, and Enter opens one.

import { colour } from "./charts.js";
import { h } from "./dom.js";
import { href } from "./route.js";

const TARGET_HEIGHT = 300;
const CELL_PIXELS = { least: 6, most: 56 };
const STEPS = 5;
const MARKS = { c: ", cordoned", u: ", has room that is free but unusable", "-": "" };

let chosen = "";

export function heatMap(map) {
  const paint = (element) => {
    if (!element.firstChild) {
      const label = "Heat map of the nodes. Arrow keys move, and Enter opens a node.";
      element.append(
        h("canvas", { tabindex: 0, role: "application", "aria-label": label }),
        h("p.readout", { "aria-live": "polite" }),
      );
    }
    show(element, map);
  };
  return h("div.heatmap.painted", { key: "heatmap", paint });
}

function show(element, map) {
  const [canvas, readout] = element.children;
  const grid = gridOf(canvas.clientWidth, map.names.length);
  const index = map.names.indexOf(chosen);
  draw(canvas, map, grid, index);
  readout.textContent =
    index < 0 ? "Point at a node, or click it to see its pods." : describe(map, index);

  const choose = (next) => {
    if (next === index || map.names[next] === undefined) return;
    chosen = map.names[next];
    show(element, map);
  };
  const open = (at) => map.names[at] !== undefined && location.assign(href("nodes", map.names[at]));
  const under = ({ offsetX, offsetY }) => {
    const column = Math.floor(offsetX / grid.cell);
    return column < grid.columns ? Math.floor(offsetY / grid.cell) * grid.columns + column : -1;
  };
  canvas.onpointermove = (event) => choose(under(event));
  canvas.onclick = (event) => open(under(event));
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -grid.columns, ArrowDown: grid.columns }[
      event.key
    ];
    if (event.key === "Enter") open(index);
    if (!step) return;
    event.preventDefault();
    choose(index < 0 ? 0 : index + step);
  };
}

function describe({ names, percent, marks }, index) {
  const use = percent[index] === null ? "has none of this resource" : `${percent[index]}% in use`;
  return `${names[index]}: ${use}${MARKS[marks[index]]}`;
}

function gridOf(width, count) {
  const ideal = Math.floor(Math.sqrt((width * TARGET_HEIGHT) / count));
  const cell = Math.max(CELL_PIXELS.least, Math.min(CELL_PIXELS.most, ideal));
  const columns = Math.max(1, Math.floor(width / cell));
  return { width, cell, columns, height: Math.ceil(count / columns) * cell };
}

function shade(percent, mark) {
  if (mark === "c") return "cordoned";
  if (percent === null) return "track";
  return percent > 100 ? "over" : `heat${Math.ceil((percent * STEPS) / 100)}`;
}

function draw(canvas, { percent, marks }, { width, height, cell, columns }, chosenIndex) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const side = cell - Math.max(1, Math.round(cell / 10));
  const corner = (index) => [(index % columns) * cell, Math.floor(index / columns) * cell];
  const cells = Map.groupBy(percent.keys(), (index) => shade(percent[index], marks[index]));
  for (const [name, indexes] of cells) {
    context.fillStyle = colour(name);
    context.beginPath();
    for (const index of indexes) context.roundRect(...corner(index), side, side, side / 7);
    context.fill();
  }
  context.fillStyle = colour("unusable");
  const dot = Math.max(3, side / 4);
  for (const { index } of marks.matchAll(/u/g)) {
    const [x, y] = corner(index);
    context.fillRect(x + (side - dot) / 2, y + (side - dot) / 2, dot, dot);
  }
  if (chosenIndex < 0) return;
  const [x, y] = corner(chosenIndex);
  context.strokeStyle = colour("ink");
  context.lineWidth = 2;
  context.strokeRect(x + 1, y + 1, side - 2, side - 2);
}
