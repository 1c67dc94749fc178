"""The small pictures of the tour, and Figure 6."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb
from numpy.typing import ArrayLike

from dmon_kit.dmon.cropping import draw_crop
from dmon_kit.views.diagrams import draw_matrix
from dmon_kit.views.style import COLUMN, GREY, PALETTE, Plot, heatmap, styled


@styled
def label_matrices(matrices: Mapping[str, ArrayLike], labels: Sequence[str]) -> Plot:
    """Draw matrices of label indices side by side, under their names."""
    plot = Plot(1.7 * len(matrices) + 0.3, 2.4)
    axes = plot.subplots(1, len(matrices), squeeze=False)[0]
    for ax, (title, cells) in zip(axes, matrices.items(), strict=True):
        draw_matrix(ax, cells, labels, title)
    return plot


@styled
def heatmaps(matrices: Mapping[str, ArrayLike], *, numbers: bool = True) -> Plot:
    """Draw matrices of values from 0 to 1 side by side, under their names."""
    plot = Plot(2.1 * len(matrices) + 0.2, 2.3)
    axes = plot.subplots(1, len(matrices), squeeze=False)[0]
    for ax, (title, cells) in zip(axes, matrices.items(), strict=True):
        heatmap(ax, cells, np.char.mod("%.2f", np.asarray(cells, dtype=float)) if numbers else None)
        _name_axes(ax, title)
    return plot


@styled
def tensor_figure(H: ArrayLike) -> Plot:
    """Draw a tensor (n, n, d), each cell as a patch of its vector's first 16 numbers."""
    cells = np.asarray(H)
    n = len(cells)
    patches = np.pad(
        cells[..., :16].reshape(n, n, 4, 4), [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan
    )
    plot = Plot(2.8, 2.8)
    ax = plot.subplots()
    ax.imshow(patches.transpose(0, 2, 1, 3).reshape(5 * n, 5 * n), cmap="PuOr")
    ax.set_xticks(np.arange(n) * 5 + 1.5, map(str, range(n)))
    ax.set_yticks(np.arange(n) * 5 + 1.5, map(str, range(n)))
    ax.spines[:].set_visible(False)
    _name_axes(ax, f"H: 16 of each cell's {cells.shape[-1]} numbers")
    return plot


def _name_axes(ax: Axes, title: str) -> None:
    ax.set_title(title, weight="bold")
    ax.set_xlabel("target", color=GREY)
    ax.set_ylabel("source", color=GREY)
    ax.xaxis.set_label_position("top")
    ax.xaxis.tick_top()
    ax.tick_params(length=0, labelsize=7, labelrotation=0)


@styled
def shuffle_figure(n: int = 6, window: int = 4, seed: int = 0) -> Plot:
    """Draw Figure 6 with the code that crops in training: where each cell of a crop comes from."""
    plot = Plot(COLUMN + 0.5, 2.9)
    axes = plot.subplot_mosaic(
        [["full", "None", "ord"], ["full", "rad", "ord+rad"]], width_ratios=[n, window, window]
    )
    sources, targets = np.indices((n, n))
    _cells(axes["full"], sources, targets, "Full tensor")
    axes["full"].set(xlabel="Target", ylabel="Source (colour)")
    for shuffle in (None, "ord", "rad", "ord+rad"):
        rows, cols = draw_crop(n, window, np.random.default_rng(seed).permutation, shuffle)
        _cells(axes[str(shuffle)], rows, cols, shuffle or "Crop")
    plot.stamp(f"Each cell names its source and target. Crops of {n} units to {window}, seed {seed}.")
    return plot


def _cells(ax: Axes, rows: np.ndarray, cols: np.ndarray, title: str) -> None:
    names = [
        [f"{chr(65 + i)}{chr(65 + j)}" for i, j in zip(*line, strict=True)]
        for line in zip(rows, cols, strict=True)
    ]
    tints = ListedColormap([(*to_rgb(colour), 0.45) for colour in PALETTE])
    heatmap(ax, rows % len(PALETTE) / len(PALETTE), names, tints, size=6.5)
    ax.set(title=title, xticks=[], yticks=[])
