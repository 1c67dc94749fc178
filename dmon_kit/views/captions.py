"""What a table or figure says of its rows, so that a number from one set-up never passes for another's."""

import pandas as pd

from dmon_kit.experiments.labels import short
from dmon_kit.experiments.results import record_of, reported


def spread(rows: pd.DataFrame) -> str:
    """Say what a table's means are taken over."""
    over = "seeds and folds" if "fold" in rows and rows.fold.notna().any() else "seeds"
    return f"Our scores are means over {over}, ± the standard deviation where there are several."


def labelled(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the rows to report, each with a `label` that no other variant has.

    That is its short `name`, if the caption says all else that sets it apart, and otherwise its `variant`.
    """
    rows = reported(scores)
    common = set(_common_changes(rows))
    label = rows.name.where([set(_changes(changed)) <= common for changed in rows.changed], rows.variant)
    label = label.where(rows.groupby([label, "test_set"]).variant.transform("nunique") == 1, rows.variant)
    return rows.assign(label=label + (" (" + rows.profile + ")" if rows.profile.nunique() > 1 else ""))


def provenance(rows: pd.DataFrame) -> str:
    """Name the profile, backbones, encoders, seeds, precision and changed settings behind `rows`."""
    trained = _trained(rows)
    parts = {
        "Backbone": [short(name) for name in _values(trained, "backbone")],
        "Encoder": _values(trained, "encoder"),
        "Seeds": [seeds_done(trained if len(trained) else rows) or "none finished"],
    }
    named = " ".join(f"{name}: {', '.join(values)}." for name, values in parts.items() if values)
    return f"{profile_of(rows)} {named} {setup_of(rows)}".strip()


def profile_of(rows: pd.DataFrame) -> str:
    warned = {"demo": "demo (a demonstration, not a result)"}
    return f"Profile: {', '.join(warned.get(name, name) for name in _values(rows, 'profile'))}."


def setup_of(rows: pd.DataFrame) -> str:
    """Name the precision that training took, any folds, and the settings that were changed throughout."""
    parts = {
        "Precision": sorted(_values(rows, "precision_used")),
        "Folds": [f"{folds:.0f}, each a run of its own" for folds in _values(rows, "folds")],
        "Changed settings": _common_changes(rows),
    }
    return " ".join(f"{name}: {', '.join(values)}." for name, values in parts.items() if values)


def last_epoch_notes(rows: pd.DataFrame) -> list[str]:
    """Name the trained models whose best epoch was the last with every seed."""
    runs = rows.dropna(subset="macro_f1").drop_duplicates("run")
    last = pd.Series([record_of(row).found["best_epoch"] == row.epochs for _, row in runs.iterrows()])
    always = last.groupby(runs.name.to_numpy(), sort=False).all()
    if not always.any():
        return []
    return [
        "These did best in their last epoch with every seed, so a verdict that rests on one may only mean "
        f"too little training: {'; '.join(always.index[always])}."
    ]


def precision_notes(rows: pd.DataFrame) -> list[str]:
    """Name the runs that took another precision than most. Under precision="auto" they share their ids."""
    runs = rows.dropna(subset="precision_used").drop_duplicates("run")
    if runs.precision_used.nunique() < 2:
        return []
    usual = runs.precision_used.mode()[0]
    names = runs.label + (" on " + runs.corpus if runs.corpus.nunique() > 1 else "")
    notes = []
    for precision, others in runs[runs.precision_used != usual].groupby("precision_used"):
        named = (
            str(name) if len(seeds) == sum(names == name) else f"{name}, {_seeds(seeds)}"
            for name, seeds in others.groupby(names, sort=False).seed
        )
        notes.append(f"Training ran in {usual}, but in {precision} for these: {'; '.join(named)}.")
    return notes


def seeds_done(rows: pd.DataFrame) -> str:
    """Return how many seeds stand behind a score, such as "3" or "1 to 3"."""
    counts = rows.dropna(subset="macro_f1").groupby(["variant", "test_set"]).seed.nunique()
    return " to ".join(map(str, sorted({counts.min(), counts.max()}))) if len(counts) else ""


def _seeds(seeds: pd.Series) -> str:
    return f"seed{'s' * (seeds.nunique() > 1)} {' and '.join(map(str, seeds.unique()))}"


def _trained(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows.epochs.notna()] if "epochs" in rows else rows.iloc[:0]


def _values(rows: pd.DataFrame, column: str) -> list:
    return [value for value in rows[column].dropna().unique() if value != "none"] if column in rows else []


def _changes(changed: str) -> list[str]:
    return changed.split("; ") if changed else []


def _common_changes(rows: pd.DataFrame) -> list[str]:
    trained = _trained(rows)
    each = [_changes(changed) for changed in (trained if len(trained) else rows).changed.unique()]
    return [change for change in each[0] if all(change in other for other in each)] if each else []
