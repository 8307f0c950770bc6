// Numbers, legends and charts.

const SERIES = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"];
const [BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY] = SERIES;
const INK = "#222222", GREY = "#999999", FAINT = "#e3e3e3";
const MARKS = { corrected: ["●", GREEN], wrong: ["✕", VERMILION], missing: ["▮", ORANGE] };
const EVENTS = { stage: GREY, "new cue": ORANGE, lesion: INK };

const count = (value) => value.toLocaleString("en");
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

function format(value, digits) {
  const rounded = Number(value.toPrecision(digits)), size = Math.abs(rounded);
  return size && (size < 1e-3 || size >= 1e4) ? rounded.toExponential() : String(rounded);
}

function element(tag, text, action) {
  const made = Object.assign(document.createElement(tag), { textContent: text });
  if (action) made.addEventListener("click", () => { action(); draw(); });
  return made;
}

// Each item is [symbol, colour, text], an element, or false.
function legend(target, items) {
  target.replaceChildren(...items.filter(Boolean).map((item) => {
    if (!Array.isArray(item)) return item;
    const symbol = element("b", item[0]), entry = element("span", item[2]);
    symbol.style.color = item[1];
    entry.prepend(symbol);
    return entry;
  }));
}

function colourBar(name, low, high, colours) {
  const bar = element("i", ""), entry = element("span", `${name} ${low}`);
  bar.style.background = `linear-gradient(to right, ${colours})`;
  entry.append(bar, high);
  return entry;
}

function surface(canvas, height) {
  canvas.style.height = `${height}px`;
  const ratio = window.devicePixelRatio || 1, width = canvas.clientWidth;
  Object.assign(canvas, { width: width * ratio, height: height * ratio });
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle", lineJoin: "round", imageSmoothingEnabled: false });
  return { pen, width };
}

function write(pen, text, x, y, align = "left", colour = INK) {
  Object.assign(pen, { fillStyle: colour, textAlign: align });
  pen.fillText(text, x, y);
}

// A point that is not a number leaves a gap.
function line(pen, points, colour, width = 1, dashes = []) {
  let joined = false;
  pen.beginPath();
  for (const [x, y] of points) {
    if (joined) pen.lineTo(x, y);
    else pen.moveTo(x, y);
    joined = !Number.isNaN(y);
  }
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.setLineDash(dashes);
  pen.stroke();
  pen.setLineDash([]);
}

function dot(pen, x, y, radius, fill, stroke) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: fill, strokeStyle: stroke, lineWidth: 1.3 });
  if (fill) pen.fill();
  if (stroke) pen.stroke();
}

function cross(pen, x, y, radius, colour) {
  for (const slope of [-radius, radius]) line(pen, [[x - radius, y - slope], [x + radius, y + slope]], colour, radius / 2);
}

// `colourAt` gives each pixel's red, green and blue, row by row.
function drawPixels(pen, [rows, columns], colourAt, ...box) {
  const picture = new ImageData(columns, rows), pixels = picture.data.fill(255);
  for (let i = 0; i < rows * columns; i++) {
    const colour = colourAt(i);
    for (let k = 0; k < 3; k++) pixels[4 * i + k] = colour[k];
  }
  const small = new OffscreenCanvas(columns, rows);
  small.getContext("2d").putImageData(picture, 0, 0);
  pen.imageSmoothingEnabled = box[2] < columns;
  pen.drawImage(small, ...box);
}

function extent(...arrays) {
  let low = Infinity, high = -Infinity;
  for (const array of arrays) for (const value of array) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low < high ? [low, high] : low === high ? [Math.min(low, 0) - !low, Math.max(high, 0) + !low] : [-1, 1];
}

// Draws a y axis in the band from `upper` to `lower`, with room for its numbers. Returns the maps to pixels.
function axes(pen, width, upper, lower, [first, last], [low, high], yText = (y) => format(y, 3)) {
  const left = Math.max(40, ...[low, high].map((value) => pen.measureText(yText(value)).width + 8)), right = width - 8;
  const x = (value) => left + (right - left) * (value - first) / (last - first || 1);
  const y = (value) => lower - (lower - upper) * clamp((value - low) / (high - low), 0, 1);
  line(pen, [[left, upper], [left, lower], [right, lower]], GREY);
  const hasZero = y(low) - y(0) > 14 && y(0) - y(high) > 14;
  for (const value of hasZero ? [low, 0, high] : [low, high]) write(pen, yText(value), left - 5, y(value), "right");
  function label(name, ends = [0, Math.floor(last)].map(count)) {
    write(pen, ends[0], left, lower + 14);
    write(pen, name, (left + right) / 2, lower + 14, "center");
    write(pen, ends[1], right, lower + 14, "right");
  }
  return { x, y, left, right, label, valueAt: (pixel) => first + (last - first) * (pixel - left) / (right - left) };
}
