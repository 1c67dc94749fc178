"""Language models beside the published GPT-3.5, the floors and the trained models, on the same documents."""

from collections import Counter
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import pandas as pd

from dmon_kit.baselines.llm.prompts import make_prompt
from dmon_kit.baselines.llm.settings import LLMSettings
from dmon_kit.data.metrics import macro_f1
from dmon_kit.experiments import published
from dmon_kit.experiments.results import record_of
from dmon_kit.experiments.statistics import stacked
from dmon_kit.experiments.studies import Study
from dmon_kit.views.captions import labelled, provenance, published_notes, variants_without
from dmon_kit.views.style import GREY, PAGE, Plot, styled
from dmon_kit.views.table import Score, Table
from dmon_kit.views.tables import together

ALL, PUBLISHED, GOLD = "all", "GPT-3.5 (published)", "The gold labels"
COLUMNS = ["documents", "label", "test_set", "macro_f1", "linked", "failed", "seconds"]


def llm_table(scores: pd.DataFrame) -> Table:
    """Compare each language model with the other systems, on the documents that it was asked about."""
    rows = labelled(scores)
    lines = _lines(rows).query("label != @GOLD")
    means = lines.groupby(["documents", "label"], sort=False)[["failed", "seconds"]].mean()
    frame = lines.groupby(["documents", "label", "test_set"]).macro_f1.agg(Score.of).unstack()
    frame = frame.reindex(means.index, columns=rows.test_set.unique())
    frame["Failed replies (%)"] = means.failed.map(Score, na_action="ignore")
    frame["Seconds a document"] = means.seconds.map(Score, na_action="ignore", digits=2)
    notes = [
        "A number of documents is a seeded subset of each test set, on which that whole block is scored.",
        "A failed reply predicts no link for its cells. The last two columns are means over the test sets. "
        "Times are by the clock on the machine of each run, with requests counted one after another.",
        *_failures(rows),
    ]
    theirs = published.figures().query("name == 'GPT-3.5' and test_set in @rows.test_set")
    notes += published_notes(theirs.add_prefix("published "))
    caption = f"Language models against trained models: macro-F1. {provenance(rows)}"
    return Table(caption, frame.reset_index(names=["Documents", "System"]), notes, rows)


@styled
def llm_figure(scores: pd.DataFrame) -> Plot:
    """Draw each system's macro-F1 and the share of cells that it links, with a dot for each test set."""
    rows = labelled(scores)
    lines = _lines(rows)
    systems = lines.groupby(["documents", "label"], sort=False)
    lines["y"] = systems.ngroup()
    plot = Plot(PAGE, 0.19 * len(systems) + 0.9)
    left, right = plot.subplots(1, 2, sharey=True)
    for (name, own), marker in zip(lines.groupby("test_set", sort=False), cycle("osD^v"), strict=False):
        means = own.groupby("y")[["macro_f1", "linked"]].mean()
        left.plot(means.macro_f1, means.index, marker, mfc="none", label=name)
        right.plot(means.linked, means.index, marker, mfc="none")
    names = [f"{name} ({n:.0f}% failed)" if n > 0 else name for (_, name), n in systems.failed.mean().items()]
    left.set_yticks(range(len(names)), names, size=6.5)
    left.set(xlabel="Macro-F1", xlim=(0, 100), ylim=(len(names) - 0.5, -0.5))
    right.set(xlabel="Cells linked (%)")
    for documents, y in lines.groupby("documents").y.min().items():
        right.text(1, y, f"{documents} documents", ha="right", size=7, transform=right.get_yaxis_transform())
        for ax in (left, right):
            ax.axhline(y - 0.5, color=GREY, lw=0.6)
            ax.grid(axis="y", color="0.92")
    plot.legend(loc="outside upper right", ncols=5, fontsize=7)
    plot.stamp(f"A block's lines share documents. A failed reply links nothing. {provenance(rows)}", rows)
    return plot


