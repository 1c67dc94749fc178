"""An earlier system's network as a system: trained by the kit's loop, and scored on the kit's protocol."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from dmon_kit.common.settings import TrainingSettings
from dmon_kit.data.document import Document, types_of
from dmon_kit.dmon.answers import with_links, with_types
from dmon_kit.dmon.decoding import Cells
from dmon_kit.dmon.settings import check_size, check_training
from dmon_kit.training.system import BuiltIn, Splits


@dataclass(repr=False, kw_only=True)
class EarlierSystem(BuiltIn[TrainingSettings]):
    kind: str  # "module:Class" of its `Network` in this package, which is imported only for training
    caches: Mapping[str, Path] = field(default_factory=dict)  # the folder of each embedding's word vectors

    def select(self, splits: Splits) -> Splits:
        check_size(doc for docs in splits.values() for doc in docs)
        return splits

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        import torch

        from dmon_kit.baselines.network import Material
        from dmon_kit.training.hardware import find_device

        check_training(train, dev, self.labels)
        train, dev = ([doc for doc in docs if doc.units] for docs in (train, dev))
        torch.manual_seed(seed)
        make, device = resolve_name(f"{__package__}.{self.kind}"), find_device(self.device)
        self.types = types_of(train) if make.learns_types else []
        self.network = make(self.settings, Material(train, self.labels, self.types, self.caches, device))
        self.notes = self.network.to(device).learn(train, dev, self.checkpoint)
        self.notes["found"]["learning_rate"] = self.settings.learning_rate

    def predict(self, doc: Document) -> Document:
        return next(self.predict_many([doc]))

    def predict_many(self, docs: Iterable[Document]) -> Iterator[Document]:
        docs = list(docs)
        for doc, (p, types) in zip(docs, self._chances(docs), strict=True):
            yield with_links(with_types(doc, types, self.types), p, self.network.cells(p), self.labels)

    def probabilities(self, doc: Document) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the chances (n, n, labels) of the cells and (n, types) of any types, for `dk.Ensemble`."""
        return next(self._chances([doc]))

    def cells(self, doc: Document, p: np.ndarray, threshold: float) -> Cells:
        """None of these systems chooses its threshold on dev."""
        return self.network.cells(p)

    def _chances(self, docs: list[Document]) -> Iterator[Any]:
        inputs = iter(self.network.prepare([doc.without_answers() for doc in docs if doc.units]))
        empty = np.zeros((0, 0, len(self.labels))), None
        return (self.network.answer(next(inputs)) if doc.units else empty for doc in docs)
