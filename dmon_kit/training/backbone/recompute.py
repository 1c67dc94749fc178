"""Saving memory in a large step, by computing a pass again for its gradient instead of keeping it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TypeVar

import torch
from torch.utils.checkpoint import checkpoint

from dmon_kit.training.hardware import generator_states, set_generator_states

T = TypeVar("T")


def recomputed(compute: Callable[[], T], device: torch.device) -> T:
    """Return `compute()`. The second time it has to draw the same dropout, or the gradient is wrong.

    torch learns the device from a tensor argument. Even then it replays only the CPU's and CUDA's generators.
    """
    first = generator_states(device)

    @contextmanager
    def replay() -> Iterator[None]:
        now = generator_states(device)
        set_generator_states(device, first)
        try:
            yield
        finally:
            set_generator_states(device, now)

    return checkpoint(
        lambda _: compute(),
        torch.empty(0, device=device),
        use_reentrant=False,
        context_fn=lambda: (nullcontext(), replay()),
    )
