// All that has rounds on its x axis: the time line, the curves and the spikes.

const laterEvents = data.events.filter((event) => event.round > 0);
const eventLegend = Object.entries(EVENTS).map(([kind, colour]) =>
  laterEvents.some((event) => event.kind === kind) && ["┆", colour, kind === "stage" ? "new stage" : kind]);

function drawTimeline() {
  const { pen, width } = surface(byId("timeline"), 16), x = (round) => 8 + (width - 16) * round / (lastRound || 1);
  const starts = data.events.filter((event) => event.kind === "stage");
  starts.forEach(({ round, text }, k) => {
    const [left, right] = [round, starts[k + 1]?.round ?? lastRound].map(x), name = text.split(", ").pop();
    line(pen, [[left, 8], [right - 1, 8]], k === moments[view.moment].stage ? "#bfe0f5" : FAINT, 16);
    if (pen.measureText(name).width + 6 < right - left) write(pen, name, (left + right) / 2, 8, "center");
  });
  for (const { round, kind } of laterEvents) line(pen, [[x(round), 0], [x(round), 16]], EVENTS[kind], kind === "stage" ? 1 : 3);
}

// Each series is [rounds, values, colour]. Long runs get a logarithmic axis, since most happens early.
function drawByRound(canvas, height, series, range, yText, isLinear = lastRound <= 500 || data.even) {
  const { pen, width } = surface(canvas, height), [upper, lower] = [8, height - 24];
  const frame = axes(pen, width, upper, lower, [0, lastRound], range, yText);
  const x = (round) => frame.x(isLinear ? round : lastRound * Math.log1p(round) / Math.log1p(lastRound));
  const upright = (round, ...looks) => line(pen, [[x(round), upper], [x(round), lower]], ...looks);
  function drawMarks() {
    for (const { round, kind } of laterEvents) upright(round, EVENTS[kind], 1, [3, 3]);
    upright(moments[view.moment].round, SKY, 2);
  }
  frame.label(isLinear ? "round" : "round (log scale)");
  drawMarks();
  for (const [rounds, values, colour, dashes] of series) {
    line(pen, rounds.map((round, i) => [x(round), frame.y(values[i])]), colour, 1.8, dashes);
    dot(pen, x(rounds.at(-1)), frame.y(values.at(-1)), 2.5, colour);
  }
  return { pen, drawMarks, box: [frame.left, upper, frame.right - frame.left, lower - upper] };
}

function drawCurves() {
  const { rounds, values, reference } = data.curves;
  const series = Object.values(values).map((curve, i) => [rounds, curve.all(), [PURPLE, BLUE][i], i ? [] : [6, 3]]);
  const [low, high] = extent([-0.5, 0], ...series.map((each) => each[1]));
  drawByRound(byId("curves"), 170, series.reverse(), [Math.floor(low), Math.ceil(high - 1e-6)], (power) => format(10 ** power, 1));
  legend(byId("curves-legend"), [["╍", PURPLE, "residual"], values.error && ["━", BLUE, "error"],
    ["┃", SKY, "now"], ...eventLegend, element("span", `(log scale, relative to ${reference})`)]);
}

const rasters = data.spikes.map((spikes) => {
  const parts = [element("h2", `Spikes of the ${LAYERS[spikes.side]} nodes`), element("p", ""), element("canvas", "")];
  parts[1].className = "legend";
  byId("spikes").append(...parts);
  legend(parts[1], [["▮", VERMILION, `${count(spikes.counts[1])} spikes of +1`], ["▮", BLUE, `${count(spikes.counts[0])} of -1`],
    ["▮", PURPLE, "both"], ["┃", SKY, "now"], ...eventLegend]);
  return { ...spikes, canvas: parts[2], cells: spikes.cells.all() };
});

function drawSpikes() {
  const colours = [BLANK, ...[BLUE, VERMILION, PURPLE].map(channels)];
  for (const { canvas, side, cells, shape: [rows, columns] } of rasters) {
    const { nodes } = data.graphs[data.stages.at(-1).graph].layers[side];
    const { pen, drawMarks, box } = drawByRound(canvas, 152, [], [0, 1], (top) => count(nodes.at(-top)), true);
    // No more columns than pixels, so that drawing them skips no spike.
    const across = Math.min(columns, Math.floor(box[2])), pixels = new Uint8Array(rows * across);
    cells.forEach((cell, i) => {
      pixels[(rows - 1 - Math.floor(i / columns)) * across + Math.floor((i % columns) * across / columns)] |= cell;
    });
    drawPixels(pen, [rows, across], (i) => colours[pixels[i]], ...box);
    drawMarks();
  }
}
