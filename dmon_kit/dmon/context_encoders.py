"""Two simple encoders that give a cell its context. Both are trained without towers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from dmon_kit.data.document import Document
from dmon_kit.dmon.encoders import Chosen, Prepared, UnitEncoder
from dmon_kit.training.backbone.tokens import in_windows


class ContextEncoder(UnitEncoder):
    """Each unit is read together with its neighbours."""

    NEIGHBOURS = 1  # on each side

    def prepare(self, doc: Document) -> Prepared:
        texts, spans = [], []
        for i, unit in enumerate(doc.units):
            before = "".join(f"{other.text} " for other in doc.units[max(0, i - self.NEIGHBOURS) : i])
            after = "".join(f" {other.text}" for other in doc.units[i + 1 : i + 1 + self.NEIGHBOURS])
            texts.append(in_windows(self.backbone.tokenizer, before + unit.text + after, self.backbone.limit))
            spans.append(texts[-1].locate(len(before), len(before) + len(unit.text)))
        return Prepared(len(spans), [window for text in texts for window in text.windows], texts, spans)

    def units(self, chosen: Chosen) -> Sequence[Tensor]:
        texts = [doc.texts[i] for doc, units in chosen for i in units]
        states = iter(self.backbone.read(texts))
        return [torch.stack([next(states)[doc.spans[i]].mean(0) for i in units]) for doc, units in chosen]


class BiaffineEncoder(UnitEncoder):
    """A Bi-LSTM over the units, and a biaffine form over each pair."""

    def combiner(self, d: int, width: int) -> nn.Module:
        return Biaffine(d, width)


class Biaffine(nn.Module):
    """Gives each cell `width` biaffine scores; a linear classifier over them is again biaffine."""

    def __init__(self, d: int, width: int, hidden: int = 128, rank: int = 64) -> None:
        super().__init__()
        self.lstm = nn.LSTM(d, hidden, bidirectional=True)
        self.source, self.target = (
            nn.Sequential(nn.Dropout(0.1), nn.Linear(2 * hidden, rank), nn.GELU()) for _ in range(2)
        )
        self.weight = nn.Parameter(torch.randn(rank + 1, width, rank + 1) / rank)

    def forward(self, units: Tensor, rows: Tensor, cols: Tensor) -> Tensor:
        """Map unit vectors (n, d) and indices (m, m) to cells (m, m, width)."""
        states, _ = self.lstm(units)
        u, v = (nn.functional.pad(role(states), (0, 1), value=1.0) for role in (self.source, self.target))
        return torch.einsum("ia,awb,jb->ijw", u, self.weight, v)[rows, cols]
