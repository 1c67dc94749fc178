"""A relation model as its users hold it: documents in, documents with links out."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch

from dmon_kit import saving
from dmon_kit.backbone import Backbone
from dmon_kit.document import Document, Link
from dmon_kit.errors import InputError
from dmon_kit.relations import decoding
from dmon_kit.relations.baselines import BiaffineEncoder, ContextEncoder
from dmon_kit.relations.cropping import crop
from dmon_kit.relations.encoders import Crop, DocumentEncoder, Encoder, PairEncoder, Prepared, UnitEncoder
from dmon_kit.relations.model import DMON, Logits
from dmon_kit.relations.settings import RelationSettings

log = logging.getLogger(__name__)

ENCODERS: dict[str, type[Encoder]] = {
    "pair": PairEncoder,
    "unit": UnitEncoder,
    "document": DocumentEncoder,
    "context": ContextEncoder,
    "biaffine": BiaffineEncoder,
}
MAX_UNITS = 500  # time and memory grow with the square
BATCH_CELLS = 4096  # documents are scored together up to this many cells, padding included


class RelationModel:
    """Predicts which units of a document support or attack which."""

    def __init__(self, backbone: Backbone, labels: Sequence[str], settings: RelationSettings) -> None:
        self.labels, self.settings = list(labels), settings
        self.network = DMON(ENCODERS[settings.encoder](backbone, settings), len(labels), settings).eval()
        self.threshold = 0.5  # of structured decoding; training chooses it on dev

    def predict(self, doc: Document) -> Document:
        """Return `doc` with predicted links, each with its confidence, in place of any that it had."""
        if not isinstance(doc, Document):
            raise InputError(
                "predict takes one Document. Use predict_many for several, and mine for raw text."
            )
        return next(self.predict_many([doc]))

    def predict_many(self, docs: Iterable[Document]) -> Iterator[Document]:
        """Yield the predictions for `docs` in order, reading only a batch ahead."""
        for batch in _batches(docs):
            for doc, logits in zip(batch, self._logits(self._prepare(batch)), strict=True):
                yield self._link(doc, logits)

    def logits(self, doc: Document) -> Logits:
        """Return (n, n, labels) from each tower, "head" and "tail"; without towers, from "cell"."""
        return self._logits(self._prepare([doc]))[0]

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write a folder that `dmon_kit.load` opens anywhere, without the network."""
        config = {
            "task": "relations",
            "labels": self.labels,
            "threshold": self.threshold,
            "settings": self.settings.model_dump(),
        }
        with saving.saving(Path(folder), self.network, config, overwrite=overwrite) as draft:
            self.network.backbone.describe(draft / "backbone")

    @classmethod
    def _restore(cls, folder: Path, config: dict[str, Any]) -> Self:
        settings = RelationSettings(**config["settings"])
        model = cls(Backbone.blank(folder / "backbone", settings), config["labels"], settings)
        model.threshold = float(config["threshold"])
        saving.read_weights(folder, model.network)
        return model

    def _prepare(self, docs: Sequence[Document]) -> list[Prepared]:
        for doc in docs:
            if len(doc.units) > MAX_UNITS:
                raise InputError(
                    f"Document {doc.id!r} has {len(doc.units)} units, and the limit is {MAX_UNITS}: time and "
                    "memory grow with the square of that number. Split it, for instance by section."
                )
        prepared = [self.network.encoder.prepare(doc) for doc in docs]
        inputs = [tokens for doc in prepared for tokens in doc.sequences]
        if cut := sum(tokens.cut for tokens in inputs):
            log.warning(
                f"{cut:,} of {len(inputs):,} {self.settings.encoder}s are cut to max_tokens = "
                f'{self.network.backbone.limit}; encoder="document" cuts nothing.'
            )
        return prepared

    @torch.no_grad()
    def _logits(self, docs: Sequence[Prepared]) -> list[Logits]:
        """Score whole documents, in batches of like size."""
        self.network.eval()
        empty = {name: torch.zeros(0, 0, len(self.labels)) for name in self.network.towers}
        found = [empty] * len(docs)
        order = sorted((k for k, doc in enumerate(docs) if doc.n), key=lambda k: -docs[k].n)
        while order:
            size = max(1, BATCH_CELLS // docs[order[0]].n ** 2)
            batch, order = order[:size], order[size:]
            logits, _ = self.network([Crop(docs[k], *crop(docs[k].n, None, _UNUSED)) for k in batch])
            for b, k in enumerate(batch):
                found[k] = {name: y[b, : docs[k].n, : docs[k].n].float().cpu() for name, y in logits.items()}
        return found

    def _link(self, doc: Document, logits: Logits) -> Document:
        p = self.network.decode(logits).softmax(-1).numpy()
        if self.settings.decoding == "vote":
            cells = decoding.likeliest(p)
        else:
            cells = decoding.tree(p) if doc.rooted else decoding.acyclic(p, self.threshold)
        best = p[..., 1:].argmax(-1) + 1
        return replace(
            doc,
            links=[
                Link(i, j, self.labels[best[i, j]], round(float(p[i, j, best[i, j]]), 4)) for i, j in cells
            ],
        )

    def __repr__(self) -> str:
        return f"<RelationModel {self.settings.encoder} encoder on {self.settings.backbone}: {self.labels}>"


_UNUSED = torch.Generator()  # a whole document needs no draw, and must not disturb the global generator


def _batches(docs: Iterable[Document]) -> Iterator[list[Document]]:
    batch: list[Document] = []
    for doc in docs:
        batch.append(doc)
        if len(batch) == 64 or sum(len(doc.units) ** 2 for doc in batch) >= BATCH_CELLS:
            yield batch
            batch = []
    if batch:
        yield batch
