"""Counting what a path holds, and listing every problem in it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from dmon_kit.data.formats.reading import Source, find, name_of, unify_labels
from dmon_kit.data.formats.report import Report, grouped
from dmon_kit.data.formats.selection import Choices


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
    files: dict[str, str]  # file -> the format that it was taken for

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
        for format in dict.fromkeys(self.files.values()):
            files = [file for file, taken_for in self.files.items() if taken_for == format]
            rest = [f"  ... and {len(files) - 10:,} more."] if files[10:] else []
            lines += ["", f"Read as {format} ({len(files):,}):", *(f"  {file}" for file in files[:10]), *rest]
        for title, problems in (("Errors", self.errors), ("Notes", self.notes)):
            if problems:
                lines += ["", f"{title} ({len(problems):,}):", *(f"  {line}" for line in grouped(problems))]
        if not self.errors and not self.notes:
            lines += ["", "No problems found."]
        return "\n".join("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)


def _listed(counts: dict[str, int]) -> str:
    shown = [f"{name}: {count:,}" for name, count in counts.items()]
    rest = [f"and {len(shown) - 40:,} more"] if shown[40:] else []
    return f" ({', '.join(shown[:40] + rest)})" if counts else ""


def inspect(path: Source, format: str | None = None, **options: Any) -> Inspection:
    """Read a path to its end as `read` would with these options, whatever is wrong, and say what it holds."""
    report = Report(strict=False)
    found = list(find(path, report, Choices(format, **options)))
    docs = unify_labels([doc for doc, _, _ in found], report)
    return Inspection(
        path=name_of(path),
        formats=dict(Counter(report.formats[str(file)] for _, file, _ in found)),
        documents=len(docs),
        units=sum(len(doc.units) for doc in docs),
        links=sum(len(doc.links) for doc in docs),
        longest=max((len(doc.units) for doc in docs), default=0),
        unit_types=dict(Counter(u.label for doc in docs for u in doc.units if u.label).most_common()),
        link_labels=dict(Counter(link.label for doc in docs for link in doc.links).most_common()),
        errors=report.errors,
        notes=report.notes,
        files=report.formats,
    )
