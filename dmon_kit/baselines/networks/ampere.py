"""AMPERE++ (Hua and Wang 2022): one pass reads a target and the segments on one side, and labels them all."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dmon_kit.baselines.baseline import Baseline
from dmon_kit.baselines.networks import Example, Network, as_tokens, word_pieces
from dmon_kit.data.document import Document
from dmon_kit.training.backbone.tokens import Tokens

BETWEEN = -1  # in place of a unit's index: a stretch of text between two units


class Side(NamedTuple):
    """A target and its candidate sources on one side, as one sequence."""

    tokens: Tokens
    target: int
    sources: list[int]
    markers: list[int]  # where the target's marker stands, and then each source's


def segments(doc: Document) -> Iterator[tuple[int, str]]:
    """Yield each unit's index and text, and each stretch with words that lies outside the units."""
    at = 0
    for i, unit in enumerate([*doc.units, None]):
        between = doc.text[at : unit.start if unit else None]
        if any(map(str.isalnum, between)):
            yield BETWEEN, between.strip()
        if unit:
            yield i, unit.text
            at = max(at, unit.end)


def in_reach(sizes: Sequence[int], target: int, step: int, reach: int, room: int) -> list[int]:
    """Return the segments before (`step` -1) or after (+1) the target, without the farthest beyond `room`."""
    near = [k for k in range(target + step, target + step * (reach + 1), step) if 0 <= k < len(sizes)]
    totals = accumulate(sizes[k] for k in near)
    return [k for k, total in zip(near, totals, strict=True) if sizes[target] + total <= room]


class Ampere(Network):
    def __init__(self, system: Baseline, train: Sequence[Document]) -> None:
        super().__init__(system, train)
        self.backbone = self.load_backbone()
        d, labels = self.backbone.width, len(system.labels)
        self.head = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(2 * d, d), nn.Tanh(), nn.Dropout(0.1), nn.Linear(d, labels)
        )

    def prepare(self, docs: Sequence[Document]) -> list[tuple[int, list[Side]]]:
        return [(len(doc.units), list(self._sides(doc))) for doc in docs]

    def items(self, example: Example) -> list[tuple[Side, Tensor]]:
        links, sides = F.pad(example.links, (0, 0, 0, 1)), example.inputs[1]  # the last row is for BETWEEN
        self.backbone.precompute([side.tokens for side in sides])
        return [(side, links[side.sources, side.target]) for side in sides]

    def forward(self, sides: Sequence[Side]) -> list[Tensor]:
        """Return the logits (sources, labels) of each side."""
        states = self.backbone([side.tokens for side in sides])
        vectors = map(self.vectors, sides, states)
        return [self.head(torch.cat([x[:1].expand_as(x[1:]), x[1:]], -1)) for x in vectors]

    def vectors(self, side: Side, states: Tensor) -> Tensor:
        """Map a side's token states to the vectors of its target and then its sources."""
        if self.settings.segment_vector == "marker":
            return states[side.markers]
        ends = dict(pairwise([*sorted(side.markers), -1]))
        return torch.stack([states[start : ends[start]].mean(0) for start in side.markers])

    def loss(self, batch: list[tuple[Side, Tensor]]) -> Tensor:
        sides, gold = zip(*batch, strict=True)
        return F.cross_entropy(torch.cat(self(sides)), torch.cat(gold))

    def probabilities(self, inputs: tuple[int, list[Side]]) -> tuple[Tensor, None]:
        n, sides = inputs
        p = self.unlinked(n + 1)
        for side, logits in zip(sides, self(sides), strict=True):
            p[side.sources, side.target] = logits.softmax(-1)
        return p[:n, :n], None

    def lr_schedule(self, step: int, steps: int) -> float:
        """The rate stays at its peak after the warm-up."""
        return min(1.0, (step + 1) / (int(self.settings.warmup * steps * self.settings.epochs) + 1))

    def _sides(self, doc: Document) -> Iterator[Side]:
        tokenizer, reach = self.backbone.tokenizer, self.settings.reach
        room = max(self.backbone.limit - reach - 2, self.backbone.limit // 2 - 1)  # beside the markers
        units, texts = zip(*segments(doc), strict=True)
        pieces = word_pieces(self.backbone, texts, room // 2)
        sizes = [max(len(ids), 1) for ids in pieces]
        for target, unit in enumerate(units):
            for step in (-1, 1) if unit != BETWEEN else ():
                if near := in_reach(sizes, target, step, reach, room):
                    ids: list[int] = []
                    markers = {}
                    for k in sorted([target, *near]):
                        markers[k] = len(ids)
                        ids += [tokenizer.cls_token_id, *pieces[k]]
                    tokens = as_tokens([*ids, tokenizer.sep_token_id])
                    yield Side(tokens, unit, [units[k] for k in near], [markers[k] for k in (target, *near)])
