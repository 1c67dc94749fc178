"""The tables of what each change to a system added, on dev and on folds of train and dev."""

import json
from collections.abc import Iterator
from statistics import mode
from typing import Any

import pandas as pd

from dmon_kit.common.settings import short
from dmon_kit.experiments.labels import spelt
from dmon_kit.views.captions import profile_of
from dmon_kit.views.table import Score, Table

SCORES = {"macro_f1": "Macro-F1", "link_f1": "Link F1"}
SHOWN = ("backbone", "encoder", "margin", "layout", "frozen_layers", "epochs")  # of the start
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


def search_table(scores: pd.DataFrame, start: dict[str, Any] | None = None) -> Table:
    """Return a line for each recipe tried on dev, with its gain over the trial that it adds to."""
    note = "Each run's epoch and threshold are chosen on dev too, so these scores are higher than a test's."
    return _table(scores[~scores.run.isin(scores.run[scores.split != "dev"])], start, "dev", note)


def folds_table(scores: pd.DataFrame, start: dict[str, Any] | None = None) -> Table:
    """Return the same for the recipes tried on folds."""
    note = (
        "Train and dev are pooled and cut into folds. Each run chooses its epoch on a part of the other "
        "folds and is scored on its own, so that choice does not flatter it. No test split is read."
    )
    return _table(scores[scores.split != "dev"], start, "folds", note)


def _table(rows: pd.DataFrame, start: dict[str, Any] | None, scored_on: str, note: str) -> Table:
    """Where `start` is silent, a setting starts off if some trial has it off, or else at its commonest."""
    rows = rows.dropna(subset="record")
    configs = list(map(json.loads, rows.setup))
    names = sorted({name for config in configs for name in config} - {"corpus", "folds"})
    values = {name: [_value(config.get(name)) for config in configs] for name in names}
    usual = {name: "none" if "none" in each else mode(each) for name, each in values.items()}
    usual |= {name: _value(value) for name, value in (start or {}).items()}
    changes = [
        frozenset(f"{name}={spelt(config.get(name))}" for name in names if values[name][k] != usual[name])
        for k, config in enumerate(configs)
    ]
    lines = [line for _, own in rows.assign(changes=changes).groupby("corpus") for line in _lines(own)]
    shown = ", ".join(f"{name}={short(usual[name])}" for name in SHOWN if usual.get(name, "none") != "none")
    caption = f"Trials of {', '.join(rows.system.unique())} on {scored_on}, starting from {shown}."
    caption = f"{caption} {profile_of(rows)}" if lines else "There is no trial yet."
    notes = ["A gain compares the runs that have the same seed and fold.", note]
    if gone := "; ".join(f"{name} is {what}" for name, what in REMOVED.items() if name in names):
        notes.append(f"These changes gained little or nothing, and are no longer settings: {gone}.")
    return Table(caption, pd.DataFrame(lines), notes, rows)


def _value(setting: Any) -> str:
    """Spell a setting so that False and None, which both turn it off, are the same, but 0 is not."""
    return spelt(None if setting is False else setting)


def _lines(trials: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield a line for each set of changes on one corpus, against the largest set that it holds."""
    trials = trials.set_index([name for name in ("seed", "folds", "fold") if name in trials])
    recipes = sorted(set(trials.changes), key=lambda changes: (len(changes), sorted(changes)))
    for changes in recipes:
        earlier: frozenset[str] = max([frozenset(), *(one for one in recipes if one < changes)], key=len)
        own, before = trials[trials.changes == changes], trials[trials.changes == earlier]
        line = {"Corpus": own.corpus.iloc[0], "Change": ", ".join(sorted(changes - earlier)) or "none"}
        line |= {"On top of": ", ".join(sorted(earlier)), "Runs": len(own)}
        for score in own.filter(SCORES):
            heading, gains = SCORES[score], (own[score] - before[score]).dropna()
            line[heading] = Score(own[score].mean())
            line[f"{heading} gain"] = Score(gains.mean(), signed=True) if changes and len(gains) else None
        yield line
