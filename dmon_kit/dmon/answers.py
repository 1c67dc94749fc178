"""Writing a model's probabilities into a document, as links and unit types with their confidences."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dmon_kit.data.document import Document, Link
from dmon_kit.dmon.decoding import Cells


def with_links(doc: Document, p: np.ndarray, cells: Cells, labels: Sequence[str]) -> Document:
    """Return `doc` with a link in each of `cells`, of the label that p (n, n, labels) makes likeliest."""
    best = p[..., 1:].argmax(-1) + 1
    return replace(
        doc, links=[Link(i, j, labels[best[i, j]], round(float(p[i, j, best[i, j]]), 4)) for i, j in cells]
    )


def with_types(doc: Document, p: np.ndarray | None, types: Sequence[str], *, every: bool = False) -> Document:
    """Give the likeliest type in p (n, types) to each unit that has none, or to `every` one but a root."""
    if p is None:
        return doc
    units = list(doc.units)
    for i in range(doc.rooted, len(units)):
        best = types[p[i].argmax()]
        if every or not units[i].label:
            units[i] = replace(units[i], label=best, confidence=round(float(p[i].max()), 4), guess=None)
        else:
            units[i] = replace(units[i], guess=best)
    return replace(doc, units=units)
