"""The cropping strategy (section 3.2) and the two shuffles that break it on purpose (section 4.5.2)."""

from collections.abc import Callable
from typing import get_args

import torch
from torch import Tensor

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.dmon.settings import Shuffle


def crop(
    n: int,
    window: int | None,
    generator: torch.Generator | None = None,
    shuffle: Shuffle | None = None,
    units: Callable[[int, int], Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """Draw an m x m crop of an n x n tensor, where m = min(n, window).

    Returns `rows` and `cols`, both (m, m), so that the crop is `H[rows, cols]`. Without a shuffle it
    holds all the pairs of m units, in reading order. "ord" gives up the order; "rad" gives up the
    alignment, so that a row no longer has one source; "ord+rad" gives up both.
    `units(n, window)` may choose the units in place of the paper's draw.
    """
    if shuffle not in (None, *get_args(Shuffle)):
        raise unknown("shuffle", shuffle, get_args(Shuffle))
    if n < 0 or (window is not None and window < 1):
        raise InputError(f"Cannot crop {n} units to a window of {window}. Use a window of 1 or more.")

    def draw(out_of: int, count: int) -> Tensor:
        drawn = torch.randperm(out_of, generator=generator)[:count]
        return drawn if shuffle in ("ord", "ord+rad") else drawn.sort().values

    if shuffle in ("rad", "ord+rad"):
        m = min(n, window or n)
        cells = draw(n * n, m * m).reshape(m, m)
        return cells // n, cells % n
    i = (units or draw)(n, window or n)
    return i[:, None].repeat(1, len(i)), i[None, :].repeat(len(i), 1)  # H'[j, k] = H[i_j, i_k]
