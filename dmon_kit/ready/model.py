"""The shipped segmenter and linker. They are ordinary models that read a text one passage at a time."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any, TypeVar

import numpy as np
import torch
from scipy.special import expit, logit

from dmon_kit.data.document import Document, Link, Unit
from dmon_kit.data.sentences import find_sentences
from dmon_kit.data.words import BEGIN, OUTSIDE, Span, as_document, find_paragraphs, find_words, with_units
from dmon_kit.dmon.predictor import RelationModel
from dmon_kit.dmon.settings import check_size
from dmon_kit.segmentation.segmenter import Segmenter
from dmon_kit.training.resources import on_free_cores

T = TypeVar("T")

PASSAGE = 30  # sentences or units. A longer paragraph is read in parts, so that time grows only with length
CONTEXT = 200  # characters that the linker is shown before a passage's first unit and after its last
CLAUSE = 3  # words, at least, on each side of a cut inside a sentence
SURE = 0.9  # the tagger's probability that such a cut needs, chosen on dev


class ReadySegmenter(Segmenter):
    """A unit is a sentence or, where the tagger begins another inside it, a clause."""

    @property
    def config(self) -> dict[str, Any]:
        return super().config | {"ready": True}

    def predict(self, text: str | Document) -> Document:
        doc = as_document(text)
        words = find_words(doc.text)
        paragraphs = [first for first, _ in find_paragraphs(doc.text, words)]
        spans: list[Span] = []
        for _, sentences in groupby(find_sentences(doc.text), lambda span: bisect(paragraphs, span[0])):
            for passage in _evenly(list(sentences)):
                at = passage[0][0]
                p = self._probabilities(doc.text[words[at][0] : words[passage[-1][1] - 1][1]])
                for first, last in passage:
                    for a, b in _clauses(p[first - at : last - at]):
                        spans.append((words[first + a][0], words[first + b - 1][1]))
        return with_units(doc, [(a, b) for a, b in spans if any(map(str.isalpha, doc.text[a:b]))])

    @torch.no_grad()
    @on_free_cores()
    def _probabilities(self, text: str) -> np.ndarray:
        return self.network.eval()([self.network.prepare(text)])[0].softmax(-1).cpu().numpy()


class ReadyLinker(RelationModel):
    """Links stay inside a paragraph, and confidences are calibrated."""

    calibration: Mapping[str, Sequence[float]]  # for "links" and "types": Platt scaling's slope and shift

    @property
    def config(self) -> dict[str, Any]:
        return super().config | {"ready": True, "calibration": self.calibration}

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

    def probabilities(self, doc: Document) -> tuple[np.ndarray, np.ndarray | None]:
        """The passages lie in blocks along the diagonal, and all other cells are surely "none"."""
        if not doc.units:
            return super().probabilities(doc)
        check_size([doc])
        blocks, types = zip(*map(super().probabilities, self.passages(doc)), strict=True)
        cells, at = np.zeros((len(doc.units), len(doc.units), len(self.labels)), np.float32), 0
        cells[..., 0] = 1
        for block in blocks:
            cells[at : at + len(block), at : at + len(block)] = block
            at += len(block)
        return cells, np.concatenate(types)

    def confidences(self, p: np.ndarray, kind: str) -> np.ndarray:
        slope, shift = self.calibration.get(kind, (1, 0))
        return expit(slope * log_odds(p.astype(float).round(4)) + shift)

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


def log_odds(p: np.ndarray) -> np.ndarray:
    return logit(p.clip(1e-4, 1 - 1e-4))


def _evenly(items: list[T]) -> list[list[T]]:
    cuts = np.linspace(0, len(items), -(-len(items) // PASSAGE) + 1).round().astype(int)
    return [items[a:b] for a, b in pairwise(cuts)]


def _clauses(p: np.ndarray) -> list[Span]:
    """Map the probabilities (words, tags) of one sentence to the words of its units."""
    cuts = [0]
    for k in range(CLAUSE, len(p) - CLAUSE + 1):
        if p[k, BEGIN] > SURE and k - cuts[-1] >= CLAUSE:
            cuts.append(k)
    return [(a, b) for a, b in pairwise([*cuts, len(p)]) if p[a:b, OUTSIDE].mean() < 0.5]
