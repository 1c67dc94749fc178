"""A published baseline as a system: trained by the kit's loop, and scored on the kit's protocol."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pkgutil import resolve_name
from statistics import fmean
from typing import Any, ClassVar, Literal

import numpy as np

from dmon_kit.common.settings import THRESHOLDS, Count, NonNegative, Values, short
from dmon_kit.data.document import Document, Unit, types_of
from dmon_kit.data.metrics import matrix, score
from dmon_kit.data.words import find_words
from dmon_kit.dmon.answers import with_links, with_types
from dmon_kit.dmon.decoding import Cells, likeliest
from dmon_kit.dmon.settings import check_size, check_training
from dmon_kit.segmentation.systems import check_sources, check_vectors
from dmon_kit.training.system import Run, SavedWhole, Splits
from dmon_kit.training.trials import TrialSettings, WithTrials


class Baseline(WithTrials[Any], SavedWhole[Any]):
    network_class: ClassVar[str]  # "module:Class" in `networks`, which is imported only for training
    decides_link_first: ClassVar[bool] = False  # against `threshold`; otherwise the likeliest label wins
    threshold = 0.5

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

        from dmon_kit.training import loop

        self.take_the_best_rate()
        check_training(train, dev, self.labels)
        train, dev = ([doc for doc in docs if doc.units] for docs in (train, dev))
        torch.manual_seed(seed)
        words = Counter(doc.text[start:end] for doc in train for start, end in find_words(doc.text))
        self.facts = {"types": types_of(train), "common_words": [word for word, _ in words.most_common(20)]}
        self.build(train)
        network = self.network
        pool = [item for one in network.examples(train) for item in network.items(one)]
        held_out = [example.inputs for example in network.examples(dev)]

        def evaluate() -> tuple[float, float]:
            return self._tune(dev, [network.answer(inputs)[0] for inputs in held_out])

        training = self.settings, self.checkpoint, network.optimizer(), network.lr_schedule
        self.notes = loop.fit(network, pool, network.loss, evaluate, *training)
        self.notes["found"]["learning_rate"] = self.settings.learning_rate
        if len(self.thresholds()) > 1:
            evaluate()  # the threshold of the best epoch, not of the last
            self.notes["found"]["threshold"] = self.threshold
        self.facts["threshold"] = self.threshold

    def build(self, train: Sequence[Document] = ()) -> None:
        """Without training documents, a few common words show the network how wide its vectors are."""
        text = " ".join(self.facts["common_words"])
        make = resolve_name(f"{__package__}.networks.{self.network_class}")
        self.types = self.facts["types"] if make.learns_types else []
        self.threshold = self.facts.get("threshold", self.threshold)
        self.network = make(self, train or [Document("words", text, [Unit(0, len(text), text)])])
        self.network.to(self.network.device)

    def thresholds(self) -> Sequence[float]:
        """Return those to choose from on dev."""
        return THRESHOLDS[:1]

    def predict(self, doc: Document, *, types: bool = False) -> Document:
        return next(self.predict_many([doc], types=types))

    def predict_many(self, docs: Iterable[Document], *, types: bool = False) -> Iterator[Document]:
        docs = list(docs)
        for doc, (p, of_types) in zip(docs, self._probabilities(docs), strict=True):
            yield self._link(with_types(doc, of_types, self.types, every=types), p)

    def probabilities(self, doc: Document) -> tuple[np.ndarray, np.ndarray | None]:
        """Return those (n, n, labels) of the cells and those (n, types) of any types, for `dk.Ensemble`."""
        return next(self._probabilities([doc]))

    def cells(self, doc: Document, p: np.ndarray, threshold: float) -> Cells:
        if self.decides_link_first:
            p = np.stack([np.full(p.shape[:2], threshold), 1 - p[..., 0]], -1)
        return likeliest(p)

    def _probabilities(self, docs: list[Document]) -> Iterator[Any]:
        inputs = iter(self.network.prepare([doc.without_answers() for doc in docs if doc.units]))
        empty = np.zeros((0, 0, len(self.labels))), None
        return (self.network.answer(next(inputs)) if doc.units else empty for doc in docs)

    def _link(self, doc: Document, p: np.ndarray) -> Document:
        return with_links(doc, p, self.cells(doc, p, self.threshold), self.labels)

    def _tune(self, dev: list[Document], found: list[np.ndarray]) -> tuple[float, float]:
        """Take the best threshold for the probabilities `found` on `dev`. Return the loss and macro-F1."""
        gold = (matrix(doc, self.labels)[..., None] for doc in dev)
        right = (np.take_along_axis(p, y, -1) for p, y in zip(found, gold, strict=True))
        scores = {}
        for threshold in self.thresholds():
            self.threshold = threshold
            scores[threshold] = score(dev, map(self._link, dev, found))["macro_f1"]
        self.threshold = max(scores, key=scores.__getitem__)
        return fmean(-np.log(p + 1e-6).mean() for p in right), scores[self.threshold]


class WordVectorSettings(TrialSettings):
    vectors: Literal["glove", "bert-input"] = "glove"  # the second is the input table of `backbone`
    backbone: str | None = None
    glove: str | None = None  # a text file or a zip of them, or the name of one of Stanford's zips
    glove_width: Count | None = None  # which of a zip's several files to read
    weight_decay: NonNegative = 0.0
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "fp32"  # these LSTMs are too small to gain from less


class OnWordVectors(Baseline):
    """A baseline that reads frozen word vectors."""

    files = ("backbone", "glove")

    @classmethod
    def check(cls, runs: Sequence[Run]) -> None:
        super().check(runs)
        for run in runs:
            check_sources(run.config, run.config["vectors"])
        check_vectors(run for run in runs if run.config["vectors"] == "glove")

    @classmethod
    def replaced(cls, config: Values) -> list[str]:
        return [] if config["vectors"] == "glove" else ["GloVe"]
