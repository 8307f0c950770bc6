// Playing, the keys and the pointer.

function draw() {
  if (document.body.clientWidth < 100) return; // as in a notebook's hidden cell
  view.place = Math.min(view.place, layersNow()[view.side].size - 1);
  const inRound = hasSteps(view.moment) && (data.small || view.step < 3);
  byId("moment").textContent = data.captions[view.moment] + (inRound ? `, step ${view.step}: ${data.steps[view.step - 1]}` : "");
  byId("slider").value = moments[view.moment].round;
  byId("play").textContent = view.playing ? "Pause" : "Play";
  if (data.events.length) drawTimeline();
  if (message) drawMessage();
  drawNetwork();
  if (data.small) drawPotentials();
  drawSpikes();
  drawCurves();
  describeNode();
}

function goTo(moment, step = 3) {
  view.moment = clamp(moment, 0, lastMoment);
  Object.assign(view, { step: hasSteps(view.moment) ? step : 3, travelled: 1 });
}

function goToRound(round) {
  const distance = (moment) => Math.abs(moments[moment].round - round);
  goTo(moments.reduce((best, _, moment) => (distance(moment) <= distance(best) ? moment : best), 0));
}

function moveStep(by) {
  const step = view.step + by;
  if (step > 3) view.moment < lastMoment && goTo(view.moment + 1, 1);
  else if (step < 1 || !hasSteps(view.moment)) goTo(view.moment - 1);
  else goTo(view.moment, step);
}

// A small graph's first rounds go step by step. A long run speeds up, so that any ends within half a minute.
let lastTick = 0, nextFrame = 0;
function tick(time) {
  const elapsed = time - lastTick, slow = data.small && view.moment < 3;
  if (view.travelled < 1) {
    view.travelled = Math.min(1, elapsed / 600);
  } else if (view.moment === lastMoment && view.step === 3) {
    view.playing = false;
  } else if (elapsed > (slow ? 900 : clamp(3000 / moments.length, 80, 400))) {
    if (slow || view.step < 3) moveStep(1);
    else goTo(view.moment + 1 + Math.floor(view.moment / 30));
    view.travelled = slow && view.step < 3 ? 0 : 1;
    lastTick = time;
  } else {
    return (nextFrame = requestAnimationFrame(tick));
  }
  draw();
  if (view.playing) nextFrame = requestAnimationFrame(tick);
}

function togglePlay() {
  cancelAnimationFrame(nextFrame);
  Object.assign(view, { playing: !view.playing, travelled: 1 });
  if (view.playing && view.moment === lastMoment) goTo(0);
  if (view.playing) nextFrame = requestAnimationFrame(tick);
}

const KEYS = {
  " ": togglePlay,
  ArrowRight: () => goTo(view.moment + (view.step === 3)),
  ArrowLeft: () => goTo(view.moment - 1),
  ArrowDown: () => moveStep(1),
  ArrowUp: () => moveStep(-1),
  Home: () => goTo(0),
  End: () => goTo(lastMoment),
  n: () => chooseNextNotable(1),
  p: () => chooseNextNotable(-1),
};

function on(target, type, action) {
  target.addEventListener(type, (event) => { if (action(event) !== false) draw(); });
}
on(byId("play"), "click", togglePlay);
on(byId("back"), "click", () => moveStep(-1));
on(byId("forward"), "click", () => moveStep(1));
on(byId("end"), "click", KEYS.End);
on(byId("slider"), "input", ({ target }) => goToRound(+target.value));
on(byId("more-edges"), "click", () => { view.edgesListed *= 10; });
on(byId("layer"), "change", ({ target }) => { choose(+target.value, 0); target.blur(); });
on(byId("node"), "change", ({ target }) => { if (target.value.trim()) find(target.value.trim()); target.blur(); });
on(byId("potentials"), "click", ({ offsetX }) => choose(1, potentialAt(offsetX)));
on(byId("network"), "click", ({ offsetX, offsetY }) => {
  const node = nodeAt(offsetX, offsetY);
  if (node) choose(...node);
});
on(byId("message"), "click", ({ offsetX, offsetY }) => {
  const place = layersNow()[message.side].places[entryAt(offsetX, offsetY)];
  if (place >= 0) choose(message.side, place);
});
on(window, "resize", () => {});

// Whatever control has the focus, the keys are ours. Only typing, and choosing from the list, keep theirs.
function actionFor({ key, target, altKey, ctrlKey, metaKey }) {
  const isNative = (target.id === "node" && (target.value || /^\S$/.test(key))) || (target.id === "layer" && /Up|Down/.test(key));
  return !(isNative || altKey || ctrlKey || metaKey) && KEYS[key.length === 1 ? key.toLowerCase() : key];
}
on(window, "keydown", (event) => {
  const action = actionFor(event);
  if (!action) return false;
  event.preventDefault();
  action();
});
// A button is pressed when the space bar comes up.
window.addEventListener("keyup", (event) => { if (actionFor(event)) event.preventDefault(); });

document.title = byId("title").textContent = data.title;
byId("hardware").textContent = data.hardware;
byId("ending").className = data.ending.tone;
for (const part of ["headline", "detail"]) byId(part).textContent = data.ending[part];
byId("left-out").textContent = data.leftOut.join(" ");
byId("slider").max = lastRound;
byId("timeline").hidden = !data.events.length;
byId("message-panel").hidden = !message;
byId("potentials-panel").hidden = !data.small;
byId("events").append(...data.events.map(({ round, kind, text }) => {
  const after = moments.findIndex((moment) => moment.round > round);
  const chip = element("button", `round ${count(Math.min(round + 1, lastRound))}: ${text}`, () => goTo(after < 0 ? lastMoment : after));
  chip.style.setProperty("--colour", EVENTS[kind]);
  return chip;
}));
listNotable(40);
choose(1, notable[0] ?? 0);
draw();
loading.contentDocument?.close();
loading.remove();
