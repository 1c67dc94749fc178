"""Telling a cell which sentences and paragraphs its units stand in. Most tokenisers drop line breaks."""

import re
from bisect import bisect
from itertools import pairwise

import torch
from torch import Tensor, nn

from dmon_kit.data.document import Document
from dmon_kit.data.words import find_paragraphs, find_words

_FULL_STOP = re.compile(r"[.!?]")
_CLOSING = " \t\r\n\"')\u201d\u2019"  # may follow a sentence's last mark


def passages(doc: Document) -> Tensor:
    """Return the number of each unit's sentence and of its paragraph (n, 2), counting those with units."""
    words = find_words(doc.text)
    ends = [words[last - 1][1] for _, last in find_paragraphs(doc.text, words)]
    steps = [[False, False]]
    for a, b in pairwise(doc.units):
        paragraph = bisect(ends, a.start) != bisect(ends, b.start)
        last_sign = a.start + max(len(a.text.rstrip(_CLOSING)) - 1, 0)
        steps.append([paragraph or bool(_FULL_STOP.search(doc.text, last_sign, b.start)), paragraph])
    return torch.tensor(steps).cumsum(0)


class Layout(nn.Module):
    """Embeds how many sentences and how many paragraphs apart a cell's two units stand."""

    REACH = 4

    def __init__(self, width: int) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(2 * self.REACH + 1, width) for _ in range(2))
        for weight in self.parameters():
            nn.init.normal_(weight, std=0.3)

    def forward(self, places: Tensor, rows: Tensor, cols: Tensor) -> Tensor:
        """Map `passages` (n, 2) and indices (m, m) to (m, m, width)."""
        apart = (places[rows] - places[cols]).clamp(-self.REACH, self.REACH) + self.REACH
        return self.tables[0](apart[..., 0]) + self.tables[1](apart[..., 1])
