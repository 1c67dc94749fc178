"""Training the recommended segmenter and the paper's taggers: each learns one tag a word."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dmon_kit.common.errors import InputError
from dmon_kit.common.settings import TrainingSettings
from dmon_kit.data.document import Document
from dmon_kit.data.words import find_words, tags_of
from dmon_kit.segmentation.decoding import best_valid_tags
from dmon_kit.segmentation.scores import score_tags
from dmon_kit.segmentation.segmenter import Prepared, Segmenter
from dmon_kit.segmentation.settings import SegmenterSettings, TaggerSettings
from dmon_kit.segmentation.taggers import Tagger
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.hardware import find_device
from dmon_kit.training.loop import fit
from dmon_kit.training.start import start_from

Example = tuple[Any, np.ndarray]  # what a network reads of a text, and the gold tags (words,)


def train_segmenter(
    train: Sequence[Document],
    dev: Sequence[Document],
    settings: SegmenterSettings,
    checkpoint: Path | None = None,
    device: str | None = None,
) -> tuple[Segmenter, dict[str, Any]]:
    """Return the segmenter of the best epoch on `dev`, and what a record keeps of its training."""
    splits = with_words(train, dev)
    torch.manual_seed(settings.seed)
    segmenter = Segmenter(Backbone.pretrained(settings), settings)
    if settings.start:
        start_from(Path(settings.start), segmenter.network)
    network = segmenter.network.to(find_device(device))

    def prepare(text: str) -> Prepared:
        prepared = network.prepare(text)
        network.backbone.precompute(prepared.text.windows)
        return prepared

    def decode(logits: Tensor) -> np.ndarray:
        return best_valid_tags(logits.cpu().numpy())

    examples = [[(prepare(doc.text), tags_of(doc)) for doc in docs] for docs in splits]
    return segmenter, _fit(network, network, decode, examples, settings, checkpoint)


def train_tagger(
    train: Sequence[Document],
    dev: Sequence[Document],
    vectors: Mapping[str, Tensor],
    settings: TaggerSettings,
    checkpoint: Path | None = None,
    device: str | None = None,
) -> tuple[Tagger, dict[str, Any]]:
    """Train on `train`, given the `vectors` (words, d) of each text there and in `dev`."""
    torch.manual_seed(settings.seed)
    tagger = Tagger(vectors[train[0].text].shape[1], settings).to(find_device(device))
    examples = [[(vectors[doc.text], tags_of(doc)) for doc in docs] for docs in (train, dev)]
    return tagger, _fit(
        tagger, lambda batch: list(map(tagger, batch)), tagger.decode, examples, settings, checkpoint
    )


def with_words(train: Sequence[Document], dev: Sequence[Document]) -> list[list[Document]]:
    """Return the documents of `train` and of `dev` that have words."""
    for split, docs in {"train": train, "dev": dev}.items():
        if not any(doc.units for doc in docs):
            raise InputError(
                f"The corpus marks no unit in a {split!r} split, so a segmenter cannot learn from it. "
                "Add documents with their units."
            )
    return [[doc for doc in docs if find_words(doc.text)] for docs in (train, dev)]


def _fit(
    network: nn.Module,
    forward: Callable[[list[Any]], list[Tensor]],
    decode: Callable[[Tensor], np.ndarray],
    examples: Sequence[Sequence[Example]],
    settings: TrainingSettings,
    checkpoint: Path | None,
) -> dict[str, Any]:
    train, dev = examples

    def loss(batch: Sequence[Example]) -> Tensor:
        return _word_loss(forward([x for x, _ in batch]), [tags for _, tags in batch])

    def evaluate() -> tuple[float, float]:
        logits, gold = [forward([x])[0] for x, _ in dev], [tags for _, tags in dev]
        return _word_loss(logits, gold).item(), score_tags(gold, list(map(decode, logits)))["macro_f1"]

    return fit(network, train, loss, evaluate, settings, checkpoint)


def _word_loss(logits: Sequence[Tensor], gold: Sequence[np.ndarray]) -> Tensor:
    """Return the cross-entropy a word of logits (words, classes), summed over any stages before them."""
    y = torch.cat(list(logits), dim=-2).float()
    tags = torch.from_numpy(np.concatenate(gold)).to(y.device)
    return torch.stack(
        [nn.functional.cross_entropy(stage, tags) for stage in y.view(-1, *y.shape[-2:])]
    ).sum()
