"""Figure 5 of the DMON paper, and the sizes of the documents that are cropped."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dmon_kit.common.errors import InputError
from dmon_kit.experiments import published
from dmon_kit.experiments.studies import Study
from dmon_kit.views.captions import labelled, provenance, variants_without
from dmon_kit.views.style import BLUE, COLUMN, GREY, PAGE, PALETTE, VERMILION, Plot, styled
from dmon_kit.views.table import NOT_RUN


@styled
def size_figure(study: Study) -> Plot:
    """Draw the share of training documents that each window would crop."""
    plot = Plot(COLUMN, 2.2)
    ax = plot.subplots()
    for data, dashes in zip(study.describe(), cycle(("-", "--", ":")), strict=False):
        ax.ecdf(data.sizes["train"], complementary=True, label=data.name, ls=dashes)
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.0f}")
    ax.axvline(13, color=GREY, lw=0.6)
    ax.set(xlabel="Window (the paper's is 13)", ylabel="Training documents cropped (%)")
    ax.legend()
    plot.stamp(f"Profile: {study.profile}. Corpora: {', '.join(data.name for data in study.describe())}.")
    return plot


@styled
def window_figure(scores: pd.DataFrame) -> Plot:
    """Draw Figure 5: macro-F1 against the training window, with a panel for each test set.

    Rows that differ in more than the window get a line each.
    """
    rows = labelled(scores)
    if "window" not in rows or rows.window.isna().any():
        raise InputError("Some of these rows have no training window. Select those of DMON or its relatives.")
    rows["width"] = [np.inf if window == "none" else float(window) for window in rows.window]
    rows["line"] = variants_without(rows, "window")
    colours = dict(zip(rows.line.unique(), cycle(c for c in PALETTE if c != VERMILION), strict=False))
    widths, panels = sorted(rows.width.unique()), rows.groupby("test_set", sort=False)

    plot = Plot(min(max(COLUMN + 0.5, 0.62 * len(widths)), PAGE), 1.65 * (len(panels) // 2 + 1))
    *axes, key = (plot.add_subplot(len(panels) // 2 + 1, 2, k + 1) for k in range(len(panels) + 1))
    for ax, (name, own) in zip(axes, panels, strict=True):
        _window_panel(ax, own, widths, colours)
        ax.set(title=name, ylabel="Macro-F1" if ax in axes[::2] else None)
    for line, colour in colours.items():
        key.plot([], "o-", color=colour, label=line.replace(", ", ",\n"))
    key.fill_between([], [], color=BLUE, alpha=0.2, lw=0, label="range over seeds")
    if any(line.get_marker() == "D" for ax in axes for line in ax.lines):
        key.plot([], "D", color=VERMILION, label="published (pair\nencoder, LinkBERT)")
    key.legend(loc="center", fontsize=7)
    key.set_axis_off()
    plot.supxlabel("Training window, and below it the % of training documents that it crops", fontsize=7)
    plot.stamp(provenance(rows), rows)
    return plot


def _window_panel(ax: Axes, rows: pd.DataFrame, widths: list[float], colours: dict[str, str]) -> None:
    rows = rows.assign(x=np.searchsorted(widths, rows.width))
    for line, own in rows.groupby("line", sort=False):
        seeds = own.groupby("x").macro_f1.agg(["mean", "min", "max"])
        ax.fill_between(seeds.index, seeds["min"], seeds["max"], color=colours[line], alpha=0.2, lw=0)
        ax.plot(seeds["mean"], "o-", color=colours[line])
    for x, own in rows.groupby("x"):
        if theirs := published.ablation(own.iloc[0]).get(own.test_set.iloc[0]):
            ax.plot(x, theirs, "D", color=VERMILION)
        if own.macro_f1.isna().all():
            ax.text(x, 0.04, NOT_RUN, transform=ax.get_xaxis_transform(), rotation=90, ha="center", size=6)
    cropped = rows.groupby("width").cropped.first().dropna().map("\n{:.0f}%".format)
    ax.set_xticks(range(len(widths)), [f"{w:g}".replace("inf", "full") + cropped.get(w, "") for w in widths])
    low, high = ax.get_ylim()  # widened, so that a tenth of a point does not fill the panel
    ax.set(xlim=(-0.4, len(widths) - 0.6), ylim=(low - 1.5, high + 0.5))
    ax.tick_params(labelsize=6.5)
    ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
