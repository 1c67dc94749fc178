// Puts the parts together, and turns what the user does into the choice that the kernel follows.

const PATIENCE = 4000; // milliseconds without a word from the kernel, before the explorer says what to do
const SILENT = "The kernel does not answer. Wait if it is busy; if it was stopped or restarted, run this cell again.";

function readPage(page) {
  if (!page.units) return null;
  const each = (object, change) =>
    Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));
  const maps = each(page.maps, (map) => ({ ...map, cells: unpack(map.cells) }));
  return { ...page, n: page.units.length, maps, probabilities: each(page.probabilities, unpack) };
}

function makeActions(model, state, view, refresh) {
  const choose = (changes) => {
    model.set("_choice", { ...model.get("_choice"), ...changes });
    model.save_changes();
  };
  const ask = (changes) => choose({ ...changes, request: state.choice.request + 1 }); // awaits an answer
  const go = (changes) => ask({ cell: null, zoom: null, ...changes });

  function select(cell) {
    const { zoom } = state.choice;
    state.hovered = null;
    choose({ cell, zoom: zoom && cell ? zoomAround(cell, state.page.n, zoom) : zoom });
    refresh();
  }

  function hover(cell) {
    if (String(cell) === String(state.hovered)) return;
    state.hovered = cell;
    refresh();
  }

  /** Step through the document's cells or, in the crop view, through the cells that are kept. */
  function move(step) {
    const { selected, page, crop, choice } = state;
    const size = crop ? crop.size : page.n;
    if (!size) return;
    let from = selected;
    if (crop) {
      const k = crop.rows.findIndex((i, at) => i === selected?.[0] && crop.cols[at] === selected[1]);
      from = k < 0 ? null : [Math.floor(k / size), k % size];
    }
    const first = (!crop && choice.zoom?.slice(0, 2)) || [0, 0];
    const [row, column] = from ? from.map((k, axis) => clamp(k + step[axis], 0, size - 1)) : first;
    select(crop ? [crop.rows[row * size + column], crop.cols[row * size + column]] : [row, column]);
  }

  function turn(step) {
    const found = state.listing.documents.map(([index]) => index);
    const here = found.includes(state.choice.document) ? state.choice.document : state.page?.index;
    if (found.length > 1) go({ document: found.at((found.indexOf(here) + step) % found.length) });
  }

  const linked = (index) =>
    ["gold", "given", "vote", "versus"].some((name) => state.page.maps[name]?.cells[index]);
  const wrong = (index) => ["errors", "versus errors"].some((name) => state.page.maps[name]?.cells[index] > 1);
  const differs = (index) => state.page.maps.differences?.cells[index] > 1;

  function seek(test, step) {
    const { n } = state.page;
    const here = state.selected ? state.selected[0] * n + state.selected[1] : -1;
    const found = range(n * n).filter(test);
    const index =
      step > 0
        ? (found.find((k) => k > here) ?? found[0])
        : (found.findLast((k) => k < here) ?? found.at(-1));
    if (index !== undefined) select([Math.floor(index / n), index % n]);
  }

  /** The cell that stands for a unit: its first link out, else its first link in. */
  function cellOf(k) {
    const { n } = state.page;
    const cells = [...range(n).map((j) => [k, j]), ...range(n).map((i) => [i, k])];
    return cells.find(([i, j]) => linked(i * n + j)) ?? [k, k];
  }

  function zoom() {
    const { n } = state.page;
    if (n > ZOOMED) choose({ zoom: state.choice.zoom ? null : zoomAround(state.selected ?? [0, 0], n) });
  }

  function save(kind) {
    state.saving = true; // until the kernel answers
    refresh();
    model.send({ save: kind, choice: state.choice, view });
  }

  return {
    ...{ choose, ask, go, select, hover, move, turn, cellOf, zoom, save },
    search: (query) => go({ query, document: state.page?.index ?? state.choice.document }),
    nextLink: (step) => seek(linked, step),
    nextError: (step) => seek(wrong, step),
    nextDifference: (step) => seek(differs, step),
    redraw: () => ask({ draw: state.choice.draw + 1 }),
  };
}

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** JupyterLab listens above the explorer, and would edit the notebook. Only the key that saves gets there. */
function keepFromNotebook(event) {
  const saves = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "s";
  if (!saves) event.stopPropagation();
}

function onKey(event, act) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("[type=search]")) return;
  if (event.key in ARROWS && !event.target.matches("select, [type=range]")) {
    event.preventDefault();
    return act.move(ARROWS[event.key].map((by) => by * (event.shiftKey ? 10 : 1)));
  }
  const step = event.shiftKey ? -1 : 1;
  const action = {
    n: () => act.turn(1),
    p: () => act.turn(-1),
    l: () => act.nextLink(step),
    e: () => act.nextError(step),
    d: () => act.nextDifference(step),
    z: act.zoom,
    escape: () => act.select(null),
  }[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
}

