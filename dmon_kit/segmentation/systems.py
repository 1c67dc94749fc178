"""The segmenters as systems: the recommended one, the paper's taggers, and the sentence splitter."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dmon_kit.common.settings import Settings
from dmon_kit.data.document import Document
from dmon_kit.data.words import as_document, find_words, with_tags
from dmon_kit.segmentation.settings import SegmenterSettings, TaggerSettings
from dmon_kit.training.system import BuiltIn, Prediction, Trainer


class SegmenterSystem(Trainer[SegmenterSettings]):
    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        from dmon_kit.segmentation.training import train_segmenter

        self._model, self.notes = train_segmenter(train, dev, self.settings, self.checkpoint, self.device)


@dataclass(repr=False, kw_only=True)
class TaggerSystem(BuiltIn[TaggerSettings]):
    cache: Path  # the folder of word vectors that all taggers on this embedding share

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        from dmon_kit.segmentation.training import train_tagger, with_words

        train, dev = with_words(train, dev)
        self._tagger, self.notes = train_tagger(
            train, dev, self._vectors([*train, *dev]), self.settings, self.checkpoint, self.device
        )
        self.notes["found"]["learning_rate"] = self.settings.learning_rate

    def predict(self, doc: str | Document) -> Document:
        return next(self.predict_many([as_document(doc)]))

    def predict_many(self, docs: Iterable[Document]) -> Iterator[Document]:
        docs = list(docs)
        vectors = self._vectors(docs)
        for doc in docs:
            yield tagged(
                doc, self._tagger.tags(vectors[doc.text]) if doc.text in vectors else np.zeros(0, int)
            )

    def _vectors(self, docs: Sequence[Document]) -> dict[str, Any]:
        from dmon_kit.segmentation.embeddings import embed
        from dmon_kit.training.hardware import find_device

        texts = [doc.text for doc in docs if find_words(doc.text)]
        return dict(
            zip(texts, embed(texts, self.settings, self.cache, find_device(self.device)), strict=True)
        )


class SentenceSystem(Trainer[Settings]):
    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        from dmon_kit.data.sentences import SentenceSplitter

        self._model = SentenceSplitter()


def tagged(doc: Document, tags: np.ndarray) -> Prediction:
    """Return `doc` with the units that `tags` mark. It is scored on the tags themselves, as in the paper."""
    return Prediction(doc.id, doc.text, with_tags(doc, tags).units, [], doc.attributes, tags=tags.tolist())
