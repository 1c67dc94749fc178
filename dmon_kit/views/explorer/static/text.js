// The running text, with its units numbered and their types after them.

function makeText(act) {
  const node = html("section", {
    class: "dk-text",
    dir: "auto",
    tabindex: 0,
    "aria-label": "The document's text",
  });
  let pieces = [];

  function draw({ page }) {
    const numbered = new Set();
    pieces = page.passages.map(([text, units], place) => {
      if (!units.length) return { units, span: html("span", {}, text) };
      const numbers = units.filter((k) => !numbered.has(k) && numbered.add(k)).map((k) => html("sup", {}, k));
      const onclick = () => getSelection().isCollapsed && act.select(act.cellOf(units.at(-1)));
      const ending = units.filter((k) => !page.passages[place + 1]?.[1].includes(k));
      const types = ending.map((k) => typeNames(page.units[k].types, true));
      const span = html("span", { class: "dk-unit", onclick }, numbers, html("bdi", {}, text), types);
      return { units, span };
    });
    replace(
      node,
      pieces.map(({ span }) => span),
    );
    node.scrollTop = 0;
  }

  function mark(cell, scroll) {
    for (const { span, units } of pieces) {
      span.classList.toggle("dk-source", units.includes(cell?.[0]));
      span.classList.toggle("dk-target", units.includes(cell?.[1]));
    }
    if (cell && scroll) reveal(node, node.querySelector(".dk-source"), node.querySelector(".dk-target"));
  }

  return { node, draw, mark };
}
