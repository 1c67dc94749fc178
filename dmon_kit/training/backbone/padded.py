"""Any transformer's own forward pass, over padded batches of sequences of like length."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from dmon_kit.training.backbone.stack import Chunk, Pool, Stack
from dmon_kit.training.backbone.tokens import Tokens


class Padded(Stack):
    def __init__(self, transformer: Any, frozen: int, *, padding: int, limit: int) -> None:
        super().__init__(transformer, frozen)
        self.padding, self.limit = padding, limit  # the token that pads, and the most tokens in a row

    def chunks(self, sequences: Sequence[Tokens]) -> Iterator[Chunk]:
        """On a CPU a call costs about as much as 48 padding tokens."""
        most, spare = (2048, 48) if self.device.type == "cpu" else (32768, 4096)
        chunk: Chunk = []
        padding = 0
        for tokens in sorted(dict.fromkeys(sequences), key=len, reverse=True):
            if chunk:
                padding += len(chunk[0]) - len(tokens)
                if padding > spare or (len(chunk) + 1) * len(chunk[0]) > most:
                    yield chunk
                    chunk, padding = [], 0
            chunk.append(tokens)
        if chunk:
            yield chunk

    def inputs(self, chunk: Chunk) -> dict[str, Tensor]:
        """Return the transformer's arguments, each (sequences, length)."""
        length = len(chunk[0])
        if torch.is_autocast_enabled(self.device.type):  # each new bf16 shape compiles a kernel
            length = min(length + -length % 8, self.limit)
        mask = _real_tokens(chunk, length)
        ids, types = np.full(mask.shape, self.padding), np.zeros(mask.shape, int)
        ids[mask] = np.concatenate([tokens.ids for tokens in chunk])
        types[mask] = np.concatenate([tokens.types for tokens in chunk])
        inputs = {"input_ids": ids, "attention_mask": mask}
        if getattr(self.transformer.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = types
        return {name: torch.as_tensor(x, dtype=torch.long, device=self.device) for name, x in inputs.items()}

    def lower(self, chunk: Chunk) -> Sequence[Tensor]:
        return self._lower(self.inputs(chunk)).unbind()

    def top(self, chunk: Chunk) -> Tensor:
        inputs = self.inputs(chunk)
        kept = [tokens.lower for tokens in chunk if tokens.lower is not None]
        if len(kept) == len(chunk):
            lower = pad_sequence(kept, batch_first=True)
            lower = nn.functional.pad(lower, (0, 0, 0, inputs["input_ids"].shape[1] - lower.shape[1]))
        elif self.frozen and self.transformer.training:
            lower = self._lower(inputs)
        else:
            return self.transformer(**inputs).last_hidden_state
        entry = self.layers[self.frozen]
        with self._only(slice(self.frozen, None)), entry.register_forward_pre_hook(_first_argument(lower)):
            return self.transformer(**inputs).last_hidden_state

    def pooled(self, chunk: Chunk, states: Tensor, pool: Pool) -> Sequence[Tensor]:
        """Pool all rows at once: a GPU takes longer to start a small kernel than to run it."""
        if pool == "mean":
            real = torch.as_tensor(_real_tokens(chunk, states.shape[1]), device=self.device)[..., None]
            return (states.float().where(real, 0).sum(1) / real.sum(1)).unbind()
        return states[:, 0].float().clone().unbind() if pool else super().pooled(chunk, states, pool)

    def _lower(self, inputs: dict[str, Tensor]) -> Tensor:
        outputs: list[Any] = []
        with (
            self._as_frozen(),
            self.layers[self.frozen - 1].register_forward_hook(lambda *call: outputs.append(call[2])),
            self._only(slice(self.frozen)),
        ):
            self.transformer(**inputs)
        return outputs[0][0] if isinstance(outputs[0], tuple) else outputs[0]

    @contextmanager
    def _only(self, part: slice) -> Iterator[None]:
        """Let the transformer's own forward pass, whatever its architecture, run some of its layers."""
        name, layers = self._layers_name(), self.layers
        self.transformer.set_submodule(name, layers[part])
        try:
            yield
        finally:
            self.transformer.set_submodule(name, layers)


def _real_tokens(chunk: Chunk, length: int) -> np.ndarray:
    """Return the mask (sequences, length) that is false for padding."""
    return np.arange(length) < np.array([len(tokens) for tokens in chunk])[:, None]


def _first_argument(value: Tensor) -> Callable[[nn.Module, tuple[Any, ...]], tuple[Any, ...]]:
    """Return a hook that gives a layer `value`, at its input's length: Longformer pads that further."""
    return lambda _, given: (
        nn.functional.pad(value, (0, 0, 0, given[0].shape[1] - value.shape[1])),
        *given[1:],
    )
