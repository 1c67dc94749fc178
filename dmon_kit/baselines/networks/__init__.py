"""What the baselines' networks share: how `Baseline` talks to them, and a few layers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from dmon_kit.baselines.baseline import Baseline
from dmon_kit.data.document import Document
from dmon_kit.data.metrics import matrix
from dmon_kit.dmon.unit_types import gold_types
from dmon_kit.segmentation.embeddings import embed
from dmon_kit.segmentation.layers import LSTM
from dmon_kit.segmentation.settings import Embedding
from dmon_kit.training import loop
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.backbone.tokens import Tokens
from dmon_kit.training.hardware import find_device
from dmon_kit.training.resources import on_free_cores


class Example(NamedTuple):
    inputs: Any  # what `prepare` made of a document
    links: Tensor  # (n, n)
    types: Tensor  # (n,)


class Network(nn.Module, ABC):
    """Built for a system's settings, labels and unit types, and for the words of its training documents."""

    learns_types = False

    def __init__(self, system: Baseline, train: Sequence[Document]) -> None:
        super().__init__()
        self.system, self.settings, self.device = system, system.settings, find_device(system.device)

    @abstractmethod
    def prepare(self, docs: Sequence[Document]) -> list[Any]:
        """Return the inputs of each document, which has units but no answers."""

    @abstractmethod
    def loss(self, batch: list[Any]) -> Tensor:
        """Return the loss on a batch of `items`."""

    @abstractmethod
    def probabilities(self, inputs: Any) -> tuple[Tensor, Tensor | None]:
        """Return those (n, n, labels) of a document's cells, and those (n, types) of any unit types."""

    def items(self, example: Example) -> list[Any]:
        """Return what a document adds to the pool that batches are drawn from."""
        return [example] if len(example.links) > 1 else []

    def optimizer(self) -> torch.optim.Optimizer:
        return loop.make_optimizer(self, self.settings)

    def lr_schedule(self, step: int, steps: int) -> float:
        """Return the share of the peak rate at `step`, with `steps` in an epoch."""
        return loop.schedule(step, steps * self.settings.epochs, self.settings.warmup)

    def examples(self, docs: Sequence[Document]) -> list[Example]:
        labels, types = self.system.labels, self.system.types
        return [
            Example(inputs, self.tensor(matrix(doc, labels)), self.tensor(gold_types(doc, types)))
            for doc, inputs in zip(docs, self.prepare([doc.without_answers() for doc in docs]), strict=True)
        ]

    @torch.no_grad()
    @on_free_cores()
    def answer(self, inputs: Any) -> tuple[Any, ...]:
        """Return the `probabilities` as arrays."""
        return tuple(p if p is None else p.float().cpu().numpy() for p in self.eval().probabilities(inputs))

    def load_backbone(self) -> Backbone:
        saved = self.system.folder
        return (
            Backbone.blank(saved / "backbone", self.settings) if saved else Backbone.pretrained(self.settings)
        )

    def rows_of(self, tokens: Iterable[Any], first: int = 0) -> dict[Any, int]:
        """Number the tokens that training saw twice. A saved model brings its own."""
        seen = sorted(token for token, count in Counter(tokens).items() if count > 1)
        return {
            token: row for row, token in enumerate(self.system.facts.setdefault("vocabulary", seen), first)
        }

    def unlinked(self, n: int) -> Tensor:
        """Return the probabilities (n, n, labels) of a document that surely has no link."""
        return torch.eye(len(self.system.labels), device=self.device)[0].repeat(n, n, 1)

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def word_vectors(self, docs: Sequence[Document], embedding: Embedding) -> list[Tensor]:
        """Return each text's frozen vectors (words, d), from the cache that the taggers use too."""
        return list(map(self.tensor, embed([doc.text for doc in docs], embedding, self.system.run)))


class BatchNorm(nn.BatchNorm1d):
    """A batch of one has no spread, so it takes the running statistics."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
            return super().forward(x)
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)


class BiLSTM(nn.ModuleList):
    """Reads each direction in padded groups of like length: on a CPU, packed sequences take twice as long."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(LSTM(inputs, width) for _ in range(2))

    def forward(self, x: Tensor, lengths: list[int]) -> Sequence[Tensor]:
        """Map sequences of these `lengths`, laid end to end, to each one's states (length, 2 x width)."""
        rows, both = torch.arange(len(x)).split(lengths), []
        groups = [pad_sequence([rows[k] for k in group], padding_value=-1) for group in by_length(rows, 32)]
        backwards = [torch.where(at < 0, at, at[0] + at.amax(0) - at) for at in groups]
        for lstm, places in zip(self, (groups, backwards), strict=True):  # each (longest, sequences)
            states = torch.cat([lstm(x[at])[0][at >= 0] for at in places])
            both.append(states[torch.cat([at[at >= 0] for at in places]).argsort()])
        return torch.cat(both, -1).split(lengths)


def by_length(sequences: Sequence[Tensor], size: int) -> Sequence[Tensor]:
    """Return the indices of `sequences` in groups of like length, so that little of a group is padding."""
    return torch.tensor(list(map(len, sequences))).argsort().split(size)


def word_pieces(backbone: Backbone, texts: Sequence[str], limit: int) -> list[list[int]]:
    """Return each text's first `limit` token ids, as if it stood in running text."""
    found = backbone.tokenizer([f" {text}" for text in texts], add_special_tokens=False, verbose=False)
    return [ids[:limit] for ids in found["input_ids"]]


def as_tokens(ids: Sequence[int]) -> Tokens:
    return Tokens(np.array(ids, np.int32), np.zeros(len(ids), np.int8))
