"""Tables 1 to 6 of the DMON paper, ours beside the published, and the corpora behind them."""

from collections.abc import Iterable, Mapping
from itertools import product

from dmon_kit.experiments import published
from dmon_kit.experiments.study import Row, Study
from dmon_kit.views.table import NOT_RUN, Cell, Score, Table

HEADINGS = {"macro_f1": "F1", "full_f1": "full F1", "uas": "UAS", "las": "LAS"}
SPREAD = "Our scores are means over seeds, ± the standard deviation where there are several."


def provenance(study: Study, rows: Iterable[Row]) -> str:
    """Name the profile, and the backbones, encoders and number of seeds behind `rows`."""
    rows = list(rows)
    configs = [
        job.config for row in rows for jobs in row.jobs.values() for job in jobs if "encoder" in job.config
    ]
    backbones = dict.fromkeys(config["backbone"].split("/")[-1] for config in configs)
    encoders = dict.fromkeys(config["encoder"] for config in configs)
    trained = [row for row in rows if any("encoder" in jobs[0].config for jobs in row.jobs.values())]
    return (
        f"Profile: {study.profile}{' (a demonstration, not a result)' if study.profile == 'demo' else ''}. "
        f"Backbone: {', '.join(backbones)}. Encoder: {', '.join(encoders)}. "
        f"Seeds: {seeds_done(trained, study.corpora) or 'none finished'}."
    )


def seeds_done(rows: Iterable[Row], corpora: Iterable[str]) -> str:
    """Return how many seeds stand behind a score, such as "3" or "1 to 3"."""
    counts = {len(row.records(corpus)) for row, corpus in product(rows, corpora)} - {0}
    return " to ".join(map(str, sorted({min(counts), max(counts)}))) if counts else ""


def corpora_table(study: Study) -> Table:
    """Count each split. The counts ship with the package, so no corpus is read."""
    lines: list[dict[str, Cell]] = []
    for data in map(study.describe, study.corpora):
        for split, sizes in data.sizes.items():
            links, cells = sum(data.links[split].values()), sum(n * n for n in sizes)
            lines.append(
                {
                    "Corpus": data.name,
                    "Split": split,
                    "Documents": len(sizes),
                    "Units": sum(sizes),
                    "Links": links,
                    "Labels": len(data.labels),
                    "Cells": cells,
                    "Linked cells (%)": Score(100 * links / max(cells, 1)),
                    "Over 13 units": sum(n > 13 for n in sizes),
                }
            )
    note = 'Labels include "none". Cells are all n x n pairs. The paper crops documents over 13 units.'
    return Table(f"The corpora. Profile: {study.profile}.", lines, [note])


def main_tables(study: Study, rows: Mapping[str, Row]) -> dict[str, Table]:
    """Return Tables 1 to 3 and a table for any other corpus of the study, by file name."""
    corpora = [*published.MAIN, *study.corpora] if study.corpus == "all" else study.corpora

    def name(corpus: str) -> str:
        number = published.TABLE_NUMBERS.get(corpus)
        return f"table{number}" if number else f"main_{study.describe(corpus).name}"

    return {name(corpus): _main(study, rows, corpus) for corpus in dict.fromkeys(corpora)}


def _main(study: Study, rows: Mapping[str, Row], corpus: str) -> Table:
    data = study.describe(corpus)
    splits = [split for split in data.sizes if split not in ("train", "dev")]
    classes = ["related", "none"] if data.rooted else [*data.labels[1:], "none"]
    metrics = published.METRICS.get(corpus, ("macro_f1", *(f"f1_{label}" for label in classes)))
    columns = list(product(splits, (*metrics, *(("uas", "las") if data.rooted else ()))))

    def heading(split: str, metric: str) -> str:
        name = HEADINGS.get(metric, metric.removeprefix("f1_") + " F1")
        return f"{split.capitalize()} {name}" if len(splits) > 1 else name

    ours = [row for row in rows.values() if corpus in row.jobs and (row.records(corpus) or not row.optional)]
    lines: list[dict[str, Cell]] = []
    for row in ours:
        lines.append({"System": row.name, "Source": "ours", "Seeds": len(row.records(corpus))})
        lines[-1] |= {heading(*column): Score.of(row.scores(corpus, *column)) for column in columns}
    for system, scores in published.MAIN.get(corpus, {}).items():
        cells = zip(product(splits, metrics), scores, strict=True)
        lines.append({"System": system, "Source": "published"})
        lines[-1] |= {
            heading(*column): Score(value, digits=2) for column, value in cells if value is not None
        }

    only = study.model_copy(update={"corpus": corpus})
    basis = provenance(only, [Row(row.name, {corpus: row.jobs[corpus]}) for row in ours])
    notes = [published.COMPARABILITY, *published.NOTES[corpus]] if corpus in published.NOTES else []
    if not ours:
        return Table(
            f"Published F1 on {data.name}. The {study.profile} profile does not run this corpus.",
            lines,
            notes,
        )
    return Table(f"Macro-F1 (F1) and each class's F1 on {data.name}. {basis}", lines, [SPREAD, *notes])


def ablation_table(study: Study, rows: Mapping[str, Row], title: str) -> Table:
    """Return Table 4, 5 or 6: macro-F1 on each test set, with the paper's row below ours where it has one."""
    test_sets = study.test_sets
    lines: list[dict[str, Cell]] = []
    for key, row in rows.items():
        lines.append(
            {"Model": row.name, "Source": "ours", "Seeds": seeds_done([row], study.corpora) or NOT_RUN}
        )
        lines[-1] |= {name: Score.of(row.scores(*test_set)) for test_set, name in test_sets.items()}
        theirs = {
            test_sets[at]: Score(v, digits=2)
            for at, v in published.ABLATIONS.get(key, {}).items()
            if at in test_sets
        }
        if theirs:
            lines.append({"Model": "DMON" if key == "dmon" else row.name, "Source": "published", **theirs})
    notes = [SPREAD, *([published.COMPARABILITY] if test_sets.keys() & published.TEST_SETS else [])]
    return Table(f"{title}: macro-F1. {provenance(study, rows.values())}", lines, notes)
