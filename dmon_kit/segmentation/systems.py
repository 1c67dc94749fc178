"""The segmenters as systems: the recommended one, the paper's taggers, and the sentence splitter."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from dmon_kit.common.errors import unknown
from dmon_kit.common.settings import Settings, Values
from dmon_kit.data.document import Document
from dmon_kit.data.words import as_document, find_words, with_tags
from dmon_kit.segmentation.settings import SOURCES, SegmenterSettings, TaggerSettings
from dmon_kit.segmentation.sources import check_sources, embedding_name, vectors_folder
from dmon_kit.training.system import Prediction, Run, Trainer
from dmon_kit.training.trials import WithTrials


class SegmenterSystem(Trainer[SegmenterSettings]):
    name = "segmenter"
    title = "Recommended segmenter"
    task = "segmentation"
    settings_class = SegmenterSettings

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        from dmon_kit.segmentation.training import train_segmenter

        self._model, self.notes = train_segmenter(train, dev, self.settings, self.checkpoint, self.device)


class TaggerSystem(WithTrials[TaggerSettings]):
    """What the paper's five architectures share. Each is a subclass, whose name is the architecture's."""

    family = "tagger"
    in_title = ("embedding", "backbone")
    task = "segmentation"
    settings_class = TaggerSettings
    files = ("backbone", "glove", "flair_forward", "flair_backward")

    @classmethod
    def takes(cls) -> list[str]:
        return [name for name in super().takes() if name != "architecture"]

    @classmethod
    def complete(cls, usual: Values, changes: Values) -> Values:
        """Other embeddings' sources stay out of a tagger's settings, and so out of its id."""
        values = super().complete(usual, changes)
        if (embedding := values["embedding"]) not in SOURCES:
            raise unknown("embedding", embedding, SOURCES)
        unused = {name for names in SOURCES.values() for name in names} - set(SOURCES[embedding])
        return values | dict.fromkeys(unused) | {"architecture": cls.name}

    @classmethod
    def check(cls, runs: Sequence[Run]) -> None:
        check_sources(run.settings for run in runs)
        super().check(runs)

    @classmethod
    def title_of(cls, config: Values) -> str:
        return f"{cls.name}, {embedding_name(config['embedding'], config['backbone'])}"

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        from dmon_kit.segmentation.training import train_tagger, with_words

        self.take_the_best_rate()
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
        cache = vectors_folder(self.run, self.settings.embedding)
        return dict(zip(texts, embed(texts, self.settings, cache, find_device(self.device)), strict=True))


class BaselineTagger(TaggerSystem):
    name = "baseline"


class InputAttentionTagger(TaggerSystem):
    name = "baseline+input"


class ErrorAttentionTagger(TaggerSystem):
    name = "baseline+error"


class BiLstmTagger(TaggerSystem):
    name = "bilstm"


class AttentiveBiLstmTagger(TaggerSystem):
    name = "bilstm+input"


class SentenceSystem(Trainer[Settings]):
    name = "sentences"
    title = "Sentences"
    task = "segmentation"
    seeded = False

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        from dmon_kit.data.sentences import SentenceSplitter

        self._model = SentenceSplitter()


def tagged(doc: Document, tags: np.ndarray) -> Prediction:
    """Return `doc` with the units that `tags` mark. It is scored on the tags themselves, as in the paper."""
    return Prediction(doc.id, doc.text, with_tags(doc, tags).units, [], doc.attributes, tags=tags.tolist())
