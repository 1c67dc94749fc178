"""DMON (section 3): a relationship tensor, read along its rows by one tower and its columns by another.

Dimensions: B documents, m units in the largest (cropped) one, d features a cell, L labels.
Cell (i, j) is the link from unit i, the head, to unit j, the tail.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dmon_kit.common.own_code import OwnCode
from dmon_kit.dmon.encoders import Batch, Encoder
from dmon_kit.dmon.own_parts import OwnTower, own_loss, own_voter
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.dmon.unit_types import UnitTypes
from dmon_kit.dmon.voter import fuse
from dmon_kit.training.backbone import Backbone

Logits = dict[str, Tensor]  # (B, m, m, L) from each of "head" and "tail"; without towers, from "cell"


class MultiScaleResidual(nn.Module):
    """The multi-scale residual module of Figure 4: convolutions along one row or column."""

    def __init__(self, d: int, kernels: Sequence[int]) -> None:
        super().__init__()
        widths = [(d, d), (d, d), (2 * d, 2 * d), (2 * d, 2 * d), (4 * d, d)]
        self.f = nn.ModuleList(
            nn.Conv1d(*io, k, padding=k // 2) for io, k in zip(widths, kernels, strict=True)
        )

    def forward(self, h: Tensor, mask: Tensor) -> Tensor:
        """Map lines (lines, d, m) to the same shape. `mask` (lines, 1, m) keeps the padding at zero."""
        s1 = F.relu(self.f[0](h)) * mask  # Eq. 1
        p1 = F.relu(self.f[1](h)) * mask  # Eq. 2
        s2 = F.relu(self.f[2](torch.cat([s1, p1], 1))) * mask  # Eq. 3
        p2 = F.relu(self.f[3](torch.cat([s1, p1], 1))) * mask  # Eq. 4
        return self.f[4](torch.cat([s2, p2], 1)) * mask + h  # Eq. 5


class Tower(nn.Module):
    """Classifies each cell in the light of its row (the head tower) or its column (the tail tower)."""

    def __init__(self, d: int, labels: int, kernels: Sequence[int], *, columns: bool) -> None:
        super().__init__()
        self.columns = columns
        self.context = MultiScaleResidual(d, kernels)
        self.classifier = nn.Linear(d, labels)

    def forward(self, H: Tensor, mask: Tensor) -> Tensor:
        """Map H (B, m, m, d), zero outside `mask` (B, m, m), to logits (B, m, m, L)."""
        lines = (H.transpose(1, 2) if self.columns else H).flatten(0, 1).mT  # (B * m, d, m)
        inside = mask.flatten(0, 1)[:, None]  # (B * m, 1, m); the mask is symmetric
        step = max(1, 16384 // H.shape[1])  # all lines at once, unless the document is very long
        parts = zip(lines.split(step), inside.split(step), strict=True)
        logits = torch.cat([self.classifier(self.context(*part).mT) for part in parts])  # (B * m, m, L)
        logits = logits.unflatten(0, H.shape[:2])
        return logits.transpose(1, 2) if self.columns else logits


class CellClassifier(nn.Linear):
    """What is left without the towers: each cell is classified alone."""

    def forward(self, H: Tensor, mask: Tensor | None = None) -> Tensor:
        return super().forward(H)


class DMON(nn.Module):
    """An encoder that fills the relationship tensor, and the towers that read it."""

    def __init__(self, encoder: Encoder, labels: int, settings: RelationSettings, types: int = 0) -> None:
        super().__init__()
        self.encoder = encoder
        self.towers = nn.ModuleDict()
        own = settings.tower
        make = (
            partial(OwnTower, own.value)
            if isinstance(own, OwnCode)
            else partial(Tower, kernels=settings.kernels)
        )
        for name in ("head", "tail"):
            if settings.towers in (name, "both"):
                self.towers[name] = make(encoder.width, labels, columns=name == "tail")
        if not self.towers:
            self.towers["cell"] = CellClassifier(encoder.width, labels)
        self.types = UnitTypes(encoder.width, types) if types else None
        cross_entropy = partial(F.cross_entropy, reduction="none")
        self.cell_loss = partial(own_loss, settings.loss) if settings.loss else cross_entropy
        self.voter = partial(own_voter, settings.voter) if settings.voter else fuse

    @property
    def backbone(self) -> Backbone:
        return self.encoder.backbone

    def forward(self, batch: Batch) -> tuple[Logits, Tensor | None, Tensor]:
        """Return each tower's logits, those of any unit types, and the mask (B, m, m) of the real cells."""
        H, mask = self.encoder(batch)  # (B, m, m, d), section 3.1
        H, types = self.types(H, mask) if self.types else (H, None)  # not in the paper
        return {name: tower(H, mask) for name, tower in self.towers.items()}, types, mask

    def loss(self, logits: Logits, gold: Tensor, mask: Tensor) -> Tensor:
        """Return the joint loss against the labels `gold` (B, m, m), averaged over the documents."""
        losses = []
        for y in logits.values():
            each = self.cell_loss(y[mask].float(), gold[mask])  # (cells,)
            cells = each.new_zeros(mask.shape).masked_scatter(mask, each)  # (B, m, m)
            losses.append((cells.sum((1, 2)) / mask.sum((1, 2))).mean())  # Eq. 6 and 7
        return torch.stack(losses).mean()  # Eq. 8, with both weights 0.5

    def decode(self, logits: Logits) -> Tensor:
        """Return the logits (..., L) that decide each cell: the voter's choice, or the only ones."""
        return self.voter(logits["head"], logits["tail"]) if len(logits) == 2 else next(iter(logits.values()))
