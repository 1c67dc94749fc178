"""A relation model as its users hold it: documents in, documents with links out."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from dmon_kit import saving
from dmon_kit.backbone import Backbone
from dmon_kit.document import Document
from dmon_kit.errors import InputError
from dmon_kit.relations import steps
from dmon_kit.relations.baselines import BiaffineEncoder, ContextEncoder
from dmon_kit.relations.encoders import DocumentEncoder, Encoder, PairEncoder, UnitEncoder
from dmon_kit.relations.model import DMON, Logits
from dmon_kit.relations.settings import RelationSettings

ENCODERS: dict[str, type[Encoder]] = {
    "pair": PairEncoder,
    "unit": UnitEncoder,
    "document": DocumentEncoder,
    "context": ContextEncoder,
    "biaffine": BiaffineEncoder,
}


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
        for batch in steps.batches(docs):
            for doc, logits in zip(batch, steps.logits_of(self, steps.prepare(self, batch)), strict=True):
                yield steps.link(self, doc, logits)

    def logits(self, doc: Document) -> Logits:
        """Return (n, n, labels) from each tower, "head" and "tail"; without towers, from "cell"."""
        return steps.logits_of(self, steps.prepare(self, [doc]))[0]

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

    def __repr__(self) -> str:
        return f"<RelationModel {self.settings.encoder} encoder on {self.settings.backbone}: {self.labels}>"
