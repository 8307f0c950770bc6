"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"];
const [BLUE, VERMILION, GREEN, PURPLE, , SKY] = COLOURS;
const STEPS = [
  "constraint nodes sum what the message nodes sent",
  "message nodes sum what the constraint nodes sent",
  "message nodes set their estimates",
];
const SHOWN_STATE = ["residual", "estimate"];
const EDGES_LISTED = 8;

// ---- The trace

function fromHalf(bits) {
  const exponent = (bits >> 10) & 31, fraction = (bits & 1023) / 1024;
  return (bits >> 15 ? -1 : 1) * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
}

function unpack(packed) {
  if (!packed) return null;
  const text = atob(packed.base64), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const shares = packed.bytes === 2
    ? Float32Array.from(new Uint16Array(bytes.buffer), fromHalf)
    : new Float32Array(bytes.buffer);
  return Object.assign(Float64Array.from(shares, (share) => share * packed.peak), { peak: packed.peak });
}

const unpackAll = (named) => Object.fromEntries(Object.entries(named).map(([k, v]) => [k, unpack(v)]));
const layers = data.layers.map((layer) => (
  { ...layer, size: layer.nodes.length, states: unpackAll(layer.states), onEdges: unpack(layer.onEdges) }));
const curves = unpackAll(data.curves);
const [weights, threshold, trueError, cue, truth, recalled] =
  ["weights", "threshold", "trueError", "cue", "truth", "recalled"].map((name) => unpack(data[name]));
const lastRow = data.rounds.length - 1;
const view = { row: 0, step: 3, travelled: 1, side: 1, node: 0, playing: false };

const hasSteps = (row) => row > 0 && data.rounds[row] - data.rounds[row - 1] === 1;
const edgeAt = data.weightPlaces && new Map(data.weightPlaces.map((place, edge) => [place, edge]));
function weight(constraint, message) {
  const place = constraint * layers[1].size + message;
  return weights[edgeAt ? edgeAt.get(place) : place] ?? 0;
}

// The row that holds a state's present value: the one before, until its step has run.
function rowOf(side, name) {
  const step = side === 0 ? 1 : name === "potential" ? 2 : 3;
  const done = view.step > step || (view.step === step && view.travelled >= 1);
  return done ? view.row : view.row - 1;
}
const now = (side, name, node) => layers[side].states[name][rowOf(side, name) * layers[side].size + node];
// What an edge carries from that layer.
function carried(side, constraint, message) {
  const { onEdges, sends } = layers[side];
  if (!onEdges) return weight(constraint, message) * now(side, sends, side ? message : constraint);
  return onEdges[rowOf(side, sends) * edgeAt.size + edgeAt.get(constraint * layers[1].size + message)];
}
const format = (value, digits) => String(Number(value.toPrecision(digits)).toExponential())
  .replace(/.*e[+-][0-3]$/, (text) => Number(text));

// ---- Drawing

function surface(id) {
  const canvas = byId(id), ratio = window.devicePixelRatio || 1;
  const width = canvas.clientWidth, height = canvas.clientHeight;
  canvas.width = width * ratio;
  canvas.height = height * ratio;
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return { pen, width, height };
}

function write(pen, text, x, y, align = "left", colour = "#222") {
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

function line(pen, points, colour, width = 1, dashes = []) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.setLineDash(dashes);
  pen.stroke();
  pen.setLineDash([]);
}

function dot(pen, x, y, radius, fill, stroke) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: fill, strokeStyle: stroke, lineWidth: 1.2 });
  if (fill) pen.fill();
  if (stroke) pen.stroke();
}

// `share` runs from -1 to 1. Residuals are purple to orange, estimates blue to red.
function shade(side, share) {
  const ends = side ? [[33, 102, 172], [178, 24, 43]] : [[84, 39, 136], [200, 100, 6]];
  const depth = Math.min(Math.abs(share), 1);
  return `rgb(${ends[+(share > 0)].map((end) => Math.round(247 + (end - 247) * depth))})`;
}

function colourOf(side, node) {
  const share = now(side, SHOWN_STATE[side], node) / layers[side].states[SHOWN_STATE[side]].peak;
  return shade(side, side ? share : Math.sign(share) * Math.log10(1 + 99 * Math.abs(share)) / 2);
}

function heading(pen, side, y, width) {
  const peak = format(layers[side].states[SHOWN_STATE[side]].peak, 2), left = width - 150;
  write(pen, layers[side].name.replace("node", "nodes"), 0, y);
  for (let i = 0; i < 100; i++) {
    pen.fillStyle = shade(side, i / 49.5 - 1);
    pen.fillRect(left + i, y - 5, 1.5, 10);
  }
  write(pen, `${SHOWN_STATE[side]}${side ? "" : " (log scale)"}   -${peak}`, left - 5, y, "right");
  write(pen, peak, left + 105, y);
}

