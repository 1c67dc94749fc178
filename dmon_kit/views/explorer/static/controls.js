// The two bars of controls: one to move about, and one for the view.

function checkbox(text, title, onchange) {
  const input = html("input", { type: "checkbox", onchange });
  return [input, html("label", { title }, input, text)];
}

function makeNavigation(act, about) {
  const options = about.splits.map(([value, count]) => html("option", { value }, `${value} (${count})`));
  const split = html(
    "select",
    { "aria-label": "Split", onchange: () => act.go({ split: split.value, document: null }) },
    options,
  );
  split.hidden = options.length < 2;
  const picker = html("select", {
    class: "dk-documents",
    "aria-label": "Document",
    onchange: () => act.go({ document: Number(picker.value) }),
  });
  const place = html("span", { class: "dk-place" });
  let typing;
  const oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => act.search(search.value), 200);
  };
  const search = html("input", {
    type: "search",
    placeholder: "Search text, id or label",
    "aria-label": "Search",
    oninput,
    onkeydown: (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      clearTimeout(typing);
      act.search(search.value);
      search.closest(".dk-explorer").focus({ preventScroll: true }); // where the letters work again
    },
  });
  const [worst, worstLabel] = checkbox(
    "Worst first",
    "Order the documents by their number of wrong cells",
    () => act.go({ worst: worst.checked, document: null }),
  );
  let listed;

  function draw({ choice, listing, page }) {
    if (listing !== listed) {
      const name = (id, errors) => (errors === null ? id : `${id} (${counted(errors, "error")})`);
      replace(
        picker,
        (listed = listing).documents.map(([value, ...rest]) => html("option", { value }, name(...rest))),
      );
    }
    split.value = choice.split;
    picker.value = page?.index;
    place.textContent = `${picker.selectedIndex + 1} of ${picker.length}`;
    if (search.getRootNode().activeElement !== search) search.value = choice.query;
    worst.checked = choice.worst;
    worstLabel.hidden = !about.splits.find(([name]) => name === choice.split)[2];
  }

  const [previous, next] = [
    button("‹", "Previous document", () => act.turn(-1)),
    button("›", "Next document", () => act.turn(1)),
  ];
  return {
    node: html(
      "div",
      { class: "dk-bar-row dk-navigation" },
      split,
      previous,
      picker,
      next,
      place,
      search,
      worstLabel,
    ),
    draw,
  };
}

/** Count what the page holds: how two runs differ, or else the kinds of error, or else the links. */
function tally({ maps, pair }) {
  const total = (name, test) => maps[name].cells.filter(test).length;
  const beyond = (name) => total(name, (value) => value > 1); // neither "none" nor an agreement
  if (maps.versus) {
    const errors = maps.errors ? { A: "errors", B: "versus errors" } : {};
    return [
      ...Object.entries(errors).map(([run, name]) => `${run}: ${counted(beyond(name), "error")}`),
      counted(beyond("differences"), "difference"),
    ];
  }
  if (!maps.errors) return [counted(total(pair[0], Boolean), "link")];
  return maps.errors.classes.flatMap(({ name }, k) =>
    k && maps.errors.cells.includes(k) ? `${total("errors", (value) => value === k)} ${name}` : [],
  );
}

function makeViewControls(act) {
  const tabs = [
    button("Compare", "Compare two heatmaps", () => act.ask({ cropping: false })),
    button("Crop", "Crop the matrix as training does", () => act.ask({ cropping: true })),
  ];
  const slider = html("input", {
    type: "range",
    min: 1,
    "aria-label": "Window",
    oninput: () => act.ask({ window: Number(slider.value) }),
  });
  const size = html("output");
  const shuffle = () =>
    act.ask({ shuffle: [ord.checked && "ord", rad.checked && "rad"].filter(Boolean).join("+") || null });
  const [ord, ordLabel] = checkbox("ord", "Give up the reading order", shuffle);
  const [rad, radLabel] = checkbox("rad", "Give up the alignment: take cells from anywhere", shuffle);
  const again = button("New draw", "New draw", () => act.redraw());
  const cropping = html(
    "span",
    { class: "dk-group" },
    html("label", {}, "Window", slider, size),
    again,
    ordLabel,
    radLabel,
  );
  const summary = html("span", { class: "dk-summary" });
  const zoom = button("Zoom", "Zoom in on the selected cell", () => act.zoom());
  const saves = ["PNG", "SVG", "PDF"].map((kind) =>
    button(kind, `Save as ${kind}`, () => act.save(kind.toLowerCase())),
  );

  function draw({ choice, page, crop }) {
    tabs.forEach((tab, k) => tab.setAttribute("aria-pressed", choice.cropping === Boolean(k)));
    [cropping.hidden, summary.hidden] = [!choice.cropping, choice.cropping];
    [ord.checked, rad.checked] = ["ord", "rad"].map((name) => Boolean(choice.shuffle?.includes(name)));
    slider.max = page.n;
    size.textContent = slider.value = Math.min(page.n, choice.window ?? crop?.size ?? page.n);
    zoom.hidden = page.n <= ZOOMED;
    zoom.setAttribute("aria-pressed", Boolean(choice.zoom));
    summary.textContent = summary.title = [counted(page.n, "unit"), ...tally(page)].join(" · ");
  }

  const joined = (buttons) => html("span", { class: "dk-joined" }, buttons);
  const end = html("span", { class: "dk-group dk-end" }, zoom, "Save", joined(saves));
  return { node: html("div", { class: "dk-bar-row" }, joined(tabs), cropping, summary, end), draw };
}
