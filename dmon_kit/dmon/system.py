"""DMON and `dmon-plus` as systems: trained by `fit`, and scored with each tower's answers too."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import ClassVar

from dmon_kit.common.settings import Values
from dmon_kit.data.document import Document
from dmon_kit.dmon.settings import RelationSettings, check_size
from dmon_kit.training.system import Prediction, Splits, Trainer


class Dmon(Trainer[RelationSettings]):
    name = "dmon"
    title = "DMON ({encoder} encoder)"
    in_title: ClassVar[tuple[str, ...]] = ("encoder",)
    settings_class = RelationSettings

    @classmethod
    def complete(cls, usual: Values, changes: Values) -> Values:
        """A usual setting gives way to a change that rules it out."""
        if changes.get("decoding") == "vote":
            usual = usual | {"structure": None, "threshold": None}
        if "rad" in str(changes.get("shuffle")):
            usual = usual | {"types": None}
        return usual | changes

    def select(self, splits: Splits) -> Splits:
        check_size(doc for docs in splits.values() for doc in docs)  # now, not after the training
        return splits

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        from dmon_kit.dmon.training import has_threshold, train_relations

        self._model, self.notes = train_relations(
            train, dev, self.labels, self.settings, self.checkpoint, self.device
        )
        if has_threshold(self._model, train):
            self.notes["found"]["threshold"] = self._model.threshold
        if self.settings.structure == "auto":
            self.notes["found"]["structure"] = asdict(self._model.structure)
        self._seconds, self._documents = 0.0, 0

    def predict(self, doc: Document) -> Document:
        return next(self.predict_many([doc]))

    def predict_many(self, docs: Iterable[Document]) -> Iterator[Document]:
        model, docs, started = self._model, list(docs), time.monotonic()
        scores = model.scores_of(model.prepare(docs))
        voted = list(map(model.decode, docs, scores))
        self._seconds += time.monotonic() - started
        self._documents += len(docs)
        self.notes["found"]["seconds_per_document"] = round(self._seconds / max(self._documents, 1), 4)
        for doc, (ys, _) in zip(voted, scores, strict=True):
            alone = {name: model.link(doc, {name: y}).links for name, y in ys.items() if len(ys) == 2}
            yield Prediction(**vars(doc), towers=alone)


class DmonPlus(Dmon):
    """DMON's towers and voter on a document that is read once, with unit types and a decoded graph."""

    name = "dmon-plus"
    title = "dmon-plus"
    in_title = ()
    defining: ClassVar[Values] = {
        "encoder": "document",
        "position": "offset",
        "decoding": "structured",
        "window": None,
    }
    keeps_model = True