function extent(...arrays) {
  let low = Infinity, high = -Infinity;
  for (const array of arrays) for (const value of array || []) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low < high ? [low, high] : low === high ? [low - 1, high + 1] : [-1, 1];
}

// Draws axes and a legend, and returns the maps from data to pixels.
function chart(id, xRange, yRange, xName, legend, yText = (y) => format(y, 2)) {
  const { pen, width, height } = surface(id);
  let [at, top] = [56, 9];
  for (const [name, colour] of legend) {
    const needed = pen.measureText(name).width + 26;
    if (at + needed > width) [at, top] = [56, top + 14];
    line(pen, [[at, top], [at + 12, top]], colour, 4);
    write(pen, name, at + 16, top);
    at += needed;
  }
  const [left, right, upper, lower] = [56, width - 16, top + 16, height - 24];
  const x = (value) => left + (right - left) * (value - xRange[0]) / (xRange[1] - xRange[0] || 1);
  const y = (value) => lower - (lower - upper) * (value - yRange[0]) / (yRange[1] - yRange[0]);
  line(pen, [[left, upper], [left, lower], [right, lower]], "#999");
  for (const value of yRange) write(pen, yText(value), left - 5, y(value), "right");
  if (yRange[0] < 0 && y(yRange[0]) - y(0) > 12 && y(0) - y(yRange[1]) > 12) write(pen, yText(0), left - 5, y(0), "right");
  write(pen, String(Math.ceil(xRange[0])), left, lower + 12);
  write(pen, Math.floor(xRange[1]).toLocaleString("en"), right, lower + 12, "right");
  write(pen, xName, (left + right) / 2, lower + 12, "center");
  return { pen, x, y, upper, lower };
}

// Where the nodes are: two rows for a small graph, and two grids of cells for a large one.
function placing(width, height) {
  if (data.small) {
    return layers.map((layer, side) => ({
      radius: Math.min(15, 0.42 * (width - 72) / layer.size),
      at: (node) => [56 + (width - 72) * (node + 0.5) / layer.size, side ? height - 62 : 62],
    }));
  }
  let cell = 28;
  const rows = (layer) => Math.ceil(layer.size / Math.floor(width / cell));
  while ((rows(layers[0]) + rows(layers[1])) * cell > height - 56 && cell > 2) cell -= 1;
  const columns = Math.floor(width / cell);
  return [24, 54 + rows(layers[0]) * cell].map((top) => ({
    top,
    radius: cell / 2 - 0.5,
    at: (node) => [(node % columns + 0.5) * cell, top + (Math.floor(node / columns) + 0.5) * cell],
  }));
}

function drawEdges(pen, places) {
  const from = +(view.step === 1);
  const largest = layers[from].onEdges?.peak ?? layers[from].states[layers[from].sends].peak * weights.peak;
  for (let i = 0; i < layers[0].size; i++) for (let j = 0; j < layers[1].size; j++) {
    const w = weight(i, j), nodes = [i, j];
    if (!w) continue;
    const ends = nodes.map((node, side) => places[side].at(node));
    const colour = nodes[view.side] === view.node ? "#444" : "#99999966";
    line(pen, ends, colour, 0.4 + 1.6 * Math.abs(w) / weights.peak, w < 0 ? [4, 3] : []);
    if (view.travelled < 1) {
      const [x, y] = [0, 1].map((k) => ends[from][k] + view.travelled * (ends[1 - from][k] - ends[from][k]));
      dot(pen, x, y, 6 * (Math.abs(carried(from, i, j)) / largest) ** 0.25, GREEN);
    }
  }
}

function drawNetwork() {
  const { pen, width, height } = surface("network"), places = placing(width, height);
  if (data.small) drawEdges(pen, places);
  layers.forEach((layer, side) => {
    const { radius, at, top } = places[side];
    heading(pen, side, data.small ? (side ? height - 10 : 10) : top - 12, width);
    for (let node = 0; node < layer.size; node++) {
      const [x, y] = at(node), square = [x - radius, y - radius, 2 * radius, 2 * radius];
      Object.assign(pen, { fillStyle: colourOf(side, node), strokeStyle: "#222", lineWidth: 1 });
      if (data.small && side) dot(pen, x, y, radius, pen.fillStyle, "#222");
      else pen.fillRect(...square);
      if (!data.small) continue;
      if (!side) pen.strokeRect(...square);
      const room = Math.max(2, Math.floor((width - 72) / layer.size / 7.5)), label = layer.labels[node];
      write(pen, label.length > room ? label.slice(0, room - 1) + "…" : label, x, y + (side ? 28 : -28), "center");
    }
  });
  const { radius, at } = places[view.side];
  dot(pen, ...at(view.node), radius + 3, null, "#000");
}

