"""A loss beside the paper's, for corpora in which a unit seldom has more than one target."""

from torch import Tensor
from torch.nn import functional as F


def target_loss(y: Tensor, gold: Tensor, mask: Tensor) -> Tensor:
    """A softmax along each row, in which a unit's possible links compete with each other and with "none".

    It takes one tower's logits (B, m, m, L). A unit with several gold links shares its weight among them.
    """
    y = y.float()
    odds = (y[..., 1:] - y[..., :1]).masked_fill(~mask[..., None], -1e4)  # (B, m, m, L - 1)
    total = F.pad(odds.flatten(2), (1, 0)).logsumexp(-1)  # (B, m); no link has odds 0
    linked = gold > 0
    right = odds.gather(-1, (gold - 1).clamp(min=0)[..., None])[..., 0] * linked
    rows = (total - right.sum(-1) / linked.sum(-1).clamp(min=1)) * mask[..., 0]
    return (rows.sum(1) / mask[..., 0].sum(1)).mean()
