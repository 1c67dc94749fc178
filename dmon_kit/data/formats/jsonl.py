"""The kit's JSON Lines: one document a line. The only format that holds everything."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import Field, FiniteFloat

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document
from dmon_kit.data.formats import records
from dmon_kit.data.formats.draft import Draft
from dmon_kit.data.formats.losses import Losses
from dmon_kit.data.formats.report import NoDocumentsError, Report, show
from dmon_kit.data.formats.source import File

FORMAT = 1


class _Unit(records.Record):
    start: int
    end: int
    text: str | None = None  # never written; checked if given
    label: str | None = None
    attributes: dict[str, Any] | None = None
    confidence: FiniteFloat | None = None


class _Link(records.Record):
    source: int
    target: int
    label: str
    confidence: FiniteFloat | None = None


class _Document(records.Record):
    format: int = Field(FORMAT, ge=1, le=FORMAT)
    id: int | str
    text: str
    units: list[_Unit] | None = None
    links: list[_Link] | None = None
    attributes: dict[str, Any] | None = None


def read(file: File, report: Report) -> Iterator[Document]:
    """Yield the documents line by line. One JSON array of them, or one indented document, works too."""
    if file.path.suffix.lower() == ".json" and '"text"' not in file.text():
        raise NoDocumentsError('holds no record with a "text".')
    for place, record in records.each(file, report):
        with report.at(place):
            yield _document(record, report)


def _document(value: Any, report: Report) -> Document:
    number = value.get("format") if isinstance(value, dict) else None
    if isinstance(number, int | float) and number > FORMAT:  # first, since its keys may be other ones
        raise InputError(f"has format {show(number)}; this kit reads format {FORMAT}. Update the kit.")
    record = records.validate(_Document, value)
    units, links = record.units or [], record.links or []
    if extra := {key for part in (record, *units, *links) for key in part.model_extra or ()}:
        unread = "" if units else ", and the document has no units"
        report.note(
            f"the unknown keys {show(sorted(extra))} were left out{unread}. "
            'Annotations go under "units" and "links", and keys of your own under "attributes".'
        )
    draft = Draft(str(record.id), record.text, range(len(units)), report)
    for i, unit in enumerate(units):
        if unit.text not in (None, record.text[unit.start : unit.end]):
            report.error(f"the unit {i} differs from the text at its offsets. Correct them.")
        draft.add_unit(i, (unit.start, unit.end), unit.label, unit.attributes, unit.confidence)
    for link in links:
        draft.add_link(link.source, link.target, link.label, link.confidence)
    return draft.finish(record.attributes)


def write(docs: Iterable[Document], path: Path, losses: Losses) -> None:
    """Write one document a line."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        for doc in docs:
            units = [_given(vars(unit) | {"text": None, "guess": None}) for unit in doc.units]
            links = [_given(vars(link)) for link in doc.links]
            record = {"format": FORMAT, **vars(doc), "units": units, "links": links}
            stream.write(records.dump(_given(record)) + "\n")


def _given(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if value is not None and value != {}}
