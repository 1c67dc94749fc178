"""The segmenters as systems: the recommended one, the paper's taggers, and the sentence splitter."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.settings import Settings, Values
from dmon_kit.data.document import Document
from dmon_kit.data.sentences import SentenceSplitter
from dmon_kit.data.words import as_document, find_words, with_tags
from dmon_kit.segmentation.glove import locate
from dmon_kit.segmentation.settings import SOURCES, SegmenterSettings, TaggerSettings, embedding_name
from dmon_kit.training.system import Prediction, Run, SavedWhole, Trainer
from dmon_kit.training.trials import WithTrials


class SegmenterSystem(Trainer[SegmenterSettings]):
    name = "segmenter"
    title = "Recommended segmenter"
    task = "segmentation"
    settings_class = SegmenterSettings

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        import torch

        from dmon_kit.segmentation.segmenter import Segmenter
        from dmon_kit.segmentation.training import learn_tags
        from dmon_kit.training.backbone import Backbone
        from dmon_kit.training.hardware import find_device
        from dmon_kit.training.start import start_from

        _check_units(train, dev)
        torch.manual_seed(seed)
        self._model = Segmenter(Backbone.pretrained(self.settings), self.settings)
        if self.settings.start:
            start_from(Path(self.settings.start), self._model.network)
        network = self._model.network.to(find_device(self.device))
        self.notes = learn_tags(self, network, partial(network.prepare, for_training=True), train, dev)


class TaggerSystem(WithTrials[TaggerSettings], SavedWhole[TaggerSettings]):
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
        check_sources(values, embedding)
        unused = {name for names in SOURCES.values() for name in names} - set(SOURCES[embedding])
        return values | dict.fromkeys(unused) | {"architecture": cls.name}

    @classmethod
    def check(cls, runs: Sequence[Run]) -> None:
        check_vectors(runs)
        super().check(runs)

    @classmethod
    def title_of(cls, config: Values) -> str:
        return f"{cls.name}, {embedding_name(config['embedding'], config['backbone'])}"

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        import torch

        from dmon_kit.segmentation.training import learn_tags

        self.take_the_best_rate()
        _check_units(train, dev)
        vectors = self._vectors([*train, *dev])
        torch.manual_seed(seed)
        self.facts = {"width": next(iter(vectors.values())).shape[1]}
        self.build()
        self.notes = learn_tags(self, self.network.requires_grad_(), vectors.get, train, dev)
        self.notes["found"]["learning_rate"] = self.settings.learning_rate
        self.network.requires_grad_(False)

    def build(self) -> None:
        from dmon_kit.segmentation.taggers import Tagger
        from dmon_kit.training.hardware import find_device

        tagger = Tagger(self.facts["width"], self.settings)
        self.network = tagger.to(find_device(self.device)).requires_grad_(False).eval()

    def predict(self, doc: str | Document) -> Document:
        return next(self.predict_many([as_document(doc)]))

    def predict_many(self, docs: Iterable[Document]) -> Iterator[Document]:
        from dmon_kit.training.resources import on_free_cores

        docs, tagger = list(docs), on_free_cores()(self.network.forward)
        tags = {text: self.network.decode(tagger([x])[0]) for text, x in self._vectors(docs).items()}
        return (tagged(doc, tags.get(doc.text, np.zeros(0, int))) for doc in docs)

    def _vectors(self, docs: Sequence[Document]) -> dict[str, Any]:
        from dmon_kit.segmentation.embeddings import embed

        texts = [doc.text for doc in docs if find_words(doc.text)]
        return dict(zip(texts, embed(texts, self.settings.embedding, self.run), strict=True))


ARCHITECTURES = ("baseline", "baseline+input", "baseline+error", "bilstm", "bilstm+input")
for _name in ARCHITECTURES:
    type(_name, (TaggerSystem,), {"name": _name})


class SentenceSystem(Trainer[Settings]):
    name = "sentences"
    title = "Sentences"
    task = "segmentation"
    seeded = False

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        self._model = SentenceSplitter()


def tagged(doc: Document, tags: np.ndarray) -> Prediction:
    """Return `doc` with the units that `tags` mark. It is scored on the tags themselves, as in the paper."""
    return Prediction(doc.id, doc.text, with_tags(doc, tags).units, [], doc.attributes, tags=tags.tolist())


def check_sources(values: Values, embedding: Any) -> None:
    """Refuse settings that do not say where an embedding's weights come from."""
    if missing := [name for name in SOURCES[embedding] if not values.get(name) and name != "glove_width"]:
        raise InputError(f"The embedding {embedding!r} needs the setting {missing[0]!r}. Give it.")


def check_vectors(runs: Iterable[Run]) -> None:
    """Raise now the error that a missing Flair or GloVe would raise in the middle of a sweep."""
    settings = [dict(run.settings) for run in runs]
    for model in {one.get(name) for one in settings for name in ("flair_forward", "flair_backward")} - {None}:
        from dmon_kit.segmentation.embeddings import load_flair

        load_flair(str(model))
    for glove in {one["glove"] for one in settings} - {None}:
        locate(glove)


def _check_units(train: list[Document], dev: list[Document]) -> None:
    for split, docs in {"train": train, "dev": dev}.items():
        if not any(doc.units for doc in docs):
            raise InputError(f"The corpus marks no unit in a {split!r} split. Add documents with units.")
