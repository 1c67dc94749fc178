"""Table 1 and Figure 2 of "Is It Worth the Attention?", and the score of the whole chain."""

from collections.abc import Iterable
from statistics import fmean

import numpy as np
from matplotlib.ticker import MaxNLocator
from scipy.linalg import block_diag

from dmon_kit.experiments import segmentation as runs
from dmon_kit.experiments import segmentation_published as published
from dmon_kit.experiments.records import Record
from dmon_kit.experiments.segmentation import SegmentationStudy, as_segmentation, embedding_name, first_job
from dmon_kit.experiments.segmentation_profiles import BERT
from dmon_kit.experiments.statistics import stacked
from dmon_kit.experiments.study import Row, Study
from dmon_kit.segmentation.scores import weighted_f1
from dmon_kit.segmentation.words import INSIDE
from dmon_kit.views.dmon_tables import SPREAD
from dmon_kit.views.style import GREEN, GREY, ORANGE, PAGE, Plot, styled
from dmon_kit.views.table import NOT_RUN, Cell, Score, Table

METRICS = {"Weighted F1": "weighted_f1", "Macro-F1": "macro_f1", "Span F1": "span_f1"}
LOW = 68  # the paper's five low cells read this or less; its next lowest is 81


def segmentation_table(study: Study) -> Table:
    """Return the paper's Table 1 a cell a line, between the floors and the recommended segmenter."""
    study = as_segmentation(study)
    segmenter, taggers = runs.segmenter_row(study), runs.tagger_rows(study)
    entries: list[tuple[Row, str, Cell, Cell]] = [
        (row, row.name, None, None) for row in runs.untrained_rows(study).values()
    ]
    entries += [
        (row, architecture, embedding_name(first_job(row).settings), _published(study, row))
        for (architecture, embedding), row in taggers.items()
        if runs.in_use(row) or embedding != "bert-input"
    ]
    entries.append((segmenter, segmenter.name, f"{_short(first_job(segmenter).config)}, fine-tuned", None))
    lines = [
        {"System": name, "Embedding": embedding}
        | line
        | ({"Published weighted F1": theirs} if theirs else {})
        for row, name, embedding, theirs in entries
        for line in _lines(study, row, METRICS)
    ]
    notes = [
        SPREAD,
        "Tokens are words and punctuation, without padding. A span counts if both its ends are right.",
        "Input vectors are the encoder's own static word table, and stand in for no published cell.",
    ]
    if study.corpora == [published.CORPUS]:
        others = "; ".join(f"{name} {value}" for name, value in published.MACRO_F1.items())
        notes.append("Published weighted F1: Spliethöver, Klaff and Heuer 2019, one run in batches of 64.")
        notes.append(f"Published macro-F1: {others}.")
    return Table(f"Unit segmentation. {_basis(study, taggers.values())}", lines, notes)


def low_cells_table(study: Study) -> Table:
    """Return what our models do where the paper reports 0.67 or 0.68, beside tagging every word I."""
    study = as_segmentation(study)
    [corpus], cells = study.corpora, runs.tagger_rows(study)
    low = [
        row
        for (architecture, embedding), row in cells.items()
        if published.TABLE_1[architecture]["glove" if embedding == "bert-input" else embedding] <= LOW
        and (runs.in_use(row) or embedding != "bert-input")
    ]
    lines: list[dict[str, Cell]] = []
    for row in [runs.untrained_rows(study)["all-inside"], *low]:
        records = row.records(corpus)
        for (_, split), line in zip(
            study.test_sets, _lines(study, row, {"Weighted F1": "weighted_f1"}), strict=True
        ):
            counts = [stacked([record], split).sum((0, 1)) for record in records]
            line["With padding"] = Score.of([_with_padding(record, split) for record in records])
            line['Words tagged "I" (%)'] = Score.of([100 * c[:, INSIDE].sum() / c.sum() for c in counts])
            if row in low and (theirs := _published(study, row)):
                line["Published weighted F1"] = theirs
            lines.append({"System": row.name} | line)
    notes = [
        '"With padding" is the weighted F1 if every document is padded to the longest scored, and padding '
        "counts as a fourth class that is always right. The paper does not say whether it counts padding.",
        'A model that has learnt nothing tags every word "I", and scores as the first line does.',
    ]
    return Table(f"Where the paper reports 0.67 or 0.68. {_basis(study, low)}", lines, notes)


