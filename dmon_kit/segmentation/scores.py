"""Scores for predicted units, in percent, over words and never over sub-words or padding."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from dmon_kit.document import Document
from dmon_kit.metrics import class_f1, count, f1, macro_f1
from dmon_kit.segmentation.words import TAGS, tagged_words, unit_words


def score_tags(gold: Sequence[np.ndarray], predicted: Sequence[np.ndarray]) -> dict[str, float]:
    """Score each document's tags, all words pooled.

    `macro_f1` is the mean F1 of those of B, I and O that either side uses, and `weighted_f1` weighs each by
    its number of gold words. For `span_f1` a unit counts when its first and last words are both right.
    """
    counts = np.sum([count(*pair, len(TAGS)) for pair in zip(gold, predicted, strict=True)], axis=0)
    each = class_f1(counts)
    return {
        "macro_f1": float(macro_f1(counts)),
        "weighted_f1": weighted_f1(counts),
        "span_f1": _match_f1(map(tagged_words, gold), map(tagged_words, predicted)),
        **{f"f1_{tag}": float(value) for tag, value in zip(TAGS, each, strict=True)},
    }


def link_f1(gold: Iterable[Document], predicted: Iterable[Document]) -> float:
    """Return the F1 of "any link" where units may differ: a link counts if both its units are exact."""

    def links(doc: Document) -> list[Hashable]:
        spans = unit_words(doc)
        return [(spans[link.source], spans[link.target]) for link in doc.links]

    return _match_f1(map(links, gold), map(links, predicted))


def weighted_f1(counts: np.ndarray) -> float:
    return float(class_f1(counts) @ counts.sum(1) / max(counts.sum(), 1))


def _match_f1(gold: Iterable[Sequence[Hashable]], predicted: Iterable[Sequence[Hashable]]) -> float:
    right = gold_items = predicted_items = 0
    for truth, guess in zip(gold, predicted, strict=True):
        right += len(set(truth) & set(guess))
        gold_items += len(truth)
        predicted_items += len(guess)
    return float(f1(right, gold_items, predicted_items))
