"""Language models beside the published GPT-3.5, the floors and the trained models, on the same documents."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from dmon_kit.document import NONE, Corpus
from dmon_kit.experiments import llm, published
from dmon_kit.experiments.records import Record
from dmon_kit.experiments.statistics import macro_f1
from dmon_kit.experiments.study import Row
from dmon_kit.relations.llm.prompts import make_prompt
from dmon_kit.views.dmon_tables import provenance
from dmon_kit.views.style import BLUE, GREEN, GREY, ORANGE, PAGE, PURPLE, SKY, VERMILION, Plot, styled
from dmon_kit.views.table import NOT_RUN, Cell, Score, Table

PUBLISHED = "GPT-3.5 (published, whole test set)"
TRUTH = "The gold labels"
COLOURS = {"published": "white", "llm": VERMILION, "floor": GREY, "trained": BLUE}


@dataclass
class Line:
    """One system on one set of documents."""

    name: str
    kind: str  # a key of COLOURS, or "gold"
    score: Score | str | None = NOT_RUN
    shares: dict[str, float] = field(default_factory=dict)  # of the cells, by predicted label, in percent
    seconds: float | None = None
    failed: float | None = None
    answered: float | None = None
    remark: str = ""


@dataclass
class Block:
    """The systems on one test set, or on one subset of it."""

    test_set: str
    documents: str
    lines: list[Line]


def llm_table(study: llm.LLMStudy) -> Table:
    """Compare every language model that has records in the study's profile."""
    blocks = _blocks(study)
    labels = _labels(blocks)

    def number(value: float | None, digits: int = 1) -> Score | None:
        return None if value is None else Score(value, digits=digits)

    rows: list[dict[str, Cell]] = [
        {
            "Test set": block.test_set,
            "Documents": "all" if line.kind == "published" else block.documents,
            "System": line.name,
            "Macro-F1": line.score,
            "Failed (%)": number(line.failed),
            "Macro-F1, answered": number(line.answered),
            **{f"{label} (%)": number(line.shares.get(label)) for label in labels},
            "Seconds a document": number(line.seconds, 2),
        }
        for block in blocks
        for line in block.lines
    ]
    notes = [
        'Where "Documents" names a part of a test set, it is a seeded subset, and every row but the '
        "published one is scored on those same documents.",
        'A failed reply predicts no link for its cells. "Failed" is the share of replies, and "answered" '
        "scores only the cells of the others. The label columns give the share of cells predicted as each.",
        "Times are by the clock on the machine of each run, with requests counted one after another.",
        *(f"{b.test_set}, {line.name}, {line.remark}." for b in blocks for line in b.lines if line.remark),
    ]
    if any(line.kind == "published" for block in blocks for line in block.lines):
        notes.append("The published row is the paper's two-shot gpt-3.5-turbo-0613, whose prompt is unknown.")
    if not llm.gpt35_records(study):
        notes.append("No run here is known to be GPT-3.5, so the paper's claim about it is not tested.")
    return Table(f"Language models against trained models. {_stamp(study)}", rows, notes)


@styled
def llm_figure(study: llm.LLMStudy) -> Plot:
    """Draw each system's macro-F1 and, beside it, the labels that it predicts."""
    blocks = _blocks(study)
    heights = [len(block.lines) for block in blocks]
    plot = Plot(PAGE, 0.15 * sum(heights) + 0.25 * len(blocks) + 0.8)
    axes = plot.subplots(len(blocks), 2, squeeze=False, sharex="col", height_ratios=heights)
    links = [label for label in _labels(blocks) if label != NONE]
    colours = dict(zip(links, cycle((ORANGE, SKY, GREEN, PURPLE)), strict=False)) | {NONE: "#E6E6E6"}
    for (left, right), block in zip(axes, blocks, strict=True):
        _scores(left, block.lines)
        _shares(right, block.lines, colours)
        left.set_title(f"{block.test_set}: {block.documents} documents", loc="left", size=8)
        for ax in (left, right):
            ax.set(xlim=(0, 100), ylim=(len(block.lines) - 0.4, -0.6))
    axes[-1, 0].set_xlabel("Macro-F1 (dotted: always none)")
    axes[-1, 1].set_xlabel("Cells by predicted label (%)")
    handles = [Patch(color=colour) for colour in colours.values()]
    plot.legend(handles, list(colours), loc="outside upper right", ncols=min(len(colours), 5))
    plot.stamp(f"A failed reply predicts no link. {_stamp(study)}")
    return plot


def example_prompt(study: llm.LLMStudy, sample: Corpus) -> str:
    """Return the study's first request about a dev document of `sample`, turn by turn."""
    settings = study.llm_jobs()[study.corpora[0]].settings
    shown = settings.model_copy(update={"shots": min(settings.shots, 2)})
    question = make_prompt(shown, sample).questions(sample.splits["dev"][0])[0]
    return "\n\n".join(f"--- {turn['role']}\n{turn['content']}" for turn in question.messages)


