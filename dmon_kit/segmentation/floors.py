"""The two taggers that any model must beat."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from dmon_kit.document import Document
from dmon_kit.segmentation.words import INSIDE, find_words, tags_of


def all_inside(text: str) -> np.ndarray:
    """Tag every word I."""
    return np.full(len(find_words(text)), INSIDE)


def most_frequent_tag(train: Iterable[Document]) -> Callable[[str], np.ndarray]:
    """Return a tagger that gives a word the tag that it has most often in `train`, and a new word I."""
    seen: dict[str, Counter[int]] = defaultdict(Counter)
    for doc in train:
        for (start, end), tag in zip(find_words(doc.text), tags_of(doc).tolist(), strict=True):
            seen[doc.text[start:end]][tag] += 1
    best = {word: counts.most_common(1)[0][0] for word, counts in seen.items()}
    return lambda text: np.array([best.get(text[start:end], INSIDE) for start, end in find_words(text)], int)
