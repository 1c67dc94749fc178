"""Systems made of several seeds of another system, each of which is a run of its own."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

from dmon_kit.baselines.resarg import ResAttArgSystem
from dmon_kit.common.settings import Count, Settings, Values
from dmon_kit.data.document import Document, Link
from dmon_kit.training.system import SYSTEMS, BuiltIn, Run, Trainer


class EnsembleSettings(Settings):
    """With k members, seed 0 takes the members' seeds 0 to k - 1, seed 1 the next k, and so on."""

    members: Count = 3


class OfSeeds(BuiltIn[EnsembleSettings]):
    in_title = ("members",)
    settings_class = EnsembleSettings
    seeded = False
    uses_weights: ClassVar[bool] = False  # of its members, and not only their records

    @classmethod
    def needs(cls, run: Run, ask: Callable[..., Run]) -> tuple[list[Run], Values]:
        """An ensemble's inputs are its members', but for their seeds."""
        size = run.config["members"]
        members = [ask(cls.parts[0], seed=run.settings.seed * size + k) for k in range(size)]
        for member in members:
            member.keep_model = cls.uses_weights
        inputs = {name: value for name, value in members[0].config.items() if name != "seed"}
        return members, inputs | {"revision": members[0].settings.revision}

    @classmethod
    def columns(cls, config: Values) -> Values:
        return SYSTEMS[cls.parts[0]].columns(config)


class Averaged(OfSeeds, Trainer):
    """Decodes the mean of the members' probabilities. Where they choose a threshold on dev, so does this."""

    name = "dmon-plus-ensemble"
    title = "dmon-plus-ensemble ({members} members)"
    parts = ("dmon-plus",)
    uses_weights = True

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        from dmon_kit.dmon.ensemble import Ensemble

        self._model = Ensemble(run.model for run in self.run.needs)
        first = self.run.needs[0].record
        if "threshold" in first.found and not first.config.get("threshold"):
            self.notes = {"found": {"threshold": self._model.tune(dev).threshold}}


class Voted(OfSeeds):
    """Each cell and each unit takes the answer that most members give. "None" wins a tie."""

    name = "resattarg-ensemble"
    title = "RESATTARG ensemble ({members} members)"
    parts = ("resattarg",)
    defining: ClassVar[Values] = {"members": 10}

    @classmethod
    def title_of(cls, config: Values) -> str:
        return super().title_of(config) + ResAttArgSystem.stand_ins(config)

    def predict(self, doc: Document) -> Document:
        links, types = zip(*(_answers(run, doc) for run in self.run.needs), strict=True)
        votes: dict[tuple[int, int], Counter[str]] = {}
        for source, target, label in sorted(link for each in links for link in each):
            votes.setdefault((source, target), Counter())[label] += 1
        size, won = len(self.run.needs), []
        for cell, labels in votes.items():
            label, count = labels.most_common(1)[0]
            if count > size - labels.total():
                won.append(Link(*cell, label, count / size))
        units = [
            replace(unit, label=Counter(given).most_common(1)[0][0])
            for unit, *given in zip(doc.units, *types, strict=True)
        ]
        return replace(doc, units=units, links=won)


def _answers(run: Run, doc: Document) -> tuple[list[list[Any]], list[str | None]]:
    """A member's record holds its links and types for the scored documents, so they need no weights."""
    split, record = doc.attributes.get("split", ""), run.record
    if doc.id in record.predictions.get(split, {}):
        given = [unit.label for unit in doc.units]
        return record.predictions[split][doc.id], record.types.get(split, {}).get(doc.id, given)
    found = run.model.predict(doc)
    return [[k.source, k.target, k.label] for k in found.links], [unit.label for unit in found.units]
