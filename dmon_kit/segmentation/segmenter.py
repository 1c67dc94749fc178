"""The recommended segmenter: a fine-tuned encoder, told the text's layout, with valid BIO decoding."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from dmon_kit.data.document import Document
from dmon_kit.data.words import (
    INSIDE,
    OUTSIDE,
    TAGS,
    Span,
    as_document,
    find_paragraphs,
    find_words,
    with_tags,
)
from dmon_kit.segmentation.settings import SegmenterSettings
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.backbone.tokens import Text, in_windows
from dmon_kit.training.resources import on_free_cores
from dmon_kit.training.saving import Savable

STEPS = 10  # a place in the text or in a paragraph is told in tenths
LAYOUT = 4  # numbers a word: see `layout`


class Prepared(NamedTuple):
    """A text, tokenised once for all epochs."""

    text: Text
    first: Tensor  # (words,): each word's first token
    layout: Tensor  # (words, LAYOUT)


def layout(text: str, words: Sequence[Span]) -> Tensor:
    """Say where each word stands, since most tokenisers drop line breaks and a window sees only a part.

    The numbers are: where its paragraph starts and ends in the text, where the word stands in the
    paragraph, and whether it opens the paragraph. Shares, not counts, so that a title is not expected.
    """
    n = len(words)
    rows = [
        (STEPS * first // n, STEPS * (last - 1) // n, STEPS * (k - first) // (last - first), k == first)
        for first, last in find_paragraphs(text, words)
        for k in range(first, last)
    ]
    return torch.tensor(rows, dtype=torch.long)


class SegmenterNetwork(nn.Module):
    """The encoder reads windows; a Bi-LSTM then reads all the words, across the windows' seams."""

    def __init__(self, backbone: Backbone, settings: SegmenterSettings) -> None:
        super().__init__()
        self.backbone = backbone
        self.dropout = nn.Dropout(settings.dropout)
        self.place = nn.Embedding(LAYOUT * STEPS, 16)
        self.lstm = nn.LSTM(backbone.width + LAYOUT * 16, settings.width, bidirectional=True)
        self.classify = nn.Linear(2 * settings.width, len(TAGS))

    def forward(self, batch: Sequence[Prepared]) -> list[Tensor]:
        """Return the logits (words, 3) of each text."""
        logits = []
        for item, states in zip(batch, self.backbone.read([item.text for item in batch]), strict=True):
            place = self.place((item.layout + STEPS * torch.arange(LAYOUT)).to(states.device))
            x = torch.cat([self.dropout(states[item.first]), place.flatten(1)], dim=1)
            with torch.autocast(x.device.type, enabled=False):  # each length would compile a bf16 kernel
                logits.append(self.classify(self.lstm(x.float())[0]))
        return logits

    def prepare(self, text: str, *, for_training: bool = False) -> Prepared:
        words, tokens = find_words(text), in_windows(self.backbone.tokenizer, text, self.backbone.limit)
        if for_training:
            self.backbone.precompute(tokens.windows)
        first = torch.tensor([tokens.locate(*word).start for word in words])
        return Prepared(tokens, first, layout(text, words))

    @staticmethod
    def decode(logits: Tensor) -> np.ndarray:
        """Map logits (words, 3) to the tags (words,) of highest sum in which every I follows a B or an I."""
        step = np.zeros((len(TAGS), len(TAGS)))  # from the row's tag to the column's
        step[OUTSIDE, INSIDE] = -np.inf
        best = np.where(np.arange(len(TAGS)) == OUTSIDE, 0.0, -np.inf)  # a text starts outside any unit
        came_from = np.zeros(logits.shape, int)
        for k, row in enumerate(logits.cpu().numpy()):  # Viterbi
            paths = best[:, None] + step
            came_from[k], best = paths.argmax(0), paths.max(0) + row
        tags, tag = np.zeros(len(logits), int), best.argmax()
        for k in reversed(range(len(logits))):
            tags[k], tag = tag, came_from[k, tag]
        return tags


class Segmenter(Savable):
    """Finds the argumentative units of a text of any length."""

    def __init__(self, backbone: Backbone, settings: SegmenterSettings) -> None:
        self.settings = settings
        self.network = SegmenterNetwork(backbone, settings).eval()

    @torch.no_grad()
    @on_free_cores()
    def predict(self, text: str | Document) -> Document:
        """Return a document with predicted units in place of any that it had, and no links."""
        doc, network = as_document(text), self.network.eval()
        logits = network([network.prepare(doc.text)])[0] if find_words(doc.text) else torch.empty(0)
        return with_tags(doc, network.decode(logits))

    @property
    def config(self) -> dict[str, Any]:
        return {"task": "segmentation", "settings": self.settings.model_dump()}

    def __repr__(self) -> str:
        return f"<Segmenter on {self.settings.backbone}>"
