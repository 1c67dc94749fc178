"""The shipped segmenter and linker. They are ordinary models that read a text one passage at a time."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any, NamedTuple, TypeVar

import networkx as nx
import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor

from dmon_kit.data.document import Document, Link, Unit
from dmon_kit.data.words import BEGIN, OUTSIDE, Span, as_document, find_paragraphs, find_words, with_units
from dmon_kit.dmon.model import Logits
from dmon_kit.dmon.predictor import RelationModel, Scores
from dmon_kit.dmon.settings import check_size
from dmon_kit.ready.prose import Prose
from dmon_kit.segmentation.segmenter import Segmenter
from dmon_kit.training.resources import on_free_cores

T = TypeVar("T")

SENTENCES = 20  # that the segmenter reads at a time, chosen on dev
PASSAGE = 30  # units that the linker reads at a time, so that time grows only with length
CARRIED = 3  # main claims of the earlier parts that are read again with the next one
CONTEXT = 200  # characters that are read around the units of a paragraph that is linked alone
CLAUSE = 3  # words, at least, on each side of a cut inside a sentence
SURE = 0.5  # the tagger's probability that such a cut needs, chosen on dev
ASIDE = 0.8  # its probability that dropping a unit needs, since the linker can leave a doubtful one unlinked


class ReadySegmenter(Segmenter):
    """A unit is a sentence or, where the tagger begins another inside it, a clause."""

    @property
    def config(self) -> dict[str, Any]:
        return super().config | {"ready": True}

    def predict(self, text: str | Document) -> Document:
        doc = as_document(text)
        prose = Prose(doc.text)
        spans: list[Span] = []
        for sentences in _evenly(list(prose.sentences()), SENTENCES):
            at = sentences[0][0]
            passage = prose.text[at : sentences[-1][1]]
            words, p = np.array(find_words(passage)) + at, self._probabilities(passage)
            for start, end in sentences:
                first, last = np.searchsorted(words[:, 1], start, "right"), np.searchsorted(words[:, 0], end)
                # A sentence that introduces a list stays whole.
                for a, b in _clauses(p[first:last], whole=prose.text[end - 1] == ":"):
                    spans.append(
                        (max(start, int(words[first + a, 0])), min(end, int(words[first + b - 1, 1])))
                    )
        return with_units(doc, [(a, b) for a, b in spans if any(map(str.isalpha, doc.text[a:b]))])

    @torch.no_grad()
    @on_free_cores()
    def _probabilities(self, text: str) -> np.ndarray:
        return self.network.eval()([self.network.prepare(text)])[0].softmax(-1).cpu().numpy()


class Reading(NamedTuple):
    """Some of a document's units, which were read together."""

    chosen: Sequence[int]
    scores: Scores
    found: Document  # those units alone, with their types and links


