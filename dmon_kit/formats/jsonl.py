"""The kit's JSON Lines: one document a line. The only format that holds everything."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from dmon_kit.document import Document
from dmon_kit.errors import InputError
from dmon_kit.formats import records
from dmon_kit.formats.draft import Draft
from dmon_kit.formats.losses import Losses
from dmon_kit.formats.report import NoDocumentsError, Report, show
from dmon_kit.formats.source import File

FORMAT = 1


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


class _Unit(_Record):
    start: int
    end: int
    text: str | None = None  # never written; checked if given
    label: str | None = None
    attributes: dict[str, Any] | None = None


class _Link(_Record):
    source: int
    target: int
    label: str
    confidence: FiniteFloat | None = None


class _Document(_Record):
    format: int = Field(FORMAT, ge=1, le=FORMAT)
    id: int | str
    text: str
    units: list[_Unit] | None = None
    links: list[_Link] | None = None
    attributes: dict[str, Any] | None = None


def read(file: File, report: Report) -> Iterator[Document]:
    """Yield the documents line by line. One JSON array of them, or one indented document, works too."""
    first = next((line.strip() for line in file.lines() if line.strip()), "")
    if file.path.suffix.lower() == ".json" and not any('"text"' in line for line in file.lines()):
        raise NoDocumentsError('holds no record with a "text".')
    if first == "{" or first.startswith("["):
        value = records.parse("".join(file.lines()))
        for number, record in enumerate(value if isinstance(value, list) else [value], 1):
            with report.at(f"{file}, record {number}"):
                yield _document(record, report)
        return
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            with report.at(file, number):
                yield _document(records.parse(line.strip()), report)


def _document(value: Any, report: Report) -> Document:
    number = value.get("format") if isinstance(value, dict) else None
    if isinstance(number, int | float) and number > FORMAT:  # first, since its keys may be other ones
        raise InputError(f"has format {show(number)}; this kit reads format {FORMAT}. Update the kit.")
    record = records.validate(_Document, value)
    units, links = record.units or [], record.links or []
    if extra := {key for part in (record, *units, *links) for key in part.model_extra or ()}:
        report.note(f'the unknown keys {show(sorted(extra))} were left out. Your own go under "attributes".')
    draft = Draft(str(record.id), record.text, list(range(len(units))), report)
    for i, unit in enumerate(units):
        with report.at(report.place):
            if unit.text not in (None, record.text[unit.start : unit.end]):
                raise InputError(f"the unit {i} differs from the text at its offsets. Correct them.")
            draft.add_unit(i, unit.start, unit.end, unit.label, unit.attributes)
    for link in links:
        with report.at(report.place):
            draft.add_link(link.source, link.target, link.label, link.confidence)
    return draft.finish(record.attributes)


def write(docs: Iterable[Document], path: Path, losses: Losses) -> None:
    """Write one document a line."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        for doc in docs:
            units = [_given(vars(unit) | {"text": None}) for unit in doc.units]
            links = [_given(vars(link)) for link in doc.links]
            record = {"format": FORMAT, **vars(doc), "units": units, "links": links}
            stream.write(records.dump(_given(record)) + "\n")


def _given(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if value is not None and value != {}}
