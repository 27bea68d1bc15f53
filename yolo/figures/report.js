// The threshold slider and the gallery. Every figure was worked out by the pipeline (explorer.py);
// this only picks among them. Names reach the page as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const [slider, filter] = ["threshold", "class"].map((id) => document.getElementById(id));
const MISSED = data.kinds.indexOf("missed");
const FIRST_CARDS = 5, MORE_CARDS = 30;

const cards = data.cards.map(([image, kind, label, other, score, box]) => (
  { picture: data.pictures[image], kind, label, other, score, box }
));
const sections = [...document.querySelectorAll(".kind")].map((node, kind) => (
  { node, kind, cards: cards.filter((card) => card.kind === kind), room: FIRST_CARDS }
));
let stop = data.start;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function outline([x1, y1, x2, y2], className, title) {
  const node = Object.assign(element("div", `box ${className}`), { title });
  const share = (pixels) => `${(100 * pixels) / data.size}%`;
  Object.assign(node.style, { left: share(x1), top: share(y1), width: share(x2 - x1), height: share(y2 - y1) });
  return node;
}

function caption({ kind, label, other, score }) {
  const name = data.classes[label];
  if (kind === MISSED) return `${name}, ${score < 0 ? "not seen" : `best score ${score.toFixed(2)}`}`;
  return `${name} ${score.toFixed(2)}` + (other < 0 ? "" : `, labelled ${data.classes[other]}`);
}

function drawCard(card) {
  const { name, jpeg, truth } = card.picture;
  const frame = element("div", "frame",
    Object.assign(new Image(), { src: `data:image/jpeg;base64,${jpeg}`, alt: name }),
    ...truth.map(([label, crowd, box]) => outline(box, crowd ? "crowd" : "true", data.classes[label])),
    outline(card.box, card.kind === MISSED ? "missed" : "found", caption(card)),
  );
  const figure = element("figure", "card", frame, element("figcaption", "", element("b", "", caption(card)), name));
  figure.onclick = () => figure.classList.toggle("large");
  return figure;
}

function showSection(section) {
  const threshold = data.stops[stop], label = Number(filter.value);
  const everyClass = label === data.classes.length;
  const current = section.cards.filter((card) => (
    (card.score >= threshold) !== (card.kind === MISSED) && (everyClass || card.label === label || card.other === label)
  ));
  const shown = current.slice(0, section.room), total = data.counts[section.kind][label][stop];
  const part = (name) => section.node.querySelector(name);
  part(".count").textContent = total;
  part(".cards").replaceChildren(...shown.map((card) => (card.node ??= drawCard(card))));
  part("button").hidden = shown.length === current.length;
  const left = total - current.length;
  part(".left-out").textContent = left && part("button").hidden ? `${left} more are in pictures that this page leaves out.` : "";
}

function show() {
  slider.value = data.stops[stop];
  document.getElementById("current").textContent = data.stops[stop];
  document.body.classList.toggle("moved", stop !== data.start);
  for (const [key, text] of Object.entries(data.rates[stop])) document.getElementById(key).textContent = text;
  sections.forEach(showSection);
}

function moveTo(place) {
  stop = Math.max(0, Math.min(data.stops.length - 1, place));
  show();
}

slider.oninput = () => {
  const distances = data.stops.map((at) => Math.abs(at - slider.valueAsNumber));
  moveTo(distances.indexOf(Math.min(...distances)));
};
slider.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  moveTo(stop + step);
};
filter.onchange = show;
document.getElementById("reset").onclick = () => moveTo(data.start);
for (const section of sections) {
  section.node.querySelector("button").onclick = () => {
    section.room += MORE_CARDS;
    showSection(section);
  };
}
show();
