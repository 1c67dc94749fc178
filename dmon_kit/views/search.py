"""The table of what each change to dmon-plus added on dev."""

from statistics import fmean

from dmon_kit.experiments.search import START, trials
from dmon_kit.experiments.study import Study
from dmon_kit.views.table import Cell, Score, Table


def search_table(study: Study) -> Table:
    """Return a line for each recipe tried, with its gain over the starting point on the same seeds."""
    found = trials(study)
    corpora = sorted({corpus for trial in found for corpus, _ in trial.scores})
    lines: list[dict[str, Cell]] = []
    for trial in found:
        line: dict[str, Cell] = {"Change": trial.changes or "none", "Runs": len(trial.scores)}
        line |= {corpus: Score(mean) if (mean := trial.mean(corpus)) else None for corpus in corpora}
        if trial.changes and (gains := trial.gains(found[0])):
            line["Mean gain"] = Score(fmean(gains))
            line["Better in"] = f"{sum(gain > 0 for gain in gains)} of {len(gains)}"
        lines.append(line)
    notes = [
        "A gain compares runs with the same corpus and seed. Each run's epoch and threshold are also chosen "
        "on dev, so these scores are higher than a test split's would be.",
        "A change that the kit has no setting for was tried and removed; its code is in the git history.",
    ]
    return Table(
        f"Trials of dmon-plus: macro-F1 on dev. Profile: {study.profile}. The starting point is "
        f"{START.backbone.split('/')[-1]} with the {START.encoder} encoder, margin {START.margin}, "
        f"{START.frozen_layers} frozen layers and {START.epochs} epochs.",
        lines,
        notes,
    )
