"""TransforMED (Stylianou and Vlahavas 2021): a pair classifier with PICO tags and a Transformer on top."""

from collections.abc import Sequence
from functools import cached_property
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from dmon_kit.baselines.baseline import Baseline
from dmon_kit.baselines.networks import Example, Network, by_length
from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document
from dmon_kit.data.formats import read
from dmon_kit.training.backbone.tokens import Tokens

TAGS = ("special", "none", "population", "intervention", "outcome")
TAG_WIDTH, HEADS = 100, 4
GROUP = 8  # pairs of like length that a CPU pads together


class Pair(NamedTuple):
    cell: tuple[int, ...]
    tokens: Tokens
    tags: Tensor  # (length,)


def first_token(layer: Any, x: Tensor, memory: Tensor, padding: Tensor) -> Tensor:
    """Return a pre-norm decoder layer's output (pairs, d) at the first token, without computing the rest."""
    first, x = x[:, :1], layer.norm1(x)
    first = first + layer.dropout1(layer.self_attn(x[:, :1], x, x, padding)[0])
    first = first + layer.dropout2(layer.multihead_attn(layer.norm2(first), memory, memory, padding)[0])
    wide = layer.dropout(layer.linear1(layer.norm3(first)).relu())
    return (first + layer.dropout3(layer.linear2(wide)))[:, 0]


class TransforMed(Network):
    def __init__(self, system: Baseline, train: Sequence[Document]) -> None:
        super().__init__(system, train)
        self.backbone = self.load_backbone()
        d, layers, labels = self.backbone.width + TAG_WIDTH, self.settings.layers, len(system.labels)
        self.tags = nn.Embedding(len(TAGS), TAG_WIDTH)
        self.tags.weight.data *= self.settings.tag_std or 1
        self.encoder, self.decoder = (
            nn.ModuleList(layer(d, HEADS, 2 * d, batch_first=True, norm_first=True) for _ in range(layers))
            for layer in (nn.TransformerEncoderLayer, nn.TransformerDecoderLayer)
        )
        self.norm = nn.LayerNorm(d)
        self.head = nn.Sequential(nn.LayerNorm(d), nn.Linear(d, d), nn.Tanh(), nn.Linear(d, labels))

    def prepare(self, docs: Sequence[Document]) -> list[tuple[int, list[Pair]]]:
        return [(len(doc.units), self._pairs(doc) if len(doc.units) > 1 else []) for doc in docs]

    def items(self, example: Example) -> list[tuple[Pair, Tensor]]:
        self.backbone.precompute([pair.tokens for pair in example.inputs[1]])
        return [(pair, example.links[pair.cell]) for pair in example.inputs[1]]

    def forward(self, pairs: Sequence[Pair]) -> Tensor:
        """Return the logits (pairs, labels)."""
        states = self.backbone([pair.tokens for pair in pairs])
        tagged = [torch.cat([x, self.tags(pair.tags)], -1) for x, pair in zip(states, pairs, strict=True)]
        groups = by_length(tagged, GROUP if self.device.type == "cpu" else len(pairs))
        vectors = [self.summarise([tagged[k] for k in group]) for group in groups]
        return self.head(torch.cat(vectors)[torch.cat(list(groups)).argsort()])

    def summarise(self, sequences: list[Tensor]) -> Tensor:
        """Return each sequence's first state (pairs, d). The encoder's output is the decoder's memory too."""
        x = pad_sequence(sequences, batch_first=True)
        padding = self.tensor(range(x.shape[1])) >= self.tensor(list(map(len, sequences)))[:, None]
        for layer in self.encoder:
            x = layer(x, src_key_padding_mask=padding)
        x = memory = self.norm(x)
        *lower, last = self.decoder
        for layer in lower:
            x = layer(x, memory, tgt_key_padding_mask=padding, memory_key_padding_mask=padding)
        return first_token(last, x, memory, padding)

    def loss(self, batch: list[tuple[Pair, Tensor]]) -> Tensor:
        pairs, gold = zip(*batch, strict=True)
        return F.cross_entropy(self(pairs), torch.stack(gold))

    def probabilities(self, inputs: tuple[int, list[Pair]]) -> tuple[Tensor, None]:
        (n, pairs), size = inputs, self.settings.batch_size
        p = self.unlinked(n)
        for batch in (pairs[at : at + size] for at in range(0, len(pairs), size)):
            p[*self.tensor([pair.cell for pair in batch]).T] = self(batch).softmax(-1)
        return p, None

    def _pairs(self, doc: Document) -> list[Pair]:
        cells, tags, pairs = list(permutations(range(len(doc.units)), 2)), self._character_tags(doc), []
        texts = [(doc.units[i].text, doc.units[j].text) for i, j in cells]
        encodings = self.backbone.tokenizer(texts, truncation=True, max_length=self.backbone.limit).encodings
        for cell, e in zip(cells, encodings, strict=True):
            own = [
                0 if side is None else int(tags[doc.units[cell[side]].start + end - 1])
                for side, (_, end) in zip(e.sequence_ids, e.offsets, strict=True)
            ]
            tokens = Tokens(np.array(e.ids, np.int32), np.array(e.type_ids, np.int8))
            pairs.append(Pair(cell, tokens, self.tensor(own)))
        return pairs

    def _character_tags(self, doc: Document) -> np.ndarray:
        tags, path = np.full(len(doc.text), TAGS.index("none")), self.settings.pico
        if path and doc.text not in self._pico:
            raise InputError(f"{path} has no copy of the text of {doc.id!r}. Add it, with its PICO spans.")
        for span in self._pico[doc.text].units if path else ():
            if (name := str(span.label).lower()) not in TAGS[2:]:
                raise InputError(f"{path}: {doc.id!r} has the label {name!r}. Use {', '.join(TAGS[2:])}.")
            tags[span.start : span.end] = TAGS.index(name)
        return tags

    @cached_property
    def _pico(self) -> dict[str, Document]:
        return {doc.text: doc for doc in read(self.settings.pico)}
