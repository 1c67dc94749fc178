"""What the networks of the earlier systems share: their material, their training, and a few layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence, pack_sequence

from dmon_kit.data.document import Document
from dmon_kit.data.metrics import matrix, score
from dmon_kit.dmon import decoding
from dmon_kit.dmon.answers import with_links
from dmon_kit.dmon.unit_types import gold_types
from dmon_kit.segmentation.embeddings import embed
from dmon_kit.segmentation.settings import SOURCES, Embedding, TaggerSettings
from dmon_kit.training import loop
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.backbone.tokens import Tokens


@dataclass(frozen=True)
class Material:
    """What a network is built for."""

    train: Sequence[Document]
    labels: Sequence[str]
    types: Sequence[str]
    caches: Mapping[str, Path]
    device: torch.device


class Example(NamedTuple):
    inputs: Any  # what `prepare` made of a document
    links: Tensor  # (n, n)
    types: Tensor  # (n,)


class Network(nn.Module):
    """A subclass says how to `prepare` documents, the `loss` of a batch, and a document's `chances`."""

    learns_types = False
    threshold: float | None = None  # a link's chance must exceed it; None: the likeliest label wins

    def __init__(self, settings: Any, material: Material) -> None:
        super().__init__()
        self.settings, self.material, self.device = settings, material, material.device

    def prepare(self, docs: Sequence[Document]) -> list[Any]:
        """Return the inputs of each document, which has units but no answers."""
        raise NotImplementedError

    def items(self, example: Example) -> list[Any]:
        """Return what a document adds to the pool that batches are drawn from."""
        return [example] if len(example.links) > 1 else []

    def loss(self, batch: list[Any]) -> Tensor:
        raise NotImplementedError

    def chances(self, inputs: Any) -> tuple[Tensor, Tensor | None]:
        """Return the probabilities (n, n, labels) of the cells, and those (n, types) of any unit types."""
        raise NotImplementedError

    def optimizer(self) -> torch.optim.Optimizer:
        return loop.make_optimizer(self, self.settings)

    def pace(self, step: int, steps: int) -> float:
        """Return the share of the peak rate at `step`, with `steps` in an epoch."""
        return loop.schedule(step, steps * self.settings.epochs, self.settings.warmup)

    def learn(self, train: Sequence[Document], dev: Sequence[Document], checkpoint: Path | None) -> Any:
        """Train, keep the epoch with the best macro-F1 on `dev`, and return a record's fields."""
        pool = [item for example in self.examples(train) for item in self.items(example)]
        held_out = self.examples(dev)

        def evaluate() -> tuple[float, float]:
            losses, predicted = [], []
            for doc, (inputs, gold, _) in zip(dev, held_out, strict=True):
                p, _ = self.answer(inputs)
                right = np.take_along_axis(p, gold.cpu().numpy()[..., None], -1)
                losses.append(float(-np.log(right + 1e-6).mean()))
                predicted.append(with_links(doc, p, self.cells(p), self.material.labels))
            return fmean(losses), score(dev, predicted)["macro_f1"]

        return loop.fit(
            self, pool, self.loss, evaluate, self.settings, checkpoint, self.optimizer(), self.pace
        )

    def examples(self, docs: Sequence[Document]) -> list[Example]:
        labels, types = self.material.labels, self.material.types
        return [
            Example(inputs, self.tensor(matrix(doc, labels)), gold_types(doc, types).to(self.device))
            for doc, inputs in zip(docs, self.prepare([doc.without_answers() for doc in docs]), strict=True)
        ]

    @torch.no_grad()
    def answer(self, inputs: Any) -> tuple[np.ndarray, np.ndarray | None]:
        cells, types = self.eval().chances(inputs)
        return cells.float().cpu().numpy(), None if types is None else types.float().cpu().numpy()

    def cells(self, p: np.ndarray) -> decoding.Cells:
        if self.threshold:
            p = np.stack([np.full(p.shape[:2], self.threshold), 1 - p[..., 0]], -1)
        return decoding.likeliest(p)

    def unlinked(self, n: int) -> Tensor:
        """Return the probabilities (n, n, labels) of a document that surely has no link."""
        return F.one_hot(self.tensor([[0] * n] * n), len(self.material.labels)).float()

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def word_vectors(self, docs: Sequence[Document], embedding: Embedding) -> list[Tensor]:
        """Return each text's frozen vectors (words, d), from the cache that the taggers use too."""
        sources = {name: getattr(self.settings, name) for name in SOURCES[embedding]}
        settings = TaggerSettings(embedding=embedding, **sources)
        found = embed([doc.text for doc in docs], settings, self.material.caches[embedding], self.device)
        return [vectors.to(self.device) for vectors in found]


class BatchNorm(nn.BatchNorm1d):
    """A batch of one has no spread, so it takes the running statistics."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
            return super().forward(x)
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)


def through(lstm: nn.LSTM, sequences: Sequence[Tensor]) -> Sequence[Tensor]:
    """Return an LSTM's states (length, d) over each sequence, in fp32."""
    x, lengths = torch.cat(list(sequences)).float(), list(map(len, sequences))
    # Packing the sequences themselves would copy the whole gradient once for each of them.
    order = pack_sequence(torch.arange(len(x)).split(lengths), enforce_sorted=False)
    with torch.autocast(x.device.type, enabled=False):
        states = lstm(PackedSequence(x[order.data], order.batch_sizes))[0].data
    return states[order.data.argsort()].split(lengths)


def word_pieces(backbone: Backbone, texts: Sequence[str], limit: int) -> list[list[int]]:
    """Return each text's first `limit` token ids, as if it stood in running text."""
    found = backbone.tokenizer([f" {text}" for text in texts], add_special_tokens=False, verbose=False)
    return [ids[:limit] for ids in found["input_ids"]]


def as_tokens(ids: Sequence[int]) -> Tokens:
    return Tokens(np.array(ids, np.int32), np.zeros(len(ids), np.int8))
