"""How far a model gets without reading a word."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from dmon_kit.document import Corpus, Document, Link
from dmon_kit.metrics import matrix, score
from dmon_kit.relations.decoding import THRESHOLDS


def position_only(corpus: Corpus, seed: int) -> Callable[[Document], Document]:
    """Return a predictor of boosted trees over where a cell stands, its threshold chosen on dev."""
    labels, train, dev = corpus.labels, corpus.splits["train"], corpus.splits["dev"]
    x = np.concatenate([_positions(len(doc.units)) for doc in train])
    y = np.concatenate([matrix(doc, labels).ravel() for doc in train])
    trees = partial(
        HistGradientBoostingClassifier, early_stopping=False, l2_regularization=1.0, random_state=seed
    )
    whether, which = trees().fit(x, y > 0), trees(max_iter=20).fit(x[y > 0], y[y > 0])

    @cache
    def cells(n: int) -> tuple[np.ndarray, np.ndarray]:
        linked = whether.predict_proba(_positions(n))[:, 1].reshape(n, n) * (1 - np.eye(n))
        return linked, which.predict(_positions(n)).reshape(n, n)

    def predict(threshold: float, doc: Document) -> Document:
        if not doc.units:
            return doc
        linked, label = cells(len(doc.units))
        links = [Link(i, j, labels[label[i, j]]) for i, j in np.argwhere(linked > threshold).tolist()]
        return replace(doc, links=links)

    best = max(THRESHOLDS, key=lambda t: score(dev, [predict(t, doc) for doc in dev])["macro_f1"])
    return partial(predict, best)


def _positions(n: int) -> np.ndarray:
    """Return (n * n, 6): i, j and n, and the differences that a tree could not form by itself."""
    i, j = np.indices((n, n)).reshape(2, -1)
    return np.stack([i, j, np.full_like(i, n), i - j, n - i, n - j], 1)