def example_prompt(**settings: Any) -> str:
    """Return the first request that these settings make about a document of the sample, turn by turn."""
    run = Study(profile="demo", corpus="sample").runs("llm", **settings)[0]
    assert isinstance(run.settings, LLMSettings)
    shown, sample = run.settings.model_copy(update={"shots": min(run.settings.shots, 2)}), run.load_corpus()
    question = make_prompt(shown, sample.splits["train"], sample.labels).questions(sample.splits["dev"][0])[0]
    return "\n\n".join(f"--- {turn['role']}\n{turn['content']}" for turn in question.messages)


def _lines(rows: pd.DataFrame) -> pd.DataFrame:
    """Score each language model's run, and each other run on the same documents."""
    rows = rows.assign(label=rows.label.mask(rows.system == "llm", variants_without(rows, "documents")))
    theirs = published.macro_f1("GPT-3.5").filter(rows.test_set.unique())
    lines = [{"documents": ALL, "label": PUBLISHED, "test_set": k, "macro_f1": v} for k, v in theirs.items()]
    for name, own in rows.groupby("test_set", sort=False):
        subsets: dict[tuple[str, ...], list[Any]] = {}  # by their documents; a whole test set has no ids
        for row in own[own.system == "llm"].itertuples():
            ids = () if pd.isna(row.record) else tuple(sorted(record_of(row).counts[row.split]))
            subsets.setdefault(() if len(ids) == own["size"].max() else ids, []).append(row)
        sizes: Counter[int] = Counter()
        for ids, runs in (subsets or {(): []}).items():
            sizes[len(ids)] += 1
            documents = f"{len(ids) or ALL}" + (f" (subset {sizes[len(ids)]})" if sizes[len(ids)] > 1 else "")
            block = [_line(row, ids) for row in [*runs, *own[own.system != "llm"].itertuples()]]
            block += [{"label": GOLD, "linked": line["gold"]} for line in block if "gold" in line][:1]
            lines += [line | {"documents": documents, "test_set": name} for line in block]
    found = pd.DataFrame(lines, columns=COLUMNS)
    rank = {PUBLISHED: 0, GOLD: 3} | dict.fromkeys(rows.label[rows.system == "llm"], 1)
    return together(found.iloc[found.label.map(rank).fillna(2).argsort(kind="stable")], "documents")


def _line(row: Any, ids: tuple[str, ...]) -> dict[str, Any]:
    """Score a run on the documents `ids`, or on all. A run on another fold may lack them."""
    line = {"label": row.label}
    if pd.isna(row.record) or not set(ids) <= (record := record_of(row)).counts[row.split].keys():
        return line
    counts = stacked([record.counts[row.split]], ids).sum((0, 1))  # (gold, predicted), with "none" first
    shares = 100 * counts / max(counts.sum(), 1)
    seconds = record.found.get("splits", {}).get(row.split, record.found).get("seconds_per_document")
    line |= {"macro_f1": float(macro_f1(counts)), "linked": shares[:, 1:].sum(), "gold": shares[1:].sum()}
    return line | {"failed": getattr(row, "failure_rate", None), "seconds": seconds}


def _failures(rows: pd.DataFrame) -> Iterator[str]:
    for row in rows[rows.system == "llm"].dropna(subset="record").itertuples():
        seen = record_of(row).found["splits"][row.split]
        remarks = [f"{why}: {count} of {seen['requests']}" for why, count in seen["failures"].items()]
        if remarks and pd.notna(answered := getattr(row, "macro_f1_answered", None)):
            remarks.append(f"macro-F1 of the answered cells: {answered:.1f}")
        if seen["dropped_links"]:
            remarks.append(f"invalid links left out: {seen['dropped_links']}")
        if not record_of(row).final:
            remarks.append("running it again asks for the missing replies")
        if remarks:
            yield f"{row.test_set}, {row.variant}, {'; '.join(remarks)}."
