"""Table 1 and Figure 2 of "Is It Worth the Attention?", and the score of the whole chain."""

from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from dmon_kit.common.settings import BERT
from dmon_kit.data.words import INSIDE
from dmon_kit.experiments import published
from dmon_kit.experiments.catalogue import ARCHITECTURES, SYSTEMS
from dmon_kit.experiments.labels import embedding_name, short
from dmon_kit.experiments.results import record_of
from dmon_kit.experiments.statistics import stacked
from dmon_kit.segmentation.scores import weighted_f1
from dmon_kit.segmentation.settings import SOURCES, STAND_INS
from dmon_kit.views.captions import labelled, profile_of, seeds_done, setup_of, spread
from dmon_kit.views.style import GREEN, GREY, ORANGE, PAGE, Plot, styled
from dmon_kit.views.table import NOT_RUN, Score, Table, summarised

ESSAYS = "essays test"
STANDS_FOR = "Stands in for"
LOW = 68  # the paper's five low cells read this or less; its next lowest is 81


def segmentation_table(scores: pd.DataFrame) -> Table:
    """Return the paper's Table 1 a cell a line, between any floors and other segmenters."""
    rows = _in_order(scores)
    rows["Embedding"] = [_embedding(row) for _, row in rows.iterrows()]
    rows["System"] = [
        label.replace(f", {name}", "", 1) for label, name in zip(rows.label, rows.Embedding, strict=True)
    ]
    metrics = {"Weighted F1": "weighted_f1", "Macro-F1": "macro_f1", "Span F1": "span_f1"}
    notes = [
        spread(rows),
        "Tokens are words and punctuation, without padding. A span counts if both its ends are right.",
        *_stand_ins(rows),
    ]
    if ESSAYS in set(rows.test_set):
        theirs = published.figures().query("test_set == @ESSAYS and macro_f1.notna()")
        others = "; ".join(f"{row.name} ({row.source}) {row.macro_f1}" for row in theirs.itertuples())
        notes.append("Published weighted F1: Spliethöver, Klaff and Heuer 2019, one run in batches of 64.")
        notes.append(f"Published macro-F1: {others}.")
    return Table(f"Unit segmentation. {_basis(rows)}", _lines(rows, ["System", "Embedding"], metrics), notes)


def low_cells_table(scores: pd.DataFrame) -> Table:
    """Return what our models do where the paper reports 0.67 or 0.68, beside tagging every word I."""

    def low(row: pd.Series) -> bool:
        return row.system == "all-inside" or _published(row) <= LOW

    rows = _in_order(scores)
    rows = rows.loc[[low(row) for _, row in rows.iterrows()]].rename(columns={"label": "System"})
    done = list(rows.dropna(subset="record").itertuples())
    rows["padded"] = pd.Series({row.Index: _with_padding(row) for row in done}, dtype=float)
    counts = {row.Index: stacked([record_of(row).counts[row.split]]).sum((0, 1)) for row in done}
    rows["inside"] = pd.Series(
        {k: 100 * c[:, INSIDE].sum() / c.sum() for k, c in counts.items()}, dtype=float
    )
    metrics = {"Weighted F1": "weighted_f1", "With padding": "padded", 'Words tagged "I" (%)': "inside"}
    notes = [
        '"With padding" is the weighted F1 if every document is padded to the longest scored, and padding '
        "counts as a fourth class that is always right. The paper does not say whether it counts padding.",
        'A model that has learnt nothing tags every word "I", and scores as the first line does.',
        *_stand_ins(rows),
    ]
    return Table(
        f"Where the paper reports 0.67 or 0.68. {_basis(rows)}", _lines(rows, ["System"], metrics), notes
    )


def chain_table(scores: pd.DataFrame) -> Table:
    """Return the scores from raw text, beside the same linker's on gold units and any published ones."""
    rows = _in_order(scores).rename(columns={"label": "System"})
    links = rows.reindex(columns=["link_f1", "relation_f1"])
    rows[links.columns] = links.mask(
        links.link_f1.isna() & rows.macro_f1.notna(), 0, axis=0
    )  # none was found
    metrics = {"Span F1": "span_f1", "Component F1": "component_f1", "Link F1, raw text": "link_f1"}
    metrics |= {"Relation F1": "relation_f1", "Link F1, gold units": "link_f1_gold_units"}
    lines, graphs = [], published.figures().dropna(subset="relation_f1")
    for name, own in rows.groupby("test_set", sort=False):
        lines += [
            {"Test set": name, "Source": "ours"} | line
            for line in _lines(own, ["System"], metrics).to_dict("records")
        ]
        lines += [
            {"Test set": name, "Source": "published", "System": f"{row.source}, {row.name}"}
            | {
                "Component F1": Score(row.component_f1, digits=2),
                "Relation F1": Score(row.relation_f1, digits=2),
            }
            for row in graphs[graphs.test_set == name].itertuples()
        ]
    frame = pd.DataFrame(lines, columns=["Test set", "System", "Source", "Seeds", *metrics], dtype=object)
    parts = {"Segmenter": "segmenter", "Links": "linker"}
    models = (
        f"{name}: {'; '.join(rows[part].dropna().unique())}." for name, part in parts.items() if part in rows
    )
    notes = [
        spread(rows),
        "A span counts if it has exactly the right words, and a component if its type is right too. A link "
        "counts if both of its spans do, and a relation if its label is right too.",
        *(f"{row.test_set}: {row.note}" for row in graphs[graphs.test_set.isin(rows.test_set)].itertuples()),
    ]
    return Table(" ".join(["From raw text to arguments.", _basis(rows), *models]), frame, notes)