function drawPotentials() {
  const { size, states } = layers[1];
  const limit = Math.max(states.estimate.peak, states.potential?.peak ?? 0, trueError?.peak ?? 0);
  const legend = [[threshold, "threshold", "#ddd"], [states.potential, "potential", SKY],
    [true, "estimate", "#222"], [trueError, "true error", VERMILION]];
  const { pen, x, y } = chart("detail", [-0.5, size - 0.5], [-limit, limit], "message node",
    legend.filter(([present]) => present).map((entry) => entry.slice(1)));
  const pitch = x(1) - x(0);
  for (let j = 0; j < size; j++) {
    const level = Math.min(threshold?.[view.row * size + j] ?? 0, limit);
    line(pen, [[x(j), y(-level)], [x(j), y(level)]], "#ddd", pitch);
    if (states.potential) line(pen, [[x(j), y(0)], [x(j), y(now(1, "potential", j))]], SKY, pitch / 2);
    if (trueError) dot(pen, x(j), y(trueError[j]), 6, null, VERMILION);
    dot(pen, x(j), y(now(1, "estimate", j)), 3, "#222");
  }
}

function drawImages(images) {
  const { pen, width, height } = surface("detail"), [rows, columns] = data.shape, [low, high] = extent(cue, truth);
  const zoom = Math.min((width - 30) / images.length / columns, (height - 44) / rows);
  images.forEach(([name, values], place) => {
    const picture = new ImageData(columns, rows), left = place * (columns * zoom + 10);
    values.forEach((value, i) => {
      const grey = 255 * (value - low) / (high - low);
      picture.data.set(Number.isNaN(value) ? [230, 159, 0, 255] : [grey, grey, grey, 255], 4 * i);
    });
    const small = new OffscreenCanvas(columns, rows);
    small.getContext("2d").putImageData(picture, 0, 0);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(small, left, 20, columns * zoom, rows * zoom);
    write(pen, name, left, 10);
  });
  write(pen, `black is ${format(low, 3)}, white is ${format(high, 3)}`, 0, rows * zoom + 32);
}

function drawSignal() {
  const start = rowOf(1, "estimate") * cue.length, message = recalled.subarray(start, start + cue.length);
  const series = [["cue", cue, VERMILION], ["stored", truth, "#bbb"], ["recalled", message, BLUE]].filter((s) => s[1]);
  if (data.shape) return drawImages(series);
  const range = extent(cue, truth, recalled.subarray(lastRow * cue.length));
  const { pen, x, y } = chart("detail", [0, cue.length - 1], range, "entry", series.map((s) => [s[0], s[2]]));
  cue.forEach((value, i) => dot(pen, x(i), y(value), 1.8, VERMILION));
  for (const [name, values, colour] of series.slice(1)) {
    line(pen, Array.from(values, (value, i) => [x(i), y(value)]), colour, name === "stored" ? 2.5 : 0.8);
  }
}

function drawByRound(id, rounds, series, range, yText) {
  const legend = series.map(([name, , colour]) => [name, colour]);
  const last = rounds.at(-1), long = last > 500;
  const { pen, x: place, y, upper, lower } = chart(id, [0, last], range, long ? "round (log scale)" : "round", legend, yText);
  const x = (round) => place(long ? last * Math.log1p(round) / Math.log1p(last) : round);
  line(pen, [[x(data.rounds[view.row]), upper], [x(data.rounds[view.row]), lower]], "#bbb");
  for (const [, values, colour] of series) line(pen, rounds.map((round, i) => [x(round), y(values[i])]), colour, 1.8);
}

function fillTable(id, header, rows) {
  const table = byId(id);
  table.replaceChildren();
  [header, ...rows].forEach((cells, index) => {
    const row = table.insertRow();
    for (const text of cells) row.appendChild(document.createElement(index ? "td" : "th")).textContent = text;
  });
}

function describeNode() {
  const { side, node } = view, { states, size } = layers[side], other = layers[1 - side];
  const names = Object.keys(states);
  fillTable("state", ["state", "value"], names.map((name) => [name, format(now(side, name, node), 6)]));
  const series = names.map((name, i) => [name, data.rounds.map((_, row) => states[name][row * size + node]), COLOURS[i % 6]]);
  drawByRound("history", data.rounds, series, extent(...series.map((s) => s[1])));
  const edges = other.labels
    .map((label, k) => ({ label, ends: side ? [k, node] : [node, k] }))
    .filter(({ ends }) => weight(...ends))
    .map(({ label, ends }) => ({ label, w: weight(...ends), incoming: carried(1 - side, ...ends), outgoing: carried(side, ...ends) }))
    .sort((a, b) => Math.abs(b.incoming) - Math.abs(a.incoming));
  const digits = data.weights.bytes === 2 ? 3 : 4;
  fillTable("edges", ["edge to", "weight", "coming in", "going out"], edges.slice(0, EDGES_LISTED).map(
    ({ label, w, incoming, outgoing }) => [label, ...[w, incoming, outgoing].map((v) => format(v, digits))]));
  byId("edge-note").textContent = `${Math.min(edges.length, EDGES_LISTED)} of ${layers[side].degrees[node]} edges, ` +
    "largest incoming first. " + (other.edgeName
      ? `Each edge has its own messages: ${other.edgeName} coming in, ${layers[side].edgeName} going out.`
      : "A message is the weight times what the node sent.");
}

