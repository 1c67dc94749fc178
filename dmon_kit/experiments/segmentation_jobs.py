"""The jobs that predict units: the segmenter, the paper's taggers, the floors, and the whole chain."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dmon_kit.document import Corpus, Document
from dmon_kit.experiments.jobs import Job
from dmon_kit.experiments.records import Record
from dmon_kit.experiments.relation_jobs import training_fields
from dmon_kit.segmentation.scores import confusion, link_f1, score_tags
from dmon_kit.segmentation.settings import SOURCES, SegmenterSettings, TaggerSettings
from dmon_kit.segmentation.words import TAGS, find_words, tags_of, with_tags, with_units
from dmon_kit.settings import Settings


class SegmenterJob(Job[SegmenterSettings]):
    """Train the recommended segmenter, and score it on every split but train."""

    task = "segmentation"

    def execute(self, corpus: Corpus, device: str | None) -> tuple[dict[str, Any], Any]:
        from dmon_kit.training.segmentation import train_segmenter

        segmenter, history = train_segmenter(corpus, self.settings, self.checkpoint, device)
        return tag_fields(corpus, segmenter.network.tags) | training_fields(history), segmenter


@dataclass(frozen=True, kw_only=True)
class TaggerJob(Job[TaggerSettings]):
    """Train one of the paper's taggers, at the learning rate of whichever of `trials` is best on dev."""

    task = "segmentation"

    trials: tuple["TaggerJob", ...] = ()  # any that has no record yet is run first

    @cached_property
    def config(self) -> dict[str, Any]:
        """With trials, the rate is something found, and the input is where to look for it."""
        search = {"learning_rate": None, "trials": [trial.id for trial in self.trials]}
        return super().config | (search if self.trials else {})

    @property
    def cache(self) -> Path:
        """The folder of word vectors that all taggers on this embedding share."""
        sources = [self.settings.revision, *(self.config[name] for name in SOURCES[self.settings.embedding])]
        digest = hashlib.sha256(json.dumps(sources).encode()).hexdigest()
        return self.results / "work" / "embeddings" / f"{self.settings.embedding}-{digest[:12]}"

    def busy(self) -> bool:
        """A trial in progress would keep this job waiting too."""
        return super().busy() or any(trial.busy() for trial in self.trials)

    def run(self, *, keep_model: bool = False, device: str | None = None) -> Record:
        """A tagger is only measured, never saved."""
        if not self.path.exists():
            for trial in self.trials:
                trial.run(device=device)
        return super().run(device=device)

    def execute(self, corpus: Corpus, device: str | None) -> tuple[dict[str, Any], Any]:
        import torch

        from dmon_kit.hardware import find_device
        from dmon_kit.segmentation.embeddings import embed
        from dmon_kit.training.segmentation import learning_splits, train_tagger

        learning_splits(corpus)
        best = max(self.trials, key=_merit, default=self)
        settings = self.settings.model_copy(update={"learning_rate": best.settings.learning_rate})
        texts = [doc.text for docs in corpus.splits.values() for doc in docs if find_words(doc.text)]
        vectors = dict(zip(texts, embed(texts, settings, self.cache, find_device(device)), strict=True))
        tagger, history = train_tagger(corpus, vectors, settings, self.checkpoint, device)
        with torch.no_grad():
            fields = tag_fields(corpus, lambda text: tagger.decode(tagger(vectors[text])))
        fields |= training_fields(history)
        fields["found"]["learning_rate"] = settings.learning_rate
        return fields, None


class UntrainedJob(Job[Settings]):
    """Score the system "all-inside", "most-frequent-tag" or "sentences"."""

    task = "segmentation"

    def execute(self, corpus: Corpus, device: str | None) -> tuple[dict[str, Any], Any]:
        from dmon_kit.segmentation.floors import all_inside, most_frequent_tag
        from dmon_kit.segmentation.sentences import SentenceSplitter

        if self.system == "sentences":
            return tag_fields(corpus, lambda text: tags_of(SentenceSplitter().predict(text))), None
        tagger = all_inside if self.system == "all-inside" else most_frequent_tag(corpus.splits["train"])
        return tag_fields(corpus, tagger), None


@dataclass(frozen=True, kw_only=True)
class ChainJob(Job[Settings]):
    """Link the units that `segmenter` found in the raw text, and the gold units, with the same model."""

    task = "segmentation"

    segmenter: Job[Any]
    linker: Job[Any]

    @cached_property
    def config(self) -> dict[str, Any]:
        parts = {"segmenter": self.segmenter, "linker": self.linker}
        return super().config | {
            name: {"system": job.system, "revision": job.settings.revision}
            | {key: value for key, value in job.config.items() if key != "seed" and value is not None}
            for name, job in parts.items()
        }

    def execute(self, corpus: Corpus, device: str | None) -> tuple[dict[str, Any], Any]:
        from dmon_kit.pipeline import load

        found = self.segmenter.run(device=device)
        self.linker.run(keep_model=True, device=device)
        model = load(self.linker.model_folder, device=device)
        metrics = {}
        for split, spans in found.predictions.items():
            gold = [doc for doc in corpus.splits[split] if doc.id in spans]
            mined = [model.predict(with_units(doc, spans[doc.id])) for doc in gold]
            metrics[split] = found.metrics[split] | {
                "link_f1": link_f1(gold, mined),
                "link_f1_gold_units": link_f1(gold, map(model.predict, gold)),
            }
        return found.model_dump(include={"labels", "predictions", "counts"}) | {"metrics": metrics}, None


def _merit(trial: TaggerJob) -> tuple[float, float]:
    """As among epochs: the dev score decides, and among equal ones the lower dev loss."""
    return max((point["dev_macro_f1"], -point["dev_loss"]) for point in trial.run().curve)


def tag_fields(corpus: Corpus, tag: Callable[[str], np.ndarray]) -> dict[str, Any]:
    """Return a record's labels, metrics, predictions and counts, for a tagger that sees only the text."""
    fields: dict[str, Any] = {"labels": list(TAGS), "metrics": {}, "predictions": {}, "counts": {}}
    for split in ["dev", *corpus.test_splits]:
        docs: list[Document] = [doc for doc in corpus.splits[split] if find_words(doc.text)]
        if not docs:
            continue  # no word, so no score
        gold, predicted = [tags_of(doc) for doc in docs], [tag(doc.text) for doc in docs]
        fields["metrics"][split] = score_tags(gold, predicted)
        fields["predictions"][split], fields["counts"][split] = spans, counts = {}, {}
        for doc, truth, guess in zip(docs, gold, predicted, strict=True):
            spans[doc.id] = [[unit.start, unit.end] for unit in with_tags(doc, guess).units]
            counts[doc.id] = confusion(truth, guess).ravel().tolist()
    return fields