function download(name, bytes) {
  const href = URL.createObjectURL(new Blob([bytes]));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function render({ model, el }) {
  const about = model.get("_about");
  const state = { about, hovered: null, saving: false, width: 800 };
  const view = Math.random(); // of several displays of one widget, only the one that asked downloads
  const act = makeActions(model, state, view, refresh);
  const [navigation, controls] = [makeNavigation(act, about), makeViewControls(act)];
  const [arcs, text, panels] = [
    makeArcs(act),
    makeText(act),
    [makePanel("left", act), makePanel("right", act)],
  ];
  const inspector = html("div", { "aria-live": "polite" });
  const aside = html("aside", { class: "dk-inspector" }, inspector);
  const [error, progress] = [
    html("div", { class: "dk-error", role: "alert" }),
    html("span", { role: "status" }),
  ];
  const empty = html("p", { class: "dk-empty" }, "No document matches the search.");
  const middle = html(
    "div",
    { class: "dk-middle" },
    panels.map(({ node }) => node),
    aside,
  );
  const note = html("p", { class: "dk-note" });
  const body = html("div", {}, controls.node, note, middle, arcs.node, text.node);
  const runs = html(
    "p",
    { class: "dk-runs" },
    about.titles.map((title, k) => html("span", {}, html("b", {}, `Run ${"AB"[k]} `), title)),
  );
  const root = html(
    "div",
    {
      class: "dk-explorer",
      style: `--head: ${about.towers.head}; --tail: ${about.towers.tail}`,
      tabindex: -1,
      onkeydown: (event) => {
        keepFromNotebook(event);
        if (state.page) onKey(event, act);
      },
    },
    html("style", {}, `.dk-still-${about.id} { display: none; }`), // the picture that stands in for this
    [navigation.node, about.titles.length > 1 && runs, error, empty, body],
    html("footer", {}, progress, about.titles.length === 1 && html("span", {}, about.titles[0])),
  );
  el.append(root);

  function mark() {
    const { page, hovered, selected, crop } = state;
    for (const panel of panels) panel.mark(page, hovered, selected, crop ? {} : page.reach);
    const cell = hovered ?? selected; // the one whose source is yellow and whose target is blue, everywhere
    arcs.mark(cell);
    text.mark(cell, !hovered);
    replace(inspector, inspect(state, cell));
  }

  let timer, heard;
  function showWaiting(waiting, status) {
    if (waiting && timer && status === heard) return;
    clearTimeout(timer);
    [timer, heard] = [waiting && setTimeout(() => (progress.textContent = SILENT), PATIENCE), status];
    root.setAttribute("aria-busy", waiting);
    progress.textContent = waiting ? status.progress || "Waiting for the kernel" : "";
  }

  let drawn = {}; // what is on show, so that only what changed is drawn again
  function update() {
    const [choice, listing, page, crop, status] = ["_choice", "_listing", "_page", "_crop", "_status"].map(
      (name) => model.get(name),
    );
    const turned = page !== drawn.page;
    if (turned) Object.assign(state, { page: readPage(page), hovered: null });
    const n = state.page?.n;
    Object.assign(state, {
      choice,
      listing,
      selected: choice.cell?.every((k) => k < n) ? choice.cell : null,
    });
    const [rows, cols] = choice.cropping && crop.rows ? [crop.rows, crop.cols].map(unpack) : [];
    state.crop = rows ? { ...crop, rows, cols, size: Math.sqrt(rows.length) } : null;
    note.textContent = [page.note, state.crop?.caption].filter(Boolean).join(" ");

    showWaiting(state.saving || choice.request > status.answered, status);
    error.textContent = status.error ?? "";
    [empty.hidden, body.hidden] = [Boolean(state.page), !state.page];
    if (turned || choice !== drawn.choice || listing !== drawn.listing) navigation.draw(state);
    const look = JSON.stringify([choice.left, choice.right, choice.zoom, choice.cropping]);
    const marks = JSON.stringify([state.selected, state.hovered]);
    if (state.page) {
      const redraw = turned || look !== drawn.look || crop !== drawn.crop;
      const resized = state.width !== drawn.width;
      if (turned) {
        root.dataset.document = page.id;
        aside.style.setProperty("--lines", quotedLines(page));
        text.draw(state);
      }
      if (turned || resized) arcs.draw(state);
      if (redraw || choice !== drawn.choice) controls.draw(state);
      if (redraw) for (const panel of panels) panel.draw(state);
      if (redraw || resized || marks !== drawn.marks) mark();
    }
    drawn = { choice, listing, page, crop, look, marks, width: state.width };
  }

  function refresh() {
    const focused = root.getRootNode().activeElement;
    try {
      update();
      // A control that was just hidden hands the focus on, or the next key would be lost.
      if (root.contains(focused) && !focused.offsetParent) root.focus({ preventScroll: true });
    } catch (problem) {
      error.textContent = `The explorer could not draw this: ${problem}`;
    }
  }

  for (const name of ["_choice", "_listing", "_page", "_crop", "_status"])
    model.on(`change:${name}`, refresh);
  model.on("msg:custom", (message, [picture]) => {
    if (message.view !== view) return;
    state.saving = false;
    refresh();
    if (picture) download(message.file, picture);
  });
  const sizer = new ResizeObserver(([{ contentRect }]) => {
    state.width = contentRect.width || state.width;
    refresh();
  });
  sizer.observe(navigation.node);
  refresh();
  return () => sizer.disconnect();
}

export default { render };
