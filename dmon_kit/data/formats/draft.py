"""A document in the making. Every reader hands its units and links to this, which checks them."""

from collections.abc import Hashable
from typing import Any

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import NONE, Document, Link, Unit
from dmon_kit.data.formats import limits
from dmon_kit.data.formats.report import Report, show

UNTYPED = "Unit"  # stands for a unit without a label, where a format demands one
RELATED = "related"  # the label of links that have none


class Draft:
    """Takes units in any order under the file's own keys, then links between those keys.

    An annotation tool allows what a document cannot hold, such as two links on one pair. With `from_tool`
    that is left out with a note; in a file that people edit by hand, it is an error.
    """

    def __init__(
        self, id: str, text: str, keys: list[Any], report: Report, *, from_tool: bool = False
    ) -> None:
        if len(text) > limits.CHARACTERS:
            raise InputError(f"the text is over the limit of {limits.CHARACTERS:,} characters. Split it.")
        if len(keys) > limits.UNITS:
            raise InputError(
                f"the document {show(id)} has {len(keys):,} units, over the limit of "
                f"{limits.UNITS:,}. Split it."
            )
        self.id, self.text, self.report, self.from_tool = id, text, report, from_tool
        self.keys = set(keys)  # with broken units, so that a link to one is not a second error
        self.units: dict[Hashable, Unit] = {}
        self.links: dict[tuple[Hashable, Hashable], tuple[str, float | None]] = {}

    def add_unit(
        self,
        key: Hashable,
        start: int,
        end: int,
        label: str | None,
        attributes: dict[str, Any] | None = None,
        confidence: float | None = None,
    ) -> None:
        """Add the unit `text[start:end]`."""
        if key in self.units:
            raise InputError(f"the unit {show(key)} is given twice. Rename one.")
        if self.from_tool and 0 <= start == end <= len(self.text):
            self.report.note(f"the unit {show(key)} is empty, and was left out with its links.")
            return
        if not 0 <= start < end <= len(self.text):
            raise InputError(
                f"the unit {show(key)} spans {start}-{end}, which is empty or outside the "
                f"{len(self.text)} characters of the text. Correct its offsets."
            )
        label = (label or "").strip() or None
        self.units[key] = Unit(start, end, self.text[start:end], label, attributes or {}, confidence)

    def add_link(
        self, source: Hashable, target: Hashable, label: str, confidence: float | None = None
    ) -> None:
        """Add a link. A repeated one counts once, with a note."""
        name, label = f"the link {show(source)} -> {show(target)}", label.strip()
        for key in (source, target):
            if key not in self.keys:
                raise InputError(
                    f"{name} needs a unit {show(key)}, which the document {show(self.id)} does not have. "
                    "Correct or remove the link."
                )
        if self.from_tool and source == target:
            self.report.note(f"{name} joins a unit to itself, and was left out.")
            return
        if self.from_tool and not label:
            self.report.note(f"{name} has no label, and was read as {RELATED!r}.")
            label = RELATED
        if source == target:
            raise InputError(f"{name} joins a unit to itself. Correct or remove it.")
        if not label:
            raise InputError(f"{name} has no label. Give it one, such as 'support'.")
        if label.casefold() == NONE:
            self.report.note(f"{name} has the label {label!r}, which means no link, and was left out.")
        elif (source, target) not in self.links:
            self.links[source, target] = (label, confidence)
        elif (first := self.links[source, target][0]).casefold() == label.casefold():
            self.report.note(f"{name} is given twice and counts once.")
        elif self.from_tool:
            self.report.note(f"{name} is both {show(first)} and {show(label)}, and the first counts.")
        else:
            raise InputError(f"{name} is both {show(first)} and {show(label)}. Keep one.")

    def finish(self, attributes: dict[str, Any] | None = None) -> Document:
        """Return the document: units in reading order, links sorted by source and target."""
        index = {key: i for i, key in enumerate(sorted(self.units, key=lambda key: self.units[key].start))}
        links = [
            Link(index[source], index[target], *rest)
            for (source, target), rest in self.links.items()
            if source in index and target in index
        ]
        links.sort(key=lambda link: (link.source, link.target))
        return Document(self.id, self.text, [self.units[key] for key in index], links, attributes or {})
