"""The trials behind dmon-plus's recipe: runs that scored dev only, each a change to one starting point."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from dmon_kit.experiments.jobs import description
from dmon_kit.experiments.records import Record
from dmon_kit.experiments.segmentation_profiles import segmentation_profile
from dmon_kit.experiments.study import Study
from dmon_kit.relations.settings import RelationSettings

# Spelt out, so that it stays the same when a profile changes.
START = RelationSettings(
    encoder="document",
    position="offset",
    decoding="structured",
    window=None,
    width=128,
    max_tokens=512,
    margin=8,
    frozen_layers=3,
    freeze_embeddings=True,
    attention_dropout=False,
    epochs=5,
    learning_rate=5e-4,
    backbone_learning_rate=1.5e-4,
    warmup=0.06,
    clip=1.0,
)


@dataclass(frozen=True)
class Trial:
    changes: str  # to START; empty for START itself
    scores: dict[tuple[str, int], float]  # dev macro-F1 by corpus and seed

    def gains(self, start: "Trial") -> list[float]:
        """Return the difference from `start` for each corpus and seed that both have."""
        return [score - start.scores[run] for run, score in self.scores.items() if run in start.scores]

    def mean(self, corpus: str) -> float | None:
        found = [score for (name, _), score in self.scores.items() if name == corpus]
        return fmean(found) if found else None


def trials(study: Study) -> list[Trial]:
    """Return the starting point, then every other recipe that has a record on the study's corpora.

    A study of all corpora includes the chain's, where dmon-plus links what the segmenter finds.
    """
    names = set(study.corpora)
    if study.corpus == "all":
        names.add(segmentation_profile(study.profile).corpus)
    corpora = {description(study.source(name)).fingerprint for name in names}
    scores: dict[str, dict[tuple[str, int], float]] = defaultdict(dict, {"": {}})
    for record in map(Record.read, sorted((study.folder / "search").glob("*-dmon-plus-*.json"))):
        if record.data in corpora and record.revision == START.revision:
            run = (record.config["corpus"], record.config["seed"])
            scores[_changes(record.config)][run] = record.metrics["dev"]["macro_f1"]
    return [Trial(name, scores[name]) for name in sorted(scores, key=lambda name: (name.count("="), name))]


def _changes(config: dict[str, Any]) -> str:
    """A record may lack a newer setting, which means None, or hold one that was tried and removed."""
    start = START.model_dump(mode="json")
    names = sorted((config.keys() | start.keys()) - {"corpus", "protocol", "seed"})
    return ", ".join(f"{name}={config.get(name)}" for name in names if config.get(name) != start.get(name))
