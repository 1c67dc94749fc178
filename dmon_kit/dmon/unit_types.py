"""Unit types, learnt beside the links. The paper's model has none."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dmon_kit.data.document import Document

WEIGHT = 0.1  # of the types' loss, beside that of the links
UNTYPED = -1  # the gold type of padding, and of a unit that has none


class UnitTypes(nn.Module):
    """Reads each unit's type off its own cell (i, i), and tells every cell the types of its two units."""

    def __init__(self, d: int, types: int) -> None:
        super().__init__()
        self.classifier = nn.Linear(d, types)
        self.source, self.target = (nn.Linear(types, d, bias=False) for _ in range(2))

    def forward(self, H: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Map H (B, m, m, d) to the same shape, and to the logits (B, m, T) of the types."""
        logits = self.classifier(H.diagonal(dim1=1, dim2=2).mT)
        p = logits.softmax(-1)
        return H + (self.source(p)[:, :, None] + self.target(p)[:, None]) * mask[..., None], logits


def gold_types(doc: Document, types: Sequence[str]) -> Tensor:
    """Return the index (n,) of each unit's type."""
    return torch.tensor([types.index(unit.label) if unit.label in types else UNTYPED for unit in doc.units])


def type_loss(logits: Tensor, gold: Tensor) -> Tensor:
    """Return the mean loss of the logits (units, T) over those units (units,) that have a type."""
    total = F.cross_entropy(logits.float(), gold, ignore_index=UNTYPED, reduction="sum")
    return total / (gold != UNTYPED).sum().clamp(min=1)
