"""Where predictions come from: a model, a run's record, or documents that hold them."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Corpus, Document, Link, labels_of
from dmon_kit.views.explorer.runs import FinishedRun


@dataclass(frozen=True)
class Prediction:
    """What a system made of one document."""

    doc: Document
    has_types: bool  # whether the units' types are the system's own, and not handed on from its input
    towers: dict[str, Document] = field(default_factory=dict)  # what each of two would have answered alone
    probabilities: dict[str, np.ndarray] = field(default_factory=dict)  # (n, n, labels); 0 in unread cells


@dataclass(frozen=True)
class Predictor:
    title: str
    labels: Sequence[str]
    covers: Callable[[Document], bool]  # whether it has a prediction for that document
    predict: Callable[[str, Document], Prediction]  # takes the name of a split, and one of its documents
    settings: dict[str, Any] = field(default_factory=dict)


def _input(doc: Document) -> tuple[Any, ...]:
    """Return all that a system was shown. Its stored answer holds for no document that differs in this."""
    return doc.id, doc.text, *((unit.start, unit.end) for unit in doc.units)


def open_predictor(model: Any, corpus: Corpus | None) -> Predictor:
    """Return the predictor for whatever `explore` was given as a model. `corpus` is a run's own."""
    if isinstance(model, FinishedRun):
        if model.record.task != "relations":
            raise InputError(f"The run {model.record.id} finds units, not links. Give a relation model's.")
        if hasattr(trained := model.load_model(), "scores_of"):
            return replace(_from_model(trained), title=model.title)
        return _from_record(model, corpus or model.load_corpus())
    docs = [model] if isinstance(model, Document) else model
    if isinstance(docs, list | tuple) and all(isinstance(doc, Document) for doc in docs):
        return _from_documents(docs)
    return _from_model(model)


def _from_model(model: Any) -> Predictor:
    from dmon_kit.dmon.predictor import RelationModel
    from dmon_kit.ready.loading import load

    # A copy keeps its threshold, so that a later change of it cannot mix two models' answers in one view.
    model = load(model) if isinstance(model, str | Path) else copy.copy(model)
    if not isinstance(model, RelationModel):
        raise InputError(
            f"Cannot explore with a {type(model).__name__}. Give a relation model, a run or its id, "
            "a record, the path of a model or record, or a list of predicted documents."
        )
    title = f"{model.settings.encoder} encoder on {Path(model.settings.backbone).name}"
    settings = model.settings.model_dump() | asdict(model.structure) | {"threshold": model.threshold}
    return Predictor(title, model.labels, lambda doc: True, partial(_run_model, model), settings)


def _run_model(model: Any, split: str, doc: Document) -> Prediction:
    from dmon_kit.ready.model import ReadyLinker, joined

    if isinstance(model, ReadyLinker):  # it reads a long text in parts, and so not every cell
        readings, again = tee(model.readings(doc, types=True))  # lazy, so too long a text is refused unread
        scores, read = model.joined_scores(doc, readings)
        mask, found = read.numpy()[..., None], joined(doc, again)
    else:
        (scores,) = model.scores_of(model.prepare([doc]))
        mask, found = np.array(True), model.decode(doc, scores, types=True)
    logits = scores.towers
    probabilities = {name: y.softmax(-1).numpy() * mask for name, y in logits.items()}
    return Prediction(
        found,
        has_types=scores.types is not None,
        towers={name: model.link(doc, {name: y}) for name, y in logits.items() if len(logits) == 2},
        probabilities={} if model.settings.voter else probabilities,  # margins explain only the paper's voter
    )


def _from_documents(predicted: Sequence[Document]) -> Predictor:
    by_input, labels = {_input(doc): doc for doc in predicted}, labels_of(predicted)
    if len(by_input) < len(predicted):
        raise InputError("The predictions hold a document twice. Give one prediction for each document.")

    def predict(split: str, doc: Document) -> Prediction:
        found = by_input[_input(doc)]
        pairs = zip(doc.units, found.units, strict=True)
        return Prediction(found, any(b.label and (b.label != a.label or b.confidence) for a, b in pairs))

    return Predictor("the list of predictions", labels, lambda doc: _input(doc) in by_input, predict)


def _from_record(run: FinishedRun, corpus: Corpus) -> Predictor:
    record, splits = run.record, run.splits(corpus)
    scored = {split: set(map(_input, splits[split])) for split in record.predictions}

    def predict(split: str, doc: Document) -> Prediction:
        if _input(doc) not in scored.get(split, ()):  # the user has named or arranged the splits otherwise
            split = next(name for name, inputs in scored.items() if _input(doc) in inputs)
        if types := record.types.get(split, {}).get(doc.id):
            pairs = zip(doc.units, types, strict=True)
            doc = replace(doc, units=[replace(unit, label=label, confidence=None) for unit, label in pairs])
        linked = {
            name: replace(doc, links=[Link(*link) for link in answers.predictions[split][doc.id]])
            for name, answers in {"vote": record, **record.towers}.items()
        }
        return Prediction(linked.pop("vote"), has_types=bool(types), towers=linked)

    inputs = set().union(*scored.values())
    return Predictor(run.title, corpus.labels, lambda doc: _input(doc) in inputs, predict, record.config)
