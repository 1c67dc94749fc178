"""The three steps of prediction: tokens, logits, links. Training and the explorer take them one at a time."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import torch

from dmon_kit.document import Document, Link
from dmon_kit.errors import InputError
from dmon_kit.relations import decoding
from dmon_kit.relations.cropping import crop
from dmon_kit.relations.encoders import Crop, Prepared
from dmon_kit.relations.model import Logits

if TYPE_CHECKING:
    from dmon_kit.relations.predictor import RelationModel

log = logging.getLogger(__name__)

MAX_UNITS = 500  # time and memory grow with the square
BATCH_CELLS = 4096  # documents are scored together up to this many cells, padding included
_UNUSED = torch.Generator()  # a whole document needs no draw, and must not disturb the global generator


def batches(docs: Iterable[Document]) -> Iterator[list[Document]]:
    """Take from a stream as many documents as are worth scoring together."""
    batch: list[Document] = []
    for doc in docs:
        batch.append(doc)
        if len(batch) == 64 or sum(len(doc.units) ** 2 for doc in batch) >= BATCH_CELLS:
            yield batch
            batch = []
    if batch:
        yield batch


def prepare(model: "RelationModel", docs: Sequence[Document]) -> list[Prepared]:
    """Tokenise `docs`, with a warning if any input is cut."""
    for doc in docs:
        if len(doc.units) > MAX_UNITS:
            raise InputError(
                f"Document {doc.id!r} has {len(doc.units)} units, and the limit is {MAX_UNITS}: time and "
                "memory grow with the square of that number. Split it, for instance by section."
            )
    prepared = [model.network.encoder.prepare(doc) for doc in docs]
    inputs = [tokens for doc in prepared for tokens in doc.sequences]
    if cut := sum(tokens.cut for tokens in inputs):
        log.warning(
            f"{cut:,} of {len(inputs):,} {model.settings.encoder}s are cut to max_tokens = "
            f'{model.network.backbone.limit}; encoder="document" cuts nothing.'
        )
    return prepared


@torch.no_grad()
def logits_of(model: "RelationModel", docs: Sequence[Prepared]) -> list[Logits]:
    """Score whole documents, in batches of like size."""
    model.network.eval()
    empty = {name: torch.zeros(0, 0, len(model.labels)) for name in model.network.towers}
    found = [empty] * len(docs)
    order = sorted((k for k, doc in enumerate(docs) if doc.n), key=lambda k: -docs[k].n)
    while order:
        size = max(1, BATCH_CELLS // docs[order[0]].n ** 2)
        batch, order = order[:size], order[size:]
        logits, _ = model.network([Crop(docs[k], *crop(docs[k].n, None, _UNUSED)) for k in batch])
        for b, k in enumerate(batch):
            found[k] = {name: y[b, : docs[k].n, : docs[k].n].float().cpu() for name, y in logits.items()}
    return found


def link(model: "RelationModel", doc: Document, logits: Logits) -> Document:
    """Return `doc` with the links that its `logits` decode to."""
    p = model.network.decode(logits).softmax(-1).numpy()
    if model.settings.decoding == "vote":
        cells = decoding.likeliest(p)
    else:
        cells = decoding.tree(p) if doc.rooted else decoding.acyclic(p, model.threshold)
    best = p[..., 1:].argmax(-1) + 1
    return replace(
        doc,
        links=[Link(i, j, model.labels[best[i, j]], round(float(p[i, j, best[i, j]]), 4)) for i, j in cells],
    )
