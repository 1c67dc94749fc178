"""Several relation models that answer together."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from dmon_kit.common.errors import InputError
from dmon_kit.common.settings import THRESHOLDS
from dmon_kit.data.document import Document
from dmon_kit.data.metrics import score
from dmon_kit.dmon import decoding
from dmon_kit.dmon.answers import with_links, with_types
from dmon_kit.training.saving import Savable


class Ensemble(Savable):
    """Averages its members' probabilities, and decodes the mean as the first member would.

    A member has `labels` and `probabilities(doc)`, which returns those (n, n, labels) of the cells and those
    (n, types) of the units' `types`, or None for the second. Every relation model of the kit does.
    An ensemble among the members counts as its own members.
    """

    def __init__(self, members: Iterable[Any]) -> None:
        self.members: list[Any] = []
        thresholds = []
        for given in members:
            for member in given.members if isinstance(given, Ensemble) else [given]:
                self.members.append(member)
                thresholds.append(getattr(given, "threshold", 0.5))
        if not self.members or not all(hasattr(member, "probabilities") for member in self.members):
            raise InputError(
                "An ensemble takes a list of models that have probabilities(doc), such as run.model."
            )
        kinds = [(list(member.labels), list(getattr(member, "types", []))) for member in self.members]
        if any(kind != kinds[0] for kind in kinds):
            raise InputError(
                "The members of an ensemble differ in their labels or types. Train all on one corpus."
            )
        (self.labels, self.types), self.threshold = kinds[0], fmean(thresholds)
        self.card = "\n".join(
            [
                "# An ensemble\n",
                *(f"- [Member {k}](members/{k}/README.md)" for k in range(len(self.members))),
                "\nIt has the terms of all its members.\n",
            ]
        )

    @property
    def config(self) -> dict[str, Any]:
        return {"task": "ensemble", "members": len(self.members), "threshold": self.threshold, "settings": {}}

    def write_weights(self, folder: Path) -> dict[str, Any]:
        for k, member in enumerate(self.members):
            if not isinstance(member, Savable):
                raise InputError(
                    f"The kit cannot save a {type(member).__name__}. Save the members one by one."
                )
            member.save(folder / "members" / str(k))
        return {}

    def tune(self, dev: Sequence[Document]) -> "Ensemble":
        """Choose the threshold on `dev`, in place of the mean of the members' own."""
        cells = [self._of_each(doc)[0] for doc in dev]

        def merit(threshold: float) -> float:
            self.threshold = threshold
            return score(dev, map(self._link, dev, cells))["macro_f1"]

        self.threshold = max(THRESHOLDS, key=merit)
        return self

    def probabilities(self, doc: Document) -> tuple[np.ndarray, np.ndarray | None]:
        cells, types = self._of_each(doc)
        return np.mean(cells, 0), None if types[0] is None else np.mean(types, 0)

    def predict(self, doc: Document, *, types: bool = False) -> Document:
        """Return `doc` with predicted links and unit types, as a single model does."""
        cells, units = self._of_each(doc)
        if units[0] is not None:
            doc = with_types(doc, self._confidences(units, "types"), self.types, every=types)
        return self._link(doc, cells)

    def predict_many(self, docs: Iterable[Document], *, types: bool = False) -> Iterator[Document]:
        return (self.predict(doc, types=types) for doc in docs)

    def _of_each(self, doc: Document) -> list[Any]:
        """Return the members' probabilities of the cells, and their probabilities of the types."""
        return list(
            zip(*(member.probabilities(doc.without_answers()) for member in self.members), strict=True)
        )

    def _confidences(self, each: Sequence[np.ndarray], kind: str) -> np.ndarray:
        """Return the mean of what the members would report, so that a calibrated one stays calibrated."""
        pairs = zip(self.members, each, strict=True)
        return np.mean([m.confidences(p, kind) if hasattr(m, "confidences") else p for m, p in pairs], 0)

    def _link(self, doc: Document, each: Sequence[np.ndarray]) -> Document:
        first, p = self.members[0], np.mean(each, 0)
        cells = first.cells(doc, p, self.threshold) if hasattr(first, "cells") else decoding.likeliest(p)
        return with_links(doc, self._confidences(each, "links"), cells, self.labels)

    def __repr__(self) -> str:
        return f"<Ensemble of {len(self.members)}: {self.labels}>"
