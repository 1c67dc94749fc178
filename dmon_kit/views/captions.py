"""What a table or figure says of its rows, so that a number from one set-up never passes for another's."""

import pandas as pd

from dmon_kit.common.errors import InputError
from dmon_kit.common.settings import short
from dmon_kit.experiments.labels import phrase
from dmon_kit.experiments.results import reported

DEMO = "demo (a demonstration, not a result)"


def labelled(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the rows to report, each with a `label` that no other variant has.

    That is its short `name`, if the caption says all else that sets it apart, and otherwise its `variant`.
    """
    rows = reported(scores)
    if rows.empty:
        raise InputError("There are no rows to draw. Check what you selected from the scores.")
    common = set(_common_changes(rows))
    label = rows.name.where([set(_changes(changed)) <= common for changed in rows.changed], rows.variant)
    label = label.where(rows.groupby([label, "test_set"]).variant.transform("nunique") == 1, rows.variant)
    return rows.assign(label=_with_profile(label, rows))


def variants_without(rows: pd.DataFrame, setting: str) -> pd.Series:
    """Name each row's variant but for one setting, which an axis or a column of its own shows."""

    def without(variant: str) -> str:
        parts = variant.split(", ")
        return ", ".join(p for p in parts if p != phrase(setting, None) and not p.startswith(f"{setting} "))

    return _with_profile(rows.variant.map(without), rows)


def provenance(rows: pd.DataFrame) -> str:
    """Name the profile, backbones, encoders, seeds, precision and changed settings behind `rows`."""
    trained = _trained(rows)
    parts = {
        "Backbone": [short(name) for name in distinct(trained, "backbone")],
        "Encoder": distinct(trained, "encoder"),
        "Seeds": [seeds_done(trained) or "none finished"],
        "Precision": sorted(distinct(rows, "precision_used")),
        "Folds": [f"{folds:.0f}, each a run of its own" for folds in distinct(rows, "folds")],
        "Changed settings": _common_changes(rows),
    }
    named = (f"{name}: {', '.join(values)}." for name, values in parts.items() if values)
    return " ".join([profile_of(rows), *named]) if len(rows) else "This study has no run here."


def profile_of(rows: pd.DataFrame) -> str:
    return f"Profile: {', '.join(distinct(rows, 'profile'))}.".replace("demo", DEMO)


def score_notes(rows: pd.DataFrame) -> list[str]:
    """Say what the means are taken over, and which runs took another precision than most."""
    over = "seeds and folds" if distinct(rows, "folds") else "seeds"
    notes = [f"Our scores are means over {over}, ± the standard deviation where there are several."]
    runs = rows.dropna(subset="precision_used").drop_duplicates(["run", "label"])
    for precision in runs.precision_used.value_counts().index[1:]:  # under "auto", all share their ids
        counts = runs.precision_used.eq(precision).groupby(runs.label, sort=False).agg(["sum", "size"])
        named = [f"{label} ({n} of {total})" for label, n, total in counts.itertuples() if n]
        notes.append(f"These runs were trained in {precision}, unlike most: {'; '.join(named)}.")
    return notes


def published_notes(rows: pd.DataFrame) -> list[str]:
    """Give the source and the fullest note of each published system that stands beside `rows`."""
    systems = rows.groupby(["published name", "published source"], sort=False)["published note"]
    return [f"Published {name} ({source}): {max(notes, key=len)}" for (name, source), notes in systems]


def seeds_done(rows: pd.DataFrame) -> str:
    """Return how many seeds stand behind a score, such as "3" or "1 to 3"."""
    return span(rows.dropna(subset="macro_f1").groupby(["variant", "test_set"]).seed.nunique())


def span(numbers: pd.Series) -> str:
    """Return the lowest and the highest of some whole numbers, or just one if they are the same."""
    return " to ".join(f"{n:.0f}" for n in sorted({numbers.min(), numbers.max()})) if len(numbers) else ""


def distinct(rows: pd.DataFrame, column: str) -> list:
    """Return the values of a setting among those rows that have one."""
    return [value for value in rows[column].dropna().unique() if value != "none"] if column in rows else []


def _with_profile(labels: pd.Series, rows: pd.DataFrame) -> pd.Series:
    return labels + " (" + rows.profile + ")" if rows.profile.nunique() > 1 else labels


def _trained(rows: pd.DataFrame) -> pd.DataFrame:
    """Leave out the floors, whose one seed says nothing of the others, unless there is nothing else."""
    return rows[rows.epochs.notna()] if distinct(rows, "epochs") else rows


def _changes(changed: str) -> list[str]:
    return changed.split("; ") if changed else []


def _common_changes(rows: pd.DataFrame) -> list[str]:
    each = [_changes(changed) for changed in _trained(rows).changed.unique()]
    return [change for change in each[0] if all(change in other for other in each)] if each else []
