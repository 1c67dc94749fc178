"""The floor that reads words but not their order: trees over position, overlap and predicted unit types."""

from typing import ClassVar

import numpy as np

from dmon_kit.baselines.floors import PositionOnly, positions
from dmon_kit.data.document import Document, types_of
from dmon_kit.dmon.answers import with_types

FOLDS = 5


class BagOfWords(PositionOnly):
    """A logistic regression on each unit's words predicts its type, where the corpus has types."""

    name = "bag-of-words"
    title = "Bag of words"

    TREES: ClassVar[dict[str, float]] = {"learning_rate": 0.05, "min_samples_leaf": 50, "max_leaf_nodes": 12}

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        texts = [unit.text for doc in train for unit in doc.units]
        self._words = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+|[^\w\s]").fit(texts or ["."])
        self._types = types_of(train)
        # The trees learn from types predicted for unseen documents, which is what they will be given.
        self._unseen: dict[str, np.ndarray] = {}
        for fold in range(FOLDS):
            self._learn_types([doc for k, doc in enumerate(train) if k % FOLDS != fold])
            self._unseen |= {doc.id: self._predict_types(doc) for doc in train[fold::FOLDS] if doc.units}
        self._learn_types(train)
        super().fit(train, dev, seed)

    def predict(self, doc: Document) -> Document:
        types = self._predict_types(doc) if self._types and doc.units else None
        return super().predict(with_types(doc, types, self._types))

    def features(self, doc: Document, *, training: bool = False) -> np.ndarray:
        n = len(doc.units)
        i, j = np.indices((n, n)).reshape(2, -1)
        words = self._words.transform([unit.text for unit in doc.units])
        has = (words[:, np.unique(words.indices)] > 0).toarray()
        rare = has / has.sum(0)  # a word that few of this document's units have says most about a pair
        overlaps = []
        for overlap in ((words @ words.T).toarray(), rare @ rare.T):
            np.fill_diagonal(overlap, 0)
            overlaps += [overlap, overlap.max(1, keepdims=True) - overlap, overlap.max(0) - overlap]
        types = self._unseen[doc.id] if training else self._predict_types(doc)
        return np.column_stack([positions(n), *(each[i, j] for each in overlaps), types[i], types[j]])

    def _learn_types(self, docs: list[Document]) -> None:
        from sklearn.linear_model import LogisticRegression

        units = [unit for doc in docs for unit in doc.units if unit.label in self._types]
        self._classifier = None
        if len({unit.label for unit in units}) > 1:
            words = self._words.transform([unit.text for unit in units])
            self._classifier = LogisticRegression(C=10, max_iter=1000).fit(words, [u.label for u in units])

    def _predict_types(self, doc: Document) -> np.ndarray:
        """Return probabilities (n, types). With fewer than two types to learn from, all are alike."""
        shape = len(doc.units), len(self._types)
        if not self._classifier:
            return np.ones(shape) / max(len(self._types), 1)
        p, known = np.zeros(shape), np.searchsorted(self._types, self._classifier.classes_)
        p[:, known] = self._classifier.predict_proba(self._words.transform([u.text for u in doc.units]))
        return p
