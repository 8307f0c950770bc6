// The story, as page.py packed it, and what the reader is looking at. Side 0 is the constraint layer.

const byId = (id) => document.getElementById(id);
const LAYERS = ["constraint", "message"], SHOWN = ["residual", "estimate"];
const CORRECTED = 1, WRONG = 2;

// The reverse of packing.py. The result gives `at(row, column)` and `row(row)`.
async function unpack({ packed, width, exponent }) {
  const text = atob(packed), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const size = planes.length / 4, words = new Uint32Array(size);
  for (let i = 0; i < size; i++) {
    const word = planes[i] | planes[size + i] << 8 | planes[2 * size + i] << 16 | planes[3 * size + i] << 24;
    words[i] = i < width ? word : word ^ words[i - width];
  }
  const values = exponent === undefined ? words : new Float32Array(words.buffer), unit = 2 ** (exponent ?? 0);
  const slice = (start, stop) => new Float64Array(values.subarray(start, stop)).map((value) => value * unit);
  return {
    size,
    at: (row, column = 0) => values[row * width + column] * unit,
    row: (row) => slice(row * width, (row + 1) * width),
    all: () => slice(0, size),
  };
}

async function unpackAll(item) {
  if (item === null || typeof item !== "object") return item;
  if (typeof item.packed === "string") return unpack(item);
  const nested = Object.keys(item).filter((key) => typeof item[key] === "object");
  await Promise.all(nested.map(async (key) => { item[key] = await unpackAll(item[key]); }));
  return item;
}

// An open document holds back the load event, so that a screenshot on load has the finished page.
const loading = document.body.appendChild(Object.assign(document.createElement("iframe"), { hidden: true }));
loading.contentDocument?.open();

const data = await unpackAll(JSON.parse(byId("data").textContent));
const { moments, message } = data, lastMoment = moments.length - 1, lastRound = moments[lastMoment].round;

// A node's place is its position among the recorded nodes of its layer.
for (const layer of data.graphs.flatMap((graph) => graph.layers)) {
  layer.nodes = layer.nodes.all();
  layer.size = layer.nodes.length;
  layer.places = new Int32Array(layer.total).fill(-1);
  layer.nodes.forEach((node, place) => { layer.places[node] = place; });
  layer.label = (place) => layer.labels?.[place] ?? String(layer.nodes[place]);
}
for (const { layers } of data.graphs) layers[0].weights ??= layers[1].weights;
for (const stage of data.stages.filter(Boolean)) stage.rowOf = new Map(stage.rounds.map((round, row) => [round, row]));

const view = { moment: 0, step: 3, travelled: 1, side: 1, place: 0, playing: false, edgesListed: 10, plotted: "" };
const stageNow = () => data.stages[moments[view.moment].stage];
const layersNow = () => data.graphs[stageNow().graph].layers;
const ownRound = () => moments[view.moment].round - stageNow().firstRound;
const hasSteps = (moment) => moment > 0 && moments[moment].round - moments[moment - 1].round === 1;
const isDone = (step) => view.step > step || (view.step === step && view.travelled >= 1);

// The round that holds a state's present value: the one before, until its step has run.
const roundOf = (side, name) => ownRound() - !isDone(side === 0 ? 1 : name === "potential" ? 2 : 3);
const rowOf = (side, name) => stageNow().rowOf.get(roundOf(side, name));
const stateNow = (side, name) => stageNow().layers[side].states[name].row(rowOf(side, name));
const recallMoment = () => view.moment - !isDone(3);

// The first round in which a node was dead, or 0 if it lives so far.
function deadSince(side, place) {
  const round = stageNow().layers[side].died?.at(place) ?? 0;
  return round <= Math.max(ownRound(), 1) ? round : 0;
}

// The same function as `lost_on` in losses.py.
function isLost(stream, constraint, messageNode, drop) {
  const wrap = (value) => BigInt.asUintN(64, value);
  let bits = wrap(BigInt(stream) + BigInt(messageNode + 1) * 0x9E3779B97F4A7C15n);
  bits = wrap((bits ^ bits >> 30n) * 0xBF58476D1CE4E5B9n);
  bits = wrap((bits ^ bits >> 27n) * 0x94D049BB133111EBn);
  bits ^= bits >> 31n;
  let x = Math.imul(constraint, 0x9E3779B1) + Number(bits & 0xFFFFFFFFn);
  x = Math.imul(x ^ x >>> 16, 0x7FEB352D);
  return Math.imul(x ^ x >>> 15 ^ Number(bits >> 32n), 0x846CA68B) >>> 0 < Math.min(Math.floor(drop * 2 ** 32), 2 ** 32 - 1);
}

const endsOf = (edge) => layersNow().map((layer) => layer.ends.at(edge));

function weightOf(side, edge) {
  const learned = stageNow().layers.map((layer) => layer.onEdges.weight).find(Boolean);
  return learned ? learned.at(rowOf(1, "weight"), edge) : layersNow()[side].weights.at(edge);
}

// What an edge last brought from that layer. The value is undefined if the page does not have it.
function carried(side, edge, name = stageNow().layers[side].sends) {
  const stage = stageNow(), layer = stage.layers[side], ends = endsOf(edge), round = roundOf(side, name);
  const row = stage.rowOf.get(Math.max(round - stage.delay, 0)), place = layersNow()[side].places[ends[side]];
  const lost = round > 0 && !!layer.lossStreams && isLost(layer.lossStreams[stage.rowOf.get(round)], ...ends, stage.drop);
  if (row === undefined || place < 0) return { lost };
  if (deadSince(side, place)) return { value: 0, dead: true };
  return { lost, value: stage.perEdge ? layer.onEdges[name].at(row, edge) : weightOf(side, edge) * layer.states[name].at(row, place) };
}
