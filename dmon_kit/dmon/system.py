"""DMON and its relatives as a system: trained by `fit`, and scored with each tower's answers too."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from dmon_kit.data.document import Document
from dmon_kit.dmon.settings import RelationSettings, check_size
from dmon_kit.training.system import Prediction, Splits, Trainer


@dataclass(repr=False, kw_only=True)
class RelationSystem(Trainer[RelationSettings]):
    encoders: Mapping[str, Any]  # the classes that `settings.encoder` may name

    def select(self, splits: Splits) -> Splits:
        check_size(doc for docs in splits.values() for doc in docs)  # now, not after the training
        return splits

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        from dmon_kit.dmon.training import has_threshold, train_relations

        self._model, self.notes = train_relations(
            train, dev, self.labels, self.settings, self.checkpoint, self.device, self.encoders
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
