"""Scores in percent for predicted units, over words and never over sub-words, and for the graph on them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from dmon_kit.data.document import Document, Unit
from dmon_kit.data.metrics import class_f1, count, f1, macro_f1, paired
from dmon_kit.data.words import TAGS, tagged_words, unit_words, with_word_spans


def score_tags(gold: Sequence[np.ndarray], predicted: Sequence[np.ndarray]) -> dict[str, float]:
    """Score each document's tags, all words pooled.

    `macro_f1` is the mean F1 of those of B, I and O that either side uses, and `weighted_f1` weighs each by
    its number of gold words. For `span_f1` a unit counts when its first and last words are both right.
    """
    counts = np.sum([count(*pair, len(TAGS)) for pair in zip(gold, predicted, strict=True)], axis=0)
    spans = ({(k, at) for k, y in enumerate(side) for at in tagged_words(y)} for side in (gold, predicted))
    return {
        "macro_f1": float(macro_f1(counts)),
        "weighted_f1": weighted_f1(counts),
        "span_f1": _f1_of_sets(*spans),
        **{f"f1_{tag}": float(value) for tag, value in zip(TAGS, class_f1(counts), strict=True)},
    }


def weighted_f1(counts: np.ndarray) -> float:
    return float(class_f1(counts) @ counts.sum(1) / max(counts.sum(), 1))


def score_arguments(gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, float]:
    """Score any predicted types and links where units may differ. A unit counts if its words are exact.

    Documents are matched by their place in the lists, so those mined from bare strings need no ids.
    """
    names = ["component_f1"] if any(unit.label for doc in predicted for unit in doc.units) else []
    names += ["link_f1", "relation_f1"] if any(doc.links for doc in predicted) else []
    scores = score_graphs(_on_words(gold), _on_words(predicted)) if names else {}
    return {name: scores[name] for name in names}


def score_graphs(gold: Iterable[Document], found: Iterable[Document], overlap: float = 1) -> dict[str, float]:
    """Return the micro F1 of spans, components (with types), links and relations (with labels).

    A found unit stands for a gold one if they share at least `overlap` of the longer one's characters.
    """
    pairs = paired(gold, found)
    wanted = _items([(truth, range(len(truth.units))) for truth, _ in pairs])
    given = _items([(guess, match(truth, guess, overlap)) for truth, guess in pairs])
    return {name: _f1_of_sets(wanted[name], given[name]) for name in wanted}


def match(gold: Document, predicted: Document, overlap: float) -> list[int]:
    """Return the gold unit that each predicted one stands for, or a negative number of its own."""
    free, found = dict(enumerate(gold.units)), []
    for k, unit in enumerate(predicted.units):
        best = max(free, key=lambda i: _shared(unit, free[i]), default=-1)
        found.append(best if free and _shared(unit, free[best]) >= overlap else -1 - k)
        free.pop(found[-1], None)
    return found


def _shared(a: Unit, b: Unit) -> float:
    return (min(a.end, b.end) - max(a.start, b.start)) / max(len(a.text), len(b.text))


def _items(docs: list[tuple[Document, Sequence[int]]]) -> dict[str, set[tuple]]:
    """Return what each score counts, given each document with the gold index of each of its units."""
    units = {(doc.id, at[i], unit.label) for doc, at in docs for i, unit in enumerate(doc.units)}
    links = {(doc.id, at[link.source], at[link.target], link.label) for doc, at in docs for link in doc.links}
    spans, unlabelled = ({item[:-1] for item in items} for items in (units, links))
    return {"span_f1": spans, "component_f1": units, "link_f1": unlabelled, "relation_f1": links}


def _on_words(docs: Sequence[Document]) -> Iterable[Document]:
    """Number `docs`, and let each unit cover whole words, so that a space or a glued sign is no mistake."""
    for k, doc in enumerate(docs):
        whole = with_word_spans(doc, unit_words(doc)).units
        units = [replace(new, label=old.label) for new, old in zip(whole, doc.units, strict=True)]
        yield replace(doc, id=str(k), units=units)


def _f1_of_sets(gold: set, predicted: set) -> float:
    return float(f1(len(gold & predicted), len(gold), len(predicted)))
