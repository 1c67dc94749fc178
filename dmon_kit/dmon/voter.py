"""The confidence voter (section 3.4): in each cell, the surer tower decides."""

import torch
from torch import Tensor

from dmon_kit.common.errors import InputError


def margin(logits: Tensor) -> Tensor:
    """Return a tower's confidence: (..., labels) -> (...)."""
    s = logits.float().softmax(-1)  # Eq. 9
    first, second = s.topk(2).values.unbind(-1)
    return first - second  # Eq. 10


def fuse(head_logits: Tensor, tail_logits: Tensor) -> Tensor:
    """Return the logits of the tower with the larger margin, the head's on a tie: (..., labels)."""
    if head_logits.shape != tail_logits.shape or head_logits.shape[-1:] < (2,):
        raise InputError(
            "The towers' logits must have one shape, ending in two or more labels; "
            f"got {tuple(head_logits.shape)} and {tuple(tail_logits.shape)}."
        )
    head_wins = margin(head_logits) >= margin(tail_logits)
    return torch.where(head_wins[..., None], head_logits, tail_logits)  # Eq. 11


def vote(head_logits: Tensor, tail_logits: Tensor) -> Tensor:
    """Return the label that the surer tower chooses: (..., labels) twice -> (...)."""
    return fuse(head_logits, tail_logits).argmax(-1)
