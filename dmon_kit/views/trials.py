"""The tables of what each change to dmon-plus added, on dev and on folds of train and dev."""

from typing import Any

import pandas as pd

from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.experiments.labels import differences, short
from dmon_kit.experiments.profiles import TRIALS_START
from dmon_kit.experiments.results import record_of
from dmon_kit.views.captions import profile_of
from dmon_kit.views.table import Score, Table

Changes = frozenset[tuple[str, str]]  # each changed setting, with its value
NO_CHANGE: Changes = frozenset()

REMOVED = {
    "averaging": "a running mean of the weights over that many epochs",
    "context": "a Bi-LSTM over the unit vectors",
    "cross_attention": "a layer in which each unit's tokens attend to each other unit's",
    "distil": "learning from the mean answers of that many other models too",
    "focal": "the exponent of a focal loss",
    "reread": "reading the likeliest pairs again with a pair encoder, that many for each unit",
    "resample": "how often an epoch sees the documents with the rarest label",
    "target_loss": "the weight of a softmax over each unit's targets",
    "tower_attention": "self-attention after the convolutions",
    "type_loss": "the weight of predicting a unit's type from its diagonal cell",
}


def search_table(scores: pd.DataFrame, start: dict[str, Any] = TRIALS_START) -> Table:
    """Return a line for each recipe tried, with its gain over the settings `start` on the same seeds."""
    trials = scores[(scores.split == "dev") & ~scores.run.isin(scores.run[scores.split != "dev"])]
    changes = _changes(trials, start)
    trials = trials.assign(Change=[_spelt(one) for one in changes])
    runs = trials.set_index(["corpus", "seed"])
    first = runs[runs.Change == "none"].macro_f1.groupby(level=[0, 1]).mean()
    lines: list[dict[str, Any]] = [] if len(first) else [{"Change": "none", "Runs": 0}]
    for change, own in sorted(runs.groupby("Change"), key=lambda group: (group[0].count("="), group[0])):
        lines.append({"Change": change, "Runs": len(own), **own.groupby("corpus").macro_f1.mean().map(Score)})
        if change != "none" and len(gains := (own.macro_f1 - first).dropna()):
            lines[-1] |= {
                "Mean gain": Score(gains.mean()),
                "Better in": f"{(gains > 0).sum()} of {len(gains)}",
            }
    frame = pd.DataFrame(
        lines, columns=["Change", "Runs", *sorted(set(trials.corpus)), "Mean gain", "Better in"]
    )
    notes = [
        "A gain compares runs with the same corpus and seed. Each run's epoch and threshold are also chosen "
        "on dev, so these scores are higher than a test split's would be.",
    ]
    return Table(
        f"Trials of dmon-plus: macro-F1 on dev. {_basis(trials, start)}",
        frame.dropna(axis="columns", how="all"),
        notes + _removed(changes),
    )


def folds_table(scores: pd.DataFrame, start: dict[str, Any] = TRIALS_START | {"layout": True}) -> Table:
    """Return a line for each recipe tried on folds, with its gain over the trial that it adds to."""
    trials = scores[scores.split != "dev"]
    changes = [frozenset(item for item in one if item[0] != "folds") for one in _changes(trials, start)]
    lines = []
    for corpus, rows in trials.assign(changes=changes).groupby("corpus"):
        recipes = {
            one: rows[rows.changes == one].set_index(["folds", "fold", "seed"]) for one in set(rows.changes)
        }
        for one in sorted(recipes, key=lambda one: (len(one), _spelt(one))):
            own, before = recipes[one], max([NO_CHANGE, *filter(one.__gt__, recipes)], key=len)
            lines.append(
                {
                    "Corpus": corpus,
                    "Change": _spelt(one - before),
                    "On top of": _spelt(before),
                    "Runs": len(own),
                }
            )
            for name, metric in (("Macro-F1", "macro_f1"), ("Link F1", "link_f1")):
                lines[-1][name] = Score(own[metric].mean())
                if one and before in recipes:
                    lines[-1][f"{name} gain"] = Score.of([(own[metric] - recipes[before][metric]).mean()])
    columns = [
        "Corpus",
        "Change",
        "On top of",
        "Runs",
        "Macro-F1",
        "Macro-F1 gain",
        "Link F1",
        "Link F1 gain",
    ]
    note = (
        "Train and dev are pooled and cut into folds. Each run chooses its epoch on a part of the other "
        "folds and is scored on its own, so that choice does not flatter it. No test split is read."
    )
    caption = f"Trials of dmon-plus on folds. {_basis(trials, start)}"
    return Table(caption, pd.DataFrame(lines, columns=columns), [note, *_removed(changes)])


def _changes(trials: pd.DataFrame, start: dict[str, Any]) -> list[Changes]:
    usual = RelationSettings().model_dump(mode="json") | start
    each = (differences(record_of(row).config, usual) for row in trials.itertuples())
    return [frozenset((name, str(value)) for name, value in one.items()) for one in each]


def _spelt(changes: Changes) -> str:
    return ", ".join(map("=".join, sorted(changes))) or "none"


def _removed(changes: list[Changes]) -> list[str]:
    tried = {name for one in changes for name, _ in one}
    gone = "; ".join(f"{name} is {what}" for name, what in REMOVED.items() if name in tried)
    return [f"These changes gained little or nothing, and have no setting: {gone}."] * bool(gone)


def _basis(trials: pd.DataFrame, start: dict[str, Any]) -> str:
    usual = RelationSettings().model_dump() | start
    return (
        f"{profile_of(trials) if len(trials) else 'There are none yet.'} "
        f"The starting point is {short(usual['backbone'])} with the {usual['encoder']} encoder, margin "
        f"{usual['margin']}, {'layout, ' * bool(usual['layout'])}{usual['frozen_layers']} frozen layers and "
        f"{usual['epochs']} epochs."
    )
