"""A relation model as its users hold it: documents in, documents with links out.

Training and the explorer take the steps of prediction one at a time: `prepare`, `scores_of` and `decode`.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from dmon_kit.common.errors import InputError
from dmon_kit.common.own_code import OwnCode
from dmon_kit.data.document import Document
from dmon_kit.dmon import decoding
from dmon_kit.dmon.answers import with_links, with_types
from dmon_kit.dmon.context_encoders import BiaffineEncoder, ContextEncoder
from dmon_kit.dmon.cropping import crop
from dmon_kit.dmon.encoders import Crop, DocumentEncoder, Encoder, PairEncoder, Prepared, UnitEncoder
from dmon_kit.dmon.model import DMON, Logits
from dmon_kit.dmon.settings import RelationSettings, check_size
from dmon_kit.dmon.structure import Structure
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.resources import on_free_cores
from dmon_kit.training.saving import Savable

log = logging.getLogger(__name__)

ENCODERS: dict[str, type[Encoder]] = {
    "pair": PairEncoder,
    "unit": UnitEncoder,
    "document": DocumentEncoder,
    "context": ContextEncoder,
    "biaffine": BiaffineEncoder,
}
BATCH_CELLS = 4096  # documents are scored together up to this many cells, padding included
ALIKE = 0.85  # a batch's smallest document has this share of the largest's units, so few cells are padding
_UNUSED = torch.Generator()  # a whole document needs no draw, and must not disturb the global generator


class Scores(NamedTuple):
    """The network's output for one document."""

    towers: Logits  # (n, n, labels) from each
    types: Tensor | None  # (n, types)


class RelationModel(Savable):
    """Predicts which units of a document support or attack which and, if it learnt them, their types."""

    def __init__(
        self,
        backbone: Backbone,
        labels: Sequence[str],
        settings: RelationSettings,
        types: Sequence[str] = (),
    ) -> None:
        self.labels, self.types, self.settings = list(labels), list(types), settings
        name = settings.encoder
        encoder = name.value if isinstance(name, OwnCode) else ENCODERS[name]
        self.network = DMON(encoder(backbone, settings), len(labels), settings, len(types)).eval()
        self.structure, self.threshold = Structure(), 0.5  # of structured decoding; training chooses both

    def predict(self, doc: Document, *, types: bool = False) -> Document:
        """Return `doc` with predicted links, each with its confidence, in place of any that it had.

        A model that learnt unit types gives one to each unit that has none, and with `types` to every unit.
        """
        if not isinstance(doc, Document):
            raise InputError(
                "predict takes one Document. Use predict_many for several, and mine for raw text."
            )
        return next(self.predict_many([doc], types=types))

    def predict_many(self, docs: Iterable[Document], *, types: bool = False) -> Iterator[Document]:
        """Yield the predictions for `docs` in order, reading only a batch ahead."""
        if types and not self.types:
            raise InputError("This model learnt no unit types. Train one with types=True, or leave that out.")
        for batch in _batches(docs):
            for doc, scores in zip(batch, self.scores_of(self.prepare(batch)), strict=True):
                yield self.decode(doc, scores, types=types)

    def logits(self, doc: Document) -> Logits:
        """Return (n, n, labels) from each tower, "head" and "tail"; without towers, from "cell"."""
        return self.scores_of(self.prepare([doc]))[0].towers

    def probabilities(self, doc: Document) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the probabilities (n, n, labels) after the vote, and those (n, types) of any unit types."""
        towers, types = self.scores_of(self.prepare([doc]))[0]
        cells = self.network.decode(towers).softmax(-1).numpy()
        return cells, None if types is None else types.softmax(-1).numpy()

    def confidences(self, p: np.ndarray, kind: str) -> np.ndarray:
        """Return what to report for probabilities of "links" or "types". A calibrated model overrides it."""
        return p

    def prepare(self, docs: Sequence[Document]) -> list[Prepared]:
        """Tokenise `docs`, with a warning if any input is cut. No encoder sees their links or types."""
        check_size(docs)
        prepared = [self.network.encoder.prepare(doc.without_answers()) for doc in docs]
        inputs = [tokens for doc in prepared for tokens in doc.sequences]
        if cut := sum(tokens.cut for tokens in inputs):
            log.warning(
                f"{cut:,} of {len(inputs):,} {self.network.encoder.reads}s are cut to max_tokens = "
                f'{self.network.backbone.limit}; encoder="document" cuts nothing.'
            )
        return prepared

    @torch.no_grad()
    def scores_of(self, docs: Sequence[Prepared]) -> list[Scores]:
        """Score whole documents, in batches of like size."""
        self.network.eval()
        empty = {name: torch.zeros(0, 0, len(self.labels)) for name in self.network.towers}
        found = [Scores(empty, None)] * len(docs)
        order = sorted((k for k, doc in enumerate(docs) if doc.n), key=lambda k: -docs[k].n)
        while order:
            largest = docs[order[0]].n
            alike = sum(docs[k].n >= ALIKE * largest for k in order)
            size = min(alike, max(1, BATCH_CELLS // largest**2))
            batch, order = order[:size], order[size:]
            whole = [Crop(docs[k], *crop(docs[k].n, None, _UNUSED)) for k in batch]
            with on_free_cores():
                logits, types, _ = self.network(whole)
            for b, k in enumerate(batch):
                n = docs[k].n
                towers = {name: y[b, :n, :n].float().cpu() for name, y in logits.items()}
                found[k] = Scores(towers, None if types is None else types[b, :n].float().cpu())
        return found

    def decode(self, doc: Document, scores: Scores, *, types: bool = False) -> Document:
        """Return `doc` with the links and the unit types that its `scores` decode to."""
        if scores.types is not None:
            confidences = self.confidences(scores.types.softmax(-1).numpy(), "types")
            doc = with_types(doc, confidences, self.types, every=types)
        return self.link(doc, scores.towers)

    def link(self, doc: Document, logits: Logits) -> Document:
        """Return `doc` with the links that its `logits` decode to."""
        p = self.network.decode(logits).softmax(-1).numpy()
        return with_links(doc, self.confidences(p, "links"), self.cells(doc, p, self.threshold), self.labels)

    def cells(self, doc: Document, p: np.ndarray, threshold: float) -> decoding.Cells:
        """Return the cells that hold a link, given their probabilities (n, n, labels)."""
        if self.settings.decoding == "vote":
            return decoding.likeliest(p)
        return self.structure.cells(doc, p, threshold)

    @property
    def config(self) -> dict[str, Any]:
        return {
            "task": "relations",
            "labels": self.labels,
            "types": self.types,
            "structure": asdict(self.structure),
            "threshold": self.threshold,
            "settings": self.settings.model_dump(),
        }

    def __repr__(self) -> str:
        return f"<RelationModel {self.settings.encoder} encoder on {self.settings.backbone}: {self.labels}>"


def _batches(docs: Iterable[Document]) -> Iterator[list[Document]]:
    """Take from a stream as many documents as are worth scoring together."""
    batch: list[Document] = []
    for doc in docs:
        batch.append(doc)
        if len(batch) == 64 or sum(len(doc.units) ** 2 for doc in batch) >= BATCH_CELLS:
            yield batch
            batch = []
    if batch:
        yield batch
