// The two layers: as a graph if they are small, and otherwise as two grids of cells.

// From the most negative to the most positive: residuals purple to orange, estimates blue to red.
const SHADES = [[[84, 39, 136], [200, 100, 6]], [[33, 102, 172], [178, 24, 43]]].map((ends) =>
  Array.from({ length: 201 }, (_, k) => ends[+(k > 100)].map((end) => Math.round(240 + (end - 240) * Math.abs(k - 100) / 100))));
const DEAD = channels(INK), BLANK = [255, 255, 255];
let nodeAt = () => null, potentialAt = () => 0;

function shades(side) {
  const values = stateNow(side, SHOWN[side]), { limit, died } = stageNow().layers[side];
  return values.map((value, place) => {
    const share = Number.isNaN(value) ? 1 : clamp(value / limit, -1, 1);
    const depth = side ? share : Math.sign(share) * Math.log10(1 + 99 * Math.abs(share)) / 2;
    return died && deadSince(side, place) ? NaN : Math.round(100 * depth);
  });
}
const colourOf = (side, shade) => (Number.isNaN(shade) ? DEAD : SHADES[side][100 + shade]);

function drawEdges(pen, at) {
  const layers = layersNow(), from = +(view.step === 1), edges = [];
  for (let edge = 0; edge < layers[0].ends.size; edge++) {
    const places = endsOf(edge).map((node, side) => layers[side].places[node]);
    if (places[0] >= 0) edges.push({ edge, places, weight: weightOf(1, edge), sent: [0, 1].map((side) => carried(side, edge)) });
  }
  const largest = (size) => Math.max(...edges.map((edge) => Math.abs(size(edge)) || 0));
  const strongest = largest((edge) => edge.weight), loudest = largest((edge) => edge.sent[from].value);
  const faint = `rgba(130, 130, 130, ${Math.min(0.5, 5 / Math.sqrt(edges.length))})`;
  for (const { places, weight, sent } of edges) {
    const ends = places.map((place, side) => at(side, place)), isChosen = places[view.side] === view.place;
    const along = (side, share) => [0, 1].map((k) => ends[side][k] + share * (ends[1 - side][k] - ends[side][k]));
    line(pen, ends, isChosen ? BLUE : faint, 0.4 + 1.6 * Math.abs(weight) / strongest, weight < 0 ? [4, 3] : []);
    for (const side of view.step === 3 ? [0, 1] : [from]) {
      const { value, lost } = sent[side];
      if (!value) continue;
      if (lost && view.travelled > 1 / 3) cross(pen, ...along(side, 1 / 3), edges.length > 200 ? 2 : 3.5, VERMILION);
      else if (view.travelled < 1) dot(pen, ...along(side, view.travelled), 5 * Math.sqrt(Math.abs(value) / loudest), GREEN);
    }
  }
}

// As many labels as fit side by side, each cut to at most about ten letters.
function drawLabels(pen, layer, x, y) {
  const texts = Array.from(layer.nodes, (_, place) => layer.label(place)).map((text) => (text.length > 10 ? `${text.slice(0, 9)}…` : text));
  const room = Math.max(...texts.map((text) => pen.measureText(text).width)) + 6, width = pen.canvas.clientWidth;
  let free = 0;
  texts.forEach((text, place) => {
    if (x(place) - room / 2 < free - 3 || x(place) + room / 2 > width + 3) return;
    write(pen, text, x(place), y, "center");
    free = x(place) + room / 2 + 3;
  });
}

function drawGraph() {
  const height = 270, { pen, width } = surface(byId("network"), height), layers = layersNow();
  const at = (side, place) => [8 + (width - 16) * (place + 0.5) / layers[side].size, side ? height - 36 : 36];
  drawEdges(pen, at);
  layers.forEach((layer, side) => {
    const radius = Math.min(13, 0.42 * (width - 16) / layer.size);
    shades(side).forEach((shade, place) => {
      const [x, y] = at(side, place), square = [x - radius, y - radius, 2 * radius, 2 * radius];
      Object.assign(pen, { fillStyle: `rgb(${colourOf(side, shade)})`, strokeStyle: INK, lineWidth: 1 });
      if (side) dot(pen, x, y, radius, pen.fillStyle, INK);
      else for (const paint of [pen.fillRect, pen.strokeRect]) paint.apply(pen, square);
      if (Number.isNaN(shade)) cross(pen, x, y, radius / 2, "#fff");
    });
    drawLabels(pen, layer, (place) => at(side, place)[0], side ? height - 8 : 8);
    if (side === view.side) dot(pen, ...at(side, view.place), (side ? 1 : 1.4) * radius + 3, null, BLUE);
  });
  nodeAt = (x, y) => {
    const side = +(y > height / 2), { size } = layers[side];
    return [side, clamp(Math.floor((x - 8) / (width - 16) * size), 0, size - 1)];
  };
}

