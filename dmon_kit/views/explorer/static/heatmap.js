// A square of cells: a canvas with one pixel a cell, under an SVG of lines, signs and outlines.

const SIDE = 20; // of a cell, in the SVG's units

function rgba(colour) {
  return [1, 3, 5, 7].map((at) => parseInt(colour.slice(at, at + 2) || "ff", 16));
}

/**
 * `draw` takes a map of an n x n document and a frame, which says what part of it to show:
 * { size, at(row, column) -> [source, target], aligned, origins, taken (a set of flat indices, or undefined) }.
 */
function makeHeatmap(act) {
  const canvas = html("canvas");
  const [lines, marks] = [svg("svg"), svg("svg", { class: "dk-marks" })];
  const [columns, rows] = [html("div", { class: "dk-columns" }), html("div", { class: "dk-rows" })];
  const [target, source] = [html("div", { class: "dk-axis-x" }), html("div", { class: "dk-axis-y" })];
  let frame, places;

  function under(event) {
    const box = square.getBoundingClientRect();
    const place = (offset) => clamp(Math.floor((offset / box.width) * frame.size), 0, frame.size - 1);
    return frame.size ? frame.at(place(event.clientY - box.top), place(event.clientX - box.left)) : null;
  }

  const square = html(
    "div",
    {
      class: "dk-square",
      tabindex: 0,
      role: "application",
      onpointermove: (event) => act.hover(under(event)),
      onpointerleave: () => act.hover(null),
      onclick: (event) => {
        square.focus({ preventScroll: true });
        act.select(under(event));
      },
    },
    canvas,
    lines,
    marks,
  );

  function draw(map, n, newFrame) {
    const { size, at, aligned, taken } = (frame = newFrame);
    const colours = map.classes.map(({ colour }) => rgba(colour));
    const image = new ImageData(size || 1, size || 1);
    const signs = [];
    places = new Map();
    for (const row of range(size)) {
      for (const column of range(size)) {
        const [i, j] = at(row, column);
        const value = map.cells[i * n + j];
        let pixel = map.scale ? [...colours[0].slice(0, 3), (255 * value) / ONE] : colours[value];
        const left = taken && !taken.has(i * n + j);
        if (left) pixel = [...pixel.slice(0, 3), pixel[3] / 4];
        else if (taken && !value) pixel = [128, 138, 152, 110];
        image.data.set(pixel, 4 * (row * size + column));
        if (frame.cropped) places.set(i * n + j, [row, column]);

        const { sign, ink, colour } = (!map.scale && map.classes[value]) || {};
        const text = aligned ? size <= 26 && !left && sign : frame.origins && `${i},${j}`;
        if (text) {
          const look = {
            x: (column + 0.5) * SIDE,
            y: (row + 0.5) * SIDE,
            fill: colour.length > 7 ? "currentColor" : ink,
          };
          signs.push(svg("text", { ...look, "font-size": Math.min(aligned ? 10.5 : 7, size * 1.1) }, text));
        }
      }
    }
    canvas.width = canvas.height = image.width;
    canvas.getContext("2d").putImageData(image, 0, 0);

    const end = size * SIDE;
    const ruled = range(size).filter((k) => k && (size <= 40 || k % 10 === 0));
    const d = ruled.map((k) => `M0 ${k * SIDE}H${end}M${k * SIDE} 0V${end}`).join("");
    replace(lines, svg("path", { class: "dk-grid", d, "stroke-width": size <= 16 ? 2 : 1 }), signs);
    for (const layer of [lines, marks]) layer.setAttribute("viewBox", `0 0 ${end} ${end}`);

    const most = frame.cropped ? 20 : 13; // the numbers of a crop's units cannot be guessed from their neighbours
    const every = [1, 2, 5, 10, 20, 50, 100].find((step) => size / step <= most) ?? 500;
    const ticks = (edge, unit) =>
      range(aligned ? size : 0)
        .filter((k) => (frame.cropped ? k : unit(k)) % every === 0)
        .map((k) => html("span", { style: `${edge}: ${((k + 0.5) / size) * 100}%` }, unit(k)));
    replace(
      columns,
      ticks("left", (k) => at(0, k)[1]),
    );
    replace(
      rows,
      ticks("top", (k) => at(k, 0)[0]),
    );
    target.textContent = aligned ? "target" : "mixed targets";
    source.textContent = aligned ? "source" : "mixed sources";
    square.setAttribute(
      "aria-label",
      `${map.title}: rows are sources, columns targets. Arrow keys select a cell.`,
    );
  }

  /** Outline the hovered and the selected cell, and the cells that each tower read for the latter. */
  function mark(page, hovered, selected, reach) {
    const { n } = page;
    const box = (name, [top, left], [bottom, right] = [top, left]) => {
      const [width, height] = [(right - left + 1) * SIDE, (bottom - top + 1) * SIDE];
      return svg("rect", { class: name, x: left * SIDE, y: top * SIDE, width, height });
    };
    const locate = ([i, j]) => {
      if (frame.cropped) return places.get(i * n + j);
      const [top, left] = frame.at(0, 0);
      return [i - top, j - left];
    };
    const [over, chosen] = [hovered, selected].map((cell) => cell && locate(cell));
    const last = frame.size - 1;
    const boxes = [];
    if (over)
      boxes.push(
        box("dk-guide", [over[0], 0], [over[0], last]),
        box("dk-guide", [0, over[1]], [last, over[1]]),
      );
    if (chosen) {
      const [i, j] = selected;
      for (const [tower, cells] of isRead(page, i, j) ? Object.entries(reach) : []) {
        const line = range(2 * cells + 1).map((k) => (tower === "head" ? [i, j + k - cells] : [i + k - cells, j]));
        const seen = line.filter((cell) => cell.every((k) => k >= 0 && k < n) && isRead(page, ...cell));
        boxes.push(box(`dk-sees dk-${tower}`, locate(seen[0]), locate(seen.at(-1))));
      }
      boxes.push(box("dk-halo", chosen), box("dk-selected", chosen));
    }
    replace(marks, boxes, over && box("dk-hovered", over));
  }

  return { node: html("div", { class: "dk-heatmap" }, target, columns, source, rows, square), draw, mark };
}
