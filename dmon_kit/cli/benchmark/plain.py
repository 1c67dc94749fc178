"""DMON as one would first write it from the paper: the yardstick for speed, and for correctness in tests.

It runs in fp32, tokenises at every step, pads the pairs to the document's longest, applies the towers a row
at a time, and takes one document a step. It borrows the weights of a `RelationModel` and none of its code.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from dmon_kit.data.document import Document
from dmon_kit.data.metrics import matrix
from dmon_kit.dmon.predictor import RelationModel
from dmon_kit.training.kernels import REPLACEMENTS


def with_torch_layers(model: RelationModel) -> RelationModel:
    """Take the kit's faster layers out of `model` again."""
    own = {fast: usual for usual, fast in REPLACEMENTS.items()}
    for module in model.network.modules():
        module.__class__ = own.get(type(module), type(module))
    return model


def logits(model: RelationModel, doc: Document) -> tuple[Tensor, Tensor]:
    """Return the head and the tail tower's logits, each (n, n, labels)."""
    backbone, towers, n = model.network.backbone, model.network.towers, len(doc.units)
    pairs = [(head.text, tail.text) for head in doc.units for tail in doc.units]
    inputs = backbone.tokenizer(pairs, padding=True, truncation=True, max_length=128, return_tensors="pt")
    states = backbone.transformer(**inputs.to(backbone.device)).last_hidden_state
    mask = inputs["attention_mask"][..., None]
    H = ((states * mask).sum(1) / mask.sum(1)).view(n, n, -1)
    head = torch.stack([_line(towers["head"], H[i]) for i in range(n)])
    tail = torch.stack([_line(towers["tail"], H[:, j]) for j in range(n)], 1)
    return head, tail


def loss(model: RelationModel, doc: Document) -> Tensor:
    head, tail = logits(model, doc)
    gold = torch.from_numpy(matrix(doc, model.labels)).flatten().to(head.device)
    return 0.5 * F.cross_entropy(head.flatten(0, 1), gold) + 0.5 * F.cross_entropy(tail.flatten(0, 1), gold)


@torch.no_grad()
def predict(model: RelationModel, doc: Document) -> list[list[int]]:
    """Return the voter's label for each cell."""
    head, tail = (y.softmax(-1).topk(2) for y in logits(model, doc))
    head_wins = head.values[..., 0] - head.values[..., 1] >= tail.values[..., 0] - tail.values[..., 1]
    return torch.where(head_wins, head.indices[..., 0], tail.indices[..., 0]).tolist()


def _line(tower: Any, cells: Tensor) -> Tensor:
    f, h = tower.context.f, cells.T[None]
    first = torch.cat([f[0](h).relu(), f[1](h).relu()], 1)
    second = torch.cat([f[2](first).relu(), f[3](first).relu()], 1)
    return tower.classifier((f[4](second) + h)[0].T)
