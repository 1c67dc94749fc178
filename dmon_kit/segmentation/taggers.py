"""The paper's five architectures (Figure 1).

    baseline                       Bi-LSTM -> softmax ->               Bi-LSTM -> softmax
    baseline+input   multi-head -> Bi-LSTM -> softmax ->               Bi-LSTM -> softmax
    baseline+error                 Bi-LSTM -> softmax -> multi-head -> Bi-LSTM -> softmax
    bilstm                         Bi-LSTM -> softmax
    bilstm+input       additive -> Bi-LSTM -> softmax

A text passes through alone, so nothing is padded and no layer needs a mask.
"""

import numpy as np
import torch
from torch import Tensor, nn

from dmon_kit.data.words import TAGS
from dmon_kit.segmentation.layers import Additive, MultiHead
from dmon_kit.segmentation.settings import TaggerSettings

CLASSES = len(TAGS) + 1  # the paper's fourth class is padding; it is kept for the width, and never gold


class Stage(nn.Module):
    """Attention or none, a Bi-LSTM, and logits (words, 4)."""

    def __init__(self, d: int, width: int, attention: nn.Module, dropout: float = 0.0) -> None:
        super().__init__()
        self.attention, self.dropout = attention, nn.Dropout(dropout)
        self.lstm = nn.LSTM(d, width, bidirectional=True)
        self.classify = nn.Linear(2 * width, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        return self.classify(self.lstm(self.dropout(self.attention(x)))[0])


class Tagger(nn.Module):
    """Tags the words of texts from their frozen vectors (words, d)."""

    def __init__(self, d: int, settings: TaggerSettings) -> None:
        super().__init__()
        name, width = settings.architecture, settings.width
        attention = {"baseline+input": MultiHead, "bilstm+input": Additive}.get(name, nn.Identity)
        self.first = Stage(d, width, attention(d), settings.dropout)
        self.second = None
        if name.startswith("baseline"):  # it is meant to correct the first one's errors
            between = MultiHead(CLASSES) if name == "baseline+error" else nn.Identity()
            self.second = Stage(CLASSES, width, between)

    def forward(self, texts: list[Tensor]) -> list[Tensor]:
        """Return each text's logits (stages, words, 4). Every stage gets a loss, and the last one answers."""
        firsts = (self.first(vectors.to(self.first.classify.weight)) for vectors in texts)
        return [torch.stack([y, self.second(y.softmax(-1))] if self.second else [y]) for y in firsts]

    @staticmethod
    def decode(logits: Tensor) -> np.ndarray:
        """Return each word's likeliest tag, whatever its neighbours get."""
        return logits[-1, :, : len(TAGS)].argmax(-1).cpu().numpy()
