"""Telling a cell where its units stand. The paper's model has no such input."""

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
    """Return the number of each unit's sentence and of its paragraph (n, 2), counting those with units.

    The backbone cannot tell, since most tokenisers drop line breaks.
    """
    words = find_words(doc.text)
    ends = [words[last - 1][1] for _, last in find_paragraphs(doc.text, words)]
    steps = [[False, False]]
    for a, b in pairwise(doc.units):
        paragraph = bisect(ends, a.start) != bisect(ends, b.start)
        last_sign = a.start + max(len(a.text.rstrip(_CLOSING)) - 1, 0)
        steps.append([paragraph or bool(_FULL_STOP.search(doc.text, last_sign, b.start)), paragraph])
    return torch.tensor(steps).cumsum(0)


class NumberEmbedding(nn.Module):
    """Embeds several whole numbers and adds the vectors. Numbers beyond `reach` share the last one."""

    def __init__(self, numbers: int, reach: int, width: int) -> None:
        super().__init__()
        self.reach = reach
        self.tables = nn.ModuleList(nn.Embedding(2 * reach + 1, width) for _ in range(numbers))
        for weight in self.parameters():
            nn.init.normal_(weight, std=0.3)

    def forward(self, *numbers: Tensor) -> Tensor:
        """Map numbers, each (m, m), to (m, m, width). Those that have no table are left out."""
        rows = (number.clamp(-self.reach, self.reach) + self.reach for number in numbers)
        return torch.stack([table(row) for table, row in zip(self.tables, rows, strict=False)]).sum(0)
