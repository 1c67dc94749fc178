"""What a format cannot hold, gathered while writing."""

from collections import Counter

from dmon_kit.data.document import Document, Unit
from dmon_kit.data.formats.draft import UNTYPED
from dmon_kit.data.formats.report import show


class Losses:
    """Counts each kind of loss, and remembers the first document that suffered it."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}
        self._ids: set[str] = set()

    def add(self, what: str, doc: Document) -> None:
        """Record that the format cannot hold `what`, a phrase that also says what became of it."""
        self._counts[what] += 1
        self._first.setdefault(what, doc.id)

    def unique_id(self, doc: Document, allowed: str) -> str:
        """Return `allowed`, the format's spelling of the id, numbered if another document has it."""
        name, number = allowed or "document", len(self._ids)
        while name.casefold() in self._ids:  # some file systems ignore case
            name, number = f"{allowed}-{number + 1}", number + 1
        self._ids.add(name.casefold())
        if name != doc.id:
            self.add("ids that repeat or have special characters: renamed", doc)
        return name

    def unit_type(self, doc: Document, unit: Unit) -> str:
        """Return the unit's label, for a format in which every unit must have one."""
        if unit.label == UNTYPED:
            self.add(f"the unit type {UNTYPED!r}: it reads back as no type", doc)
        return unit.label or UNTYPED

    def confidences(self, doc: Document) -> None:
        """Record the document's confidences as lost."""
        for kind, parts in (("unit", doc.units), ("link", doc.links)):
            for part in parts:
                if part.confidence is not None:
                    self.add(f"a {kind}'s confidence: left out", doc)

    def attributes(self, doc: Document, *, of_units: bool = False, of_document: bool = False) -> None:
        """Record attributes as lost."""
        if of_document and doc.attributes:
            self.add("a document's attributes: left out", doc)
        for unit in doc.units if of_units else ():
            if unit.attributes:
                self.add("a unit's attributes: left out", doc)

    def describe(self, format: str) -> list[str]:
        """Return a sentence for each kind of loss."""
        return [
            f"{format} cannot hold {what} ({count} in all, first in {show(self._first[what])})."
            for what, count in self._counts.items()
        ]
