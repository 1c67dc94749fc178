"""Layers over the words of one text: the paper's two kinds of attention (section 3.3), and an LSTM.

As in the paper, attention replaces its input (words, d): it has no residual connection and no positions.
"""

from typing import Any

import torch
from torch import Tensor, nn


class MultiHead(nn.Module):
    """Dot-product self-attention (Vaswani et al. 2017), with the most heads up to six that divide d."""

    def __init__(self, d: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(d, max(heads for heads in range(1, 7) if d % heads == 0))

    def forward(self, x: Tensor) -> Tensor:
        return self.attention(x, x, x, need_weights=False)[0]


class Additive(nn.Module):
    """Additive self-attention (Bahdanau et al. 2014): word i weighs word j by v . tanh(W x_i + U x_j + b)."""

    def __init__(self, d: int, units: int = 32) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(d, units), nn.Linear(d, units, bias=False)
        self.v = nn.Linear(units, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        hidden = (self.query(x)[:, None] + self.key(x)[None]).tanh_()  # (words, words, units)
        return self.v(hidden).squeeze(-1).softmax(-1) @ x


class LSTM(nn.LSTM):
    """Always computes in fp32: in bf16, each new length would compile a kernel of its own."""

    def forward(self, x: Any, state: Any = None) -> Any:
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.float(), state)
