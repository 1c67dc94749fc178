"""Figures 5 and 6 of the DMON paper, and the sizes of the documents that are cropped."""

from collections.abc import Mapping

import numpy as np
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from dmon_kit.experiments import published
from dmon_kit.experiments.dmon import WINDOWS
from dmon_kit.experiments.study import Row, Study
from dmon_kit.views.dmon_tables import provenance
from dmon_kit.views.style import BLUE, COLUMN, GREY, PALETTE, VERMILION, Plot, styled


@styled
def size_figure(study: Study) -> Plot:
    """Draw the share of training documents that each window would crop."""
    plot = Plot(COLUMN, 2.2)
    ax = plot.subplots()
    for data, dashes in zip(map(study.describe, study.corpora), ("-", "--", ":"), strict=False):
        sns.ecdfplot(
            data.sizes["train"], complementary=True, stat="percent", label=data.name, ls=dashes, ax=ax
        )
    ax.axvline(13, color=GREY, lw=0.6)
    ax.set(xlabel="Window (the paper's is 13)", ylabel="Training documents cropped (%)")
    ax.legend()
    plot.stamp(f"Profile: {study.profile}.")
    return plot


@styled
def window_figure(study: Study, rows: Mapping[str, Row]) -> Plot:
    """Draw Figure 5: macro-F1 against the training window, in one panel for each test set."""
    test_sets = study.test_sets
    lines = len(test_sets) // 2 + 1
    plot = Plot(COLUMN + 0.5, 1.65 * lines)
    axes = plot.subplots(lines, 2, squeeze=False).ravel()
    for ax, (test_set, name) in zip(axes, test_sets.items(), strict=False):
        _window_panel(ax, study, rows, test_set)
        ax.set_title(name)
    for ax in axes[: len(test_sets) : 2]:
        ax.set_ylabel("Macro-F1")
    for ax in axes[len(test_sets) :]:
        ax.set_axis_off()
    handles: list[Artist] = [Line2D([], [], color=BLUE, marker="o", label="ours, mean")]
    handles += [Patch(color=BLUE, alpha=0.2, lw=0, label="range over seeds")]
    if test_sets.keys() & published.TEST_SETS:
        handles += [
            Line2D([], [], color=VERMILION, marker="D", ls="", label="published (pair\nencoder, LinkBERT)")
        ]
    axes[len(test_sets)].legend(handles=handles, loc="center", fontsize=7)
    plot.supxlabel("Training window, and below it the % of training documents that it crops", fontsize=7)
    plot.stamp(provenance(study, rows.values()))
    return plot


def _window_panel(ax: Axes, study: Study, rows: Mapping[str, Row], test_set: published.TestSet) -> None:
    keys = [f"window {window}" for window in WINDOWS]
    scores = [rows[key].scores(*test_set) or [np.nan] for key in keys]
    x = np.arange(len(keys))
    ax.fill_between(x, list(map(min, scores)), list(map(max, scores)), color=BLUE, alpha=0.2, lw=0)
    ax.plot(x, [np.mean(seeds) for seeds in scores], color=BLUE, marker="o")
    ax.plot(x, [published.ABLATIONS.get(key, {}).get(test_set, np.nan) for key in keys], "D", color=VERMILION)
    for at, seeds in enumerate(scores):
        if np.isnan(seeds[0]):
            ax.text(
                at,
                0.04,
                "not run",
                transform=ax.get_xaxis_transform(),
                rotation=90,
                ha="center",
                color=GREY,
                size=6,
            )
    sizes = np.array(study.describe(test_set[0]).sizes["train"])
    ax.set_xticks(x, [f"{w or 'full'}\n{np.mean(sizes > (w or np.inf)):.0%}" for w in WINDOWS])
    ax.set_xlim(-0.4, len(x) - 0.6)
    low, high = ax.get_ylim()
    ax.set_ylim(low - 1.5, high + 0.5)  # so that a tenth of a point does not fill the panel
    ax.tick_params(labelsize=6.5)
    ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))


@styled
def shuffle_figure(n: int = 6, window: int = 4, seed: int = 0) -> Plot:
    """Draw Figure 6 from the real `crop`: where each cell of a crop comes from, under each shuffle."""
    import torch

    from dmon_kit.relations.cropping import crop

    plot = Plot(COLUMN + 0.5, 2.9)
    axes = plot.subplot_mosaic(
        [["full", "None", "ord"], ["full", "rad", "ord+rad"]], width_ratios=[n, window, window]
    )
    sources, targets = np.indices((n, n))
    _cells(axes["full"], sources, targets, "Full tensor")
    axes["full"].set(xlabel="Target", ylabel="Source (colour)")
    for shuffle in (None, "ord", "rad", "ord+rad"):
        rows, cols = crop(n, window, torch.Generator().manual_seed(seed), shuffle)
        _cells(axes[str(shuffle)], rows.numpy(), cols.numpy(), shuffle or "Crop")
    plot.stamp(f"Each cell names its source and target. Drawn by crop({n}, {window}) with seed {seed}.")
    return plot


def _cells(ax: Axes, rows: np.ndarray, cols: np.ndarray, title: str) -> None:
    names = np.array(
        [
            [f"{chr(65 + i)}{chr(65 + j)}" for i, j in zip(*line, strict=True)]
            for line in zip(rows, cols, strict=True)
        ]
    )
    tints = [sns.light_palette(colour, 5)[2] for colour in PALETTE]
    sns.heatmap(
        rows % len(tints),
        annot=names,
        fmt="",
        cmap=tints,
        vmin=0,
        vmax=len(tints),
        cbar=False,
        square=True,
        linewidths=0.6,
        xticklabels=False,
        yticklabels=False,
        annot_kws={"size": 6.5, "color": "black"},
        ax=ax,
    )
    ax.set_title(title)
