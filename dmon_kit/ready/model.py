"""The shipped segmenter and linker. They are ordinary models that read a text one passage at a time."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any, TypeVar

import numpy as np
import torch

from dmon_kit.data.document import Document, Link, Unit
from dmon_kit.data.sentences import find_sentences
from dmon_kit.data.words import (
    BEGIN,
    OUTSIDE,
    Span,
    as_document,
    find_paragraphs,
    find_words,
    with_units,
)
from dmon_kit.dmon.predictor import RelationModel
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.dmon.structure import Structure
from dmon_kit.ready import SHIPPED
from dmon_kit.segmentation.segmenter import Segmenter
from dmon_kit.segmentation.settings import SegmenterSettings
from dmon_kit.training import saving
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.backbone.changes import changed_weights

T = TypeVar("T")
Answer = TypeVar("Answer", Link, Unit)

PASSAGE = 30  # sentences or units. A longer paragraph is read in parts, so that time grows only with length
CONTEXT = 200  # characters that the linker is shown before a passage's first unit and after its last
CLAUSE = 3  # words, at least, on each side of a cut inside a sentence
SURE = 0.9  # the tagger's chance that such a cut needs, chosen on dev


class ReadySegmenter(Segmenter):
    """A unit is a sentence or, where the tagger begins another inside it, a clause."""

    def __init__(self) -> None:
        folder = SHIPPED["segmentation"]
        settings = SegmenterSettings(**saving.read_config(folder)["settings"])
        super().__init__(Backbone.pretrained(settings), settings)
        self.network.load_state_dict(changed_weights(self.network.backbone, folder), strict=False)

    def predict(self, text: str | Document) -> Document:
        doc = as_document(text)
        words = find_words(doc.text)
        paragraphs = [first for first, _ in find_paragraphs(doc.text, words)]
        spans: list[Span] = []
        for _, sentences in groupby(find_sentences(doc.text), lambda span: bisect(paragraphs, span[0])):
            for passage in _evenly(list(sentences)):
                at = passage[0][0]
                p = self._chances(doc.text[words[at][0] : words[passage[-1][1] - 1][1]])
                for first, last in passage:
                    for a, b in _clauses(p[first - at : last - at]):
                        spans.append((words[first + a][0], words[first + b - 1][1]))
        return with_units(doc, [(a, b) for a, b in spans if any(map(str.isalpha, doc.text[a:b]))])

    @torch.no_grad()
    def _chances(self, text: str) -> np.ndarray:
        return self.network.eval()([self.network.prepare(text)])[0].softmax(-1).cpu().numpy()


class ReadyLinker(RelationModel):
    """Links stay inside a paragraph, and confidences are calibrated."""

    def __init__(self) -> None:
        folder = SHIPPED["relations"]
        config = saving.read_config(folder)
        settings = RelationSettings(**config["settings"])
        super().__init__(Backbone.pretrained(settings), config["labels"], settings, types=config["types"])
        self.network.load_state_dict(changed_weights(self.network.backbone, folder), strict=False)
        self.structure, self.threshold = Structure("forest", inside_paragraphs=True), config["threshold"]
        self.calibration: Mapping[str, Sequence[float]] = config.get("calibration", {})

    def predict_many(self, docs: Iterable[Document], *, types: bool = False) -> Iterator[Document]:
        for doc in docs:
            units: list[Unit] = []
            links: list[Link] = []
            for found in super().predict_many(self.passages(doc), types=types):
                at = len(units)
                links += [
                    replace(link, source=link.source + at, target=link.target + at) for link in found.links
                ]
                for own, unit in zip(doc.units[at:], found.units, strict=False):
                    units.append(replace(unit, start=own.start, end=own.end, attributes=own.attributes))
            yield replace(doc, units=units, links=links)

    def decode(self, doc: Document, scores: Any, *, types: bool = False) -> Document:
        found = super().decode(doc, scores, types=types)
        kept = [scores.types is None or (unit.label and not types) for unit in doc.units]
        pairs = zip(found.units, kept, strict=True)
        return replace(found, units=[u if given else self._calibrated(u, "types") for u, given in pairs])

    def link(self, doc: Document, logits: Any) -> Document:
        return replace(
            doc, links=[self._calibrated(link, "links") for link in super().link(doc, logits).links]
        )

    def _calibrated(self, answer: Answer, kind: str) -> Answer:
        slope, shift = self.calibration.get(kind, (1, 0))
        confidence = 1 / (1 + np.exp(-slope * log_odds(answer.confidence) - shift))
        return replace(answer, confidence=round(float(confidence), 4))

    def passages(self, doc: Document) -> Iterator[Document]:
        """Yield documents that hold `doc`'s units in order, each with the text of its paragraph near them."""
        if not self.structure.inside_paragraphs:
            yield doc
            return
        words = find_words(doc.text)
        bounds = [0, *(words[first][0] for first, _ in find_paragraphs(doc.text, words)[1:]), len(doc.text)]
        for k, units in groupby(doc.units, lambda unit: bisect(bounds, unit.start)):
            for part in _evenly(list(units)):
                last = max(unit.end for unit in part)
                start, end = (
                    max(bounds[k - 1], part[0].start - CONTEXT),
                    max(last, min(bounds[k], last + CONTEXT)),
                )
                moved = [replace(unit, start=unit.start - start, end=unit.end - start) for unit in part]
                yield Document(doc.id, doc.text[start:end], moved)


def log_odds(chance: Any) -> Any:
    chance = np.clip(chance, 1e-4, 1 - 1e-4)
    return np.log(chance / (1 - chance))


def _evenly(items: list[T]) -> list[list[T]]:
    cuts = np.linspace(0, len(items), -(-len(items) // PASSAGE) + 1).round().astype(int)
    return [items[a:b] for a, b in pairwise(cuts)]


def _clauses(p: np.ndarray) -> list[Span]:
    """Map the chances (words, tags) of one sentence to the words of its units."""
    cuts = [0]
    for k in range(CLAUSE, len(p) - CLAUSE + 1):
        if p[k, BEGIN] > SURE and k - cuts[-1] >= CLAUSE:
            cuts.append(k)
    return [(a, b) for a, b in pairwise([*cuts, len(p)]) if p[a:b, OUTSIDE].mean() < 0.5]
