// One node: its entry, its states, their history and its edges.

function fillTable(id, header, rows) {
  const table = byId(id);
  table.replaceChildren();
  [header, ...rows].forEach((cells, index) => {
    const row = table.insertRow();
    for (const cell of cells) row.appendChild(document.createElement(index ? "td" : "th")).append(cell);
  });
}

function describeStates() {
  const { side, place } = view, stage = stageNow(), { cue } = moments[recallMoment()], entry = message ? chosenEntry() : -1;
  const exact = (value) => (Number.isNaN(value) ? "missing" : format(value, 6)), rows = [];
  if (entry >= 0) {
    rows.push(["cue", exact(message.cues.at(cue, entry))], ["recall", format(data.recalled.at(recallMoment(), entry), 6)]);
    if (message.truths) rows.push(["stored", exact(message.truths.at(cue, entry))]);
  }
  if (side && stage.scale) rows.push(["unit of the values below", exact(stage.scale.at(place))]);
  if (stage.goals[side]) rows.push([side ? "true error" : "target", exact(stage.goals[side].at(moments[view.moment].cue, place))]);
  for (const [name, values] of Object.entries(stage.layers[side].states)) {
    const plot = element("button", name, () => { view.plotted = view.plotted === name ? "" : name; });
    plot.title = "Plot only this state, or all again";
    rows.push([plot, format(values.at(rowOf(side, name), place), data.digits)]);
  }
  fillTable("state", ["", "value"], rows);
}

// Through all stages that share this one's graph.
function drawHistory() {
  const { side, place } = view, names = Object.keys(stageNow().layers[side].states);
  const alike = data.stages.filter((stage) => stage?.graph === stageNow().graph);
  const series = alike.flatMap((stage) => names.flatMap((name, i) => {
    const values = stage.layers[side].states[name], first = +(stage.firstRound > 0 && stage.rounds.length > 1);
    if (!values || (names.includes(view.plotted) && name !== view.plotted)) return [];
    const rounds = stage.rounds.slice(first).map((round) => stage.firstRound + round);
    return [[rounds, rounds.map((_, row) => values.at(first + row, place)), SERIES[i % 6], i < 6 ? (i % 2 ? [5, 3] : []) : [2, 2]]];
  }));
  drawByRound(byId("history"), 140, series, extent(...series.map((each) => each[1])));
  const entries = names.map((name, i) => [i < 6 ? (i % 2 ? "╍" : "━") : "┅", SERIES[i % 6], name]);
  legend(byId("history-legend"), names.includes(view.plotted) ? [entries[names.indexOf(view.plotted)]] : entries);
}

let edgesFound = { key: "" };
function edgesOfChosen() {
  const layer = layersNow()[view.side], node = layer.nodes[view.place], key = `${stageNow().graph} ${view.side} ${node}`;
  if (edgesFound.key !== key) {
    edgesFound = { key, edges: [] };
    for (let edge = 0; edge < layer.ends.size; edge++) if (layer.ends.at(edge) === node) edgesFound.edges.push(edge);
  }
  return edgesFound.edges;
}

