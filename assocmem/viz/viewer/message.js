// The cue, the recall so far and the stored message.

const STRIP = 76;
let entryAt = () => -1;

function messagesNow() {
  const { cue } = moments[recallMoment()];
  const rows = { cue: message.cues.row(cue), recall: data.recalled.row(recallMoment()) };
  return message.truths ? { ...rows, stored: message.truths.row(cue) } : rows;
}

const chosenEntry = () => (view.side === message.side && !stageNow().whitened ? layersNow()[view.side].nodes[view.place] : -1);

function drawImages(marks) {
  const [rows, columns] = message.shape, [low, high] = message.range, width = byId("message").clientWidth;
  const [missing, ...byMark] = [ORANGE, FAINT, GREEN, VERMILION].map(channels);
  const greys = Array.from({ length: 256 }, (_, grey) => [grey, grey, grey]);
  const images = Object.entries(messagesNow()).map(([name, values]) => [name,
    (i) => greys[Math.round(255 * clamp((values[i] - low) / (high - low), 0, 1))] ?? missing]);
  if (Object.keys(message.legend).length) images.push(["entries", (i) => byMark[marks[i]]]);
  const across = width < 500 && images.length > 3 ? 2 : images.length;
  const zoom = Math.min((width + 8) / across / columns - 8 / columns, 260 / rows);
  const corner = (k) => [(k % across) * (columns * zoom + 8), 18 + Math.floor(k / across) * (rows * zoom + 22)];
  const { pen } = surface(byId("message"), corner(images.length - 1)[1] + rows * zoom + 2), entry = chosenEntry();
  images.forEach(([name, colourAt], k) => {
    const [left, top] = corner(k);
    drawPixels(pen, message.shape, colourAt, left, top, columns * zoom, rows * zoom);
    write(pen, name, left, top - 9);
    if (entry >= 0) dot(pen, left + (entry % columns + 0.5) * zoom, top + (Math.floor(entry / columns) + 0.5) * zoom, zoom / 2 + 3, null, SKY);
  });
  entryAt = (x, y) => {
    const cells = images.map((_, k) => [x, y].map((pixel, axis) => Math.floor((pixel - corner(k)[axis]) / zoom)));
    const cell = cells.find(([column, row]) => column >= 0 && column < columns && row >= 0 && row < rows);
    return cell ? cell[1] * columns + cell[0] : -1;
  };
}

// Through the extremes of each pixel column, which looks the same as through every value.
function outline(values, x, y, columns) {
  if (values.length <= 2 * columns) return Array.from(values, (value, i) => [x(i), y(value)]);
  return Array.from({ length: columns }, (_, column) => {
    const [start, stop] = [column, column + 1].map((k) => Math.floor(k * values.length / columns));
    let low = Infinity, high = -Infinity;
    for (let i = start; i < stop; i++) {
      if (values[i] < low) low = values[i];
      if (values[i] > high) high = values[i];
    }
    return (low <= high ? [low, high] : [NaN]).map((value) => [x(start), y(value)]);
  }).flat();
}

function drawSignals(marks) {
  const strips = Object.entries(messagesNow()), damaged = message.damaged.row(moments[recallMoment()].cue);
  const { pen, width } = surface(byId("message"), strips.length * STRIP + 20), { size, units } = message;
  const radius = size <= 300 ? 3.5 : size <= 5000 ? 2.4 : 1.4;
  strips.forEach(([name, given], k) => {
    const values = units ? given.map((value, i) => (value - units.at(0, i)) / units.at(1, i)) : given;
    const [upper, lower] = [k * STRIP + 18, (k + 1) * STRIP - 4], colour = name === "recall" ? BLUE : "#666666";
    const { x, y, left, label, valueAt } = axes(pen, width, upper, lower, [-0.5, size - 0.5], message.range);
    write(pen, name, left + 4, upper - 9, "left", colour);
    if (chosenEntry() >= 0) line(pen, [[x(chosenEntry()), upper], [x(chosenEntry()), lower]], SKY, 2);
    line(pen, outline(values, x, y, Math.ceil(width)), colour, 0.9);
    values.forEach((value, i) => {
      const mark = name === "recall" ? marks[i] : name === "cue" ? WRONG * damaged[i] : 0;
      if (name === "cue" && Number.isNaN(value)) line(pen, [[x(i), lower - 9], [x(i), lower]], ORANGE, radius);
      else if (mark === WRONG) cross(pen, x(i), y(value), radius, VERMILION);
      else if (mark === CORRECTED) dot(pen, x(i), y(value), radius, GREEN);
      else if (size <= 100) dot(pen, x(i), y(value), 1.8, colour);
    });
    if (k === strips.length - 1) label(message.axis);
    // A marked entry near the pointer wins over a plain one under it.
    entryAt = (pixel) => {
      const [under, from, to] = [0, -3, 3].map((shift) => clamp(Math.round(valueAt(pixel + shift)), 0, size - 1));
      const near = Array.from({ length: to - from + 1 }, (_, i) => from + i).filter((i) => marks[i]);
      return near.sort((a, b) => Math.abs(a - under) - Math.abs(b - under))[0] ?? under;
    };
  });
}

function drawMessage() {
  const marks = data.marks.row(recallMoment()), ends = message.range.map((value) => format(value, 3));
  byId("tally").textContent = data.tallies[recallMoment()];
  legend(byId("message-legend"), [
    ...Object.entries(message.legend).map(([mark, text]) => [message.shape ? "■" : MARKS[mark][0], MARKS[mark][1], text]),
    [message.shape ? "○" : "┃", SKY, "inspected"],
    message.shape && colourBar("value", ...ends, "#000, #fff"),
  ]);
  (message.shape ? drawImages : drawSignals)(marks);
}
