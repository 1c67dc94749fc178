"""The frozen layers' output, kept from one run for the next: a sweep reads the same texts every time."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import torch
from torch import Tensor, nn

from dmon_kit.training.backbone.stack import Chunk


@dataclass
class SharedOutputs:
    """Only a whole pass is found again, so that a run rounds the same with or without this."""

    room: int = 2**28  # bytes
    known: dict[tuple[object, ...], Tensor] = field(default_factory=dict)

    def get(self, chunk: Chunk, compute: Callable[[Chunk], Tensor]) -> Tensor:
        key = (torch.is_autocast_enabled("cpu"), *(t.ids.tobytes() + t.types.tobytes() for t in chunk))
        if key in self.known:
            return self.known[key]
        output = compute(chunk)
        if output.nbytes <= self.room:
            self.known[key], self.room = output, self.room - output.nbytes
        return output


def outputs_of(frozen: nn.Module) -> SharedOutputs:
    """Return what this process has kept of layers with these weights."""
    digest = hashlib.sha256()
    for weight in frozen.parameters():
        digest.update(weight.detach().numpy().data)
    return _by_weights(digest.digest())


@lru_cache(maxsize=2)
def _by_weights(_digest: bytes) -> SharedOutputs:
    return SharedOutputs()
