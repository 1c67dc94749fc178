"""Table 1 and Figure 2 of "Is It Worth the Attention?", and the score of the whole chain."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from dmon_kit.data.words import INSIDE
from dmon_kit.experiments import published
from dmon_kit.experiments.results import record_of
from dmon_kit.experiments.statistics import stacked
from dmon_kit.segmentation.scores import weighted_f1
from dmon_kit.segmentation.settings import SOURCES, STAND_INS
from dmon_kit.views.captions import distinct, labelled, provenance, score_notes, span
from dmon_kit.views.style import GREEN, ORANGE, PAGE, Plot, styled
from dmon_kit.views.table import NOT_RUN, Score, Table
from dmon_kit.views.tables import summarised, together

LOW = 68  # the paper's five low cells read this or less; its next lowest is 81
STAND_IN_NOTES = {
    "bert-input": "Input vectors, an encoder's own static word table, stand in for the paper's GloVe.",
    "causal": "Causal vectors stand in for Flair. They come from a language model of sub-words that reads "
    "from the left alone, where Flair reads characters from both sides.",
}


def segmentation_table(scores: pd.DataFrame) -> Table:
    """Return the paper's Table 1 a cell a line, between any floors and other segmenters."""
    rows = labelled(scores)
    lines = _beside_the_paper(rows, "weighted_f1")
    frame = summarised(lines, {"Weighted F1": "weighted_f1", "Macro-F1": "macro_f1", "Span F1": "span_f1"})
    notes = [*score_notes(lines), "Tokens are words and punctuation. A span needs both its ends right."]
    if "essays test" in set(rows.test_set):
        theirs = published.figures().query("test_set == 'essays test' and macro_f1.notna()")
        others = "; ".join(f"{row.name} ({row.source}) {row.macro_f1}" for row in theirs.itertuples())
        notes.append("Published weighted F1: Spliethöver, Klaff and Heuer 2019, one run in batches of 64.")
        notes.append(f"Published macro-F1: {others}.")
    return Table(f"Unit segmentation. {_basis(lines)}", frame, [*notes, *_stand_ins(lines)], rows)


def low_cells_table(scores: pd.DataFrame) -> Table:
    """Return what our models do where the paper reports 0.67 or 0.68, beside tagging every word I."""
    rows = labelled(scores)
    lines = _beside_the_paper(rows, "weighted_f1")
    on_essays = _beside_the_paper(rows.assign(test_set="essays test"), "weighted_f1")["published weighted_f1"]
    lines = lines[(lines.system == "all-inside") | (on_essays <= LOW)].assign(padded=np.nan, inside=np.nan)
    for row in lines.dropna(subset="record").itertuples():
        by_split = record_of(row).counts
        longest = max(sum(cells) for docs in by_split.values() for cells in docs.values())
        counts = stacked([by_split[row.split]]).sum((0, 1))  # (gold tag, predicted tag)
        padded = np.pad(counts, (0, 1))
        padded[-1, -1] = longest * len(by_split[row.split]) - counts.sum()
        lines.loc[row.Index, "padded"] = weighted_f1(padded)
        lines.loc[row.Index, "inside"] = 100 * counts[:, INSIDE].sum() / counts.sum()
    columns = {"Weighted F1": "weighted_f1", "With padding": "padded", 'Words tagged "I" (%)': "inside"}
    notes = [
        '"With padding" is the weighted F1 if every document is padded to the longest scored, and padding '
        "counts as a fourth class that is always right. The paper does not say whether it counts padding.",
        'A model that has learnt nothing tags every word "I", and scores as the first line does.',
    ]
    caption = f"Where the paper reports 0.67 or 0.68. {_basis(lines)}"
    return Table(caption, summarised(lines, columns), [*notes, *_stand_ins(lines)], rows)


def chain_table(scores: pd.DataFrame) -> Table:
    """Return the scores from raw text, beside the same linker's on gold units and any published ones."""
    rows = labelled(scores)
    links = rows.reindex(columns=["link_f1", "relation_f1"])  # a run that found no link has neither
    rows[links.columns] = links.mask(links.link_f1.isna() & rows.macro_f1.notna(), 0, axis=0)
    columns = {"Span F1": "span_f1", "Component F1": "component_f1", "Link F1, raw text": "link_f1"}
    columns |= {"Relation F1": "relation_f1", "Link F1, gold units": "link_f1_gold_units"}
    frame = summarised(rows, columns).astype(object)
    notes = [
        *score_notes(rows),
        "A span counts if it has exactly the right words, and a component if its type is right too. A link "
        "counts if both of its spans do, and a relation if its label is right too.",
    ]
    for row in published.figures().query("relation_f1.notna() and test_set in @rows.test_set").itertuples():
        cells = [row.test_set, f"{row.source}, {row.name} (published)"]
        cells += [Score(row.component_f1, digits=2), Score(row.relation_f1, digits=2)]
        frame.loc[len(frame)] = pd.Series(cells, ["Test set", "System", "Component F1", "Relation F1"])
        notes.append(f"The published line of {row.test_set} follows another protocol. {row.note}")
    parts = (f"{part.title()}: {'; '.join(distinct(rows, part))}." for part in ("segmenter", "linker"))
    caption = " ".join(["From raw text to arguments.", _basis(rows), *parts])
    return Table(caption, together(frame, "Test set") if "Test set" in frame else frame, notes, rows)


