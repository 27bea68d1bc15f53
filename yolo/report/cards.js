// A mistake as a picture with its boxes. Names reach the page as text nodes, never as markup.
const [MISSED, FALSE_ALARM, WRONG_CLASS] = ["missed", "false alarm", "wrong class"].map((kind) => data.kinds.indexOf(kind));
const SMALL_BOX = 1 / 12, MAX_ZOOM = 5;
const MOST_TAGS = 8, MOST_LISTED_CLASSES = 3;
const TAG_HEIGHT = 14, TAG_LETTER = 7; // pixels; tags are laid out before they can be measured
const CARD_SIDE = 170, DIALOG_SIDE = 340; // the least, on a phone

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function styled(node, shares) {
  for (const [key, share] of Object.entries(shares)) node.style[key] = `${100 * share}%`;
  return node;
}

const placed = (node, [x1, y1, x2, y2]) => styled(node, { left: x1, top: y1, width: x2 - x1, height: y2 - y1 });
const centre = ([x1, y1, x2, y2]) => [(x1 + x2) / 2, (y1 + y2) / 2];
const longestSide = ([x1, y1, x2, y2]) => Math.max(x2 - x1, y2 - y1);
const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

// The square of the picture that a card shows: all of it, unless the box would be too small to see.
function cropAround(box, size) {
  const longest = longestSide(box), whole = Math.max(...size);
  if (longest >= SMALL_BOX * whole) return null;
  return squareAround(centre(box), Math.max(longest / SMALL_BOX / 2, whole / MAX_ZOOM), size);
}

// Inside the picture where it fits, and centred on the picture where it does not.
function squareAround(point, side, size) {
  const corner = size.map((length, axis) => (side > length ? (length - side) / 2 : clamp(point[axis] - side / 2, 0, length - side)));
  return { side, corner };
}

// Class names on the true boxes, the nearest to the mistake first. In a crowd, one for each class.
function drawTags(boxes, mistake, pixels) {
  const [x, y] = centre(mistake), distance = ({ box }) => Math.hypot(centre(box)[0] - x, centre(box)[1] - y);
  const height = TAG_HEIGHT / pixels, tags = [];
  for (const { box, name, className } of [...boxes].sort((a, b) => distance(a) - distance(b))) {
    if (tags.length === MOST_TAGS) break;
    if (boxes.length > MOST_TAGS && tags.some((tag) => tag.name === name)) continue;
    const width = Math.min(0.8, ((name.length + 1) * TAG_LETTER) / pixels);
    const left = clamp(box[0], 0, 1 - width);
    // Above the box, or else below it.
    const area = [box[1] - height, box[3]].map((top) => clamp(top, 0, 1 - height))
      .map((top) => [left, top, left + width, top + height])
      .find((candidate) => !tags.some((tag) => overlap(tag.area, candidate)));
    if (area) tags.push({ area, name, className });
  }
  return tags.map(({ area: [left, top, right, bottom], name, className }) => (
    styled(element("span", `tag ${className}`, name), { left, bottom: 1 - bottom, maxWidth: right - left })
  ));
}

function drawFrame(card, crop, pixels) {
  const { size } = card.picture;
  const { side, corner } = crop ?? squareAround([0, 0], Math.max(...size), size);
  const toFrame = (box) => box.map((value, index) => (value - corner[index % 2]) / side);
  const boxes = card.picture.truth.map(([label, ignored, box]) => ({
    box: toFrame(box),
    name: ignored ? `ignored ${data.classes[label]}` : data.classes[label],
    className: ignored ? "ignored" : "true",
  })).filter(({ box }) => overlap(box, [0, 0, 1, 1]));
  const image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${card.picture.jpeg}`, alt: card.picture.name });
  const mistake = element("span", `box ${card.kind === MISSED ? "missed" : "detection"}`);
  mistake.classList.toggle("small", longestSide(card.box) < SMALL_BOX * side);
  return element("span", "frame",
    placed(image, toFrame([0, 0, ...size])),
    ...boxes.map(({ box, name, className }) => Object.assign(placed(element("span", `box ${className}`), box), { title: name })),
    placed(mistake, toFrame(card.box)),
    ...drawTags(boxes, toFrame(card.box), pixels),
  );
}

function describeMistake({ kind, label, trueLabel, score }) {
  const name = data.classes[label];
  if (kind === MISSED) return `${name}, ${score < 0 ? "not seen" : `best score ${score.toFixed(2)}`}`;
  const detection = `${name} ${score.toFixed(2)}`;
  if (kind === WRONG_CLASS) return `${detection}, labelled ${data.classes[trueLabel]}`;
  if (kind !== FALSE_ALARM || trueLabel < 0) return detection;
  return `${detection}, ${trueLabel === label ? "less than half on" : "on"} an ignored ${data.classes[trueLabel]}`;
}

function describeTruth(truth, mostClasses) {
  const [objects, regions] = [false, true].map((wanted) => {
    const counts = new Map();
    for (const [label, ignored] of truth) if (ignored === wanted) counts.set(label, (counts.get(label) ?? 0) + 1);
    const parts = [...counts].map(([label, count]) => `${count} ${data.classes[label]}`);
    const rest = parts.length > mostClasses ? [`${parts.length - mostClasses} more`] : [];
    return [...parts.slice(0, mostClasses), ...rest].join(", ");
  });
  return (objects ? `Holds ${objects}.` : "A background.") + (regions ? ` Ignored: ${regions}.` : "");
}

function drawCaption(card, mostClasses, note) {
  return element("figcaption", "",
    element("b", "", describeMistake(card)),
    element("div", "truth", describeTruth(card.picture.truth, mostClasses) + note),
    element("div", "name", card.picture.name),
  );
}

// A dialog, so that enlarging moves nothing on the page, and closing returns the focus.
const dialog = document.querySelector("dialog");
dialog.onclick = (event) => {
  // The backdrop closes it, but not with the second half of the double click that opened it.
  if (event.target === dialog && event.detail === 1) dialog.close();
};

function enlarge(card) {
  dialog.querySelector("figure").replaceChildren(drawFrame(card, null, DIALOG_SIDE), drawCaption(card, Infinity, ""));
  dialog.showModal();
}

function drawCard(card) {
  const crop = cropAround(card.box, card.picture.size), button = element("button", "", drawFrame(card, crop, CARD_SIDE));
  button.setAttribute("aria-label", `Enlarge ${card.picture.name}: ${describeMistake(card)}`);
  button.onclick = () => enlarge(card);
  return element("figure", "card", button, drawCaption(card, MOST_LISTED_CLASSES, crop ? " Zoomed in." : ""));
}
