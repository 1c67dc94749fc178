"""A user's own tower, loss, voter or crop, with a check of what each returns."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from dmon_kit.common.errors import InputError
from dmon_kit.common.own_code import OwnCode


class OwnTower(nn.Module):
    """A user's module, which reads along rows. As the tail tower it gets the transposed tensor."""

    def __init__(self, make: Callable[[int, int], nn.Module], d: int, labels: int, *, columns: bool) -> None:
        super().__init__()
        self.own, self.labels, self.columns = make(d, labels), labels, columns

    def forward(self, H: Tensor, mask: Tensor) -> Tensor:
        logits = self.own(H.transpose(1, 2).contiguous() if self.columns else H, mask)
        _check(
            f"{type(self.own).__name__}.forward",
            "logits (B, m, m, labels)",
            (*mask.shape, self.labels),
            logits,
        )
        logits = logits.masked_fill(~mask[..., None], 0)  # a row of padding alone may have come out as NaN
        return logits.transpose(1, 2) if self.columns else logits


def own_loss(code: Any, logits: Tensor, gold: Tensor) -> Tensor:
    losses = _check(code, "a loss for each cell, (cells,)", gold.shape, _function(code)(logits, gold))
    if not losses.isfinite().all() and logits.isfinite().all():
        raise InputError(f"{code} returned a loss that is not finite, for finite logits. Avoid a log of 0.")
    return losses


def own_voter(code: Any, head: Tensor, tail: Tensor) -> Tensor:
    return _check(code, "logits (..., labels)", head.shape, _function(code)(head, tail))


def own_crop(code: Any, n: int, window: int) -> Tensor:
    units = torch.as_tensor(_function(code)(n, window))
    if units.dim() != 1 or not len(units) or units.dtype != torch.long or units.min() < 0 or units.max() >= n:
        raise InputError(
            f"{code} must return indices (m,) from 0 to {n - 1}, but returned {units.tolist()!r:.60} "
            f"of shape {tuple(units.shape)}."
        )
    return units


def _function(code: Any) -> Callable[..., Any]:
    """A saved model knows its loss and its crop by name alone, since it predicts without them."""
    if not isinstance(code, OwnCode):
        raise InputError(f"{code} is only a name. Give the function itself.")
    return code.value


def _check(name: str, what: str, expected: tuple[int, ...], found: Any) -> Tensor:
    if (shape := tuple(getattr(found, "shape", ()))) != tuple(expected) or not torch.is_tensor(found):
        raise InputError(
            f"{name} must return {what}, here {tuple(expected)}, but returned a {type(found).__name__} "
            f"of shape {shape}."
        )
    return found
