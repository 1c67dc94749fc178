"""Losses that a relation model may learn from, beside or in place of the paper's."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from dmon_kit.document import Document


def focal_loss(y: Tensor, gold: Tensor, mask: Tensor, gamma: float) -> Tensor:
    """The paper's loss on one tower's logits (B, m, m, L), with easy cells counting less."""
    cells = F.cross_entropy(y.movedim(-1, 1).float(), gold, reduction="none")
    cells = cells * (1 - (-cells).exp()).clamp(min=1e-6) ** gamma * mask
    return (cells.sum((1, 2)) / mask.sum((1, 2))).mean()


def target_loss(y: Tensor, gold: Tensor, mask: Tensor) -> Tensor:
    """A softmax along each row, in which a unit's possible links compete with each other and with "none"."""
    y = y.float()
    odds = (y[..., 1:] - y[..., :1]).masked_fill(~mask[..., None], -1e4)  # (B, m, m, L - 1)
    total = F.pad(odds.flatten(2), (1, 0)).logsumexp(-1)  # (B, m); no link has odds 0
    linked = gold > 0
    right = odds.gather(-1, (gold - 1).clamp(min=0)[..., None])[..., 0] * linked
    rows = (total - right.sum(-1) / linked.sum(-1).clamp(min=1)) * mask[..., 0]
    return (rows.sum(1) / mask[..., 0].sum(1)).mean()


def resampled(docs: Sequence[Document], times: int) -> list[int]:
    """Return the indices of `docs`, those with the rarest label `times` over."""
    labels = [link.label for doc in docs for link in doc.links]
    rarest = min(sorted(set(labels)), key=labels.count)
    rare = [k for k, doc in enumerate(docs) if any(link.label == rarest for link in doc.links)]
    return [*range(len(docs)), *rare * (times - 1)]


def type_loss(logits: Tensor, types: Tensor) -> Tensor:
    """Cross-entropy of unit types (B, m), in which -1 marks padding and units without a type."""
    cells = F.cross_entropy(logits.float().mT, types, ignore_index=-1, reduction="sum")
    return cells / torch.clamp((types >= 0).sum(), min=1)
