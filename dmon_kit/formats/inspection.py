"""Counting what a path holds, and listing every problem in it."""

import os
from collections import Counter
from dataclasses import dataclass

from dmon_kit.formats.reading import find, unify_labels
from dmon_kit.formats.report import Report


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found. The counts cover what could be read; `str()` is for people."""

    path: str
    formats: dict[str, int]  # format -> documents
    documents: int
    units: int
    links: int
    longest: int  # the most units in one document
    unit_types: dict[str, int]
    link_labels: dict[str, int]
    errors: list[str]  # each would stop `read`
    notes: list[str]  # what `read` repairs or leaves out

    @property
    def ok(self) -> bool:
        """Whether `read` accepts the path."""
        return not self.errors

    def __str__(self) -> str:
        lines = [
            self.path,
            f"  documents  {self.documents:,}{_listed(self.formats)}",
            f"  units      {self.units:,}{_listed(self.unit_types)}, at most {self.longest:,} a document",
            f"  links      {self.links:,}{_listed(self.link_labels)}",
        ]
        for title, problems in (("Errors", self.errors), ("Notes", self.notes)):
            if problems:
                lines += ["", f"{title} ({len(problems):,}):", *(f"  {problem}" for problem in problems)]
        if not self.errors and not self.notes:
            lines += ["", "No problems found."]
        return "\n".join("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)


def _listed(counts: dict[str, int]) -> str:
    return f" ({', '.join(f'{name}: {count:,}' for name, count in counts.items())})" if counts else ""


def inspect(path: str | os.PathLike[str]) -> Inspection:
    """Read a file, folder or zip to its end, whatever is wrong with it, and say what it holds."""
    report = Report(strict=False)
    found = list(find(path, report))
    docs = unify_labels([doc for doc, _, _ in found], report)
    return Inspection(
        path=str(path),
        formats=dict(Counter(format for _, _, format in found)),
        documents=len(docs),
        units=sum(len(doc.units) for doc in docs),
        links=sum(len(doc.links) for doc in docs),
        longest=max((len(doc.units) for doc in docs), default=0),
        unit_types=dict(
            Counter(unit.label for doc in docs for unit in doc.units if unit.label).most_common()
        ),
        link_labels=dict(Counter(link.label for doc in docs for link in doc.links).most_common()),
        errors=report.errors,
        notes=report.notes,
    )