def _blocks(study: llm.LLMStudy) -> list[Block]:
    asked, *others = llm.rows(study)
    blocks = []
    for (corpus, split), title in study.test_sets.items():
        records = [record for record in llm.llm_records(study, corpus) if split in record.counts]
        by_subset: dict[tuple[str, ...], list[Record]] = defaultdict(list)
        for record in records:
            by_subset[tuple(sorted(record.counts[split]))].append(record)
        missing = [] if asked.records(corpus) else [Line(asked.name, "llm")]
        paper = published.GPT35.get((corpus, split))
        total = len(study.describe(corpus).sizes[split])
        for ids, runs in sorted(by_subset.items(), key=lambda item: len(item[0])) or [((), [])]:
            lines = [] if paper is None else [Line(PUBLISHED, "published", Score(paper))]
            lines += [*_llm_lines(runs, split), *missing, *(_rescored(r, corpus, split, ids) for r in others)]
            if runs:
                gold = _by_label(runs[0], _pooled(runs[0], split, ids).sum(1))
                lines.append(Line(TRUTH, "gold", None, gold))
            blocks.append(
                Block(title, f"{len(ids)} of {total}" if 0 < len(ids) < total else f"all {total}", lines)
            )
            missing = []
    return blocks


def _llm_lines(records: Sequence[Record], split: str) -> list[Line]:
    names = Counter(llm.name_of(record.config) for record in records)
    lines = []
    for record in records:
        metrics, seen, name = record.metrics[split], record.found["splits"][split], llm.name_of(record.config)
        remarks = [f"{why}: {count} of {seen['requests']}" for why, count in seen["failures"].items()]
        if seen["dropped_links"]:
            remarks.append(f"invalid links left out: {seen['dropped_links']}")
        lines.append(
            Line(
                name if names[name] == 1 else f"{name}, run {record.id[-12:]}",
                "llm",
                Score(metrics["macro_f1"]),
                _by_label(record, _pooled(record, split).sum(0)),
                seconds=seen["seconds_per_document"],
                failed=metrics["failure_rate"],
                answered=metrics.get("macro_f1_answered"),
                remark="; ".join(remarks),
            )
        )
    return sorted(lines, key=lambda line: line.name)


def _rescored(row: Row, corpus: str, split: str, ids: Sequence[str]) -> Line:
    kind = "trained" if "encoder" in row.jobs[corpus][0].config else "floor"
    records = [record for record in row.records(corpus) if split in record.counts]
    if not records:
        return Line(row.name, kind)
    counts = np.array([_pooled(record, split, ids) for record in records])  # (seeds, L, L)
    times = [r.found["seconds_per_document"] for r in records if "seconds_per_document" in r.found]
    shares = _by_label(records[0], counts.sum((0, 1)))
    return Line(row.name, kind, Score.of(macro_f1(counts).tolist()), shares, fmean(times) if times else None)


def _pooled(record: Record, split: str, ids: Sequence[str] = ()) -> np.ndarray:
    """Return the confusion matrix (L, L) of the documents `ids`, or of all."""
    counts = record.counts[split]
    return np.sum([counts[name] for name in ids or counts], 0).reshape(len(record.labels), -1)


def _by_label(record: Record, cells: np.ndarray) -> dict[str, float]:
    return dict(zip(record.labels, (100 * cells / max(cells.sum(), 1)).tolist(), strict=True))


def _labels(blocks: Sequence[Block]) -> list[str]:
    return list(dict.fromkeys(label for block in blocks for line in block.lines for label in line.shares))


def _stamp(study: llm.LLMStudy) -> str:
    return f"{provenance(study, llm.comparison_rows(study))} Each language model was run once."


def _scores(ax: Axes, lines: Sequence[Line]) -> None:
    for y, line in enumerate(lines):
        value, text = 0.0, NOT_RUN if line.score == NOT_RUN else ""
        if isinstance(line.score, Score):
            value = line.score.mean
            text = str(line.score) + ("" if line.failed is None else f" ({line.failed:.0f}% failed)")
            hatch = "////" if line.kind == "published" else None
            ax.barh(y, value, color=COLOURS[line.kind], edgecolor=VERMILION if hatch else None, hatch=hatch)
            if line.name == "Always none":
                ax.axvline(value, color="black", lw=0.6, ls=":", zorder=0.5)
        backing = {"color": "white", "pad": 0.3, "lw": 0}
        ax.text(value + 1.5, y, text, va="center", size=6, bbox=backing)
    ax.set_yticks(range(len(lines)), [textwrap.shorten(line.name, 75) for line in lines], size=6.5)


def _shares(ax: Axes, lines: Sequence[Line], colours: dict[str, str]) -> None:
    start = np.zeros(len(lines))
    for label, colour in colours.items():
        widths = np.array([line.shares.get(label, 0.0) for line in lines])
        ax.barh(range(len(lines)), widths, left=start, color=colour)
        start += widths
    ax.set_yticks([])
