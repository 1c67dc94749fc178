"""TSP-PLBA (Morio et al. 2020): an encoder of units for each task, and biaffine scores for their pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dmon_kit.baselines.baseline import Baseline
from dmon_kit.baselines.networks import Example, Network
from dmon_kit.data.document import Document
from dmon_kit.data.words import Span, find_words, touched_words
from dmon_kit.dmon.unit_types import type_loss
from dmon_kit.segmentation.embeddings import BERT_LAYERS
from dmon_kit.segmentation.layers import LSTM

WORD_WIDTH = 100


class Words(NamedTuple):
    ids: Tensor  # (words,): rows of the trained table, where 0 is any rare word
    static: Tensor  # (words, d)
    layers: Tensor  # (words, layers x d): a frozen encoder's, which stand in for ELMo's
    units: list[Span]


def _dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LeakyReLU(), nn.Dropout(0.45))


class TaskEncoder(nn.Module):
    """The task-specific parameters: attention over a unit's words, and a Bi-LSTM over the units."""

    def __init__(self, w: int) -> None:
        super().__init__()
        self.attention = nn.Sequential(nn.Linear(2 * w, w // 4), nn.Tanh(), nn.Linear(w // 4, 1))
        self.lstm = LSTM(4 * w + 1, 3 * w // 4, num_layers=3, dropout=0.33, bidirectional=True)

    def forward(self, states: Tensor, units: Sequence[Span]) -> Tensor:
        """Map the words' states (words, 2w) to the units' (n, 1.5w)."""
        first, last = torch.tensor(units, device=states.device).T[..., None]  # each (n, 1)
        words = torch.arange(len(states), device=states.device)
        scores = torch.where((first <= words) & (words < last), self.attention(states).T, -torch.inf)
        return self.lstm(torch.cat([states[last[:, 0] - 1], scores.softmax(1) @ states, last - first], 1))[0]


class Biaffine(nn.Module):
    def __init__(self, inputs: int, width: int, classes: int) -> None:
        super().__init__()
        self.source, self.target = _dense(inputs, width), _dense(inputs, width)
        self.weight = nn.Parameter(torch.zeros(width + 1, classes, width + 1))

    def forward(self, units: Tensor) -> Tensor:
        """Map (n, inputs) to (n, n, classes)."""
        u, v = (F.pad(role(units), (0, 1), value=1.0) for role in (self.source, self.target))
        return torch.einsum("ia,acb,jb->ijc", u, self.weight, v)


class TspPlba(Network):
    learns_types = True

    def __init__(self, system: Baseline, train: Sequence[Document]) -> None:
        super().__init__(system, train)
        self.vocabulary = self.rows_of((word for doc in train for word in _words(doc)), first=1)
        first, w = self.prepare(train)[0], self.settings.width
        wide, units = 7 * w // 4, 2 * (3 * w // 4)
        self.table = nn.Sequential(
            nn.Embedding(len(self.vocabulary) + 1, WORD_WIDTH), nn.Linear(WORD_WIDTH, wide)
        )
        self.mix, self.scale = nn.Parameter(torch.zeros(BERT_LAYERS)), nn.Parameter(torch.ones(()))
        inputs = wide + first.static.shape[1] + first.layers.shape[1] // BERT_LAYERS
        self.lstm = LSTM(inputs, w, bidirectional=True)
        self.for_links = TaskEncoder(w)
        self.link, self.label = Biaffine(units, wide, 1), Biaffine(units, wide, len(system.labels) - 1)
        self.for_types = TaskEncoder(w) if system.types else None
        self.types = nn.Sequential(_dense(units, wide), nn.Linear(wide, len(system.types) or 1))

    def prepare(self, docs: Sequence[Document]) -> list[Words]:
        static, layers = (self.word_vectors(docs, name) for name in (self.settings.vectors, "bert"))
        ids = [self.tensor([self.vocabulary.get(word, 0) for word in _words(doc)]) for doc in docs]
        return list(map(Words, ids, static, layers, map(touched_words, docs)))

    def forward(self, doc: Words) -> tuple[Tensor, Tensor, Tensor | None]:
        """Return the logits of the links (n, n), of their labels (n, n, labels - 1), and of any types."""
        mixed = self.scale * (self.mix.softmax(0) @ doc.layers.float().unflatten(1, (BERT_LAYERS, -1)))
        x = torch.cat([self.table(doc.ids), doc.static.float(), F.dropout(mixed, 0.45, self.training)], -1)
        x = x * F.dropout(x.new_ones(x.shape[1]), 0.33, self.training)  # variational: one mask for all words
        states = F.dropout(self.lstm(x)[0], 0.25, self.training)
        units = self.for_links(states, doc.units)
        types = self.types(self.for_types(states, doc.units)) if self.for_types else None
        return self.link(units)[..., 0], self.label(units), types

    def loss(self, batch: list[Example]) -> Tensor:
        """The three losses weigh the same. That of the labels is taken on the gold links alone."""
        links, labels, types = zip(*(self(example.inputs) for example in batch), strict=True)

        def pairs(matrices: Sequence[Tensor]) -> Tensor:
            return torch.cat([m[~torch.eye(len(m), dtype=torch.bool, device=m.device)] for m in matrices])

        gold = pairs([example.links for example in batch])
        loss = F.binary_cross_entropy_with_logits(pairs(links), (gold > 0).float())
        if gold.any():
            loss = loss + F.cross_entropy(pairs(labels)[gold > 0], gold[gold > 0] - 1)
        if self.for_types:
            loss = loss + type_loss(torch.cat(types), torch.cat([example.types for example in batch]))
        return loss

    def probabilities(self, inputs: Words) -> tuple[Tensor, Tensor | None]:
        links, labels, types = self(inputs)
        linked = links.sigmoid().fill_diagonal_(0)[..., None]
        p = torch.cat([1 - linked, linked * labels.softmax(-1)], -1)
        return p, None if types is None else types.softmax(-1)

    def lr_schedule(self, step: int, steps: int) -> float:
        return 1.0


def _words(doc: Document) -> list[str]:
    return [doc.text[start:end].lower() for start, end in find_words(doc.text)]
