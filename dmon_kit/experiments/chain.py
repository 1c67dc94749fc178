"""The system that goes from raw text to links: one run's segmenter, then another's relation model."""

from collections.abc import Callable

from dmon_kit.common.settings import Flag, Settings, Values, short
from dmon_kit.data.document import Document
from dmon_kit.data.sentences import whole_sentences
from dmon_kit.data.words import as_document, with_units
from dmon_kit.training.system import BuiltIn, Run

ROLES = ("segmenter", "linker")


class ChainSettings(Settings):
    whole_sentences: Flag = None  # round the segmenter's units to sentences before they are linked


class Chain(BuiltIn[ChainSettings]):
    name = "chain"
    title = "Recommended segmenter, then dmon-plus"
    task = "segmentation"
    settings_class = ChainSettings
    parts = ("segmenter", "dmon-plus")

    @classmethod
    def needs(cls, run: Run, ask: Callable[..., Run]) -> tuple[list[Run], Values]:
        segmenter, linker = parts = [ask(name) for name in cls.parts]
        linker.keep_model = True
        return [segmenter, linker], {
            role: {"system": part.system, "revision": part.settings.revision}
            | {name: value for name, value in part.config.items() if name != "seed" and value is not None}
            for role, part in zip(ROLES, parts, strict=True)
        }

    @classmethod
    def columns(cls, config: Values) -> Values:
        segmenter, linker = (short(config[role]["backbone"]) for role in ROLES)
        linker += f", {config['linker']['encoder']} encoder"
        return super().columns(config) | {"segmenter": segmenter, "linker": linker}

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        """Both parts are runs of their own, on these same documents."""
        self.segmenter, linker = self.run.needs
        self._link = linker.model.predict
        found = linker.metrics
        self.notes = {"metrics": {split: {"link_f1_gold_units": found[split]["link_f1"]} for split in found}}

    def predict(self, doc: str | Document) -> Document:
        """The segmenter's record holds the scored documents' units, so its weights are seldom needed."""
        doc = as_document(doc)
        spans = self.segmenter.record.predictions.get(doc.attributes.get("split", ""), {}).get(doc.id)
        doc = self.segmenter.model.predict(doc) if spans is None else with_units(doc, spans)
        return self._link(whole_sentences(doc) if self.settings.whole_sentences else doc)
