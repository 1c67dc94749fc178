"""The table of what each change to dmon-plus added on dev."""

from typing import Any

import pandas as pd

from dmon_kit.experiments.profiles import TRIALS_START
from dmon_kit.experiments.results import record_of
from dmon_kit.experiments.variants import differences, short
from dmon_kit.relations.settings import RelationSettings
from dmon_kit.views.captions import profile_of
from dmon_kit.views.table import Score, Table

REMOVED = {
    "averaging": "a running mean of the weights over that many epochs",
    "cross_attention": "a layer in which each unit's tokens attend to each other unit's",
    "focal": "the exponent of a focal loss",
    "resample": "how often an epoch sees the documents with the rarest label",
    "target_loss": "the weight of a softmax over each unit's targets",
    "tower_attention": "self-attention after the convolutions",
    "type_loss": "the weight of predicting a unit's type from its diagonal cell",
}


def search_table(scores: pd.DataFrame, start: dict[str, Any] = TRIALS_START) -> Table:
    """Return a line for each recipe tried, with its gain over the settings `start` on the same seeds."""
    usual = RelationSettings().model_dump(mode="json") | start
    trials = scores[scores.split == "dev"]
    changes = [differences(record_of(row).config, usual) for row in trials.itertuples()]
    trials = trials.assign(
        Change=[", ".join(f"{k}={one[k]}" for k in sorted(one)) or "none" for one in changes]
    )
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
    if gone := [f"{name} is {what}" for name, what in REMOVED.items() if any(name in one for one in changes)]:
        notes.append(f"These changes did not help, and the kit has no setting for them: {'; '.join(gone)}.")
    where = profile_of(trials) if len(trials) else "There are none yet."
    return Table(
        f"Trials of dmon-plus: macro-F1 on dev. {where} "
        f"The starting point is {short(usual['backbone'])} with the {usual['encoder']} encoder, margin "
        f"{usual['margin']}, {usual['frozen_layers']} frozen layers and {usual['epochs']} epochs.",
        frame.dropna(axis="columns", how="all"),
        notes,
    )
