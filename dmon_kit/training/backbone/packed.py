"""BERT's forward pass over sequences laid end to end, so that none is padded.

Only attention needs to know where a sequence ends. Every other step is one large product over all
the tokens, which a CPU computes much faster than several small, padded ones.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from dmon_kit.training.backbone.int8 import Int8Linear
from dmon_kit.training.backbone.shared import SharedOutputs
from dmon_kit.training.backbone.stack import Chunk, Stack, first_position
from dmon_kit.training.backbone.tokens import Tokens

FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert")  # they share the layout of a layer
TOKENS = 1024  # in one pass, which bounds its memory
STEP = 16  # oneDNN compiles a kernel for each new shape, so lengths are filled up to a multiple of this
SHORT = 64  # tokens. Attention over fewer is faster in fp32 than in bf16
INT8_BLOCK = 256  # int8 goes over its input many times, so it takes as many tokens as stay in the cache


class Packed(Stack):
    shared: SharedOutputs | None = None

    @property
    def usable(self) -> bool:
        """A GPU prefers a few padded batches."""
        config = self.transformer.config
        return (
            self.device.type == "cpu"
            and config.model_type in FAMILIES
            and getattr(config, "position_embedding_type", "absolute") == "absolute"
            and not getattr(config, "is_decoder", False)
        )

    def chunks(self, sequences: Sequence[Tokens]) -> Iterator[Chunk]:
        chunk: Chunk = []
        for tokens in dict.fromkeys(sequences):
            if chunk and sum(map(len, chunk)) + len(tokens) > TOKENS:
                yield chunk
                chunk = []
            chunk.append(tokens)
        if chunk:
            yield chunk

    def lower(self, chunk: Chunk) -> list[Tensor]:
        x = self.shared.get(chunk, self._lower) if self.shared else self._lower(chunk)
        return list(x.split(list(map(len, chunk))))

    def top(self, chunk: Chunk) -> Sequence[Tensor]:
        lengths, kept = list(map(len, chunk)), [tokens.lower for tokens in chunk if tokens.lower is not None]
        if self.frozen:
            x = torch.cat(kept if len(kept) == len(chunk) else self.lower(chunk))
        else:
            x = self._embed(chunk)
        return _run_layers(self.layers[self.frozen :], x, lengths).split(lengths)

    def _lower(self, chunk: Chunk) -> Tensor:
        with self._as_frozen():
            return _run_layers(self.layers[: self.frozen], self._embed(chunk), list(map(len, chunk)))

    def _embed(self, chunk: Chunk) -> Tensor:
        """Return the input (tokens, d) of the first layer."""
        first, typed = first_position(self.transformer), self.transformer.config.type_vocab_size > 1
        inputs = {
            "input_ids": [tokens.ids for tokens in chunk],
            "position_ids": [first + np.arange(len(tokens)) for tokens in chunk],
            "token_type_ids": [tokens.types * typed for tokens in chunk],
        }
        rows = {name: torch.from_numpy(np.concatenate(parts)).long()[None] for name, parts in inputs.items()}
        return self.transformer.embeddings(**rows)[0]


def _run_layers(layers: Iterable[Any], x: Tensor, lengths: list[int]) -> Tensor:
    """Pass x (tokens, d), which holds sequences of these `lengths`, through `layers`."""
    tokens = len(x)
    if filling := -tokens % STEP:
        x, lengths = pad(x, (0, 0, 0, filling)), [*lengths, filling]
    for layer in layers:
        x = _feed_forward(layer, _attend(layer.attention.self, x, lengths), x)
    return x[:tokens]


def _feed_forward(layer: Any, attended: Tensor, x: Tensor) -> Tensor:
    """The rest of a layer, which treats each token alone."""
    if len(x) > INT8_BLOCK and isinstance(layer.intermediate.dense, Int8Linear):
        blocks = zip(attended.split(INT8_BLOCK), x.split(INT8_BLOCK), strict=True)
        return torch.cat([_feed_forward(layer, *block) for block in blocks])
    return layer.feed_forward_chunk(layer.attention.output(attended, x))


def _attend(attention: Any, x: Tensor, lengths: list[int]) -> Tensor:
    """Let each sequence in x (tokens, d) attend to itself."""
    q, k, v = (
        project(x).view(len(x), attention.num_attention_heads, -1).split(lengths)
        for project in (attention.query, attention.key, attention.value)
    )
    with torch.autocast("cpu", enabled=False):
        return torch.cat([_attention(*one, attention.dropout) for one in zip(q, k, v, strict=True)]).flatten(
            1
        )


def _attention(q: Tensor, k: Tensor, v: Tensor, dropout: nn.Dropout) -> Tensor:
    """Map one sequence's queries, keys and values, each (length, heads, d / heads), to that shape."""
    length, given = len(q), q.dtype
    q, k, v = (x.transpose(0, 1) for x in (q, k, v))  # (heads, length, d / heads)
    if given == torch.bfloat16 and length >= SHORT:
        q, k, v = (pad(x, (0, 0, 0, -length % STEP)) for x in (q, k, v))
    else:
        q, k, v = q.float(), k.float(), v.float()
        if not (dropout.training and dropout.p):  # torch's fused attention is fast only in this case
            return scaled_dot_product_attention(q[None], k[None], v[None])[0].transpose(0, 1).to(given)
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    with torch.no_grad():  # the softmax gives these no gradient either
        scores[..., length:] = -torch.inf
    return (dropout(scores.softmax(-1)) @ v)[:, :length].transpose(0, 1).to(given)
