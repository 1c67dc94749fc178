"""A document in the making. Every reader hands its units and links to this, which checks them."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.data.document import NONE, RELATED, Document, Link, Unit, label_key
from dmon_kit.data.formats import limits
from dmon_kit.data.formats.report import Report, show

UNTYPED = "Unit"  # stands for a unit without a label, where a format demands one


def joined(pieces: Mapping[Any, str]) -> tuple[str, dict[Any, tuple[int, int]]]:
    """Return the pieces as one text, with a space between them, and the span of each under its key."""
    spans, start = {}, 0
    for key, piece in pieces.items():
        spans[key] = (start, start + len(piece))
        start += len(piece) + 1
    return " ".join(pieces.values()), spans


class Draft:
    """Takes units in any order under the file's own keys, then links between those keys.

    An annotation tool allows what a document cannot hold, such as two links on one pair. With `from_tool`
    that is left out with a note; in a file that people edit by hand, it is an error.
    """

    def __init__(
        self, id: str, text: str, keys: Iterable[Any], report: Report, from_tool: bool = False
    ) -> None:
        self.id, self.text, self.report, self.from_tool = id, text, report, from_tool
        self.keys = set(keys)  # with broken units, so that a link to one is not a second error
        self.units: dict[Hashable, Unit] = {}
        self.links: dict[tuple[Hashable, Hashable], tuple[str, float | None]] = {}
        if len(text) > limits.CHARACTERS:
            raise InputError(f"the text is over the limit of {limits.CHARACTERS:,} characters. Split it.")
        if (n := len(self.keys)) > limits.UNITS:
            raise InputError(f"{show(id)} has {n:,} units, over the limit of {limits.UNITS:,}. Split it.")

    @classmethod
    def of(cls, doc: Document, report: Report) -> "Draft":
        """Return a draft with the units and links of a document, whose lists may have been edited."""
        draft = cls(doc.id, doc.text, range(len(doc.units)), report)
        for i, unit in enumerate(doc.units):
            label, guess = (draft._known(name, "unit type") for name in (unit.label, unit.guess))
            draft.units[i] = replace(unit, label=label, guess=guess)
        for link in doc.links:
            draft.add_link(link.source, link.target, link.label, link.confidence)
        return draft

    def add_unit(
        self,
        key: Hashable,
        span: tuple[int, int],
        label: str | None = None,
        attributes: dict[str, Any] | None = None,
        confidence: float | None = None,
    ) -> None:
        """Add the unit `text[start:end]`."""
        start, end = span
        if key in self.units:
            self.report.error(f"the unit {show(key)} is given twice. Rename one.")
        elif self.from_tool and 0 <= start == end <= len(self.text):
            self.report.note(f"the unit {show(key)} is empty, and was left out with its links.")
        elif not 0 <= start < end <= len(self.text):
            self.report.error(
                f"the unit {show(key)} spans {start}-{end}, which is empty or outside the "
                f"{len(self.text)} characters of the text. Correct its offsets."
            )
        else:
            label = self._known((label or "").strip() or None, "unit type")
            self.units[key] = Unit(start, end, self.text[start:end], label, attributes or {}, confidence)

    def add_link(self, source: Any, target: Any, label: str, confidence: float | None = None) -> None:
        """Add a link. A repeated one counts once, with a note."""
        name, label, report = f"the link {show(source)} -> {show(target)}", label.strip(), self.report
        if self.from_tool and not label:
            report.note(f"{name} has no label, and was read as {RELATED!r}.")
            label = RELATED
        if absent := [key for key in (source, target) if key not in self.keys]:
            report.error(f"{name} needs a unit {show(absent[0])}, which {show(self.id)} lacks. Correct it.")
        elif source == target:
            self._cannot_hold(f"{name} joins a unit to itself", "it was left out", "Correct or remove it")
        elif not label:
            report.error(f"{name} has no label. Give it one, such as 'support'.")
        elif label.casefold() == NONE:
            report.note(f"{name} has the label {label!r}, which means no link, and was left out.")
        elif (source, target) not in self.links:
            self.links[source, target] = (self._known(label, "label"), confidence)
        elif (first := self.links[source, target][0]).casefold() == label.casefold():
            report.note(f"{name} is given twice and counts once.")
        else:
            problem = f"{name} is both {show(first)} and {show(label)}"
            self._cannot_hold(problem, "the first counts", "Keep one")

    def finish(self, attributes: dict[str, Any] | None = None) -> Document:
        """Return the document: units in reading order, links sorted by source and target."""
        index = {key: i for i, key in enumerate(sorted(self.units, key=lambda key: self.units[key].start))}
        kept = (pair for pair in self.links if pair[0] in index and pair[1] in index)
        links = [Link(index[source], index[target], *self.links[source, target]) for source, target in kept]
        links.sort(key=lambda link: (link.source, link.target))
        return Document(self.id, self.text, [self.units[key] for key in index], links, attributes or {})

    def _cannot_hold(self, problem: str, repair: str, cure: str) -> None:
        if self.from_tool:
            self.report.note(f"{problem}, and {repair}.")
        else:
            self.report.error(f"{problem}. {cure}.")

    def _known(self, label: Any, kind: str) -> Any:
        """Return a predicted label as the gold documents spell it."""
        known: Collection[str] | None = self.report.known.get(kind)
        if label is None or known is None or label in known:
            return label
        if not (spellings := [name for name in known if label_key(name) == label_key(label)]):
            cure = f"If the corpus has it and these gold documents do not, pass labels=[{label!r}] (--label)."
            raise InputError(f"{unknown(kind, label, known)} {cure}")
        return spellings[0]
