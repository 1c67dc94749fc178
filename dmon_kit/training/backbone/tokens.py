"""Text as token ids: short texts and pairs of them, and long texts in overlapping windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from torch import Tensor


@dataclass(eq=False)
class Tokens:
    """One input of the backbone, special tokens included."""

    ids: np.ndarray  # (length,)
    types: np.ndarray  # (length,): 1 in the second text of a pair, where the backbone marks that
    cut: bool = False  # whether tokens past the limit were left out
    lower: Tensor | None = None  # (length, d): the output of the frozen layers, once computed

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(eq=False)
class Text:
    """A text of any length, with every token assigned to the window that gives it most context."""

    windows: list[Tokens]
    kept: list[slice]  # the part of each window that stands for the text
    offsets: np.ndarray  # (tokens, 2): the characters behind each token of the text

    def locate(self, start: int, end: int) -> slice:
        """Return the tokens that overlap characters `start:end`; the nearest one if none does."""
        return _locate(self.offsets, start, end)


def tokenize(tokenizer: Any, texts: Sequence[str] | Sequence[tuple[str, str]], limit: int) -> list[Tokens]:
    """Tokenise texts, or pairs of texts, cutting the longer one until `limit` tokens remain."""
    if not texts:
        return []
    encodings = tokenizer(list(texts), truncation=True, max_length=limit).encodings
    return [
        Tokens(np.array(e.ids, np.int32), np.array(e.type_ids, np.int8), cut=bool(e.overflowing))
        for e in encodings
    ]


def in_windows(
    tokenizer: Any, text: str, limit: int, spans: Sequence[tuple[int, int]] = (), margin: int | None = None
) -> Text:
    """Tokenise `text` into the fewest equal windows of at most `limit` that share a quarter.

    With a `margin`, only the characters in `spans` are kept, and that many tokens on each side of them.
    """
    encoding = tokenizer(text, verbose=False).encodings[0]
    if 0 not in encoding.sequence_ids:  # the tokeniser dropped every character
        encoding = tokenizer(".").encodings[0]
    first = encoding.sequence_ids.index(0)
    last = first + encoding.sequence_ids.count(0)
    opening, ids, closing = encoding.ids[:first], encoding.ids[first:last], encoding.ids[last:]
    offsets = np.array(encoding.offsets[first:last])
    if spans and margin is not None:
        near = np.zeros(len(ids), bool)
        for found in (_locate(offsets, *span) for span in spans):
            near[max(0, found.start - margin) : found.stop + margin] = True
        ids, offsets = np.array(ids)[near].tolist(), offsets[near]

    room = limit - len(opening) - len(closing)
    overlap = room // 4
    count = max(1, -(-(len(ids) - overlap) // (room - overlap)))
    size = -(-(len(ids) + (count - 1) * overlap) // count)
    starts = np.linspace(0, len(ids) - size, count).round().astype(int).tolist()
    seams = [0, *((left + size + right) // 2 for left, right in pairwise(starts)), len(ids)]

    windows = [np.array(opening + ids[start : start + size] + closing, np.int32) for start in starts]
    return Text(
        [Tokens(window, np.zeros(len(window), np.int8)) for window in windows],
        [slice(first + a - at, first + b - at) for at, (a, b) in zip(starts, pairwise(seams), strict=True)],
        offsets,
    )


def _locate(offsets: np.ndarray, start: int, end: int) -> slice:
    first = min(int(np.searchsorted(offsets[:, 1], start, side="right")), len(offsets) - 1)
    return slice(first, max(int(np.searchsorted(offsets[:, 0], end)), first + 1))
