"""Any transformer's own forward pass, over padded batches of sequences of like length."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from dmon_kit.training.backbone.stack import Chunk, Stack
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
        ids = torch.full((len(chunk), length), self.padding)
        types, mask = torch.zeros_like(ids), torch.zeros_like(ids)
        for row, tokens in enumerate(chunk):
            ids[row, : len(tokens)] = torch.from_numpy(tokens.ids)
            types[row, : len(tokens)] = torch.from_numpy(tokens.types)
            mask[row, : len(tokens)] = 1
        inputs = {"input_ids": ids, "attention_mask": mask}
        if getattr(self.transformer.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = types
        return {name: tensor.to(self.device) for name, tensor in inputs.items()}

    def lower(self, chunk: Chunk) -> Sequence[Tensor]:
        return self._lower(self.inputs(chunk)).unbind()

    def top(self, chunk: Chunk) -> Sequence[Tensor]:
        inputs = self.inputs(chunk)
        kept = [tokens.lower for tokens in chunk if tokens.lower is not None]
        if len(kept) == len(chunk):
            lower = pad_sequence(kept, batch_first=True)
            lower = nn.functional.pad(lower, (0, 0, 0, inputs["input_ids"].shape[1] - lower.shape[1]))
        elif self.frozen and self.transformer.training:
            lower = self._lower(inputs)
        else:
            return self.transformer(**inputs).last_hidden_state.unbind()
        entry = self.layers[self.frozen]
        with self._only(slice(self.frozen, None)), entry.register_forward_pre_hook(_first_argument(lower)):
            return self.transformer(**inputs).last_hidden_state.unbind()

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


def _first_argument(value: Tensor) -> Callable[[nn.Module, tuple[Any, ...]], tuple[Any, ...]]:
    """Return a hook that gives a layer `value`, at its input's length: Longformer pads that further."""
    return lambda _, given: (
        nn.functional.pad(value, (0, 0, 0, given[0].shape[1] - value.shape[1])),
        *given[1:],
    )
