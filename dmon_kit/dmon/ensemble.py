"""Several relation models that answer together."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from dmon_kit.common.errors import InputError
from dmon_kit.common.settings import THRESHOLDS
from dmon_kit.data.document import Document
from dmon_kit.data.metrics import score
from dmon_kit.dmon import decoding
from dmon_kit.dmon.answers import with_links, with_types


class Ensemble:
    """Averages its members' probabilities, and decodes the mean as the first member would.

    A member has `labels` and `probabilities(doc)`, which returns the chances (n, n, labels) of the cells and
    those (n, types) of the units' `types`, or None for the second. Every relation model of the kit does.
    """

    def __init__(self, members: Iterable[Any]) -> None:
        self.members = list(members)
        if not self.members or not all(hasattr(member, "probabilities") for member in self.members):
            raise InputError(
                "An ensemble takes a list of models that have probabilities(doc), such as run.model."
            )
        first = self.members[0]
        self.labels, self.types = list(first.labels), list(getattr(first, "types", []))
        if any(
            (list(m.labels), list(getattr(m, "types", []))) != (self.labels, self.types) for m in self.members
        ):
            raise InputError(
                "The members of an ensemble differ in their labels or types. Train all on one corpus."
            )
        self.threshold = fmean(getattr(member, "threshold", 0.5) for member in self.members)

    def tune(self, dev: Sequence[Document]) -> "Ensemble":
        """Choose the threshold on `dev`, in place of the mean of the members' own."""
        chances = [self.probabilities(doc)[0] for doc in dev]

        def merit(threshold: float) -> float:
            self.threshold = threshold
            return score(dev, map(self._link, dev, chances))["macro_f1"]

        self.threshold = max(THRESHOLDS, key=merit)
        return self

    def probabilities(self, doc: Document) -> tuple[np.ndarray, np.ndarray | None]:
        cells, types = zip(
            *(member.probabilities(doc.without_answers()) for member in self.members), strict=True
        )
        return np.mean(cells, 0), None if types[0] is None else np.mean(types, 0)

    def predict(self, doc: Document, *, types: bool = False) -> Document:
        """Return `doc` with predicted links and unit types, as a single model does."""
        cells, units = self.probabilities(doc)
        return self._link(with_types(doc, units, self.types, every=types), cells)

    def predict_many(self, docs: Iterable[Document], *, types: bool = False) -> Iterator[Document]:
        return (self.predict(doc, types=types) for doc in docs)

    def _link(self, doc: Document, p: np.ndarray) -> Document:
        first = self.members[0]
        cells = first.cells(doc, p, self.threshold) if hasattr(first, "cells") else decoding.likeliest(p)
        return with_links(doc, p, cells, self.labels)

    def __repr__(self) -> str:
        return f"<Ensemble of {len(self.members)}: {self.labels}>"
