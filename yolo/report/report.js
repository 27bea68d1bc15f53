// The threshold slider and the class menu. The pipeline worked out every figure (explorer.py);
// this only picks among them.
const [slider, menu, byClass] = ["threshold", "class", "by-class"].map((id) => document.getElementById(id));
const ALL_CLASSES = data.classes.length;
const FIRST_CARDS = 5, MORE_CARDS = 30;

const cards = data.cards.map(([image, kind, label, trueLabel, score, box, atStart]) => (
  { picture: data.pictures[image], kind, label, trueLabel, score, box, atStart }
));
const sections = [...document.querySelectorAll(".kind")].map((node, kind) => (
  { node, kind, cards: cards.filter((card) => card.kind === kind), limit: FIRST_CARDS }
));

// The controls are the only state, so the page cannot disagree with them.
function chosen() {
  const distances = data.thresholds.map((threshold) => Math.abs(threshold - slider.valueAsNumber));
  const nearest = distances.indexOf(Math.min(...distances));
  // Thresholds by class are a step of their own, after the slider's.
  return { step: byClass.checked ? data.start : nearest, nearest, label: Number(menu.value || ALL_CLASSES) };
}

function showSection(section) {
  const { step, label } = chosen();
  const ofClass = (card) => card.label === label || (card.kind === WRONG_CLASS && card.trueLabel === label);
  const isMistake = (card) => (byClass.checked ? card.atStart : (card.score >= data.thresholds[step]) !== (card.kind === MISSED));
  const current = section.cards.filter((card) => isMistake(card) && (label === ALL_CLASSES || ofClass(card)));
  const shown = current.slice(0, section.limit), total = data.counts[section.kind][label][step];
  const part = (name) => section.node.querySelector(name);
  part(".count").textContent = total;
  part(".cards").replaceChildren(...shown.map((card) => (card.node ??= drawCard(card))));
  part(".more").hidden = shown.length === current.length;
  const leftOut = total - current.length;
  part(".left-out").textContent = leftOut && part(".more").hidden ? `${leftOut} more are in pictures that this page leaves out.` : "";
}

function show() {
  const { step, nearest, label } = chosen();
  slider.value = data.thresholds[nearest];
  for (const node of document.querySelectorAll(".current")) node.textContent = data.thresholds[step] ?? "by class";
  document.body.classList.toggle("moved", step !== data.start);
  for (const node of document.querySelectorAll("[data-metric]")) {
    const texts = data.metrics[node.closest("[data-label]").dataset.label][node.dataset.metric];
    if (texts) node.textContent = texts[step];
  }
  for (const row of document.querySelectorAll("#classes tbody tr")) {
    row.hidden = label !== ALL_CLASSES && Number(row.dataset.label) !== label;
  }
  sections.forEach(showSection);
  const choice = [slider.value, byClass.checked, menu.value];
  if (String(choice) !== String(history.state)) history.replaceState(choice, "");
}

function moveTo(step) {
  byClass.checked = false;
  slider.value = data.thresholds[clamp(step, 0, data.thresholds.length - 1)];
  show();
}

menu.onchange = byClass.onchange = show;
slider.oninput = () => moveTo(chosen().nearest);
slider.onkeydown = (event) => {
  const change = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
  if (!change || event.altKey || event.metaKey) return; // with those, an arrow is Back or Forward
  event.preventDefault();
  moveTo(chosen().nearest + change);
};
document.getElementById("reset").onclick = () => {
  byClass.checked = data.start === data.thresholds.length;
  if (byClass.checked) show();
  else moveTo(data.start);
  slider.focus(); // the button has gone
};
for (const section of sections) {
  section.node.querySelector(".more").onclick = () => {
    const firstNew = section.limit;
    section.limit += MORE_CARDS;
    showSection(section);
    section.node.querySelectorAll(".card button")[firstNew].focus();
  };
}
// Left to the browser, the old choice would come back at no set time, and without an input event.
if (history.state && performance.getEntriesByType("navigation")[0].type === "back_forward") {
  [slider.value, byClass.checked, menu.value] = history.state;
}
show();
