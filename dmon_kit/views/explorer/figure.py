"""The explorer's current view as a static figure."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb, to_rgba
from matplotlib.patches import Rectangle

from dmon_kit.views.diagrams import draw_cells, draw_graph, draw_matrix, graph_height, write_in_cell
from dmon_kit.views.explorer.collection import Entry
from dmon_kit.views.explorer.maps import TOWERS, Cropping, Map
from dmon_kit.views.pictures.colours import PALE
from dmon_kit.views.pictures.text import printable
from dmon_kit.views.style import PAGE, Plot, styled


@styled
def draw_view(
    entry: Entry,
    shown: list[Map],
    colours: dict[str, str],
    *,
    cell: list[int] | None,
    reach: dict[str, int],
    crop: Cropping | None,
    zoom: list[int] | None,
    graph: bool,
) -> Plot:
    """Draw the heatmaps side by side, above the predicted graph or, failing that, the document's own.

    `zoom` is the first row, the first column and the side of the part to show.
    """
    doc = entry.answer.predicted if entry.answer else entry.doc
    n = len(doc.units)
    panels = [replace(shown[0], title="Cells taken"), crop.of(shown[0])] if crop else shown
    entries = max(len(np.unique(one.cells)) if one.kind != "scale" else 2 for one in panels)
    heights = [3.6 + 0.09 * entries, graph_height(doc) + 0.35 if graph else 0.01]
    plot = Plot(PAGE, sum(heights))
    top, bottom = plot.subfigures(2, height_ratios=heights, squeeze=False)[:, 0]
    top.suptitle(printable(doc.id), x=0.01, ha="left", weight="bold")
    axes = top.subplots(1, len(panels), squeeze=False)[0]
    for ax, one in zip(axes, panels, strict=True):
        _draw_map(ax, one, None if crop and ax is axes[1] else zoom)
    for ax in axes[:1] if crop else axes:
        if cell and max(cell) < n:
            _mark(ax, cell, {} if crop else reach, n)
    if crop and n:
        _mark_crop(axes[0], axes[1], crop, n)
        _name_origins(axes[1], panels[1], crop)
    if graph:
        ax = bottom.subplots()
        draw_graph(ax, doc, colours)
        whose = "Run A's" if entry.versus else "Predicted" if entry.answer else (entry.own or "no").title()
        ax.set_title(f"{whose} links", loc="left")
    return plot


def _draw_map(ax: Axes, one: Map, zoom: list[int] | None) -> None:
    colours = {name: _opaque(colour) for name, colour in one.colours.items()}
    if one.kind != "scale":
        draw_matrix(ax, one.cells, list(colours), one.title, colours=colours, signs=one.signs, zoom=zoom)
        return
    shades = LinearSegmentedColormap.from_list("scale", [PALE, *colours.values()])
    draw_cells(ax, shades(one.cells)[..., :3], one.title, zoom)
    bar = ax.figure.colorbar(
        ScalarMappable(cmap=shades), ax.inset_axes((0.2, -0.07, 0.6, 0.03)), location="bottom"
    )
    bar.ax.spines[:].set_visible(False)


def _opaque(colour: str) -> str:
    *rgb, alpha = to_rgba(colour)
    return to_hex(tuple(alpha * np.array(rgb) + (1 - alpha) * np.array(to_rgb(PALE))))


def _mark(ax: Axes, cell: list[int], reach: dict[str, int], n: int) -> None:
    """Outline a cell, and the part of its row and column that each tower reads."""
    i, j = cell
    for name, cells in reach.items():
        centre = j if name == "head" else i
        first, last = max(0, centre - cells), min(n - 1, centre + cells)
        length = last - first + 1
        x, y, *size = (first, i, length, 1) if name == "head" else (j, first, 1, length)
        ax.add_patch(Rectangle((x - 0.5, y - 0.5), *size, fill=False, color=TOWERS[name], linewidth=1.2))
    ax.add_patch(Rectangle((j - 0.5, i - 0.5), 1, 1, fill=False, color="black", linewidth=1.5, zorder=5))


def _mark_crop(whole: Axes, cropped: Axes, crop: Cropping, n: int) -> None:
    """Fade the cells that the crop leaves, and name the crop's rows and columns by their units."""
    veil = np.full((n, n, 4), (1, 1, 1, 0.8))
    veil[crop.rows, crop.cols] = (0, 0, 0, 0.1)
    edges = np.arange(n + 1) - 0.5
    whole.pcolormesh(edges, edges, veil, zorder=4, rasterized=True)
    places = np.arange(len(crop.rows))[:: 1 + len(crop.rows) // 16] if crop.aligned else np.arange(0)
    cropped.set_xticks(places, map(str, crop.cols[0, places]))
    cropped.set_yticks(places, map(str, crop.rows[places, 0]))
    if not crop.aligned:
        cropped.set(xlabel="mixed targets", ylabel="mixed sources")


def _name_origins(ax: Axes, cropped: Map, crop: Cropping) -> None:
    """Write "source,target" in each cell of a crop whose rows and columns do not tell."""
    if crop.names_origins:
        colours = [_opaque(colour) for colour in cropped.colours.values()]
        for (row, column), value in np.ndenumerate(cropped.cells):
            origin = f"{crop.rows[row, column]},{crop.cols[row, column]}"
            write_in_cell(ax, row, column, origin, colours[value], letters=5)
