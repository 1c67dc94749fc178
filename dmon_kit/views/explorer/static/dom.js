// Building elements. Strings only ever become text nodes, so a document's text is never read as markup.

const ONE = 65535; // arrays arrive as 16-bit integers, and this stands for 1.0

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return replace(node, children);
}

function replace(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function button(text, name, onclick) {
  return html("button", { type: "button", title: name, "aria-label": name, onclick }, text);
}

function unpack(bytes) {
  return new Uint16Array(bytes.buffer.slice(bytes.byteOffset, bytes.byteOffset + bytes.byteLength));
}

const range = (length) => Array.from({ length }, (_, k) => k);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Whether the model scored a cell. The shipped one reads no pair of units from two passages. */
function isRead({ n, probabilities }, i, j) {
  return Object.values(probabilities).every((p) => {
    const labels = p.length / n ** 2;
    return p.subarray((i * n + j) * labels, (i * n + j + 1) * labels).some(Boolean);
  });
}

/** A class of a heatmap as its colour and its name. */
function chip({ name, colour, sign, ink }) {
  const style = `--colour: ${colour}; color: ${colour.length > 7 ? "inherit" : ink}`;
  return html(
    "span",
    { class: "dk-chip" },
    html("i", { style, "aria-hidden": true }, sign),
    html("bdi", {}, name),
  );
}

/** A unit's types: its own, then the predicted ones, which are marked where they miss the gold one. */
function typeNames(types, briefly) {
  return types.map(({ whose, name, wrong }) =>
    html(
      "span",
      { class: `dk-type dk-${whose}${wrong ? " dk-wrong" : ""}`, title: `${whose} type` },
      wrong && "≠ ",
      types.length > 1 && (!briefly || ["A", "B"].includes(whose)) && `${whose} `,
      html("b", { dir: "auto" }, name),
    ),
  );
}

/** Scroll `box` just enough to show `first` and, room permitting, `second`, without moving the notebook. */
function reveal(box, first, second) {
  for (const node of [second, first]) {
    if (!node) continue;
    const [outer, inner] = [box.getBoundingClientRect(), node.getBoundingClientRect()];
    box.scrollTop += clamp(0, inner.bottom - outer.bottom + 8, inner.top - outer.top - 8);
  }
}
