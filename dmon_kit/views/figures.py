"""Figures 5 and 6 of the DMON paper, and the sizes of the documents that are cropped."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from dmon_kit.common.errors import InputError
from dmon_kit.experiments import published
from dmon_kit.experiments.studies import Study
from dmon_kit.views.captions import labelled, provenance
from dmon_kit.views.style import BLUE, COLUMN, GREY, PALETTE, VERMILION, Plot, styled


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
    plot.stamp(f"Profile: {study.profile}.")
    return plot


@styled
def window_figure(scores: pd.DataFrame) -> Plot:
    """Draw Figure 5: macro-F1 against the training window, with a panel for each test set.

    Rows that differ in more than the window get a line each.
    """
    rows = labelled(scores)
    if "window" not in rows or rows.window.isna().any():
        raise InputError("Some of these rows have no training window. Select those of DMON or its relatives.")
    rows["window"] = [np.inf if window == "none" else float(window) for window in rows.window]
    rows["line"] = rows.variant.str.replace(r", (window \d+|full tensor)", "", regex=True)
    rows["line"] += " (" + rows.profile + ")" if rows.profile.nunique() > 1 else ""
    colours = dict(zip(rows.line.unique(), cycle(c for c in PALETTE if c != VERMILION), strict=False))
    windows, panels = sorted(rows.window.unique()), rows.groupby("test_set", sort=False)

    plot = Plot(max(COLUMN + 0.5, 0.62 * len(windows)), 1.65 * (len(panels) // 2 + 1))
    axes = plot.subplots(len(panels) // 2 + 1, 2, squeeze=False).ravel()
    for ax, (name, own) in zip(axes, panels, strict=False):
        _window_panel(ax, own, windows, colours)
        ax.set_title(name)
    for ax in axes[: len(panels) : 2]:
        ax.set_ylabel("Macro-F1")
    for ax in axes[len(panels) :]:
        ax.set_axis_off()
    names = {line: "ours, mean" if len(colours) == 1 else line.replace(", ", ",\n") for line in colours}
    handles: list[Any] = [
        Line2D([], [], color=colours[line], marker="o", label=names[line]) for line in colours
    ]
    handles.append(Patch(color=BLUE, alpha=0.2, lw=0, label="range over seeds"))
    if any(line.get_marker() == "D" for ax in axes for line in ax.lines):
        label = "published (pair\nencoder, LinkBERT)"
        handles.append(Line2D([], [], color=VERMILION, marker="D", ls="", label=label))
    axes[len(panels)].legend(handles=handles, loc="center", fontsize=7)
    plot.supxlabel("Training window, and below it the % of training documents that it crops", fontsize=7)
    plot.stamp(provenance(rows) if len(colours) > 1 else f"{next(iter(colours))}. {provenance(rows)}")
    return plot


def _window_panel(ax: Axes, rows: pd.DataFrame, windows: list[float], colours: dict[str, str]) -> None:
    for line, own in rows.groupby("line", sort=False):
        seeds = own.groupby("window").macro_f1.agg(["mean", "min", "max"])
        x = np.searchsorted(windows, seeds.index)
        ax.fill_between(x, seeds["min"], seeds["max"], color=colours[line], alpha=0.2, lw=0)
        ax.plot(x, seeds["mean"], color=colours[line], marker="o")
    for window, own in rows.groupby("window"):
        at, first = windows.index(window), own.iloc[0].copy()
        first["window"] = "none" if window == np.inf else window
        if theirs := published.ablation(first).get(first.test_set):
            ax.plot(at, theirs, "D", color=VERMILION)
        if own.macro_f1.isna().all():
            look: dict[str, Any] = {"rotation": 90, "ha": "center", "color": GREY, "size": 6}
            ax.text(at, 0.04, "not run", transform=ax.get_xaxis_transform(), **look)
    cropped = rows.groupby("window").cropped.first().dropna().map("\n{:.0f}%".format)
    ax.set_xticks(
        range(len(windows)), [f"{w:g}".replace("inf", "full") + cropped.get(w, "") for w in windows]
    )
    ax.set_xlim(-0.4, len(windows) - 0.6)
    low, high = ax.get_ylim()
    ax.set_ylim(low - 1.5, high + 0.5)  # so that a tenth of a point does not fill the panel
    ax.tick_params(labelsize=6.5)
    ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
