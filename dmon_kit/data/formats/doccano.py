"""doccano's JSON Lines: a text a line, with `entities` and `relations`, or with spans under `label`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field, model_validator

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document
from dmon_kit.data.formats import records
from dmon_kit.data.formats.draft import UNTYPED, Draft
from dmon_kit.data.formats.losses import Losses
from dmon_kit.data.formats.offsets import Ruler, graphemes, position, utf16
from dmon_kit.data.formats.report import Report
from dmon_kit.data.formats.source import File

_COUNTS: dict[str, Callable[[str], Ruler]] = {
    "UTF-16": utf16,  # doccano's own, and so the first choice
    "code points": lambda text: range(len(text) + 1),  # as a script in Python writes them
    "graphemes": graphemes,  # a setting of the project
}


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
    if "start_offset" in str(record.get("annotations")):
        raise InputError(
            "is the export of an early doccano that numbers its labels and has no relations. Export it as "
            "JSONL(TEXT-LABEL) there, or as JSONL from a current version."
        )
    spans = next((record[key] for key in ("entities", "label", "labels") if key in record), None)
    if not isinstance(spans, list):
        return False
    if not spans:
        return bool(record.keys() & {"relations", "Comments"})
    return isinstance(spans[0], list) or (isinstance(spans[0], dict) and "start_offset" in spans[0])


def examples(file: File) -> set[str]:
    """Return what identifies each example, and is the same in every annotator's file of a project."""
    with suppress(InputError):  # `read` says what is wrong
        found = [record for _, record in records.each(file, Report(strict=False)) if isinstance(record, dict)]
        return {records.dump([record.get("id"), record.get("text")]) for record in found}
    return set()


def read(file: File, report: Report, *, by_grapheme: bool = False) -> Iterator[Document]:
    """Yield the documents. The file does not say how its offsets count, so the count that fits is taken."""
    examples = records.validated(_Example, file, report)
    # All counts agree on ASCII, and the kit's own exports, which have attributes, count UTF-16.
    telling = [one for one in examples.values() if not (one.text.isascii() or hasattr(one, "attributes"))]
    count = min(_COUNTS, key=lambda count: sum(_misfits(one, _COUNTS[count](one.text)) for one in telling))
    if count != "UTF-16" and not by_grapheme:
        report.note(f"its offsets were read as counting {count}, which fit the words better than UTF-16.")
    for number, (place, example) in enumerate(examples.items(), 1):
        with report.at(place):
            ruler = _COUNTS["graphemes" if by_grapheme else count](example.text)
            yield _document(example, example.id or f"{file.id}-{number}", ruler, report)


def _document(example: _Example, id: str, ruler: Ruler, report: Report) -> Document:
    entities = example.entities or []
    keys = [entity.id or f"#{i}" for i, entity in enumerate(entities, 1)]
    draft = Draft(id, example.text, keys, report, from_tool=True)
    for key, entity in zip(keys, entities, strict=True):
        span = position(ruler, entity.start_offset), position(ruler, entity.end_offset)
        draft.add_unit(key, span, None if entity.label == UNTYPED else entity.label, entity.model_extra)
    for relation in example.relations or []:
        draft.add_link(relation.from_id, relation.to_id, relation.type)
    others = {key: value for key, value in (example.model_extra or {}).items() if value != []}
    return draft.finish(records.with_attributes(others))


def _misfits(example: _Example, ruler: Ruler) -> int:
    """Count the edges of units that would lie outside the text, inside a word, or beyond a space."""
    text, count = example.text, 0
    for entity in example.entities or []:
        start, end = position(ruler, entity.start_offset), position(ruler, entity.end_offset)
        count += text[start:end] != text[start:end].strip()
        for at in (start, end):
            count += at > len(text) or (0 < at < len(text) and text[at - 1 : at + 1].isalnum())
    return count


def write(docs: Iterable[Document], path: Path, losses: Losses) -> None:
    """Write what a sequence-labelling project with relations imports. It keeps further keys as metadata."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        for doc in docs:
            losses.leave_out(doc, "a confidence", "a unit's attributes")
            ruler = utf16(doc.text)
            entities = [
                {"id": i, "label": losses.unit_type(doc, unit)}
                | {"start_offset": ruler[unit.start], "end_offset": ruler[unit.end]}
                for i, unit in enumerate(doc.units)
            ]
            relations = [
                {"id": i, "from_id": link.source, "to_id": link.target, "type": link.label}
                for i, link in enumerate(doc.links)
            ]
            example = {"id": doc.id, "text": doc.text, "entities": entities, "relations": relations}
            stream.write(records.dump(example | {"attributes": doc.attributes}) + "\n")
