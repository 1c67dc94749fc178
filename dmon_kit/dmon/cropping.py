"""The cropping strategy (section 3.2) and the two shuffles that break it on purpose (section 4.5.2)."""

from collections.abc import Callable
from typing import TYPE_CHECKING, get_args

import numpy as np

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.dmon.settings import Shuffle

if TYPE_CHECKING:
    from torch import Generator, Tensor


def draw_crop(
    n: int, window: int | None, permutation: Callable[[int], np.ndarray], shuffle: Shuffle | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Draw an m x m crop of an n x n tensor, where m = min(n, window), from random permutations.

    Returns `rows` and `cols`, both (m, m), so that the crop is `H[rows, cols]`. Without a shuffle it
    holds all the pairs of m units, in reading order. "ord" gives up the order; "rad" gives up the
    alignment, so that a row no longer has one source; "ord+rad" gives up both.
    """
    if shuffle not in (None, *get_args(Shuffle)):
        raise unknown("shuffle", shuffle, get_args(Shuffle))
    if n < 0 or (window is not None and window < 1):
        raise InputError(f"Cannot crop {n} units to a window of {window}. Use a window of 1 or more.")
    m = n if window is None else min(n, window)

    def draw(count: int, out_of: int) -> np.ndarray:
        drawn = permutation(out_of)[:count]
        return drawn if shuffle in ("ord", "ord+rad") else np.sort(drawn)

    if shuffle in ("rad", "ord+rad"):
        cells = draw(m * m, n * n).reshape(m, m)
        return cells // n, cells % n
    i = draw(m, n)
    return i[:, None].repeat(m, 1), i[None, :].repeat(m, 0)  # H'[j, k] = H[i_j, i_k]


def crop(
    n: int, window: int | None, generator: "Generator | None" = None, shuffle: Shuffle | None = None
) -> tuple["Tensor", "Tensor"]:
    """Return `rows` and `cols` (m, m) as `draw_crop` does, but as tensors, drawn with torch's generator."""
    import torch  # only here, so that a crop can be pictured without it

    rows, cols = draw_crop(n, window, lambda k: torch.randperm(k, generator=generator).numpy(), shuffle)
    return torch.from_numpy(rows), torch.from_numpy(cols)
