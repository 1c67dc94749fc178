"""One run, from its record: its scores, its learning curves and its confusion matrices."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from dmon_kit.common.errors import InputError
from dmon_kit.common.settings import short
from dmon_kit.experiments.labels import label
from dmon_kit.experiments.records import Record
from dmon_kit.experiments.results import record_of
from dmon_kit.experiments.statistics import stacked
from dmon_kit.views.style import GREY, PAGE, Plot, heatmap, styled
from dmon_kit.views.table import Score, Table


def score_table(run: pd.DataFrame | Record) -> Table:
    """Return each split's scores, and the macro-F1 that each tower would have had alone."""
    record, caption = _record_and_caption(run)
    frame = pd.DataFrame(record.metrics).T
    for name, tower in record.towers.items():
        frame[f"{name} tower"] = pd.DataFrame(tower.metrics).T.macro_f1
    return Table(caption, frame.map(Score, na_action="ignore").reset_index(names="Split"))


@styled
def learning_curves(run: pd.DataFrame | Record) -> Plot:
    """Draw the losses and the dev score after each epoch."""
    record, caption = _record_and_caption(run)
    plot = Plot(PAGE * 0.8, 2.1)
    plot.stamp(caption)
    if not record.curve:
        plot.text(0.5, 0.5, "This system is not trained in epochs.", color=GREY, ha="center")
        return plot
    losses, scores = plot.subplots(1, 2)
    curve = pd.DataFrame(record.curve)
    losses.plot(curve["epoch"], curve["loss"], "o-", label="train")
    losses.plot(curve["epoch"], curve["dev_loss"], "s--", label="dev")
    losses.set_ylim(bottom=0)
    scores.plot(curve["epoch"], curve["dev_macro_f1"], "s--", color="C1")
    scores.axvline(record.found["best_epoch"], color=GREY, lw=0.8, ls=":", label="chosen epoch")
    for ax, name in ((losses, "Loss"), (scores, "Macro-F1 on dev")):
        ax.set(xlabel="Epoch", ylabel=name)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.legend()
    return plot


@styled
def confusion_matrices(run: pd.DataFrame | Record) -> Plot:
    """Draw each split's cells by gold and predicted label, shaded by their share of the gold label."""
    record, caption = _record_and_caption(run)
    side = max(1.7, 0.4 * len(record.labels))
    plot = Plot(side * len(record.counts) + 0.5, side + 0.4)
    axes = plot.subplots(1, len(record.counts), squeeze=False, sharey=True)[0]
    for ax, split in zip(axes, record.counts, strict=True):
        counts = stacked([record.counts[split]]).sum((0, 1))
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        heatmap(ax, shares, [[f"{n:,}" for n in line] for line in counts], size=8)
        ax.set(xticklabels=record.labels, yticklabels=record.labels)
        ax.set(title=f"{split}\n{record.metrics[split]['macro_f1']:.1f} macro-F1", xlabel="Predicted")
        ax.tick_params(length=0, labelsize=7)
    axes[0].set_ylabel("Gold")
    plot.stamp(f"Cells counted; darker is a larger share of the gold row. {caption}")
    return plot


def _record_and_caption(run: pd.DataFrame | Record) -> tuple[Record, str]:
    if not isinstance(run, Record) and run.run.nunique() != 1:
        raise InputError(f"These rows are of {run.run.nunique()} runs. Select one, such as by its seed.")
    record = run if isinstance(run, Record) else record_of(run.iloc[0])
    facts = {
        "Profile": record.profile,
        "Backbone": short(record.config.get("backbone") or ""),
        "Encoder": record.config.get("encoder"),
        "Precision": record.environment.get("precision"),
    }
    known = " ".join(f"{fact}: {value}." for fact, value in facts.items() if value)
    return (
        record,
        f"{label(record)} on {record.config['corpus']}. {known} One seed ({record.config['seed']}).",
    )
