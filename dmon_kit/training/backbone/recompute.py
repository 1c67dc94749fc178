"""Saving memory in a large step, by computing a pass again for its gradient instead of keeping it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import torch
from torch.utils.checkpoint import checkpoint

T = TypeVar("T")


def recomputed(compute: Callable[[], T], device: torch.device) -> T:
    """Return `compute()`. The second time it has to draw the same dropout, or the gradient is wrong.

    torch learns the device from a tensor argument. Even then it replays only the CPU's and CUDA's generators.
    """
    generator: Any = torch.get_device_module(device)
    first = generator.get_rng_state(device) if hasattr(generator, "get_rng_state") else None

    @contextmanager
    def replay() -> Iterator[None]:
        now = generator.get_rng_state(device)
        generator.set_rng_state(first, device)
        try:
            yield
        finally:
            generator.set_rng_state(now, device)

    return checkpoint(
        lambda _: compute(),
        torch.empty(0, device=device),
        use_reentrant=False,
        context_fn=lambda: (nullcontext(), nullcontext() if first is None else replay()),
    )