// Returns how many nodes share a cell, which then shows the largest of their values.
function drawGrids() {
  const layers = layersNow(), width = byId("network").clientWidth, nodes = layers[0].size + layers[1].size;
  const cell = clamp(Math.floor(Math.sqrt(220 * width / nodes)), 2, 22), columns = Math.floor(width / cell);
  const share = Math.ceil(nodes / (columns * 300 / cell));
  const rows = layers.map((layer) => Math.ceil(layer.size / share / columns)), tops = [3, 17 + rows[0] * cell];
  const { pen } = surface(byId("network"), tops[1] + rows[1] * cell + 3);
  const shown = layers.map((layer, side) => {
    const values = shades(side), places = new Int32Array(rows[side] * columns).fill(-1);
    values.forEach((shade, place) => {
      const k = Math.floor(place / share), best = values[places[k]];
      if (places[k] < 0 || Number.isNaN(best) || Math.abs(shade) > Math.abs(best)) places[k] = place;
    });
    const bottom = tops[side] + rows[side] * cell;
    drawPixels(pen, [rows[side], columns], (k) => (places[k] < 0 ? BLANK : colourOf(side, values[places[k]])),
      0, tops[side], columns * cell, rows[side] * cell);
    if (cell > 5) {
      for (let x = 0; x <= columns * cell; x += cell) line(pen, [[x, tops[side]], [x, bottom]], "#fff");
      for (let y = tops[side]; y <= bottom; y += cell) line(pen, [[0, y], [width, y]], "#fff");
    }
    return places;
  });
  const k = Math.floor(view.place / share);
  dot(pen, (k % columns + 0.5) * cell, tops[view.side] + (Math.floor(k / columns) + 0.5) * cell, cell / 2 + 3, null, BLUE);
  nodeAt = (x, y) => {
    const side = +(y >= tops[1]), place = shown[side][Math.floor((y - tops[side]) / cell) * columns + Math.floor(x / cell)];
    return place >= 0 ? [side, place] : null;
  };
  return share;
}

function drawNetwork() {
  const stage = stageNow(), share = data.small ? drawGraph() : drawGrids();
  layersNow().forEach((layer, side) => {
    const limit = format(stage.layers[side].limit, 2), colours = [0, 100, 200].map((k) => `rgb(${SHADES[side][k]})`);
    legend(byId(`legend-${side}`), [
      element("b", `${side ? "Below" : "Above"}: ${layer.name.replace("node", "nodes")}`),
      colourBar(side ? "estimate" : "residual (log scale)", `-${limit}`, limit, colours),
    ]);
  });
  legend(byId("network-legend"), [
    ...(data.small
      ? [["━", GREY, "edge (wide: strong)"], ["╍", GREY, "negative edge"], ["●", GREEN, "message on its way, by size"]]
      : [["■", GREY, share > 1 ? `the largest of ${count(share)} nodes, row by row` : "a node, row by row"]]),
    data.small && stage.drop > 0 && ["✕", VERMILION, "lost message"],
    stage.layers[0].died && ["■", INK, "dead node"],
    ["○", BLUE, "inspected"],
  ]);
}

function drawPotentials() {
  const stage = stageNow(), layer = layersNow()[1], { pen, width } = surface(byId("potentials"), 170);
  const potentials = stage.layers[1].states.potential && stateNow(1, "potential");
  const errors = stage.goals[1]?.row(moments[view.moment].cue), levels = stage.threshold?.row(stage.rowOf.get(ownRound()));
  const limit = Math.max(stage.potentialLimit, ...(stage.goals[1]?.all() ?? []).map(Math.abs));
  const { x, y, valueAt } = axes(pen, width, 10, 144, [-0.5, layer.size - 0.5], [-limit, limit]), pitch = x(1) - x(0);
  stateNow(1, "estimate").forEach((estimate, j) => {
    if (levels) line(pen, [[x(j), y(-levels[j])], [x(j), y(levels[j])]], FAINT, pitch);
    if (potentials) line(pen, [[x(j), y(0)], [x(j), y(potentials[j])]], SKY, pitch / 2);
    if (errors) dot(pen, x(j), y(errors[j]), Math.min(6, pitch / 2), null, VERMILION);
    dot(pen, x(j), y(estimate), Math.min(3, pitch / 4), INK);
  });
  drawLabels(pen, layer, x, 160);
  legend(byId("potentials-legend"), [levels && ["■", FAINT, "threshold"], potentials && ["▮", SKY, "potential"],
    ["●", INK, "estimate"], errors && ["○", VERMILION, "true error"]]);
  potentialAt = (pixel) => clamp(Math.round(valueAt(pixel)), 0, layer.size - 1);
}
