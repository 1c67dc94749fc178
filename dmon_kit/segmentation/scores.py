"""Scores for predicted units, in percent, over words and never over sub-words or padding."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from dmon_kit.data.document import Document
from dmon_kit.data.metrics import class_f1, count, f1, macro_f1
from dmon_kit.data.words import TAGS, tagged_words
from dmon_kit.segmentation.graph_scores import on_words, score_graphs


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


def score_arguments(gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, float]:
    """Score any predicted types and links where units may differ. A unit counts if its words are exact.

    Documents are matched by their place in the lists, so those mined from bare strings need no ids.
    """
    names = ["component_f1"] * any(unit.label for doc in predicted for unit in doc.units)
    names += ["link_f1", "relation_f1"] * any(doc.links for doc in predicted)
    scores = score_graphs(_numbered(gold), _numbered(predicted)) if names else {}
    return {name: scores[name] for name in names}


def _numbered(docs: Sequence[Document]) -> list[Document]:
    return [replace(on_words(doc), id=str(k)) for k, doc in enumerate(docs)]


def link_f1(gold: Iterable[Document], predicted: Iterable[Document]) -> float:
    """Return the F1 of "any link" alone."""
    return score_arguments(list(gold), list(predicted)).get("link_f1", 0.0)


def weighted_f1(counts: np.ndarray) -> float:
    return float(class_f1(counts) @ counts.sum(1) / max(counts.sum(), 1))


def _match_f1(gold: Iterable[Sequence[Hashable]], predicted: Iterable[Sequence[Hashable]]) -> float:
    right = gold_items = predicted_items = 0
    for truth, guess in zip(gold, predicted, strict=True):
        right += len(set(truth) & set(guess))
        gold_items += len(truth)
        predicted_items += len(guess)
    return float(f1(right, gold_items, predicted_items))
