"""BERT's forward pass over sequences laid end to end, so that none is padded.

Only attention needs to know where a sequence ends. Every other step is one large product over all
the tokens, which a CPU computes much faster than several small, padded ones.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from dmon_kit.training.backbone.int8 import Int8Linear
from dmon_kit.training.backbone.stack import Chunk, Stack, first_position
from dmon_kit.training.backbone.tokens import Tokens
from dmon_kit.training.kernels import onednn_is_faster

FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert")  # they share the layout of a layer
TOKENS = 1024  # in one pass, which bounds its memory
SHARED_BYTES = 2**28
STEP = 16  # oneDNN compiles a kernel for each new shape, so lengths are filled up to a multiple of this
SHORT = 64  # tokens. Attention in bf16 pays only over at least so many, and only with a gradient
INT8_BLOCK = 256  # int8 goes over its input many times, so it takes as many tokens as stay in the cache


class Packed(Stack):
    shared: dict[tuple[object, ...], Tensor] | None = None  # the frozen layers' output, by pass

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

    def share_outputs(self, frozen: nn.Module) -> None:
        """Keep outputs for later runs with the same `frozen` weights, since a sweep rereads its texts."""
        digests = (hashlib.sha256(weight.detach().numpy().data).digest() for weight in frozen.parameters())
        self.shared = _outputs_of(tuple(digests))

    def lower(self, chunk: Chunk) -> Sequence[Tensor]:
        """Only a whole pass is found again, so that a run rounds the same with or without `shared`."""
        lengths, known = list(map(len, chunk)), {} if self.shared is None else self.shared
        key = (torch.is_autocast_enabled("cpu"), *(t.ids.tobytes() + t.types.tobytes() for t in chunk))
        if (x := known.get(key)) is None:
            with self._as_frozen():
                x = _run_layers(self.layers[: self.frozen], self._embed(chunk), lengths)
            if sum(output.nbytes for output in known.values()) < SHARED_BYTES:
                known[key] = x
        return x.split(lengths)

    def top(self, chunk: Chunk) -> Sequence[Tensor]:
        lengths, kept = list(map(len, chunk)), [tokens.lower for tokens in chunk if tokens.lower is not None]
        if self.frozen:
            x = torch.cat(kept if len(kept) == len(chunk) else list(self.lower(chunk)))
        else:
            x = self._embed(chunk)
        return _run_layers(self.layers[self.frozen :], x, lengths).split(lengths)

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


@lru_cache(maxsize=2)
def _outputs_of(_weights: tuple[bytes, ...]) -> dict[tuple[object, ...], Tensor]:
    return {}


def _run_layers(layers: Iterable[Any], x: Tensor, lengths: list[int]) -> Tensor:
    """Pass x (tokens, d), which holds sequences of these `lengths`, through `layers`."""
    tokens = len(x)
    if (torch.is_autocast_enabled("cpu") or onednn_is_faster()) and (filling := -tokens % STEP):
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
    if torch.is_autocast_enabled("cpu"):
        x = x.to(torch.get_autocast_dtype("cpu"))  # once, where each projection would do it
    q, k, v = (
        project(x).view(len(x), attention.num_attention_heads, -1).split(lengths)
        for project in (attention.query, attention.key, attention.value)
    )
    with torch.autocast("cpu", enabled=False):
        attended = [_attention(*one, attention.dropout) for one in zip(q, k, v, strict=True)]
    return torch.cat(attended).flatten(1)


def _attention(q: Tensor, k: Tensor, v: Tensor, dropout: nn.Dropout) -> Tensor:
    """Map one sequence's queries, keys and values, each (length, heads, d / heads), to that shape."""
    length, given = len(q), q.dtype
    q, k, v = (x.transpose(0, 1) for x in (q, k, v))  # (heads, length, d / heads)
    if given == torch.bfloat16 and length >= SHORT and torch.is_grad_enabled():
        q, k, v = (pad(x, (0, 0, 0, -length % STEP)) for x in (q, k, v))
    else:
        q, k, v = q.float(), k.float(), v.float()
        if not (dropout.training and dropout.p):  # torch's fused attention is fast only in this case
            return scaled_dot_product_attention(q[None], k[None], v[None])[0].transpose(0, 1).to(given)
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    with torch.no_grad():  # the softmax gives these no gradient either
        scores[..., length:] = -torch.inf
    return (dropout(scores.softmax(-1)) @ v)[:, :length].transpose(0, 1).to(given)