@styled
def loss_curves(scores: pd.DataFrame) -> Plot:
    """Draw the paper's Figure 2: a panel of losses for each variant, with a line for each seed."""
    rows = labelled(scores)
    lines = _beside_the_paper(rows, "loss_gap").drop_duplicates("run")
    panels, gaps = lines.groupby(["label", "corpus"], sort=False), []
    plot = Plot(PAGE, 2.0 * (height := (len(panels) + 2) // 3))
    for k, ((label, corpus), own) in enumerate(panels):
        ax = plot.add_subplot(height, 3, k + 1, sharey=plot.axes[0] if k else None, xlabel="Epoch")
        title = label if lines.corpus.nunique() == 1 else f"{label} on {corpus}"
        records = map(record_of, own.dropna(subset="record").itertuples())
        if curves := [pd.DataFrame(record.curve) for record in records if record.curve]:
            for curve in curves:
                ax.plot(curve.epoch, curve.loss, ".-", color=ORANGE, lw=1)
                ax.plot(curve.epoch, curve.dev_loss, ".--", color=GREEN, lw=1)
            ax.legend(["train", "dev"], loc="lower left", fontsize=7)
            ours = np.mean([(curve.dev_loss - curve.loss).iloc[-1] for curve in curves])
            title += f"\nfinal gap {ours:.2f}"
            if pd.notna(theirs := own["published loss_gap"].iloc[0]):
                title += f" (published: {theirs:.2f})"
                gaps.append((own["published setting"].iloc[0] == "embedding=glove", ours))
        ax.set_title(title if curves else f"{title}\n{NOT_RUN}", fontsize=7)
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    plot.axes[0].set(ylabel="Loss, summed over the outputs", ylim=(0, None))
    plot.stamp(" ".join([*_against_figure_2(gaps), _basis(lines), *_stand_ins(lines)]), rows)
    return plot


def _against_figure_2(gaps: list[tuple[bool, float]]) -> Iterator[str]:
    """Compare our final gaps, each with whether its vectors are static, with the paper's finding."""
    static, contextual = ([gap for is_static, gap in gaps if is_static == side] for side in (True, False))
    if static and contextual:
        otherwise = "show the reverse" if max(contextual) < min(static) else "agree only in part"
        yield "In the paper's Figure 2, the final gap between the losses is wider with contextual vectors."
        yield f"Our curves {'agree' if min(contextual) > max(static) else otherwise}: the gap is"
        yield f"{np.mean(static):.2f} with static vectors, against"
        yield f"{' and '.join(f'{gap:.2f}' for gap in contextual)} with contextual ones."


def _beside_the_paper(rows: pd.DataFrame, score: str) -> pd.DataFrame:
    """Add the published `score`, and put the floors first, then the taggers by embedding.

    A stand-in that was run replaces an embedding that was not, and one that was not run is left out.
    """
    rows = rows.reindex(columns=[*dict.fromkeys([*rows, "embedding", "epochs"])])
    run = set(rows.embedding[rows.macro_f1.notna()])
    unused = {theirs if ours in run else ours for ours, theirs in STAND_INS.items()} - run
    rank = rows.embedding.map({name: k for k, name in enumerate(SOURCES)}).mask(rows.epochs.isna(), -1)
    rows = rows.loc[rank[~rows.embedding.isin(unused)].sort_values(kind="stable").index]
    originals = rows.assign(embedding=rows.embedding.replace(STAND_INS))
    lines = published.beside(originals, published.figures().dropna(subset=score))
    return lines.assign(embedding=rows.embedding)


def _stand_ins(rows: pd.DataFrame) -> list[str]:
    return [note for embedding, note in STAND_IN_NOTES.items() if embedding in set(rows.embedding)]


def _basis(rows: pd.DataFrame) -> str:
    text = f"Scored on: {', '.join(rows.test_set.unique())}. {provenance(rows)}"
    if not distinct(rows, "embedding"):
        return text
    taggers = rows.dropna(subset="embedding")
    rates = ", at the best learning rate on dev" if distinct(taggers, "trials") else ""
    epochs, batch = span(taggers.epochs), span(taggers.batch_size)
    return f"{text} Taggers: at most {epochs} epochs in batches of {batch}{rates}."
