"""Training a relation model: crops go into the loop, and dev chooses the epoch and the threshold."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dmon_kit.common.settings import THRESHOLDS
from dmon_kit.data.document import Document, types_of
from dmon_kit.data.metrics import matrix, score
from dmon_kit.dmon.cropping import crop
from dmon_kit.dmon.encoders import Crop, Prepared
from dmon_kit.dmon.own_parts import own_crop
from dmon_kit.dmon.predictor import RelationModel
from dmon_kit.dmon.settings import RelationSettings, check_training
from dmon_kit.dmon.structure import Structure
from dmon_kit.dmon.unit_types import UNTYPED, WEIGHT, gold_types, type_loss
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.hardware import find_device
from dmon_kit.training.loop import fit
from dmon_kit.training.start import start_from


class Example(NamedTuple):
    doc: Document
    prepared: Prepared
    gold: Tensor  # (n, n)
    types: Tensor  # (n,)


def train_relations(
    train: Sequence[Document],
    dev: Sequence[Document],
    labels: Sequence[str],
    settings: RelationSettings,
    checkpoint: Path | None = None,
    device: str | None = None,
) -> tuple[RelationModel, dict[str, Any]]:
    """Return the model of the best epoch on `dev`, and what a record keeps of its training."""
    check_training(train, dev, labels)
    torch.manual_seed(settings.seed)
    types = types_of(train) if settings.types else []
    model = RelationModel(Backbone.pretrained(settings), labels, settings, types)
    model.network.voter(
        *torch.zeros(2, 4, 4, len(labels))
    )  # a user's wrong one fails now, not after an epoch
    model.structure = Structure.of(train, settings)
    if settings.start:
        start_from(Path(settings.start), model.network, labels, types)
    model.network.to(find_device(device))
    model.network.backbone.share_frozen_outputs()
    examples, held_out = make_examples(model, train), make_examples(model, dev)

    loss, evaluate = partial(cropped_loss, model), partial(_tune, model, held_out)
    history = fit(model.network, examples, loss, evaluate, settings, checkpoint)
    if has_threshold(model, dev) and not settings.threshold:
        evaluate()  # the threshold of the best epoch, not of the last
    return model, history


def make_examples(model: RelationModel, docs: Sequence[Document]) -> list[Example]:
    """Tokenise the documents that have a cell to learn from."""
    docs = [doc for doc in docs if doc.units]
    prepared = model.prepare(docs)
    model.network.backbone.precompute([tokens for doc in prepared for tokens in doc.sequences])
    return [
        Example(doc, inputs, torch.from_numpy(matrix(doc, model.labels)), gold_types(doc, model.types))
        for doc, inputs in zip(docs, prepared, strict=True)
    ]


def cropped_loss(model: RelationModel, batch: Sequence[Example]) -> Tensor:
    """Draw a fresh crop of each document, before anything is encoded, and return the loss on them."""
    window, shuffle = model.settings.window, model.settings.shuffle
    units = partial(own_crop, model.settings.crop) if model.settings.crop else None
    crops = [Crop(one.prepared, *crop(one.prepared.n, window, None, shuffle, units)) for one in batch]
    logits, types, mask = model.network(crops)
    gold, typed = torch.zeros(mask.shape, dtype=torch.long), torch.full(mask.shape[:2], UNTYPED)
    for b, (example, (_, rows, cols)) in enumerate(zip(batch, crops, strict=True)):
        gold[b, : len(rows), : len(rows)] = example.gold[rows, cols]
        typed[b, : len(rows)] = example.types[rows[:, 0]]
    loss = model.network.loss(logits, gold.to(mask.device), mask)
    if types is None:
        return loss
    return loss + WEIGHT * type_loss(types.flatten(0, 1), typed.flatten().to(mask.device))


def has_threshold(model: RelationModel, docs: Sequence[Document]) -> bool:
    """A tree needs none, since it has as many links as it must."""
    trees = model.structure.shape == "tree" or all(doc.rooted for doc in docs)
    return model.settings.decoding == "structured" and not trees


def _tune(model: RelationModel, dev: Sequence[Example]) -> tuple[float, float]:
    """Give `model` its threshold, the best on dev unless it is set; return the loss and macro-F1 there."""
    docs = [example.doc for example in dev]
    logits = [scores.towers for scores in model.scores_of([example.prepared for example in dev])]
    loss = fmean(
        model.network.loss({name: y[None] for name, y in ys.items()}, gold[None], gold[None] >= 0).item()
        for ys, (_, _, gold, _) in zip(logits, dev, strict=True)
    )
    scores, fixed = {}, model.settings.threshold
    for threshold in [fixed] if fixed else THRESHOLDS if has_threshold(model, docs) else THRESHOLDS[:1]:
        model.threshold = threshold
        scores[threshold] = score(docs, map(model.link, docs, logits))["macro_f1"]
    model.threshold = max(scores, key=scores.__getitem__)
    return loss, scores[model.threshold]
