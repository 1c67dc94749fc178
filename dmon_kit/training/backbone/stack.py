"""A transformer seen as a stack of layers, of which the lowest may be frozen."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import torch
from torch import Tensor, nn

from dmon_kit.common.errors import InputError
from dmon_kit.training.backbone.tokens import Tokens

Chunk = list[Tokens]  # the sequences of one pass
Pool = Literal["mean", "first"] | None


class Stack:
    """Subclasses say how sequences share a pass. A row that they return may be longer than its sequence."""

    def __init__(self, transformer: Any, frozen: int) -> None:
        self.transformer, self.frozen = transformer, frozen

    def chunks(self, sequences: Sequence[Tokens]) -> Iterator[Chunk]:
        """Group the distinct `sequences` into passes."""
        raise NotImplementedError

    def lower(self, chunk: Chunk) -> Sequence[Tensor]:
        """Return what the frozen layers hand to the first trained one: (length, d) for each sequence."""
        raise NotImplementedError

    def top(self, chunk: Chunk) -> Sequence[Tensor] | Tensor:
        """Return the last layer's states: (length, d) for each sequence."""
        raise NotImplementedError

    def pooled(self, chunk: Chunk, states: Any, pool: Pool) -> Sequence[Tensor]:
        """Return what `top` gave in fp32, without padding, and with `pool` as one vector a sequence."""
        rows = (row[: len(tokens)] for tokens, row in zip(chunk, states, strict=True))
        return [(row.mean(0) if pool == "mean" else row[0].clone() if pool else row).float() for row in rows]

    @property
    def device(self) -> torch.device:
        return self.transformer.get_input_embeddings().weight.device

    @property
    def layers(self) -> nn.ModuleList:
        return self.transformer.get_submodule(self._layers_name())

    def _layers_name(self) -> str:
        for name, module in self.transformer.named_modules():
            if isinstance(module, nn.ModuleList) and len(module) == self.transformer.config.num_hidden_layers:
                return name
        raise InputError(
            "This backbone has no stack of separate layers. Set frozen_layers to 0, and leave int8 out."
        )

    @contextmanager
    def _as_frozen(self) -> Iterator[None]:
        """Frozen layers run without dropout or gradients."""
        if training := self.transformer.training:  # a switch visits every module, which short texts feel
            self.transformer.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            if training:
                self.transformer.train()


def first_position(transformer: Any) -> int:
    """RoBERTa counts its positions from 2."""
    padding = getattr(getattr(transformer, "embeddings", None), "padding_idx", None)
    return 0 if padding is None else padding + 1
