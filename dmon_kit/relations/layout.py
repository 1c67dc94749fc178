"""Telling a cell which sentences and paragraphs its units stand in. Most tokenisers drop line breaks."""

import re
from itertools import pairwise

import torch
from torch import Tensor, nn

from dmon_kit.document import Document

_BREAKS = (re.compile(r"[.!?\n]"), re.compile(r"\n"))  # end a sentence; end a paragraph


def passages(doc: Document) -> Tensor:
    """Return the number of each unit's sentence and of its paragraph (n, 2), counting those with units."""
    gaps = [
        doc.text[a.start + len(a.text.rstrip().rstrip("\"')\u201d\u2019")) - 1 : b.start]
        for a, b in pairwise(doc.units)
    ]
    steps = [[bool(mark.search(gap)) for mark in _BREAKS] for gap in gaps]
    return torch.tensor([[False, False], *steps]).cumsum(0)


class Layout(nn.Module):
    """Embeds how many sentences and how many paragraphs apart a cell's two units stand."""

    REACH = 4

    def __init__(self, width: int) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(2 * self.REACH + 1, width) for _ in _BREAKS)
        for weight in self.parameters():
            nn.init.normal_(weight, std=0.3)

    def forward(self, places: Tensor, rows: Tensor, cols: Tensor) -> Tensor:
        """Map `passages` (n, 2) and indices (m, m) to (m, m, width)."""
        apart = (places[rows] - places[cols]).clamp(-self.REACH, self.REACH) + self.REACH
        return self.tables[0](apart[..., 0]) + self.tables[1](apart[..., 1])
