"""The documents being explored: what is known of each, and finding and ordering them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import NONE, Corpus, Document, labels_of
from dmon_kit.data.metrics import matrix
from dmon_kit.views.explorer.predictors import Prediction, Predictor


@dataclass(frozen=True)
class Entry:
    """A document with what was predicted for it."""

    doc: Document
    is_gold: bool  # otherwise any links of its own are an earlier prediction
    prediction: Prediction | None = None
    versus: Prediction | None = None
    note: str = ""  # names a run that was not scored on this document
    error: str = ""  # says why a model failed on it


def as_splits(docs: Any) -> dict[str, list[Document]]:
    """Return whatever `explore` was given as splits, none of them empty."""
    docs = docs.splits if isinstance(docs, Corpus) else docs
    parts = docs if isinstance(docs, Mapping) else {"documents": docs}
    splits = {str(name): list(part) if isinstance(part, Iterable) else [part] for name, part in parts.items()}
    if strays := [doc for part in splits.values() for doc in part if not isinstance(doc, Document)]:
        raise InputError(
            f"Cannot explore a {type(strays[0]).__name__}. Give documents: open files with read, a corpus "
            "with load_corpus, and raw text with mine."
        )
    if not any(splits.values()):
        raise InputError("There is nothing to explore. Give at least one document.")
    return {name: part for name, part in splits.items() if part}


class Collection:
    """Splits of documents, and up to two predictors. A document is predicted when it is first needed."""

    def __init__(self, splits: dict[str, list[Document]], predictors: list[Predictor]) -> None:
        self.splits, self.predictors = splits, predictors
        self.settings = predictors[0].settings if predictors else {}
        labels = set(labels_of(doc for docs in splits.values() for doc in docs))
        self.labels = [NONE, *sorted(labels.union(*(one.labels for one in predictors)) - {NONE})]
        self.has_gold = {name: any(map(_has_gold, docs)) for name, docs in splits.items()}
        self.entry = lru_cache(maxsize=256)(self._entry)  # probabilities are bulky
        self.count_errors = cache(self._count_errors)

        covered = {name: [any(map(p.covers, docs)) for p in predictors] for name, docs in splits.items()}
        for k, one in enumerate(predictors):
            if not any(found[k] for found in covered.values()):
                raise InputError(f"None of these documents is in {one.title}. Give those that it predicted.")
        self.can_rank = {name: self.has_gold[name] and any(covered[name][:1]) for name in splits}
        self.first_split = max(splits, key=lambda name: (covered[name], name != "train", name != "dev"))

    def search(self, split: str, query: str) -> list[int]:
        """Return the documents whose id, text or link labels hold every word of `query`, in any case."""
        words, docs = query.casefold().split(), self.splits[split]
        contents = (" ".join([doc.id, doc.text, *(k.label for k in doc.links)]).casefold() for doc in docs)
        return [k for k, content in enumerate(contents) if all(word in content for word in words)]

    def _count_errors(self, split: str, index: int) -> int | None:
        """Return the number of wrong cells, if the document has both gold links and a prediction."""
        entry = self.entry(split, index)
        if not (entry.prediction and entry.is_gold):
            return None
        return int((matrix(entry.doc, self.labels) != matrix(entry.prediction.doc, self.labels)).sum())

    def _entry(self, split: str, index: int) -> Entry:
        doc = self.splits[split][index]
        entry = Entry(doc, _has_gold(doc) if doc.links else self.has_gold[split])
        for role, predictor in zip(("prediction", "versus"), self.predictors, strict=False):
            if not predictor.covers(doc):
                return replace(entry, note=f"There is no prediction for this document in {predictor.title}.")
            try:
                entry = replace(entry, **{role: predictor.predict(split, doc)})  # type: ignore[arg-type]
            except Exception as error:  # the document is still shown, and the others stay within reach
                return replace(entry, error=f"{type(error).__name__}: {error}")
        return entry


def _has_gold(doc: Document) -> bool:
    return any(link.confidence is None for link in doc.links)
