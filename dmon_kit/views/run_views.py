"""One run, from its record: its scores, its learning curves and its confusion matrices."""

import numpy as np
import seaborn as sns
from matplotlib.ticker import MaxNLocator

from dmon_kit.experiments.records import Record
from dmon_kit.experiments.statistics import stacked
from dmon_kit.views.style import GREY, PAGE, Plot, styled
from dmon_kit.views.table import Cell, Score, Table


def summary(record: Record) -> str:
    """Say what a run was."""
    config = record.config
    limit = f" Only the first {config['limit']} documents of each split." if "limit" in config else ""
    return (
        f"{record.system} on {config['corpus']}. Profile: {record.profile}. "
        f"Backbone: {config['backbone'].split('/')[-1]}. Encoder: {config['encoder']}. "
        f"One seed ({config['seed']}).{limit}"
    )


def score_table(record: Record) -> Table:
    """Return each split's scores, and the macro-F1 that each tower would have had alone."""
    lines: list[dict[str, Cell]] = []
    for split, scores in record.metrics.items():
        alone = {f"{name} tower": tower.metrics[split]["macro_f1"] for name, tower in record.towers.items()}
        lines.append({"Split": split, **{name: Score(value) for name, value in (scores | alone).items()}})
    return Table(summary(record), lines)


@styled
def learning_curves(record: Record) -> Plot:
    """Draw the losses and the dev score after each epoch."""
    plot = Plot(PAGE * 0.8, 2.1)
    losses, scores = plot.subplots(1, 2)
    curve = {name: [point[name] for point in record.curve] for name in record.curve[0]}
    losses.plot(curve["epoch"], curve["loss"], "o-", label="train")
    losses.plot(curve["epoch"], curve["dev_loss"], "s--", label="dev")
    losses.set_ylim(bottom=0)
    scores.plot(curve["epoch"], curve["dev_macro_f1"], "s--", color="C1")
    scores.axvline(record.found["best_epoch"], color=GREY, lw=0.8, ls=":", label="chosen epoch")
    for ax, name in ((losses, "Loss"), (scores, "Macro-F1 on dev")):
        ax.set(xlabel="Epoch", ylabel=name)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.legend()
    plot.stamp(summary(record))
    return plot


@styled
def confusion_matrices(record: Record) -> Plot:
    """Draw each split's cells by gold and predicted label, shaded by their share of the gold label."""
    side = max(1.7, 0.4 * len(record.labels))
    plot = Plot(side * len(record.counts) + 0.5, side + 0.25)
    axes = plot.subplots(1, len(record.counts), squeeze=False, sharey=True)[0]
    for ax, split in zip(axes, record.counts, strict=True):
        counts = stacked([record], split).sum((0, 1))
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        ticks = {"xticklabels": record.labels, "yticklabels": record.labels}
        sns.heatmap(
            shares,
            annot=counts,
            fmt=",",
            cmap="Blues",
            vmin=0,
            vmax=1,
            cbar=False,
            square=True,
            ax=ax,
            **ticks,
        )
        ax.set(title=f"{split}: {record.metrics[split]['macro_f1']:.1f} macro-F1", xlabel="Predicted")
        ax.tick_params(length=0, labelsize=7)
    axes[0].set_ylabel("Gold")
    plot.stamp(f"Cells counted; darker is a larger share of the gold row. {summary(record)}")
    return plot