function describeEdges() {
  const { side, place } = view, stage = stageNow(), layers = layersNow(), other = layers[1 - side];
  const { digits: weightDigits } = data.graphs[stage.graph], digits = Math.min(4, weightDigits, data.digits);
  const weights = layers[0].weights === layers[1].weights ? [[1, "weight"]] : [[1 - side, "weight in"], [side, "weight out"]];
  const edges = edgesOfChosen().map((edge) => ({ edge, incoming: carried(1 - side, edge) }));
  const size = ({ incoming }) => Math.abs(incoming.value) || 0;
  // A lost message is not shown as coming in. What this node wrote on the edge is shown anyway.
  function cell(from, edge) {
    const { lost, dead, value } = carried(from, edge), shown = (each) => (each === undefined ? "not kept" : format(each, digits));
    if (dead || (lost && !(stage.perEdge && from === side))) return dead ? "dead" : "lost";
    if (!stage.perEdge) return shown(value);
    const lines = Object.keys(stage.layers[from].onEdges).map((name) => `${name} ${shown(carried(from, edge, name).value)}`);
    return [...(lost ? ["lost"] : []), ...lines].join("\n");
  }
  const listed = edges.sort((a, b) => size(b) - size(a)).slice(0, view.edgesListed);
  fillTable("edges", ["edge to", ...weights.map((each) => each[1]), "coming in", "going out"], listed.map(({ edge }) => {
    const node = other.ends.at(edge), there = other.places[node];
    return [
      there < 0 ? String(node) : element("button", other.label(there), () => choose(1 - side, there)),
      ...weights.map(([from]) => format(weightOf(from, edge), digits)),
      ...[1 - side, side].map((from) => cell(from, edge)),
    ];
  }));
  const degree = layers[side].degrees.at(place), lost = edges.filter(({ incoming }) => incoming.lost && !incoming.dead).length;
  const holds = stage.lostAs === "last" && !stage.spiking.includes(stage.layers[1 - side].sends);
  byId("edge-note").textContent = [
    `${count(listed.length)} of ${count(degree)} edges, largest incoming first.`,
    edges.length < degree && `This page has only ${count(edges.length)} of them.`,
    stage.perEdge ? "Each end writes its own numbers on an edge: first what it sends, then any that it keeps." : "A message is the weight times what the node sent.",
    stage.delay && `With the delay, these are from round ${count(Math.max(moments[view.moment].round - stage.delay, 0))}.`,
    stage.drop && `Lost on the way in: ${count(lost)}. A lost message counts as ${holds ? "the last that arrived" : "zero"}.`,
  ].filter(Boolean).join(" ");
  byId("more-edges").hidden = listed.length === edges.length;
}

function describeNode() {
  const { side, place } = view, dead = deadSince(side, place);
  const since = dead === 1 ? "from the start" : `since round ${count(dead)}`;
  byId("chosen").textContent = `${side ? "Message" : "Constraint"} node ${layersNow()[side].label(place)}${dead ? `, dead ${since}` : ""}`;
  describeStates();
  drawHistory();
  describeEdges();
}

function choose(side, place) {
  Object.assign(view, { side, place, edgesListed: 10 });
  byId("layer").value = side;
  byId("node").value = byId("not-found").textContent = "";
}

// A name comes before a number.
function find(text) {
  const layer = layersNow()[view.side], named = layer.labels?.findIndex((label) => label.toLowerCase() === text.toLowerCase());
  const place = named >= 0 ? named : /^[\d,]+$/.test(text) ? layer.places[Number(text.replaceAll(",", ""))] : -1;
  if (place >= 0) choose(view.side, place);
  else byId("not-found").textContent = `No recorded ${LAYERS[view.side]} node is called ${text}. Numbers run from 0 to ${count(layer.total - 1)}.`;
}

const notable = data.notable.places.all();
function listNotable(most) {
  const layer = data.graphs[data.stages.at(-1).graph].layers[1];
  const chips = Array.from(notable.subarray(0, most), (place, k) => {
    const [symbol, colour] = [["", GREY], MARKS.corrected, MARKS.wrong][data.notable.marks.at(k)];
    const chip = element("button", `${symbol === MARKS.wrong[0] ? `${symbol} ` : ""}${layer.label(place)}`, () => choose(1, place));
    chip.style.setProperty("--colour", colour);
    return chip;
  });
  if (most < notable.length) chips.push(element("button", "more", () => listNotable(10 * most)));
  byId("notable").replaceChildren(...chips);
  byId("notable-title").textContent = `${data.notable.title}: ${notable.length ? count(notable.length) : "none"}`;
}

function chooseNextNotable(by) {
  const now = view.side ? notable.indexOf(view.place) : -1;
  if (notable.length) choose(1, notable.at(now < 0 ? 0 : (now + by) % notable.length));
}
