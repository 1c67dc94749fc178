"""An earlier system's network as a system: trained by the kit's loop, and scored on the kit's protocol."""

from collections.abc import Iterable, Iterator, Sequence
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from dmon_kit.common.settings import Count, NonNegative, Values, short
from dmon_kit.data.document import Document, types_of
from dmon_kit.dmon.answers import with_links, with_types
from dmon_kit.dmon.decoding import Cells
from dmon_kit.dmon.settings import check_size, check_training
from dmon_kit.segmentation.sources import check_sources, vectors_folder
from dmon_kit.training.system import Run, Splits
from dmon_kit.training.trials import TrialSettings, WithTrials


class Baseline(WithTrials[TrialSettings]):
    network_class: ClassVar[str]  # "module:Class" in `networks`, which is imported only for training

    @classmethod
    def takes(cls) -> list[str]:
        return [name for name in super().takes() if name != "start"]

    @classmethod
    def title_of(cls, config: Values) -> str:
        return cls.title + cls.stand_ins(config)

    @classmethod
    def stand_ins(cls, config: Values) -> str:
        replaced = " and ".join(cls.replaced(config))
        return f", with {short(config['backbone'])} for {replaced}" if replaced else ""

    @classmethod
    def replaced(cls, config: Values) -> list[str]:
        """Return the parts of the published system that this run's backbone stands in for."""
        published = cls.settings_class.model_fields["backbone"].default
        return [] if config["backbone"] == published else [short(published)]

    def select(self, splits: Splits) -> Splits:
        check_size(doc for docs in splits.values() for doc in docs)
        return splits

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        import torch

        from dmon_kit.baselines.networks import Material
        from dmon_kit.training.hardware import find_device

        self.take_the_best_rate()
        check_training(train, dev, self.labels)
        train, dev = ([doc for doc in docs if doc.units] for docs in (train, dev))
        torch.manual_seed(seed)
        make, device = resolve_name(f"{__package__}.networks.{self.network_class}"), find_device(self.device)
        self.types = types_of(train) if make.learns_types else []
        embeddings = [self.run.config["vectors"], "bert"] if "vectors" in self.run.config else []
        caches = {embedding: vectors_folder(self.run, embedding) for embedding in embeddings}
        self.network = make(self.settings, Material(train, self.labels, self.types, caches, device))
        self.notes = self.network.to(device).learn(train, dev, self.checkpoint)
        self.notes["found"]["learning_rate"] = self.settings.learning_rate

    def predict(self, doc: Document) -> Document:
        return next(self.predict_many([doc]))

    def predict_many(self, docs: Iterable[Document]) -> Iterator[Document]:
        docs = list(docs)
        for doc, (p, types) in zip(docs, self._chances(docs), strict=True):
            yield with_links(with_types(doc, types, self.types), p, self.network.cells(p), self.labels)

    def probabilities(self, doc: Document) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the chances (n, n, labels) of the cells and (n, types) of any types, for `dk.Ensemble`."""
        return next(self._chances([doc]))

    def cells(self, doc: Document, p: np.ndarray, threshold: float) -> Cells:
        """None of these systems chooses its threshold on dev."""
        return self.network.cells(p)

    def _chances(self, docs: list[Document]) -> Iterator[Any]:
        inputs = iter(self.network.prepare([doc.without_answers() for doc in docs if doc.units]))
        empty = np.zeros((0, 0, len(self.labels))), None
        return (self.network.answer(next(inputs)) if doc.units else empty for doc in docs)


class WordVectorSettings(TrialSettings):
    """The settings of a system that reads frozen word vectors."""

    vectors: Literal["glove", "bert-input"] = "glove"  # the second is the input table of `backbone`
    backbone: str | None = None
    glove: str | None = None  # a text file or a zip of them, or the name of one of Stanford's zips
    glove_width: Count | None = None
    weight_decay: NonNegative = 0.0
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "fp32"  # these LSTMs are too small to gain from less

    @model_validator(mode="after")
    def _has_its_source(self) -> Self:
        if getattr(self, source := "glove" if self.vectors == "glove" else "backbone") is None:
            raise ValueError(f"vectors={self.vectors!r} needs the setting {source!r}")
        return self


class OnWordVectors(Baseline):
    """A baseline that reads frozen word vectors."""

    files = ("backbone", "glove")

    @classmethod
    def check(cls, runs: Sequence[Run]) -> None:
        super().check(runs)
        check_sources(run.settings for run in runs if run.config["vectors"] == "glove")

    @classmethod
    def replaced(cls, config: Values) -> list[str]:
        return [] if config["vectors"] == "glove" else ["GloVe"]
