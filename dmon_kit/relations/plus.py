"""What dmon-plus adds to the paper's model. Each part is chosen by a setting of its own."""

import re
from collections.abc import Sequence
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


class CrossAttention(nn.Module):
    """One small layer in which the tokens of each unit attend to those of each other unit."""

    def __init__(self, d: int, width: int, size: int = 64) -> None:
        super().__init__()
        self.key, self.value = (nn.Sequential(nn.LayerNorm(d), nn.Linear(d, size)) for _ in range(2))
        self.compare = nn.Sequential(nn.Linear(3 * size, size), nn.GELU())
        self.out = nn.Linear(2 * size, width)

    def forward(self, units: Sequence[Tensor]) -> Tensor:
        """Map the token states (length, d) of n units to (n, n, width)."""
        lengths, tokens = list(map(len, units)), torch.cat(list(units))
        keys, values = self.key(tokens), self.value(tokens)  # (tokens, size)
        means = torch.block_diag(*(tokens.new_full((1, length), 1 / length) for length in lengths))
        columns = []
        for k, v in zip(keys.split(lengths), values.split(lengths), strict=True):
            found = (keys @ k.T / keys.shape[1] ** 0.5).softmax(-1) @ v
            columns.append(means @ self.compare(torch.cat([values, found, values * found], -1)))
        matched = torch.stack(columns, 1)  # (n, n, size): what unit i finds in unit j
        return self.out(torch.cat([matched, matched.transpose(0, 1)], -1))


class LineAttention(nn.Module):
    """Self-attention along a row or column, after a tower's convolutions."""

    def __init__(self, convolutions: nn.Module, d: int) -> None:
        super().__init__()
        self.convolutions, self.norm = convolutions, nn.LayerNorm(d)
        self.attention = nn.MultiheadAttention(d, 4, batch_first=True)

    def forward(self, h: Tensor, mask: Tensor) -> Tensor:
        """Map lines (lines, d, m) to the same shape."""
        h = self.convolutions(h, mask)
        x, hidden = self.norm(h.mT), ~mask[:, 0] & mask.any(2)  # a line of padding hides nothing
        return h + self.attention(x, x, x, key_padding_mask=hidden, need_weights=False)[0].mT * mask
