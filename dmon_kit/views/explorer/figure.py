"""The explorer's current view as a static figure."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from dmon_kit.views.diagrams import Heatmap, draw_graph, draw_heatmap, fitted, graph_height
from dmon_kit.views.explorer.collection import Entry
from dmon_kit.views.explorer.heatmaps import TOWERS, Crop
from dmon_kit.views.style import PAGE, Plot, styled


@styled
def draw_view(
    entry: Entry, shown: list[Heatmap], crop: Crop | None, choice: Any, reach: dict[str, int], *, graph: bool
) -> Plot:
    """Draw the heatmaps side by side, above the predicted graph or, failing that, the document's own."""
    doc = entry.prediction.doc if entry.prediction else entry.doc
    legend_entries = max(2 if one.is_scale else len(np.unique(one.cells)) for one in shown)
    heights = [0.85, 2.9, 0.6 + 0.08 * legend_entries, graph_height(doc) if graph else 0.01]  # in inches
    plot = Plot(PAGE, sum(heights))
    plot.set_layout_engine("none")  # the sizes are known, and finding them costs as much as drawing
    grid = plot.add_gridspec(4, 2, height_ratios=heights, left=0.06, right=1, top=1, bottom=0, hspace=0)
    plot.suptitle(fitted(doc.id, 80), x=0.01, y=1, ha="left")
    axes = [plot.add_subplot(grid[1, k]) for k in range(2 if crop else len(shown))]
    for ax, heatmap in zip(axes, shown[:1] if crop else shown, strict=False):
        draw_heatmap(ax, heatmap, zoom=choice["zoom"])
        if choice["cell"] and max(choice["cell"]) < len(doc.units):
            _outline(ax, entry, choice["cell"], {} if crop else reach)
    if crop:
        _draw_crop(axes[0], axes[1], shown[0], crop)
    if graph:
        whose = "Run A's" if entry.versus else "Predicted" if entry.prediction else shown[0].title.split()[0]
        draw_graph(plot.add_axes((0, 0, 1, heights[3] / sum(heights))), doc, f"{whose} links")
    return plot


def _outline(ax: Axes, entry: Entry, cell: list[int], reach: dict[str, int]) -> None:
    """Outline a cell, and the part of its row and of its column that each tower read for it."""
    i, j = cell
    probabilities = entry.prediction.probabilities if entry.prediction else {}
    for tower, cells in reach.items():
        read = probabilities[tower][i].any(-1) if probabilities else np.ones(len(entry.doc.units))
        if read[j]:
            seen = [k for k in np.flatnonzero(read) if abs(k - (j if tower == "head" else i)) <= cells]
            x, y, *size = (seen[0], i, len(seen), 1) if tower == "head" else (j, seen[0], 1, len(seen))
            ax.add_patch(Rectangle((x - 0.5, y - 0.5), *size, fill=False, color=TOWERS[tower], linewidth=1.2))
    ax.add_patch(Rectangle((j - 0.5, i - 0.5), 1, 1, fill=False, color="black", linewidth=1.5, zorder=5))


def _draw_crop(left: Axes, right: Axes, whole: Heatmap, crop: Crop) -> None:
    """Fade the cells that the crop leaves out on the left, and draw those that it keeps on the right."""
    rows, cols, n = crop.rows, crop.cols, len(whole.cells)
    veil = np.full((n, n, 4), (1, 1, 1, 0.8))
    veil[rows, cols] = (0, 0, 0, 0.1)
    left.pcolormesh(np.arange(n + 1) - 0.5, np.arange(n + 1) - 0.5, veil, zorder=4, rasterized=True)
    left.set_title(f"{whole.title}: the whole document")

    cropped = replace(whole, title=f"{whole.title}: the cells kept", cells=whole.cells[rows, cols])
    origins = np.array([[f"{i},{j}" for j in range(n)] for i in range(n)])[rows, cols]
    draw_heatmap(right, cropped, texts=None if crop.aligned or len(rows) > 13 else origins)
    if crop.aligned:
        ticks = np.arange(0, len(rows), 1 + len(rows) // 16)
        right.set(xticks=ticks, xticklabels=cols[0, ticks], yticks=ticks, yticklabels=rows[ticks, 0])
    else:
        right.set(xticks=[], yticks=[], xlabel="mixed targets", ylabel="mixed sources")
