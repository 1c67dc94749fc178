"""Language models beside the published GPT-3.5, the floors and the trained models, on the same documents."""

import textwrap
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from dmon_kit.baselines.llm.prompts import make_prompt
from dmon_kit.baselines.llm.settings import LLMSettings
from dmon_kit.data.document import NONE
from dmon_kit.data.metrics import macro_f1
from dmon_kit.experiments import published
from dmon_kit.experiments.catalogue import SYSTEMS
from dmon_kit.experiments.claims import gpt35_rows
from dmon_kit.experiments.labels import label as label_of
from dmon_kit.experiments.results import record_of
from dmon_kit.experiments.statistics import stacked
from dmon_kit.experiments.systems import make_run
from dmon_kit.views.captions import labelled, provenance
from dmon_kit.views.style import BLUE, GREEN, GREY, ORANGE, PAGE, PURPLE, SKY, VERMILION, Plot, styled
from dmon_kit.views.table import NOT_RUN, Score, Table

PUBLISHED = "GPT-3.5 (published, whole test set)"
TRUTH = "The gold labels"
COLOURS = {"published": "white", "llm": VERMILION, "floor": GREY, "trained": BLUE}

Line = dict[str, Any]  # one system on one set of documents
FIELDS = ["test_set", "documents", "name", "kind", "score", "failed", "answered", "seconds", "remark"]


def llm_table(scores: pd.DataFrame) -> Table:
    """Compare each language model with the other systems, on the documents that it was asked about."""
    rows = labelled(scores)
    lines, shares = _lines(rows)

    def numbers(column: pd.Series, digits: int = 1) -> pd.Series:
        return column.map(lambda value: Score(value, digits=digits), na_action="ignore")

    frame = pd.DataFrame(
        {
            "Test set": lines.test_set,
            "Documents": lines.documents.mask(lines.kind == "published", "all"),
            "System": lines.name,
            "Macro-F1": lines.score,
            "Failed (%)": numbers(lines.failed),
            "Macro-F1, answered": numbers(lines.answered),
            **{f"{label} (%)": numbers(shares[label]) for label in shares},
            "Seconds a document": numbers(lines.seconds, 2),
        }
    )
    notes = [
        'Where "Documents" names a part of a test set, it is a seeded subset, and every row but the '
        "published one is scored on those same documents.",
        'A failed reply predicts no link for its cells. "Failed" is the share of replies, and "answered" '
        "scores only the cells of the others. The label columns give the share of cells predicted as each.",
        "Times are by the clock on the machine of each run, with requests counted one after another.",
        *(
            f"{line.test_set}, {line.name}, {line.remark}."
            for line in lines.dropna(subset="remark").itertuples()
        ),
    ]
    if lines.kind.eq("published").any():
        notes.append("The published row is the paper's two-shot gpt-3.5-turbo-0613, whose prompt is unknown.")
    if gpt35_rows(rows).empty:
        notes.append("No run here is known to be GPT-3.5, so the paper's claim about it is not tested.")
    return Table(f"Language models against trained models. {_stamp(rows)}", frame, notes)


@styled
def llm_figure(scores: pd.DataFrame) -> Plot:
    """Draw each system's macro-F1 and, beside it, the labels that it predicts."""
    rows = labelled(scores)
    lines, shares = _lines(rows)
    blocks = lines.groupby("block")
    plot = Plot(PAGE, 0.15 * len(lines) + 0.25 * len(blocks) + 0.8)
    axes = plot.subplots(len(blocks), 2, squeeze=False, sharex="col", height_ratios=blocks.size())
    links = [label for label in shares if label != NONE]
    colours = dict(zip(links, cycle((ORANGE, SKY, GREEN, PURPLE)), strict=False)) | {NONE: "#E6E6E6"}
    ends = shares.reindex(columns=list(colours)).fillna(0).cumsum(axis="columns")
    for (left, right), (_, block) in zip(axes, blocks, strict=True):
        _scores(left, block)
        for label in reversed(colours):  # each bar covers the start of the one before
            right.barh(range(len(block)), ends.loc[block.index, label], color=colours[label])
        right.set_yticks([])
        left.set_title(f"{block.test_set.iloc[0]}: {block.documents.iloc[0]} documents", loc="left", size=8)
        for ax, end in ((left, 120), (right, 100)):  # a score's label stands after its bar
            ax.set(xticks=range(0, 101, 20), xlim=(0, end), ylim=(len(block) - 0.4, -0.6))
    axes[-1, 0].set_xlabel("Macro-F1 (dotted: always none)")
    axes[-1, 1].set_xlabel("Cells by predicted label (%)")
    handles = [Patch(color=colour) for colour in colours.values()]
    plot.legend(handles, list(colours), loc="outside upper right", ncols=min(len(colours), 5))
    plot.stamp(f"A failed reply predicts no link. {_stamp(rows)}")
    return plot


def example_prompt(**settings: Any) -> str:
    """Return the first request that these settings make about a document of the sample, turn by turn."""
    run = make_run("sample", "demo", "llm", **settings)
    assert isinstance(run.settings, LLMSettings)
    shown, sample = run.settings.model_copy(update={"shots": min(run.settings.shots, 2)}), run.load_corpus()
    question = make_prompt(shown, sample.splits["train"], sample.labels).questions(sample.splits["dev"][0])[0]
    return "\n\n".join(f"--- {turn['role']}\n{turn['content']}" for turn in question.messages)