@styled
def loss_curves(scores: pd.DataFrame) -> Plot:
    """Draw the paper's Figure 2: a panel of losses for each variant, with a line for each seed."""
    rows = _in_order(scores).drop_duplicates("run")
    panels = rows.groupby(["label", "corpus"], sort=False)
    plot = Plot(max(PAGE, 1.4 * len(panels)), 2.0)
    for ax, ((label, corpus), own) in zip(
        plot.subplots(1, len(panels), sharey=True, squeeze=False)[0], panels, strict=True
    ):
        title = label if rows.corpus.nunique() == 1 else f"{label} on {corpus}"
        curves = [record_of(row).curve for row in own.dropna(subset="record").itertuples()]
        if not any(curves):
            ax.set_title(title, fontsize=7)
            ax.text(0.5, 0.5, NOT_RUN, color=GREY, ha="center", transform=ax.transAxes)
            ax.set_xticks([])
            continue
        for curve in map(pd.DataFrame, curves):
            ax.plot(curve.epoch, curve.loss, ".-", color=ORANGE, lw=1)
            ax.plot(curve.epoch, curve.dev_loss, ".--", color=GREEN, lw=1)
        gap = fmean(curve[-1]["dev_loss"] - curve[-1]["loss"] for curve in curves)
        ax.set_title(f"{title}\nfinal gap {gap:.2f}", fontsize=7)
        ax.legend(["train", "dev"], loc="lower left", fontsize=7)
        ax.set_xlabel("Epoch")
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    plot.axes[0].set(ylabel="Loss, summed over the outputs", ylim=(0, None))
    plot.stamp(f"{_basis(rows)} Seeds: {seeds_done(rows) or 'none finished'}.")
    return plot


def _in_order(scores: pd.DataFrame) -> pd.DataFrame:
    """Put the floors first, then the taggers by embedding.

    A stand-in that was run replaces an embedding that was not, and one that was not run is left out.
    """
    rows = labelled(scores)
    embedding = rows.reindex(columns=["embedding"]).embedding
    floor = rows.system.map(lambda name: name in SYSTEMS and not SYSTEMS[name].seeded)
    rank = embedding.map({name: k for k, name in enumerate(SOURCES)}).fillna(len(SOURCES)).mask(floor, -1)
    run = set(embedding[rows.macro_f1.notna()])
    unused = embedding.isin({theirs if ours in run else ours for ours, theirs in STAND_INS.items()} - run)
    rows[STANDS_FOR] = [embedding_name(STAND_INS[e], None) if e in STAND_INS else "" for e in embedding]
    return rows.loc[rank[~unused].sort_values(kind="stable").index]


def _stand_ins(rows: pd.DataFrame) -> list[str]:
    notes = {
        "GloVe": "Input vectors are an encoder's own word table. They are static, but they are not GloVe.",
        "Flair": "Flair's stand-in is a language model of sub-words that reads from the left alone, where "
        "Flair reads characters from both sides.",
    }
    found = [note for name, note in notes.items() if name in set(rows[STANDS_FOR])]
    return [*found, "A published score beside a stand-in is the original embedding's."] if found else []


def _published(row: pd.Series) -> float:
    embedding = row.get("embedding")
    original = pd.Series({"system": row.system, "embedding": STAND_INS.get(embedding, embedding)})
    return published.counterparts(original).weighted_f1.max()


def _embedding(row: pd.Series) -> str:
    if row.system in ARCHITECTURES:
        return embedding_name(row.embedding, row.backbone)
    return f"{short(row.backbone)}, fine-tuned" if row.system == "segmenter" else ""


def _lines(rows: pd.DataFrame, by: list[str], metrics: dict[str, str]) -> pd.DataFrame:
    """Return a line for each variant and test set, with the paper's score for the same set-up."""

    def theirs(row: pd.Series) -> float:
        same = row.test_set == ESSAYS and (row[STANDS_FOR] or row.get("backbone") in ("none", BERT))
        return _published(row) if same else np.nan

    rows = rows.assign(**{"Test set": rows.test_set}, published=[theirs(row) for _, row in rows.iterrows()])
    by = [*by, STANDS_FOR] if rows[STANDS_FOR].any() else by
    by = [*by, "Test set"] if rows.test_set.nunique() > 1 else by
    values = rows.reindex(columns=list(metrics.values()))
    frame = summarised(rows, by, {heading: values[metric] for heading, metric in metrics.items()})
    if rows.published.notna().any():
        cells = rows.groupby(by, sort=False).published.first()
        frame["Published weighted F1"] = [
            None if pd.isna(value) else Score(value, digits=0) for value in cells
        ]
    return frame


def _with_padding(row: Any) -> float:
    record = record_of(row)
    longest = max(sum(counts) for docs in record.counts.values() for counts in docs.values())
    counts = stacked([record.counts[row.split]])[0]
    padded = np.pad(counts.sum(0), (0, 1))
    padded[-1, -1] = longest * len(counts) - counts.sum()
    return weighted_f1(padded)


def _basis(rows: pd.DataFrame) -> str:
    text = f"Corpus: {', '.join(rows.corpus.unique())}. {profile_of(rows)}"
    if len(taggers := rows[rows.system.isin(ARCHITECTURES)]):
        first = taggers.iloc[0]
        rates = (
            ""
            if pd.isna(first.get("trials"))
            else f", at the best of {first.trials:.0f} learning rates on dev"
        )
        text += f" Taggers: up to {first.epochs:.0f} epochs in batches of {first.batch_size:.0f}{rates}."
    return f"{text} {setup_of(rows)}".strip()
