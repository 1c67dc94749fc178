"""The paper's two attention layers (section 3.3). Each maps one text (words, d) to (words, d).

As there, a layer replaces its input: it has no residual connection and is told no positions.
"""

from torch import Tensor, nn

MOST_HEADS = 6


def heads_for(d: int) -> int:
    """Return the most heads that divide d: the paper's six for GloVe and BERT, and four for Flair."""
    return max(heads for heads in range(1, MOST_HEADS + 1) if d % heads == 0)


class MultiHead(nn.Module):
    """Scaled dot-product self-attention (Vaswani et al. 2017)."""

    def __init__(self, d: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(d, heads_for(d))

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
