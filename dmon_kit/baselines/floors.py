"""The floors that any model must beat: two that read no word, and two that tag words without learning."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache, partial

import numpy as np

from dmon_kit.document import Document, Link
from dmon_kit.errors import InputError
from dmon_kit.metrics import matrix, score
from dmon_kit.segmentation.systems import tagged
from dmon_kit.segmentation.words import INSIDE, as_document, find_words, tags_of
from dmon_kit.settings import THRESHOLDS, Settings
from dmon_kit.system import BuiltIn


class AlwaysNone(BuiltIn[Settings]):
    """Links nothing."""

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        pass

    def predict(self, doc: Document) -> Document:
        return replace(doc, links=[])


class PositionOnly(BuiltIn[Settings]):
    """Boosted trees over where a cell stands, with a threshold chosen on dev."""

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier

        if not any(doc.links for doc in train):
            raise InputError("The training split has no link to learn from. Add links between its units.")
        x = np.concatenate([_positions(len(doc.units)) for doc in train])
        y = np.concatenate([matrix(doc, self.labels).ravel() for doc in train])
        trees = partial(
            HistGradientBoostingClassifier, early_stopping=False, l2_regularization=1.0, random_state=seed
        )
        whether, which = trees().fit(x, y > 0), trees(max_iter=20).fit(x[y > 0], y[y > 0])

        @cache
        def cells(n: int) -> tuple[np.ndarray, np.ndarray]:
            linked = whether.predict_proba(_positions(n))[:, 1].reshape(n, n) * (1 - np.eye(n))
            return linked, which.predict(_positions(n)).reshape(n, n)

        self._cells = cells
        self.threshold = max(
            THRESHOLDS, key=lambda t: score(dev, [self._link(d, t) for d in dev])["macro_f1"]
        )

    def predict(self, doc: Document) -> Document:
        return self._link(doc, self.threshold)

    def _link(self, doc: Document, threshold: float) -> Document:
        if not doc.units:
            return doc
        linked, label = self._cells(len(doc.units))
        cells = np.argwhere(linked > threshold).tolist()
        return replace(doc, links=[Link(i, j, self.labels[label[i, j]]) for i, j in cells])


class AllInside(BuiltIn[Settings]):
    """Tags every word I."""

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        pass

    def predict(self, doc: str | Document) -> Document:
        doc = as_document(doc)
        return tagged(doc, np.full(len(find_words(doc.text)), INSIDE))


class MostFrequentTag(BuiltIn[Settings]):
    """Gives a word the tag that it has most often in training, and a new word I."""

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


def _positions(n: int) -> np.ndarray:
    """Return (n * n, 6): i, j and n, and the differences that a tree could not form by itself."""
    i, j = np.indices((n, n)).reshape(2, -1)
    return np.stack([i, j, np.full_like(i, n), i - j, n - i, n - j], 1)