class ReadyLinker(RelationModel):
    """It links a text of any length, whatever its layout, and its confidences are calibrated."""

    calibration: Mapping[str, Sequence[float]]  # for "links" and "types": Platt scaling's slope and shift

    @property
    def config(self) -> dict[str, Any]:
        return super().config | {"ready": True, "calibration": self.calibration}

    def predict_many(self, docs: Iterable[Document], *, types: bool = False) -> Iterator[Document]:
        return (joined(doc, self.readings(doc, types=types)) for doc in docs)

    def joined_scores(self, doc: Document, readings: Iterable[Reading]) -> tuple[Scores, Tensor]:
        """Return the scores of all passages, and which cells (n, n) were read. The others are "none"."""
        check_size([doc])
        n = len(doc.units)
        unread = torch.tensor([0.0] + [-50.0] * (len(self.labels) - 1))
        towers = {name: unread.repeat(n, n, 1) for name in self.network.towers}
        types, read = torch.zeros(n, len(self.types)), torch.zeros(n, n, dtype=torch.bool)
        for chosen, scores, _ in readings:
            i = torch.tensor(chosen)
            if scores.types is not None:
                types[i] = torch.where(read[i, i, None], types[i], scores.types)
            read[i[:, None], i] = True
            for name, y in scores.towers.items():
                towers[name][i[:, None], i] = y
        return Scores(towers, types if n and self.types else None), read

    def logits(self, doc: Document) -> Logits:
        return self.joined_scores(doc, self.readings(doc))[0].towers

    def probabilities(self, doc: Document) -> tuple[np.ndarray, np.ndarray | None]:
        (towers, types), _ = self.joined_scores(doc, self.readings(doc))
        cells = self.network.decode(towers).softmax(-1).numpy()
        return cells, None if types is None else types.softmax(-1).numpy()

    def confidences(self, p: np.ndarray, kind: str) -> np.ndarray:
        slope, shift = self.calibration.get(kind, (1, 0))
        return expit(slope * log_odds(p.astype(float).round(4)) + shift)

    def readings(self, doc: Document, *, types: bool = False) -> Iterator[Reading]:
        """Each part is read with the main claims so far, which it may support or be supported by."""

        def read(chosen: Sequence[int], passage: Document) -> Reading:
            (scores,) = self.scores_of(self.prepare([passage]))
            return Reading(chosen, scores, self.decode(passage, scores, types=types))

        if self.structure.inside_paragraphs:
            yield from (read(*passage) for passage in _paragraphs(doc))
            return
        prose = Prose(doc.text)
        weights: dict[int, int] = {}  # of each main claim so far: how many units reach it, itself included
        for part in _evenly(list(range(len(doc.units))), PASSAGE):
            chosen = sorted(weights) + part
            yield (reading := read(chosen, prose.excerpt(doc, chosen)))
            graph = nx.relabel_nodes(reading.found.to_networkx(), dict(enumerate(chosen)))
            roots = (i for i in chosen if not graph.out_degree(i))
            weights = {i: sum(weights.get(k, 1) for k in {i, *nx.ancestors(graph, i)}) for i in roots}
            weights = dict(sorted(weights.items(), key=lambda item: -item[1])[:CARRIED])


def joined(doc: Document, readings: Iterable[Reading]) -> Document:
    """Return `doc` with the types and the links of all its readings."""
    units: list[Unit] = []
    links: list[Link] = []
    for chosen, _, found in readings:
        links += [replace(k, source=chosen[k.source], target=chosen[k.target]) for k in found.links]
        for i, unit in zip(chosen, found.units, strict=True):
            if i == len(units):  # a carried claim keeps the type of its first reading
                own = doc.units[i]
                units.append(replace(unit, start=own.start, end=own.end, text=own.text))
    return replace(doc, units=units, links=sorted(links, key=lambda link: link.source))


def log_odds(p: np.ndarray) -> np.ndarray:
    return logit(p.clip(1e-4, 1 - 1e-4))


def _paragraphs(doc: Document) -> Iterator[tuple[list[int], Document]]:
    """Yield the units of each paragraph, and a document of them with the text near them."""
    words = find_words(doc.text)
    bounds = [0, *(words[first][0] for first, _ in find_paragraphs(doc.text, words)[1:]), len(doc.text)]
    for k, inside in groupby(range(len(doc.units)), lambda i: bisect(bounds, doc.units[i].start)):
        for chosen in _evenly(list(inside), PASSAGE):
            units = [doc.units[i] for i in chosen]
            last = max(unit.end for unit in units)
            start = max(bounds[k - 1], units[0].start - CONTEXT)
            end = max(last, min(bounds[k], last + CONTEXT))
            moved = [replace(unit, start=unit.start - start, end=unit.end - start) for unit in units]
            yield chosen, Document(doc.id, doc.text[start:end], moved)


def _evenly(items: list[T], most: int) -> list[list[T]]:
    cuts = np.linspace(0, len(items), -(-len(items) // most) + 1).round().astype(int)
    return [items[a:b] for a, b in pairwise(cuts)]


def _clauses(p: np.ndarray, *, whole: bool) -> list[Span]:
    """Map the probabilities (words, tags) of one sentence to the words of its units."""
    cuts = [0]
    for k in range(CLAUSE, len(p) - CLAUSE + 1):
        if not whole and p[k, BEGIN] > SURE and k - cuts[-1] >= CLAUSE:
            cuts.append(k)
    return [(a, b) for a, b in pairwise([*cuts, len(p)]) if p[a:b, OUTSIDE].mean() < ASIDE]