function draw() {
  const [round, last] = [view.row, lastRow].map((row) => data.rounds[row].toLocaleString("en"));
  const step = hasSteps(view.row) ? `, step ${view.step}: ${STEPS[view.step - 1]}` : "";
  byId("moment").textContent = `round ${round} of ${last}${step}`;
  byId("slider").value = view.row;
  byId("play").textContent = view.playing ? "Pause" : "Play";
  drawNetwork();
  if (recalled && (data.shape || !data.small)) drawSignal();
  else drawPotentials();
  const series = Object.entries(curves).map(([name, values], i) => [`${name} / start`, values, [PURPLE, BLUE][i]]);
  const [low, high] = extent(...Object.values(curves));
  drawByRound("curves", data.curveRounds, series, [Math.floor(low), Math.ceil(high)],
    (power) => (power ? `1e${power}` : "1"));
  describeNode();
}

// ---- Controls

function goTo(row, step = 3) {
  view.row = Math.max(0, Math.min(lastRow, row));
  Object.assign(view, { step: hasSteps(view.row) ? step : 3, travelled: 1 });
}

function moveStep(by) {
  const step = view.step + by;
  if (step > 3) view.row < lastRow && goTo(view.row + 1, 1);
  else if (step < 1 || !hasSteps(view.row)) goTo(view.row - 1);
  else goTo(view.row, step);
}

let lastTick = 0;
function tick(time) {
  if (!view.playing) return;
  const elapsed = time - lastTick, slow = data.small && view.row < 6;
  if (view.travelled < 1) {
    view.travelled = Math.min(1, elapsed / 600);
  } else if (view.row === lastRow && view.step === 3) {
    view.playing = false;
  } else if (elapsed > (slow ? 900 : 80)) {
    if (slow || view.step < 3) moveStep(1);
    else goTo(view.row + 1);
    view.travelled = slow && view.step < 3 ? 0 : 1;
    lastTick = time;
  }
  draw();
  requestAnimationFrame(tick);
}

function togglePlay() {
  Object.assign(view, { playing: !view.playing, travelled: 1 });
  if (view.playing && view.row === lastRow) goTo(0);
  if (view.playing) requestAnimationFrame(tick);
}

function choose(side, node) {
  Object.assign(view, { side, node });
  byId("layer").value = side;
  byId("node").replaceChildren(...layers[side].labels.map((label, index) => new Option(label, index)));
  byId("node").value = node;
}

function chooseNearest({ offsetX, offsetY, target }) {
  const places = placing(target.clientWidth, target.clientHeight);
  const all = layers.flatMap((layer, side) => layer.nodes.map((_, node) => {
    const [x, y] = places[side].at(node);
    return { side, node, distance: Math.hypot(x - offsetX, y - offsetY) };
  }));
  const { side, node } = all.reduce((a, b) => (b.distance < a.distance ? b : a));
  choose(side, node);
}

const KEYS = {
  " ": togglePlay,
  ArrowRight: () => goTo(view.row + (view.step === 3)),
  ArrowLeft: () => goTo(view.row - 1),
  ArrowDown: () => moveStep(1),
  ArrowUp: () => moveStep(-1),
  Home: () => goTo(0),
  End: () => goTo(lastRow),
};

function on(target, type, action) {
  target.addEventListener(type, (event) => { action(event); draw(); });
}
on(byId("play"), "click", togglePlay);
on(byId("back"), "click", KEYS.ArrowUp);
on(byId("forward"), "click", KEYS.ArrowDown);
on(byId("slider"), "input", (event) => goTo(+event.target.value));
on(byId("layer"), "change", (event) => choose(+event.target.value, 0));
on(byId("node"), "change", (event) => choose(view.side, +event.target.value));
on(byId("network"), "click", chooseNearest);
on(window, "resize", () => {});
on(window, "keydown", (event) => {
  const native = event.target.matches?.(event.key === " " ? "select, button" : "select");
  if (!KEYS[event.key] || native || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
});

document.title = byId("title").textContent = data.title;
byId("slider").max = lastRow;
choose(1, 0);
draw();
