"""Fitting any system, showing it documents without their answers, and scoring what it predicts."""

import random
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dmon_kit.common.errors import InputError
from dmon_kit.common.progress import track
from dmon_kit.data.document import NONE, Corpus, Document
from dmon_kit.data.metrics import RELATED, confusion, count, macro_f1, score
from dmon_kit.data.words import TAGS, find_words, tags_of
from dmon_kit.experiments.records import Scored
from dmon_kit.segmentation.scores import score_arguments, score_tags
from dmon_kit.training.system import BuiltIn, Splits, System, Task

Pairs = Sequence[tuple[Document, Document]]  # each gold document, and the prediction for it


def fit_and_score(system: System, corpus: Corpus, task: Task, seed: int) -> dict[str, Any]:
    """Return the fields of a record that come of the work."""
    splits = scored_splits(system, corpus, task)
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 - for a user's system that draws from it
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    train, dev = ([copied(doc) for doc in corpus.splits.get(name, [])] for name in ("train", "dev"))
    system.fit(train, dev, seed)

    pairs = {name: _predict(system, name, splits[name], task) for name in track(splits, "splits scored")}
    fields = _score_units(pairs) if task == "segmentation" else _score_links(pairs, corpus.labels)
    notes = dict(system.notes) if isinstance(system, BuiltIn) else {}
    for split, metrics in notes.pop("metrics", {}).items():
        fields["metrics"][split] |= metrics
    return fields | notes


def scored_splits(system: System, corpus: Corpus, task: Task) -> Splits:
    """Return the gold documents that a run is scored on: those of any split but train that has a use."""
    splits = {name: corpus.splits.get(name, []) for name in ["dev", *corpus.test_splits]}
    splits = system.select(splits) if isinstance(system, BuiltIn) else splits
    if task == "relations":
        return {name: docs for name, docs in splits.items() if any(doc.units for doc in docs)}
    for docs in splits.values():
        for doc in docs:
            tags_of(doc)  # if its units overlap, better to fail now than after the training
    worded = {name: [doc for doc in docs if find_words(doc.text)] for name, docs in splits.items()}
    return {name: docs for name, docs in worded.items() if docs}


def copied(doc: Document) -> Document:
    """A system may edit the lists that it is given, and must not change the gold by that."""
    return replace(doc, units=list(doc.units), links=list(doc.links))


def _predict(system: System, split: str, gold: list[Document], task: Task) -> Pairs:
    shown = [doc.without_answers() if task == "relations" else Document(doc.id, doc.text) for doc in gold]
    shown = [replace(doc, attributes={"split": split}) for doc in shown]
    predicted = list(
        system.predict_many(shown) if hasattr(system, "predict_many") else map(system.predict, shown)
    )
    if [(doc.id, doc.text) if isinstance(doc, Document) else None for doc in predicted] != [
        (doc.id, doc.text) for doc in gold
    ]:
        raise InputError(
            f"{type(system).__name__}.predict must return the document that it is given, with its answers: "
            "for instance dataclasses.replace(doc, links=[dk.Link(1, 0, 'support')])."
        )
    return list(zip(gold, map(copied, predicted), strict=True))  # a copy checks links that were appended


def _score_links(pairs: Mapping[str, Pairs], labels: list[str]) -> dict[str, Any]:
    predicted = [doc for split in pairs.values() for _, doc in split]
    if stray := sorted({link.label for doc in predicted for link in doc.links} - set(labels)):
        raise InputError(
            f"The system predicted the label {stray[0]!r}, but this corpus has {', '.join(labels[1:])}. "
            "Take the labels from the documents that `fit` is given."
        )
    rooted = any(all(doc.rooted for doc, _ in split) for split in pairs.values())
    fields = _links_of(pairs, labels)
    fields |= {"labels": [NONE, RELATED] if rooted else labels, "towers": {}, "types": {}}
    for name in getattr(predicted[0], "towers", {}) if predicted else ():
        alone = {
            s: [(g, replace(p, links=vars(p)["towers"][name])) for g, p in each] for s, each in pairs.items()
        }
        fields["towers"][name] = Scored(**_links_of(alone, labels))
    for split, each in pairs.items():
        fields["metrics"][split] |= _answered(each, labels)
        if any(unit.label for _, doc in each for unit in doc.units[doc.rooted :]):
            fields["types"][split] = {doc.id: [unit.label for unit in doc.units] for _, doc in each}
    return fields


def _links_of(pairs: Mapping[str, Pairs], labels: list[str]) -> dict[str, Any]:
    return {
        "metrics": {split: score(*zip(*each, strict=True), types=True) for split, each in pairs.items()},
        "predictions": {
            split: {
                doc.id: [[int(k.source), int(k.target), str(k.label)] for k in doc.links] for _, doc in each
            }
            for split, each in pairs.items()
        },
        "counts": {
            split: {gold.id: confusion(gold, doc, labels).ravel().tolist() for gold, doc in each}
            for split, each in pairs.items()
        },
    }


def _answered(pairs: Pairs, labels: list[str]) -> dict[str, float]:
    """Return macro-F1 without the cells that a language model failed on, if it answered any.

    The diagonal is never asked about. It counts as in `macro_f1`, except in a document with no answer.
    """
    counts, answered = [], 0
    for gold, doc in pairs:
        failed, n = getattr(doc, "unanswered", None), len(gold.units)
        if failed is not None and (not failed or len(failed) < n * (n - 1)):
            asked = [link for link in gold.links if (link.source, link.target) not in failed]
            counts.append(confusion(replace(gold, links=asked), doc, labels))
            counts[-1][0, 0] -= len(failed)  # where the failed cells now lie
            answered += n > 1
    return {"macro_f1_answered": float(macro_f1(np.sum(counts, 0)))} if answered else {}


def _score_units(pairs: Mapping[str, Pairs]) -> dict[str, Any]:
    fields: dict[str, Any] = {"labels": list(TAGS), "metrics": {}, "predictions": {}, "counts": {}}
    for split, each in pairs.items():
        gold, found = zip(*each, strict=True)
        truth = [tags_of(doc) for doc in gold]
        tags = [np.array(getattr(doc, "tags", None) or tags_of(doc)) for doc in found]
        fields["metrics"][split] = score_tags(truth, tags) | score_arguments(gold, found)
        fields["predictions"][split] = {doc.id: [[u.start, u.end] for u in doc.units] for doc in found}
        fields["counts"][split] = {
            doc.id: count(y, guess, len(TAGS)).ravel().tolist()
            for doc, y, guess in zip(gold, truth, tags, strict=True)
        }
    return fields
