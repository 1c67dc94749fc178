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

  /** Step through the document's cells or, given its frame, through the crop's. */
  function move(step, frame) {
    const { selected, page } = state;
    const from = selected && (frame ? frame.places.get(selected[0] * page.n + selected[1]) : selected);
    const to = from
      ? from.map((k, axis) => clamp(k + step[axis], 0, (frame ? frame.size : page.n) - 1))
      : [0, 0];
    select(frame ? frame.at(...to) : to);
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

function onKey(event, act) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("[type=search]")) return;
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
  const body = html("div", {}, controls.node, middle, arcs.node, text.node);
  const runs = html(
    "p",
    { class: "dk-runs" },
    Object.entries({ A: about.source, B: about.versus }).map(([name, title]) =>
      html("span", {}, html("b", {}, `Run ${name} `), title),
    ),
  );
  const root = html(
    "div",
    {
      class: "dk-explorer",
      style: `--head: ${about.towers.head}; --tail: ${about.towers.tail}`,
      tabindex: -1,
      "data-lm-suppress-shortcuts": true, // or JupyterLab takes the keys for its own
      onkeydown: (event) => state.page && onKey(event, act),
    },
    html("style", {}, `.dk-still-${about.id} { display: none; }`), // the picture that stands in for this
    [navigation.node, about.versus && runs, error, empty, body],
    html("footer", {}, progress, !about.versus && html("span", {}, about.source)),
  );
  el.append(root);

  function mark() {
    const { page, hovered, selected, crop } = state;
    for (const panel of panels) panel.mark(page.n, hovered, selected, crop ? {} : page.reach);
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
    const cropped = choice.cropping && crop.units === n && crop.size;
    state.crop = cropped ? { ...crop, rows: unpack(crop.rows), cols: unpack(crop.cols) } : null;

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
    try {
      update();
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
