"""The jobs that predict links: trained models, and the floors that read no words."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from dmon_kit.document import NONE, Corpus, Document
from dmon_kit.experiments.jobs import Job
from dmon_kit.experiments.records import Scored
from dmon_kit.progress import track
from dmon_kit.relations.settings import RelationSettings
from dmon_kit.settings import Settings

if TYPE_CHECKING:
    from dmon_kit.training.loop import History


class RelationJob(Job[RelationSettings]):
    """Train DMON or one of its relatives, then score the voter and each tower on every split but train."""

    task = "relations"

    def execute(self, corpus: Corpus, device: str | None) -> tuple[dict[str, Any], Any]:
        from dmon_kit.relations import steps
        from dmon_kit.training.relations import train_relations

        model, history = train_relations(corpus, self.settings, self.checkpoint, device)
        link = partial(steps.link, model)
        towers = ["head", "tail"] if self.settings.towers == "both" else []
        predicted: dict[str, dict[str, list[Document]]] = {name: {} for name in ["vote", *towers]}
        seconds = 0.0
        for split in track(["dev", *corpus.test_splits], "splits scored"):
            docs = corpus.splits[split]
            started = time.monotonic()
            logits = steps.logits_of(model, steps.prepare(model, docs))
            predicted["vote"][split] = list(map(link, docs, logits))
            seconds += time.monotonic() - started
            for name in towers:
                predicted[name][split] = list(map(link, docs, [{name: y[name]} for y in logits]))

        fields = link_fields(corpus, predicted["vote"]) | training_fields(history)
        fields["towers"] = {name: Scored(**link_fields(corpus, predicted[name])) for name in towers}
        fields["found"]["seconds_per_document"] = round(
            seconds / sum(map(len, predicted["vote"].values())), 4
        )
        if self.settings.decoding == "structured" and not self.data.rooted:
            fields["found"]["threshold"] = model.threshold
        return fields, model


class FloorJob(Job[Settings]):
    """Score the system "always-none" or "position-only"."""

    task = "relations"

    def execute(self, corpus: Corpus, device: str | None) -> tuple[dict[str, Any], Any]:
        from dmon_kit.relations.floors import position_only

        splits = {split: corpus.splits[split] for split in ["dev", *corpus.test_splits]}
        if self.system == "position-only":
            predict = position_only(corpus, self.settings.seed)
            return link_fields(
                corpus, {split: list(map(predict, docs)) for split, docs in splits.items()}
            ), None
        unlinked = {split: [replace(doc, links=[]) for doc in docs] for split, docs in splits.items()}
        return link_fields(corpus, unlinked), None


def link_fields(corpus: Corpus, predicted: Mapping[str, Sequence[Document]]) -> dict[str, Any]:
    """Return a record's labels, metrics, predictions and counts, from predictions for some of each split."""
    from dmon_kit.metrics import RELATED, confusion, score

    labels = corpus.labels
    fields: dict[str, Any] = {"labels": labels, "metrics": {}, "predictions": {}, "counts": {}}
    for split, docs in predicted.items():
        gold = {doc.id: doc for doc in corpus.splits[split]}
        if not any(doc.units for doc in docs):
            continue  # no cell, so no score
        if all(doc.rooted for doc in docs):
            fields["labels"] = [NONE, RELATED]
        fields["metrics"][split] = score([gold[doc.id] for doc in docs], docs)
        fields["predictions"][split] = {
            doc.id: [[link.source, link.target, link.label] for link in doc.links] for doc in docs
        }
        fields["counts"][split] = {
            doc.id: confusion(gold[doc.id], doc, labels).ravel().tolist() for doc in docs
        }
    return fields


def training_fields(history: "History") -> dict[str, Any]:
    """Return what a record keeps of a training."""
    return {
        "curve": [{name: round(value, 4) for name, value in point.items()} for point in history.curve],
        "found": {"best_epoch": history.best_epoch},
        "seconds": history.earlier_seconds,
        "environment": history.environment,
    }
