"""A model's scores for a whole document, as it reads that document when it predicts."""

import torch

from dmon_kit.data.document import Document
from dmon_kit.dmon.predictor import RelationModel, Scores
from dmon_kit.dmon.settings import check_size
from dmon_kit.ready.model import ReadyLinker

CERTAIN = 50.0  # the logit of "none" in a cell that the model never reads


def scores_of(model: RelationModel, doc: Document) -> Scores:
    """The shipped model reads a passage at a time. Its scores lie in blocks along the diagonal."""
    if not isinstance(model, ReadyLinker) or not doc.units:
        return model.scores_of(model.prepare([doc]))[0]
    check_size([doc])
    passages = list(model.passages(doc))
    parts = model.scores_of(model.prepare(passages))
    unread = torch.zeros(len(doc.units), len(doc.units), len(model.labels))
    unread[..., 0] = CERTAIN
    towers, start = {name: unread.clone() for name in parts[0].towers}, 0
    for passage, part in zip(passages, parts, strict=True):
        block = slice(start, start := start + len(passage.units))
        for name, logits in part.towers.items():
            towers[name][block, block] = logits
    types = [part.types for part in parts if part.types is not None]
    return Scores(towers, torch.cat(types) if types else None)
