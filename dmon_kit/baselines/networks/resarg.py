"""RESARG and RESATTARG (Galassi, Lippi and Torroni 2018, 2021): residual networks over a pair of units.

Up to the Bi-LSTM a unit depends on its role alone, so it is encoded twice a document, not once a pair.
Dimensions: P ordered pairs in a batch; n units and W words in one of its documents.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise, permutations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dmon_kit.baselines.baseline import Baseline
from dmon_kit.baselines.networks import BatchNorm, BiLSTM, Example, Network
from dmon_kit.data.document import Document
from dmon_kit.data.words import touched_words
from dmon_kit.dmon.unit_types import type_loss

WIDTH, FINAL, DROPOUT, L2 = 50, 20, 0.1, 1e-4
REACH = 5  # greater distances count as this one
POOLED = 10  # RESARG takes the mean of this many successive words
RELATION_WEIGHT = 10


def distance_bits(distance: Tensor) -> Tensor:
    """Map target index - source index (P,) to ten bits: 2 is 00000 11000, and -3 is 00111 00000."""
    places = torch.arange(-REACH, REACH, device=distance.device)
    return torch.where(places < 0, places >= distance[:, None], places < distance[:, None]).float()


def with_inverses(links: Tensor, labels: int) -> Tensor:
    """Give a cell (n, n) whose link runs the other way a class of its own, after those of the labels."""
    return torch.where((links == 0) & (links.T > 0), links.T + labels - 1, links)


def _dense(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.kaiming_normal_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def _normed(width: int) -> nn.Sequential:
    return nn.Sequential(BatchNorm(width), nn.Dropout(DROPOUT))


class Residual(nn.Sequential):
    def __init__(self, *widths: int) -> None:
        super().__init__(*(nn.Sequential(_normed(a), nn.ReLU(), _dense(a, b)) for a, b in pairwise(widths)))

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class ResArg(Network):
    learns_types = True

    def __init__(self, system: Baseline, train: Sequence[Document]) -> None:
        super().__init__(system, train)
        d = self.word_vectors(train, self.settings.vectors)[0].shape[1]
        self.roles = nn.ModuleList(
            nn.Sequential(Residual(d, WIDTH, WIDTH, WIDTH, d), _normed(d)) for _ in range(2)
        )
        self.narrow = nn.Sequential(_dense(d, WIDTH), nn.ReLU())
        self.norm, self.lstm = _normed(WIDTH), BiLSTM(WIDTH, WIDTH)
        joined = 2 * WIDTH + 2 * REACH
        self.pair = nn.Sequential(
            _normed(joined), _dense(joined, FINAL), nn.ReLU(), Residual(FINAL, 5, FINAL), _normed(FINAL)
        )
        layers = (layer for layer in self.modules() if isinstance(layer, nn.Linear | nn.LSTM))
        self._penalised = [p for layer in layers for p in layer.parameters()]
        self.relation = nn.Linear(FINAL, 2 * len(system.labels) - 1)
        self.types = nn.ModuleList(nn.Linear(FINAL, len(system.types)) for _ in range(2) if system.types)

    def prepare(self, docs: Sequence[Document]) -> list[list[Tensor]]:
        texts = self.word_vectors(docs, self.settings.vectors)
        return [[text[a:b] for a, b in touched_words(doc)] for doc, text in zip(docs, texts, strict=True)]

    def forward(self, docs: Sequence[list[Tensor]]) -> tuple[Tensor, Tensor]:
        """Return the last hidden layer (P, 20), and each pair's source and target (2, P), row by row."""
        units = [unit for doc in docs for unit in doc]
        words = torch.cat(units).float()
        roles = [self.narrow(role(words)).split(list(map(len, units))) for role in self.roles]
        inputs = [self.shorten(unit) for role in roles for unit in role]
        states = self.lstm(self.norm(torch.cat(inputs)), list(map(len, inputs)))
        sources, targets, vectors, cells = states[: len(units)], states[len(units) :], [], []
        for a, b in pairwise(accumulate(map(len, docs), initial=0)):
            # A lone unit is paired with itself, for the sake of its type.
            i, j = own = self.tensor(list(permutations(range(b - a), 2)) or [(0, 0)]).T
            source, target = self.summarise(sources[a:b], targets[a:b])
            vectors.append(torch.cat([source[i, j], target[j, i], distance_bits(j - i)], -1))
            cells.append(a + own)
        return self.pair(torch.cat(vectors)), torch.cat(cells, 1)

    def shorten(self, unit: Tensor) -> Tensor:
        """Pool from the end, since the original pads at the front."""
        return F.avg_pool1d(F.pad(unit.T, (-len(unit) % POOLED, 0)), POOLED).T

    def summarise(self, *roles: Sequence[Tensor]) -> list[Tensor]:
        """Map each role's states to each unit's vector (n, n, 50) beside each other unit.

        Here that is the product of its two final states, whatever the other unit.
        """
        finals = (torch.stack([unit[-1, :WIDTH] * unit[0, WIDTH:] for unit in role]) for role in roles)
        return [final[:, None].expand(-1, len(final), -1) for final in finals]

    def loss(self, batch: list[Example]) -> Tensor:
        hidden, pairs = self([example.inputs for example in batch])
        gold = [with_inverses(example.links, len(self.system.labels)) for example in batch]
        loss = RELATION_WEIGHT * F.cross_entropy(self.relation(hidden), torch.block_diag(*gold)[*pairs])
        types = torch.cat([example.types for example in batch])
        for head, units in zip(self.types, pairs, strict=False):
            loss = loss + type_loss(head(hidden), types[units])
        return loss + L2 * sum(p.square().sum() for p in self._penalised)

    def probabilities(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor | None]:
        """An inverse class counts as none, and a unit's type is the mean over all its pairs."""
        (hidden, pairs), labels, p = self([inputs]), len(self.system.labels), self.unlinked(len(inputs))
        classes = self.relation(hidden).softmax(-1)
        none = torch.cat([classes[:, :1], classes[:, labels:]], -1).amax(-1, keepdim=True)
        p[*pairs] = F.normalize(torch.cat([none, classes[:, 1:labels]], -1), 1)
        if not self.types:
            return p, None
        each = torch.cat([head(hidden).softmax(-1) for head in self.types])
        return p, F.normalize(torch.zeros_like(each[: len(p)]).index_add(0, pairs.flatten(), each), 1)

    def optimizer(self) -> torch.optim.Optimizer:
        optimizer = super().optimizer()
        optimizer.param_groups[0]["betas"] = (0.9, 0.9999)
        return optimizer

    def lr_schedule(self, step: int, steps: int) -> float:
        return 1 / (1 + 0.001 * (step // steps))


class ResAttArg(ResArg):
    """Keeps every word's state, and weighs a unit's words by the mean of the other unit's."""

    def __init__(self, system: Baseline, train: Sequence[Document]) -> None:
        super().__init__(system, train)
        self.query = _dense(WIDTH, WIDTH)
        self.keys, self.scorers = (nn.ModuleList(_dense(WIDTH, d) for _ in range(2)) for d in (WIDTH, 1))

    def shorten(self, unit: Tensor) -> Tensor:
        return unit

    def summarise(self, *roles: Sequence[Tensor]) -> list[Tensor]:
        K = [torch.mul(*torch.cat(list(role)).chunk(2, -1)) for role in roles]  # each (W, 50)
        lengths, vectors = list(map(len, roles[0])), []
        for own, other, keys, scorer in zip(K, K[::-1], self.keys, self.scorers, strict=True):
            queries = self.query(torch.stack([unit.mean(0) for unit in other.split(lengths)]))
            scores = scorer((keys(own) + queries[:, None]).relu_())[..., 0]  # (n, W)
            units = zip(scores.split(lengths, 1), own.split(lengths), strict=True)
            vectors.append(torch.stack([weights.softmax(-1) @ unit for weights, unit in units]))
        return vectors
