"""A relation model as its users hold it: documents in, documents with links out.

Training and the explorer take the steps of prediction one at a time: `prepare`, `logits_of` and `link`.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from dmon_kit import saving
from dmon_kit.backbone import Backbone
from dmon_kit.document import Document, Link
from dmon_kit.errors import InputError
from dmon_kit.own_code import OwnCode
from dmon_kit.relations import decoding
from dmon_kit.relations.cropping import crop
from dmon_kit.relations.encoders import Crop, DocumentEncoder, Encoder, PairEncoder, Prepared, UnitEncoder
from dmon_kit.relations.model import DMON, Logits
from dmon_kit.relations.settings import RelationSettings

log = logging.getLogger(__name__)

Encoders = Mapping[str, type[Encoder]]
ENCODERS: dict[str, type[Encoder]] = {"pair": PairEncoder, "unit": UnitEncoder, "document": DocumentEncoder}
MAX_UNITS = 500  # time and memory grow with the square
BATCH_CELLS = 4096  # documents are scored together up to this many cells, padding included
_UNUSED = torch.Generator()  # a whole document needs no draw, and must not disturb the global generator


class RelationModel:
    """Predicts which units of a document support or attack which."""

    def __init__(
        self,
        backbone: Backbone,
        labels: Sequence[str],
        settings: RelationSettings,
        encoders: Encoders = ENCODERS,
    ) -> None:
        self.labels, self.settings = list(labels), settings
        name = settings.encoder
        encoder = name.value if isinstance(name, OwnCode) else encoders[name]
        self.network = DMON(encoder(backbone, settings), len(labels), settings).eval()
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
            yield from map(self.link, batch, self.logits_of(self.prepare(batch)))

    def logits(self, doc: Document) -> Logits:
        """Return (n, n, labels) from each tower, "head" and "tail"; without towers, from "cell"."""
        return self.logits_of(self.prepare([doc]))[0]

    def prepare(self, docs: Sequence[Document]) -> list[Prepared]:
        """Tokenise `docs`, with a warning if any input is cut. No encoder sees their links or types."""
        for doc in docs:
            if len(doc.units) > MAX_UNITS:
                raise InputError(
                    f"Document {doc.id!r} has {len(doc.units)} units, and the limit is {MAX_UNITS}: time and "
                    "memory grow with the square of that number. Split it, for instance by section."
                )
        prepared = [self.network.encoder.prepare(doc.without_answers()) for doc in docs]
        inputs = [tokens for doc in prepared for tokens in doc.sequences]
        if cut := sum(tokens.cut for tokens in inputs):
            log.warning(
                f"{cut:,} of {len(inputs):,} {self.network.encoder.reads}s are cut to max_tokens = "
                f'{self.network.backbone.limit}; encoder="document" cuts nothing.'
            )
        return prepared

    @torch.no_grad()
    def logits_of(self, docs: Sequence[Prepared]) -> list[Logits]:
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

    def link(self, doc: Document, logits: Logits) -> Document:
        """Return `doc` with the links that its `logits` decode to."""
        p = self.network.decode(logits).softmax(-1).numpy()
        if self.settings.decoding == "vote":
            cells = decoding.likeliest(p)
        else:
            cells = decoding.tree(p) if doc.rooted else decoding.acyclic(p, self.threshold)
        best = p[..., 1:].argmax(-1) + 1
        links = [Link(i, j, self.labels[best[i, j]], round(float(p[i, j, best[i, j]]), 4)) for i, j in cells]
        return replace(doc, links=links)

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
