"""JSON in and out, for the formats that use it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json

from dmon_kit.common.errors import InputError
from dmon_kit.data.formats.report import Report, show
from dmon_kit.data.formats.source import File

Kind = TypeVar("Kind", bound=BaseModel)


class Record(BaseModel):
    """A JSON object that may have further keys, and numbers for names."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


def each(file: File, report: Report) -> Iterator[tuple[str, Any]]:
    """Yield the place and value of each record: of JSON Lines, of one array, or of one indented object."""
    first = next(filter(None, map(str.strip, file.lines())), "}")
    by_line = first.endswith("}") or (first != "{" and file.path.suffix.lower() in (".jsonl", ".ndjson"))
    if first.startswith("[") or not by_line:
        value = parse(file.text())
        for number, record in enumerate(value if isinstance(value, list) else [value], 1):
            yield f"{file}, record {number}", record
        return
    for number, line in enumerate(file.lines(), 1):
        parsed = []
        with report.at(file, number):
            parsed = [parse(line.strip())] if line.strip() else []
        yield from ((f"{file}, line {number}", record) for record in parsed)


def parse(text: str) -> Any:
    """Parse JSON, refusing half characters and runaway nesting."""
    try:
        return from_json(text)
    except ValueError as error:
        reason = str(error) if "\n" in text.strip() else str(error).replace("line 1 ", "")
        raise InputError(f"is not valid JSON ({reason}). Correct it there.") from None


def parse_attributes(text: str) -> dict[str, Any]:
    """Parse a JSON object."""
    if not isinstance(value := parse(text), dict):
        raise InputError(f'{show(text)} is not a JSON object such as {{"stance": "for"}}. Correct it.')
    return value


def note_attributes(note: str) -> dict[str, Any]:
    """Return the attributes in an annotator's note: a JSON object, as the kit writes it, or free text."""
    with suppress(InputError):
        return parse_attributes(note)
    return {"note": note}


def with_attributes(others: dict[str, Any]) -> dict[str, Any]:
    """Return a tool's free keys as attributes. The kit's exports keep theirs under the key "attributes"."""
    if not isinstance(others.get("attributes"), dict):
        return others
    return {key: value for key, value in others.items() if key != "attributes"} | others["attributes"]


def validate(kind: type[Kind], value: Any) -> Kind:
    """Check parsed JSON against a record type, naming each key that is wrong."""
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc'])) or 'the record'} "
            + ("is missing" if fault["type"] == "missing" else f"cannot be {show(fault['input'])}")
            for fault in error.errors()
        ]
        raise InputError(f"{'; '.join(faults[:10])}. Correct it as docs/formats.md shows.") from None


def validated(kind: type[Kind], file: File, report: Report) -> dict[str, Kind]:
    """Return all sound records of a file, by their places."""
    found = {}
    for place, value in each(file, report):
        with report.at(place):
            found[place] = validate(kind, value)
    return found


def dump(value: Any) -> str:
    """Return one line of JSON. NumPy's numbers and arrays count as plain ones."""
    try:
        line = json.dumps(value, ensure_ascii=False, default=lambda array: array.tolist())
    except (AttributeError, TypeError, ValueError):
        raise InputError("an attribute is not text, a number, a list or a dict. Convert it.") from None
    return re.sub("[\x85\u2028\u2029]", lambda end: json.dumps(end[0])[1:-1], line)  # some tools split there