def chain_table(study: Study) -> Table:
    """Return the scores from raw text, beside the link F1 that the same model gets on gold units."""
    study = as_segmentation(study)
    row = runs.chain_row(study)
    metrics = {
        "Span F1": "span_f1",
        "Link F1, raw text": "link_f1",
        "Link F1, gold units": "link_f1_gold_units",
    }
    config = first_job(row).config
    return Table(
        f"From raw text to links. {_basis(study, [])} Segmenter: {_short(config['segmenter'])}. "
        f"Links: {_short(config['linker'])}, {config['linker']['encoder']} encoder.",
        [{"System": row.name} | line for line in _lines(study, row, metrics)],
        [SPREAD, "A link counts, whatever its label, if both of its units have exactly the right tokens."],
    )


@styled
def loss_curves(study: Study) -> Plot:
    """Draw the paper's Figure 2: the baseline's losses with each embedding, a line for each seed."""
    study = as_segmentation(study)
    rows = [
        row
        for (architecture, embedding), row in runs.tagger_rows(study).items()
        if architecture == "baseline" and (runs.in_use(row) or embedding != "bert-input")
    ]
    plot = Plot(PAGE, 2.0)
    for ax, row in zip(plot.subplots(1, len(rows), sharey=True), rows, strict=True):
        records = row.records(study.corpora[0])
        ax.set_title(embedding_name(first_job(row).settings), fontsize=7)
        if not records:
            ax.text(0.5, 0.5, NOT_RUN, color=GREY, ha="center", transform=ax.transAxes)
            ax.set_xticks([])
            continue
        for curve in (record.curve for record in records):
            epochs = [point["epoch"] for point in curve]
            ax.plot(epochs, [point["loss"] for point in curve], ".-", color=ORANGE, lw=1)
            ax.plot(epochs, [point["dev_loss"] for point in curve], ".--", color=GREEN, lw=1)
        gap = fmean(record.curve[-1]["dev_loss"] - record.curve[-1]["loss"] for record in records)
        ax.set_title(f"{ax.get_title()}\nfinal gap {gap:.2f}", fontsize=7)
        ax.legend(["train", "dev"], loc="lower left", fontsize=7)
        ax.set_xlabel("Epoch")
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    plot.axes[0].set(ylabel="Loss of both outputs", ylim=(0, None))
    seeds = max(len(row.records(study.corpora[0])) for row in rows)
    plot.stamp(f"The baseline. {_basis(study, rows)} Seeds: {seeds or 'none finished'}.")
    return plot


def _lines(study: SegmentationStudy, row: Row, metrics: dict[str, str]) -> list[dict[str, Cell]]:
    """Return a line for each test split."""
    lines, sets = [], study.test_sets
    for corpus, split in sets:
        line: dict[str, Cell] = {"Split": split} if len(sets) > 1 else {}
        line["Seeds"] = len(row.records(corpus))
        line |= {heading: Score.of(row.scores(corpus, split, metric)) for heading, metric in metrics.items()}
        lines.append(line)
    return lines


def _published(study: SegmentationStudy, row: Row) -> Score | None:
    """Return the paper's score, if it has one for this corpus and this embedding."""
    settings = first_job(row).settings
    value = published.TABLE_1[settings.architecture].get(settings.embedding)
    same = study.corpora == [published.CORPUS] and settings.backbone in (None, BERT)
    return Score(value, digits=0) if value and same else None


def _with_padding(record: Record, split: str) -> float:
    longest = max(sum(counts) for docs in record.counts.values() for counts in docs.values())
    counts = stacked([record], split)[0]
    return weighted_f1(block_diag(counts.sum(0), np.array(longest * len(counts) - counts.sum())))


def _basis(study: SegmentationStudy, taggers: Iterable[Row]) -> str:
    warning = " (a demonstration, not a result)" if study.profile == "demo" else ""
    text = f"Corpus: {study.describe(study.corpora[0]).name}. Profile: {study.profile}{warning}."
    if job := next(map(first_job, taggers), None):
        text += f" Taggers: up to {job.settings.epochs} epochs in batches of {job.settings.batch_size}"
        text += f", at the best of {len(job.trials)} learning rates on dev." if job.trials else "."
    return text


def _short(config: dict[str, str]) -> str:
    return config["backbone"].split("/")[-1]
