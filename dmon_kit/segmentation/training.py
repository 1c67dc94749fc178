"""Training the recommended segmenter and the paper's taggers: each learns one tag a word."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dmon_kit.data.document import Document
from dmon_kit.data.words import find_words, tags_of
from dmon_kit.segmentation.scores import score_tags
from dmon_kit.training.loop import fit
from dmon_kit.training.system import BuiltIn


def learn_tags(system: BuiltIn, network: Any, read: Callable[[str], Any], *splits: list[Document]) -> Any:
    """Train on the first of `splits`, keep the best epoch on the second, and return a record's fields.

    `network` maps a list of texts, each as `read` gives it, to their logits, and can `decode` those to tags.
    """
    train, dev = ([(read(doc.text), tags_of(doc)) for doc in docs if find_words(doc.text)] for docs in splits)

    def loss(batch: list[tuple[Any, np.ndarray]]) -> Tensor:
        return _word_loss(network([x for x, _ in batch]), [tags for _, tags in batch])

    def evaluate() -> tuple[float, float]:
        logits, gold = [network([x])[0] for x, _ in dev], [tags for _, tags in dev]
        scores = score_tags(gold, list(map(network.decode, logits)))
        return _word_loss(logits, gold).item(), scores["macro_f1"]

    return fit(network, train, loss, evaluate, system.settings, system.checkpoint)


def _word_loss(logits: Sequence[Tensor], gold: Sequence[np.ndarray]) -> Tensor:
    """Return the cross-entropy a word of logits (words, classes), summed over any stages before them."""
    y = torch.cat(list(logits), dim=-2).float()
    tags = torch.from_numpy(np.concatenate(gold)).to(y.device)
    return torch.stack([nn.functional.cross_entropy(s, tags) for s in y.view(-1, *y.shape[-2:])]).sum()
