"""doccano's JSON Lines: a text a line, with `entities` and `relations`, or with spans under `label`."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field, model_validator

from dmon_kit.data.document import Document
from dmon_kit.data.formats import records
from dmon_kit.data.formats.draft import UNTYPED, Draft
from dmon_kit.data.formats.losses import Losses
from dmon_kit.data.formats.offsets import Ruler, graphemes, position, utf16
from dmon_kit.data.formats.report import Report
from dmon_kit.data.formats.source import File


class _Entity(records.Record):
    id: str | None = None
    label: str
    start_offset: int
    end_offset: int

    @model_validator(mode="before")
    @classmethod
    def _from_triple(cls, value: Any) -> Any:
        names = ("start_offset", "end_offset", "label")
        return dict(zip(names, value, strict=True)) if isinstance(value, list) else value


class _Relation(records.Record):
    from_id: str
    to_id: str
    type: str


class _Example(records.Record):
    id: str | None = None
    text: str = Field(validation_alias=AliasChoices("text", "data"))
    entities: list[_Entity] | None = Field(None, validation_alias=AliasChoices("entities", "label", "labels"))
    relations: list[_Relation] | None = None


def recognises(record: dict[str, Any]) -> bool:
    """Whether a file's first record is doccano's."""
    spans = next((record[key] for key in ("entities", "label", "labels") if key in record), None)
    if not isinstance(spans, list):
        return False
    if not spans:
        return bool(record.keys() & {"relations", "Comments"})
    return isinstance(spans[0], list) or (isinstance(spans[0], dict) and "start_offset" in spans[0])


def examples(file: File) -> set[str]:
    """Return what identifies each example, and is the same in every annotator's file of a project."""
    found = set()
    with Report(strict=False).at(file):  # `read` says what is wrong
        for _, record in records.each(file, Report(strict=False)):
            if isinstance(record, dict):
                found.add(records.dump([record.get("id"), record.get("text")]))
    return found


def read(file: File, report: Report, *, by_grapheme: bool = False) -> Iterator[Document]:
    """Yield the documents. Offsets count UTF-16 code units, or graphemes if the project was set to."""
    for number, (place, value) in enumerate(records.each(file, report), 1):
        with report.at(place):
            example = records.validate(_Example, value)
            yield _document(example, example.id or f"{file.id}-{number}", by_grapheme, report)


def _document(example: _Example, id: str, by_grapheme: bool, report: Report) -> Document:
    entities = example.entities or []
    keys = [entity.id or f"#{i}" for i, entity in enumerate(entities, 1)]
    draft = Draft(id, example.text, keys, report, from_tool=True)
    offsets = [offset for entity in entities for offset in (entity.start_offset, entity.end_offset)]
    ruler = graphemes(example.text) if by_grapheme else utf16(example.text)
    cut = partial(_words_cut, example.text, offsets)
    if cut(ruler) > 1 and not cut(graphemes(example.text)):
        report.note(
            "its units cut through words, which they would not if offsets counted whole characters. "
            "If the project was set to count those, pass format='doccano-graphemes' (--input-format)."
        )
    for key, entity in zip(keys, entities, strict=True):
        with report.at(report.place):
            start, end = position(ruler, entity.start_offset), position(ruler, entity.end_offset)
            label = None if entity.label == UNTYPED else entity.label
            draft.add_unit(key, start, end, label, entity.model_extra)
    for relation in example.relations or []:
        with report.at(report.place):
            draft.add_link(relation.from_id, relation.to_id, relation.type)
    others = {key: value for key, value in (example.model_extra or {}).items() if value != []}
    return draft.finish(records.with_attributes(others))


def _words_cut(text: str, offsets: list[int], ruler: Ruler) -> int:
    places = [position(ruler, offset) for offset in offsets]
    return sum(at > len(text) or (0 < at < len(text) and text[at - 1 : at + 1].isalnum()) for at in places)


def write(docs: Iterable[Document], path: Path, losses: Losses) -> None:
    """Write what a sequence-labelling project with relations imports. It keeps further keys as metadata."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        for doc in docs:
            losses.leave_out(doc, "a confidence", "a unit's attributes")
            ruler = utf16(doc.text)
            entities = [
                {
                    "id": i,
                    "label": losses.unit_type(doc, unit),
                    "start_offset": ruler[unit.start],
                    "end_offset": ruler[unit.end],
                }
                for i, unit in enumerate(doc.units)
            ]
            relations = [
                {"id": i, "from_id": link.source, "to_id": link.target, "type": link.label}
                for i, link in enumerate(doc.links)
            ]
            example = {"id": doc.id, "text": doc.text, "entities": entities, "relations": relations}
            stream.write(records.dump(example | {"attributes": doc.attributes}) + "\n")