def _lines(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a block of lines for each set of documents, and each line's share of cells by label."""
    blocks = [block for _, own in rows.groupby("test_set", sort=False) for block in _blocks(own)]
    lines = [line | {"block": k} for k, block in enumerate(blocks) for line in block]
    shares = pd.DataFrame([line.get("shares", {}) for line in lines], index=range(len(lines)))
    return pd.DataFrame(lines, columns=[*FIELDS, "block"]), shares


def _blocks(rows: pd.DataFrame) -> Iterator[list[Line]]:
    name, split, total = rows.test_set.iloc[0], rows.split.iloc[0], rows["size"].max()
    asked, others = rows[rows.system == "llm"], rows[rows.system != "llm"]
    subsets: dict[tuple[str, ...], list[Any]] = {}
    for row in asked.dropna(subset="record").itertuples():
        subsets.setdefault(tuple(sorted(record_of(row).counts[split])), []).append(row)
    missing = [
        {"name": label, "kind": "llm", "score": NOT_RUN}
        for label in asked[asked.record.isna()].label.unique()
    ]
    for ids, runs in sorted(subsets.items(), key=lambda item: len(item[0])) or [((), [])]:
        lines: list[Line] = []
        if name in published.macro_f1("GPT-3.5"):
            lines.append(
                {"name": PUBLISHED, "kind": "published", "score": Score(published.macro_f1("GPT-3.5")[name])}
            )
        lines += [*sorted(map(_language_model, runs), key=lambda line: line["name"]), *missing]
        lines += [_rescored(label, own, ids) for label, own in others.groupby("label", sort=False)]
        if runs:
            lines.append({"name": TRUTH, "kind": "gold", "shares": _shares(runs[0], _pooled(runs[0]).sum(1))})
        documents = (
            f"{len(ids)} of {total:.0f}"
            if 0 < len(ids) < total
            else f"all {np.nanmax([total, len(ids)]):.0f}"
        )
        yield [line | {"test_set": name, "documents": documents} for line in lines]
        missing = []


def _language_model(row: Any) -> Line:
    record = record_of(row)
    seen = record.found["splits"][row.split]
    remarks = [f"{why}: {count} of {seen['requests']}" for why, count in seen["failures"].items()]
    remarks += [f"invalid links left out: {seen['dropped_links']}"] * bool(seen["dropped_links"])
    remarks += ["running it again asks for the missing replies"] * (not record.final)
    return {
        "name": label_of(record, leave_out=["documents"]) + f", seed {row.seed}" * bool(row.seed),
        "kind": "llm",
        "score": Score(row.macro_f1),
        "shares": _shares(row, _pooled(row).sum(0)),
        "failed": row.failure_rate,
        "answered": getattr(row, "macro_f1_answered", None),
        "seconds": seen["seconds_per_document"],
        "remark": "; ".join(remarks) or None,
    }


def _rescored(label: str, rows: pd.DataFrame, ids: tuple[str, ...]) -> Line:
    named = SYSTEMS.get(rows.system.iloc[0])
    line: Line = {
        "name": label,
        "kind": "floor" if named and not named.seeded else "trained",
        "score": NOT_RUN,
    }
    # A run on another fold, or on the first few documents, lacks those that were asked about.
    runs = [
        r
        for r in rows.dropna(subset="record").itertuples()
        if set(ids) <= record_of(r).counts[r.split].keys()
    ]
    if not runs:
        return line
    counts = np.array([_pooled(run, ids) for run in runs])  # (seeds, L, L)
    times = pd.Series([record_of(run).found.get("seconds_per_document") for run in runs], dtype=float)
    shares = _shares(runs[0], counts.sum((0, 1)))
    return line | {"score": Score.of(macro_f1(counts).tolist()), "shares": shares, "seconds": times.mean()}


def _pooled(row: Any, ids: tuple[str, ...] = ()) -> np.ndarray:
    """Return the confusion matrix (L, L) of the documents `ids`, or of all."""
    return stacked([record_of(row).counts[row.split]], ids).sum((0, 1))


def _shares(row: Any, cells: np.ndarray) -> dict[str, float]:
    return dict(zip(record_of(row).labels, (100 * cells / max(cells.sum(), 1)).tolist(), strict=True))


def _stamp(rows: pd.DataFrame) -> str:
    return f"{provenance(rows)} Each language model was run once."


def _scores(ax: Axes, lines: pd.DataFrame) -> None:
    for y, line in enumerate(lines.itertuples()):
        value, text = 0.0, NOT_RUN if line.score == NOT_RUN else ""
        if isinstance(line.score, Score):
            value = line.score.mean
            text = str(line.score) + ("" if pd.isna(line.failed) else f" ({line.failed:.0f}% failed)")
            hatch = "////" if line.kind == "published" else None
            ax.barh(y, value, color=COLOURS[line.kind], edgecolor=VERMILION if hatch else None, hatch=hatch)
            if line.name == "Always none":
                ax.axvline(value, color="black", lw=0.6, ls=":", zorder=0.5)
        backing = {"color": "white", "pad": 0.3, "lw": 0}
        ax.text(value + 1.5, y, text, va="center", size=6, bbox=backing, in_layout=False)
    ax.set_yticks(range(len(lines)), [textwrap.shorten(name, 75) for name in lines.name], size=6.5)
