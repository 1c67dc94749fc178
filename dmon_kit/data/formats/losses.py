"""What a format cannot hold, gathered while writing, and the ids and file names that it allows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from dmon_kit.common.errors import InputError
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

    def leave_out(self, doc: Document, *kinds: str) -> None:
        """Record the loss of each of these kinds of detail that the document has."""
        details: dict[str, list[Any]] = {
            "a document's attributes": [doc.attributes],
            "a unit's attributes": [unit.attributes for unit in doc.units],
            "a unit's type": [unit.label for unit in doc.units],
            "a confidence": [
                part.confidence is not None for parts in (doc.units, doc.links) for part in parts
            ],
        }
        for kind in kinds:
            for _ in filter(None, details[kind]):
                self.add(f"{kind}: left out", doc)

    def describe(self, format: str) -> list[str]:
        """Return a sentence for each kind of loss."""
        return [
            f"{format} cannot hold {what} ({count} in all, first in {show(self._first[what])})."
            for what, count in self._counts.items()
        ]


def file_for_each(
    docs: Iterable[Document], path: Path, suffix: str, losses: Losses
) -> Iterator[tuple[Document, Path]]:
    """Yield each document with its file in the folder `path`. A path with that suffix is the one file."""
    if path.suffix.lower() == suffix != ".ann":  # brat always needs a folder, for its second file
        remaining = iter(docs)
        if (doc := next(remaining, None)) is None or next(remaining, None):
            raise InputError(f"{path.name} holds exactly one document. Leave out {suffix} to get a folder.")
        if doc.id != path.name.partition(".")[0]:
            losses.add("a document's id: the file's name stands for it", doc)
        yield doc, path
        return
    path.mkdir()
    for doc in docs:
        name = re.sub(r"[^\w ()+,=@-]", "_", doc.id).encode()[:200].decode(errors="ignore")
        if re.fullmatch(r"(?i)readme|licen[cs]e", name):  # reading passes over such a file
            name += "_"
        yield doc, path / f"{losses.unique_id(doc, name)}{suffix}"
