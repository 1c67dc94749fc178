"""The system that goes from raw text to links: one run's segmenter, then another's relation model."""

from dataclasses import dataclass

from dmon_kit.common.settings import Settings
from dmon_kit.data.document import Document
from dmon_kit.data.sentences import whole_sentences
from dmon_kit.data.words import as_document, with_units
from dmon_kit.experiments.runs import Run
from dmon_kit.training.system import BuiltIn


class ChainSettings(Settings):
    whole_sentences: bool | None = None  # round the segmenter's units to sentences before they are linked


@dataclass(repr=False, kw_only=True)
class Chain(BuiltIn[ChainSettings]):
    segmenter: Run
    linker: Run

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        """Both parts are runs of their own, on these same documents."""
        self._link = self.linker.model.predict
        found = self.linker.metrics
        self.notes = {"metrics": {split: {"link_f1_gold_units": found[split]["link_f1"]} for split in found}}

    def predict(self, doc: str | Document) -> Document:
        """The segmenter's record holds the scored documents' units, so its weights are seldom needed."""
        doc = as_document(doc)
        spans = self.segmenter.record.predictions.get(doc.attributes.get("split", ""), {}).get(doc.id)
        doc = self.segmenter.model.predict(doc) if spans is None else with_units(doc, spans)
        return self._link(whole_sentences(doc) if self.settings.whole_sentences else doc)
