// A heatmap with its picker above and its legend below.

const ZOOMED = 20; // cells a side

function makePanel(side, act) {
  const heatmap = makeHeatmap(act);
  const onchange = () => act.choose({ [side]: picker.value });
  const picker = html("select", { "aria-label": `${side} heatmap`, onchange });
  const [title, legend] = [html("div", { class: "dk-title" }), html("div", { class: "dk-legend" })];
  const node = html("section", { class: `dk-panel dk-${side}` }, picker, title, heatmap.node, legend);

  function draw({ page, choice, crop }) {
    const { n, maps, pair } = page;
    const own = !crop && maps[choice[side]] ? choice[side] : pair[crop || side === "left" ? 0 : 1];
    node.hidden = !own || (!crop && side === "right" && pair.length < 2);
    node.classList.toggle("dk-alone", !crop && pair.length < 2);
    const map = maps[own ?? pair[0]];
    const [top, left, size] = choice.zoom?.[2] <= n ? choice.zoom : [0, 0, n];
    let frame = { size, aligned: true, at: (row, column) => [top + row, left + column] };
    let indices = map.cells.keys();
    if (crop) {
      indices = Array.from(crop.rows, (i, k) => i * n + crop.cols[k]);
      const at = (row, column) => [crop.rows[row * crop.size + column], crop.cols[row * crop.size + column]];
      if (side === "left") frame.taken = new Set(indices);
      else frame = { size: crop.size, aligned: crop.aligned, origins: crop.size <= 13, at, cropped: true };
      title.textContent = `${map.title}: ${side === "left" ? "the whole document" : "the cells kept"}`;
    }
    [picker.hidden, title.hidden] = [Boolean(crop), !crop];
    replace(
      picker,
      Object.entries(maps).map(([value, { title }]) => html("option", { value }, title)),
    );
    picker.value = own;
    heatmap.draw(map, n, frame);
    replace(legend, map.scale ? ramp(map) : keys(map, frame.cropped ? indices : map.cells.keys()));
  }

  return { node, draw, mark: heatmap.mark };
}

/** Only the classes that occur are named, which keeps a legend of 27 labels short. */
function keys(map, indices) {
  const counts = map.classes.map(() => 0);
  for (const index of indices) counts[map.cells[index]]++;
  return map.classes.map(
    (one, k) => counts[k] > 0 && html("span", {}, chip(one), " ", html("small", {}, counts[k])),
  );
}

function ramp({ classes: [{ name, colour }] }) {
  return html("span", { class: "dk-ramp" }, `${name} 0`, html("i", { style: `--colour: ${colour}` }), "1");
}

/** Return the part [top, left, size] of a long document that holds `cell`, moving `zoom` only if need be. */
function zoomAround(cell, n, zoom) {
  const start = (k, first) =>
    k >= first && k < first + ZOOMED ? first : clamp(k - ZOOMED / 2, 0, n - ZOOMED);
  return [start(cell[0], zoom?.[0]), start(cell[1], zoom?.[1]), ZOOMED];
}
