// The argument as arcs from source to target: one set of links above the units, and another below.

const RISE = 58; // of the highest arc, in pixels
const RADIUS = 10; // of a unit

function makeArcs(act) {
  const [box, names] = [html("div", { class: "dk-diagram" }), html("div", { class: "dk-sides" })];
  const [ghost, ends] = [svg("path", { class: "dk-ghost" }), svg("g", { class: "dk-ends" })];
  let arcs = [];
  let curve, disc;

  function draw({ page: { n, maps, arcs: shown }, width: room }) {
    const sides = shown.map((name) => maps[name]);
    const width = Math.max(room - 24, 200);
    const pitch = Math.min((width - 2 * RADIUS) / n, 110);
    const radius = Math.min(RADIUS, pitch * 0.46); // a long document's units shrink to dots
    const x = (k) => (width - pitch * n) / 2 + (k + 0.5) * pitch;
    const y = RISE + RADIUS + 6;
    const links = sides.map((map) =>
      range(n * n)
        .filter((k) => map.cells[k])
        .map((k) => [Math.floor(k / n), k % n]),
    );
    const longest = links.flat().reduce((most, [i, j]) => Math.max(most, Math.abs(i - j)), 3);

    const tip = clamp(pitch * 0.6, 4, 7);
    curve = ([i, j], side) => {
      const up = side ? 1 : -1;
      const [from, to, base] = [x(i) + (radius / 2) * Math.sign(j - i), x(j), y + up * radius];
      const peak = base + up * 1.25 * RISE * (0.2 + 0.8 * Math.min(1, Math.abs(i - j) / longest) ** 0.7);
      return {
        line: `M${from} ${base}C${from} ${peak} ${to} ${peak} ${to} ${base + up * (tip - 1)}`,
        head: `M${to} ${base}l${-tip / 2} ${up * tip}h${tip}z`,
      };
    };
    const handlers = (cell) => ({
      onpointerenter: () => act.hover(cell()),
      onpointerleave: () => act.hover(null),
      onclick: () => act.select(cell()),
    });
    arcs = sides.flatMap((map, side) =>
      links[side].map((cell) => {
        const { line, head } = curve(cell, side);
        const style = `color: ${map.classes[map.cells[cell[0] * n + cell[1]]].colour}`;
        const paths = [
          ["dk-grip", line],
          ["dk-line", line],
          ["dk-tip", head],
        ].map(([name, d]) => svg("path", { class: name, d }));
        return svg("g", { class: "dk-arc", style, "data-cell": cell, ...handlers(() => cell) }, paths);
      }),
    );
    disc = (k, r, attributes) =>
      svg(
        "g",
        attributes,
        svg("circle", { cx: x(k), cy: y, r }),
        r >= 7.5 && svg("text", { x: x(k), y, "font-size": r + 1 }, k),
      );
    const units = range(n).map((k) =>
      disc(k, radius, { class: "dk-node", ...handlers(() => act.cellOf(k)) }),
    );
    const height = sides.length === 2 ? 2 * y : y + RADIUS + 6;
    replace(
      box,
      svg(
        "svg",
        { width, height, role: "img", "aria-label": "Arc diagram of the links" },
        ghost,
        arcs,
        units,
        ends,
      ),
    );
    replace(
      names,
      sides.map(({ title }) => html("span", {}, title)),
    );
  }

  /** Bring a cell's link to the fore. Where it has none, a dashed arc shows where it would run. */
  function mark(cell) {
    const own = arcs.filter((arc) => arc.dataset.cell === String(cell));
    for (const arc of arcs) arc.classList.toggle("dk-marked", own.includes(arc));
    box.classList.toggle("dk-focused", Boolean(cell));
    ghost.setAttribute("d", cell && !own.length && cell[0] !== cell[1] ? curve(cell, 0).line : "");
    replace(
      ends,
      cell &&
        ["source", "target"].map((role, end) => disc(cell[end], RADIUS, { class: `dk-node dk-${role}` })),
    );
  }

  return { node: html("section", { class: "dk-arcs" }, names, box), draw, mark };
}
