"""Systems made of several seeds of another system, each of which is a run of its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from dmon_kit.common.settings import Count, Settings
from dmon_kit.data.document import Document, Link
from dmon_kit.experiments.runs import Run
from dmon_kit.training.system import BuiltIn, Trainer


class EnsembleSettings(Settings):
    """With k members, seed 0 takes the members' seeds 0 to k - 1, seed 1 the next k, and so on."""

    members: Count = 3


@dataclass(repr=False, kw_only=True)
class Averaged(Trainer[EnsembleSettings]):
    """Decodes the mean of the members' probabilities. Where they choose a threshold on dev, so does this."""

    members: Sequence[Run]

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        from dmon_kit.dmon.ensemble import Ensemble

        self._model = Ensemble(run.model for run in self.members)
        first = self.members[0].record
        if "threshold" in first.found and not first.config.get("threshold"):
            self.notes = {"found": {"threshold": self._model.tune(dev).threshold}}


@dataclass(repr=False, kw_only=True)
class Voted(BuiltIn[EnsembleSettings]):
    """Each cell and each unit takes the answer that most members give. "None" wins a tie."""

    members: Sequence[Run]

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        """The members have learnt from these same documents."""

    def predict(self, doc: Document) -> Document:
        links, types = zip(*(_answers(run, doc) for run in self.members), strict=True)
        votes: dict[tuple[int, int], Counter[str]] = {}
        for source, target, label in sorted(link for each in links for link in each):
            votes.setdefault((source, target), Counter())[label] += 1
        size, won = len(self.members), []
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
