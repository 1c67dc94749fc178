"""One gradient for the table of word vectors in a step of many passes.

Each pass reads a few rows, and would otherwise fill and add a gradient for the whole vocabulary.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn


@contextmanager
def sparse_lookups(table: nn.Module) -> Iterator[None]:
    """Let the passes made inside give sparse gradients on a CPU. `make_dense` turns their sum back."""
    if not isinstance(table, nn.Embedding) or table.weight.device.type != "cpu":
        yield
        return
    table.sparse = True
    try:
        yield
    finally:
        table.sparse = False


def make_dense(weight: Tensor) -> None:
    """A hook for after the backward pass, since the optimiser takes no sparse gradient."""
    if weight.grad is not None:
        weight.grad = weight.grad.to_dense()
