"""The small pictures of the tour, and Figure 6."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dmon_kit.dmon.cropping import crop
from dmon_kit.views.diagrams import Heatmap, draw_heatmap, name_axes
from dmon_kit.views.pictures.colours import BLUE, PALETTE
from dmon_kit.views.style import COLUMN, Plot, styled


@styled
def label_matrices(matrices: Mapping[str, ArrayLike], labels: Sequence[str]) -> Plot:
    """Draw matrices of label indices side by side, under their names."""
    plot = Plot(1.7 * len(matrices) + 0.3, 2.4)
    for k, (title, cells) in enumerate(matrices.items(), 1):
        draw_heatmap(plot.add_subplot(1, len(matrices), k), Heatmap.of_labels(title, cells, labels))
    return plot


@styled
def heatmaps(matrices: Mapping[str, ArrayLike], *, numbers: bool = True) -> Plot:
    """Draw matrices of values from 0 to 1 side by side, under their names."""
    plot = Plot(2.1 * len(matrices) + 0.2, 2.3)
    for k, (title, cells) in enumerate(matrices.items(), 1):
        heatmap = Heatmap(title, np.asarray(cells, dtype=float), {title: BLUE})
        texts = np.char.mod("%.2f", heatmap.cells) if numbers else None
        draw_heatmap(plot.add_subplot(1, len(matrices), k), heatmap, texts=texts, legend=False)
    return plot


@styled
def tensor_figure(H: ArrayLike) -> Plot:
    """Draw a tensor (n, n, d), each cell as a patch of its vector's first 16 numbers."""
    n, _, d = np.shape(H)
    patches = np.full((n, n, 5, 5), np.nan)  # with a blank row and column, which set the patches apart
    patches[..., :4, :4] = np.asarray(H)[..., :16].reshape(n, n, 4, 4)
    plot = Plot(2.8, 2.8)
    ax = plot.subplots()
    ax.imshow(patches.transpose(0, 2, 1, 3).reshape(5 * n, 5 * n), cmap="PuOr", extent=(0, n, n, 0))
    ax.set(xticks=np.arange(n) + 0.4, xticklabels=range(n), yticks=np.arange(n) + 0.4, yticklabels=range(n))
    name_axes(ax, f"H: 16 of each cell's {d} numbers")
    return plot


@styled
def shuffle_figure(n: int = 6, window: int = 4, seed: int = 0) -> Plot:
    """Draw Figure 6 with the function that crops in training: where each cell of a crop comes from."""
    import torch

    crops = {"Full tensor": crop(n, None, torch.Generator())}
    for shuffle in (None, "ord", "rad", "ord+rad"):
        crops[shuffle or "Crop"] = crop(n, window, torch.Generator().manual_seed(seed), shuffle)
    tints = {chr(ord("A") + i): f"{PALETTE[i % len(PALETTE)]}70" for i in range(n)}
    names = np.array([[source + target for target in tints] for source in tints])
    plot = Plot(COLUMN + 1, 3)
    layout: Any = [["Full tensor", "Crop", "ord"], ["Full tensor", "rad", "ord+rad"]]
    for title, ax in plot.subplot_mosaic(layout, width_ratios=[n, window, window]).items():
        rows, cols = (indices.numpy() for indices in crops[title])
        draw_heatmap(ax, Heatmap(title, rows, tints), texts=names[rows, cols], legend=False)
        ax.set(xticks=[], yticks=[])
        if "rad" in title:
            ax.set(xlabel="mixed targets", ylabel="mixed sources")
    plot.stamp(f"A cell names its source (colour) and target. Crops of {n} units to {window}, seed {seed}.")
    return plot
