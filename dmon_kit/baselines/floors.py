"""The floors that any model must beat: two that read no word, and two that tag words without learning."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from dmon_kit.common.errors import InputError
from dmon_kit.common.settings import THRESHOLDS, Settings
from dmon_kit.data.document import Document, Link
from dmon_kit.data.metrics import matrix, score
from dmon_kit.data.words import INSIDE, as_document, find_words, tags_of
from dmon_kit.segmentation.systems import tagged
from dmon_kit.training.system import BuiltIn


class AlwaysNone(BuiltIn[Settings]):
    """Links nothing."""

    name = "always-none"
    title = "Always none"
    seeded = False

    def predict(self, doc: Document) -> Document:
        return replace(doc, links=[])


class PositionOnly(BuiltIn[Settings]):
    """Boosted trees over where a cell stands, with a threshold chosen on dev."""

    name = "position-only"
    title = "Position only"
    seeded = False

    TREES: ClassVar[dict[str, float]] = {}  # the settings of the trees that say whether a cell holds a link

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier

        if not any(doc.links for doc in train):
            raise InputError("The training split has no link to learn from. Add links between its units.")
        x = np.concatenate([self.features(doc, training=True) for doc in train if doc.units])
        y = np.concatenate([matrix(doc, self.labels).ravel() for doc in train])
        trees = partial(
            HistGradientBoostingClassifier, early_stopping=False, l2_regularization=1.0, random_state=seed
        )
        self._whether = trees(**self.TREES).fit(x, y > 0)
        self._which = trees(max_iter=20).fit(x[y > 0], y[y > 0])
        options = [self._options(doc) for doc in dev]
        self.threshold = max(
            THRESHOLDS, key=lambda t: score(dev, map(partial(_above, t), dev, options))["macro_f1"]
        )

    def predict(self, doc: Document) -> Document:
        return _above(self.threshold, doc, self._options(doc))

    def features(self, doc: Document, *, training: bool = False) -> np.ndarray:
        """Return a row for each cell."""
        return positions(len(doc.units))

    def _options(self, doc: Document) -> list[tuple[float, Link]]:
        """Return the link that each cell off the diagonal holds at some threshold, after its probability."""
        if not doc.units:
            return []
        x, cells = self.features(doc), np.ndindex(len(doc.units), len(doc.units))
        found = zip(cells, self._whether.predict_proba(x)[:, 1], self._which.predict(x), strict=True)
        least = min(THRESHOLDS)
        return [(p, Link(i, j, self.labels[label])) for (i, j), p, label in found if p > least and i != j]


class MostFrequentTag(BuiltIn[Settings]):
    """Gives a word the tag that it has most often in training, and a new word I."""

    name = "most-frequent-tag"
    title = "Most frequent tag"
    task = "segmentation"
    seeded = False

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        seen: dict[str, Counter[int]] = defaultdict(Counter)
        for doc in train:
            for (start, end), tag in zip(find_words(doc.text), tags_of(doc).tolist(), strict=True):
                seen[doc.text[start:end]][tag] += 1
        self._best = {word: counts.most_common(1)[0][0] for word, counts in seen.items()}

    def predict(self, doc: str | Document) -> Document:
        doc = as_document(doc)
        words = (doc.text[start:end] for start, end in find_words(doc.text))
        return tagged(doc, np.array([self._best.get(word, INSIDE) for word in words], int))


class AllInside(MostFrequentTag):
    name = "all-inside"
    title = 'Every word "I"'

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        self._best = {}  # so that every word is new


def _above(threshold: float, doc: Document, options: list[tuple[float, Link]]) -> Document:
    return replace(doc, links=[link for p, link in options if p > threshold])


def positions(n: int) -> np.ndarray:
    """Return (n * n, 6): i, j and n, and the differences that a tree could not form by itself."""
    i, j = np.indices((n, n)).reshape(2, -1)
    return np.stack([i, j, np.full_like(i, n), i - j, n - i, n - j], 1)
