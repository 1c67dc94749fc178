"""The shape that a corpus's graphs have, and that structured decoding gives its predictions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dmon_kit.data.document import Document
from dmon_kit.data.metrics import central_claim
from dmon_kit.dmon import decoding
from dmon_kit.dmon.layout import passages
from dmon_kit.dmon.settings import RelationSettings

EXCEPTIONS = 0.02  # the share of links that may break a rule which still counts as the corpus's


@dataclass(frozen=True)
class Structure:
    shape: str = "acyclic"  # or "forest": one target a unit at most; or "tree": one for all units but one
    inside_paragraphs: bool = False

    @classmethod
    def of(cls, train: Sequence[Document], settings: RelationSettings) -> Self:
        """Return what the settings ask for, taking from `train` whatever they leave to "auto"."""
        shape, inside = settings.structure or "acyclic", settings.inside_paragraphs
        docs = [doc for doc in train if doc.units]
        allowed = EXCEPTIONS * sum(len(doc.links) for doc in docs)
        if shape == "auto":
            second = sum(n - 1 for doc in docs for n in Counter(link.source for link in doc.links).values())
            trees = all(central_claim(doc) is not None for doc in docs)
            shape = "tree" if trees else "forest" if second <= allowed else "acyclic"
            if inside is None:
                together = [_in_one_paragraph(doc) for doc in docs]
                pairs = zip(docs, together, strict=True)
                across = sum(not same[link.source, link.target] for doc, same in pairs for link in doc.links)
                inside = across <= allowed and 2 * sum(bool(same.all()) for same in together) < len(docs)
        return cls(shape, bool(inside))

    def cells(self, doc: Document, p: np.ndarray, threshold: float) -> decoding.Cells:
        """Return the cells that hold a link, given the probabilities (n, n, labels)."""
        if doc.rooted:
            return decoding.tree(p)
        allowed = _in_one_paragraph(doc) if self.inside_paragraphs and doc.units else True
        if self.shape == "acyclic":
            return decoding.acyclic(np.where(np.expand_dims(allowed, -1), p, 1), threshold)
        return decoding.forest(p, threshold if self.shape == "forest" else 0, allowed)


def _in_one_paragraph(doc: Document) -> np.ndarray:
    paragraph = passages(doc)[:, 1].numpy()
    return paragraph[:, None] == paragraph
