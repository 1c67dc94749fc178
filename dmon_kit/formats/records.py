"""JSON in and out, for the formats that use it."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from dmon_kit.errors import InputError
from dmon_kit.formats.report import show

Record = TypeVar("Record", bound=BaseModel)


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


def validate(kind: type[Record], value: Any) -> Record:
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


def dump(value: Any) -> str:
    """Return one line of JSON. NumPy's numbers and arrays count as plain ones."""
    try:
        return json.dumps(value, ensure_ascii=False, default=lambda array: array.tolist())
    except (AttributeError, TypeError, ValueError):
        raise InputError("an attribute is not text, a number, a list or a dict. Convert it.") from None
