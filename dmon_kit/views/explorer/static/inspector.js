// Everything about one cell: its two units, each tower's probabilities, and how the label came about.

const LIKELIEST = 2; // labels listed for each tower, where there are many; the gold one is added
const UNREAD = "The model read these two units in separate passages, so it computed nothing for this cell.";

/** About how many lines the two longest units fill, so that the inspector can make room beforehand. */
function quotedLines({ units }) {
  const lines = units.map(({ text }) => Math.ceil(text.length / 36)).sort((a, b) => b - a);
  return Math.min(20, (lines[0] ?? 0) + (lines[1] ?? 0));
}

function inspect({ page, about, selected, crop }, cell) {
  if (!cell) return overview(page);
  const { maps, units } = page;
  const index = cell[0] * page.n + cell[1];
  const value = (name) => maps[name]?.classes[maps[name].cells[index]];

  const unit = (role, k) => [
    html(
      "div",
      { class: "dk-role" },
      html("b", { class: `dk-tag dk-${role}` }, `${role} ${k}`),
      typeNames(units[k].types),
    ),
    html("p", { class: "dk-quote", dir: "auto" }, units[k].text),
  ];
  const live = Object.keys(page.probabilities).length > 0;
  const read = isRead(page, ...cell);
  const facts = ["gold", "given", ...(live || maps.versus ? [] : ["head", "tail"]), "vote", "versus"]
    .filter((name) => maps[name])
    .map((name) => [
      html("dt", {}, maps[name].title),
      html("dd", {}, chip(value(name)), verdict({ vote: "errors", versus: "versus errors" }[name])),
    ]);
  const confidence = maps.confidence?.cells[index];
  if (confidence && !live)
    facts.push([html("dt", {}, "Confidence"), html("dd", {}, (confidence / ONE).toFixed(2))]);

  function verdict(errors) {
    return maps[errors]?.cells[index] > 0 && html("em", {}, value(errors).name);
  }

  return [
    unit("source", cell[0]),
    unit("target", cell[1]),
    html("dl", {}, facts),
    live && read && towers(page, about.labels, cell, value),
    !read && html("p", { class: "dk-why" }, UNREAD),
    selected &&
      read &&
      !crop &&
      html(
        "p",
        { class: "dk-outlines" },
        Object.keys(page.reach).map((name) => html("span", { class: `dk-${name}` }, `${name} sees`)),
      ),
  ];
}

function towers(page, labels, [i, j], value) {
  const index = i * page.n + j;
  const names = Object.keys(page.probabilities);
  const p = names.map((name) =>
    page.probabilities[name].subarray(index * labels.length, (index + 1) * labels.length),
  );
  const ranked = p.map((own) => range(labels.length).sort((a, b) => own[b] - own[a]));
  const winner = names.length === 2 ? names.indexOf(value("winner").name.split(",")[0]) : 0;
  const wanted = ["gold", "vote"].map((name) => labels.indexOf(value(name)?.name));
  const shown = new Set([
    ...wanted,
    ...ranked.flatMap((order) => order.slice(0, labels.length > 4 ? LIKELIEST : 4)),
  ]);
  const classOf = (k) => page.maps.vote.classes.find(({ name }) => name === labels[k]);
  const number = (raw) => (raw / ONE).toFixed(3);
  const margin = (name) => page.maps[name === "cell" ? "margin" : `${name} margin`].cells[index];

  const bar = (raw, t) =>
    html("td", { class: `dk-bar dk-${names[t]}`, style: `--share: ${(100 * raw) / ONE}%` }, number(raw));
  const table = html(
    "table",
    {},
    html(
      "tr",
      {},
      html("th", {}, page.maps.versus && "Run A"),
      names.map((name) => html("th", { class: `dk-${name}` }, name === "cell" ? "probability" : name)),
    ),
    ranked[winner]
      .filter((k) => shown.has(k))
      .map((k) =>
        html(
          "tr",
          {},
          html("th", {}, chip(classOf(k))),
          p.map((own, t) => bar(own[k], t)),
        ),
      ),
    html(
      "tr",
      { class: "dk-margins" },
      html("th", {}, "margin"),
      names.map((name, t) => html("td", { class: t === winner && "dk-won" }, number(margin(name)))),
    ),
  );

  const likeliest = labels[ranked[winner][0]];
  const reasons = [];
  if (names.length === 2) {
    const agree = ranked[0][0] === ranked[1][0];
    reasons.push(
      agree ? `Both towers say ${likeliest}.` : `The ${names[winner]} tower is surer, and says ${likeliest}.`,
    );
  }
  if (value("vote").name !== likeliest)
    reasons.push(i === j ? "A unit never links to itself." : page.decoding);
  return [table, html("p", { class: "dk-why" }, reasons.join(" "))];
}

function overview({ n, maps, reach }) {
  const key = (keys, effect) => [
    html(
      "dt",
      {},
      keys.map((name) => html("kbd", {}, name)),
    ),
    html("dd", {}, effect),
  ];
  const lines = { head: "row", tail: "column" };
  return [
    html(
      "p",
      { class: "dk-lead" },
      n ? "Hover over a cell to read it, and click to keep it." : "This document has no units.",
    ),
    html("p", {}, "Each cell is the link from its row's unit, the source, to its column's unit, the target."),
    Object.entries(reach).map(([name, cells]) =>
      html(
        "p",
        {},
        "The ",
        html("b", { class: `dk-${name}` }, `${name} tower`),
        ` sees ${counted(cells, "cell")} each way along the ${lines[name]}.`,
      ),
    ),
    html(
      "dl",
      { class: "dk-keys" },
      key(["←", "↑", "↓", "→"], "select a cell"),
      key(maps.errors ? ["L", "E"] : ["L"], maps.errors ? "next link, next error" : "next link"),
      maps.versus && key(["D"], "next difference"),
      key(["P", "N"], "change document"),
      n > ZOOMED && key(["Z"], "zoom"),
      key(["Esc"], "let go of the cell"),
    ),
  ];
}
