"""CoNLL: a token a line, and last on the line a BIO tag that carries the unit's type and links.

`B-Premise:-1:Support` begins a premise that supports the unit before it (Eger et al. 2017).
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from dmon_kit.document import Document, Unit
from dmon_kit.errors import InputError
from dmon_kit.formats import records
from dmon_kit.formats.draft import UNTYPED, Draft
from dmon_kit.formats.losses import Losses
from dmon_kit.formats.report import Report, show
from dmon_kit.formats.source import File

_TAG = re.compile(r"O|[BIES](-.+)?")
_NEW_DOCUMENT = re.compile(r"-DOCSTART-|# newdoc\b(?: id = (.*))?")
_METADATA = "# document = "  # then a JSON object with the exact text and the attributes


@dataclass
class _Block:
    """A document's lines: for each token, its line number and columns, and the space before it."""

    line: int
    id: str | None = None
    metadata: tuple[int, str] | None = None
    rows: list[tuple[int, list[str], str]] = field(default_factory=list)


@dataclass
class _Span:
    line: int
    start: int
    end: int
    tag: str  # without its B- or I-
    extra: str  # the column before the tag


def recognises(file: File) -> bool:
    """Whether a file whose name does not tell starts with tagged tokens."""
    lines = [line.strip() for line in islice(file.lines(), 50) if line.strip()]
    if lines and _NEW_DOCUMENT.match(lines[0]):
        return True
    rows = [_columns(line) for line in lines if not line.startswith("#")]
    return len(rows) > 1 and all(map(_tagged, rows)) and len({len(row) for row in rows}) == 1


def _columns(line: str) -> list[str]:
    return [column.strip() for column in line.split("\t")] if "\t" in line else line.split()


def _tagged(columns: list[str]) -> bool:
    return len(columns) > 1 and bool(_TAG.fullmatch(columns[-1]))


def read(file: File, report: Report) -> Iterator[Document]:
    """Yield the documents: one for each `# newdoc` or `-DOCSTART-`, or else for each run of lines."""
    blocks = _blocks(file, report)
    first = list(islice(blocks, 2))
    for number, block in enumerate(chain(first, blocks), 1):
        if block.id is None:
            block.id = f"{file.id}-{number}" if len(first) > 1 else file.id
        with report.at(file, block.line):
            yield _document(block, file, report)


def _blocks(file: File, report: Report) -> Iterator[_Block]:
    marked = any(_NEW_DOCUMENT.match(line.strip()) for line in file.lines())
    block, space = _Block(1), " "
    for number, line in enumerate(map(str.strip, file.lines()), 1):
        marker = _NEW_DOCUMENT.match(line)
        if marker or not (line or marked):
            if block.rows or block.metadata:
                yield block
            block = _Block(number if marker else number + 1, marker and marker[1] and unquote(marker[1]))
        elif not line:
            space = "\n"
        elif line.startswith(_METADATA):
            block.metadata = (number, line.removeprefix(_METADATA))
        elif _tagged(columns := _columns(line)):
            block.rows.append((number, columns, space))
            space = " "
        elif not line.startswith("#") or line.startswith("#\t"):
            with report.at(file, number):
                raise InputError(f"{show(line)} is not a token and a tag. End it with O, B-Type or I-Type.")
    if block.rows or block.metadata:
        yield block


def _document(block: _Block, file: File, report: Report) -> Document:
    numbered = all(len(columns) > 2 and columns[0].isdigit() for _, columns, _ in block.rows)
    tokens = [columns[numbered] for _, columns, _ in block.rows]
    text = "".join(row[2] + token for row, token in zip(block.rows, tokens, strict=True))[1:]
    attributes: Any = {}
    if block.metadata:
        with report.at(file, block.metadata[0]):
            given = records.parse_attributes(block.metadata[1])
            if not isinstance(given.get("text"), str) or not isinstance(given.get("attributes", {}), dict):
                raise InputError(
                    'needs a "text", and "attributes" must be an object. Correct or remove the line.'
                )
            text, attributes = given["text"], given.get("attributes")

    spans: list[_Span] = []
    end, inside = 0, False
    for (number, columns, _), token in zip(block.rows, tokens, strict=True):
        if (start := text.find(token, end)) < 0:
            report.place = f"{file}, line {number}"
            raise InputError(
                f"{show(token)} is not next in the `{_METADATA.strip()}` line. Remove that line."
            )
        end, kind, tag = start + len(token), columns[-1][0], columns[-1][2:]
        if kind in "IE" and inside and tag in ("", spans[-1].tag, spans[-1].tag.partition(":")[0]):
            spans[-1].end = end
        elif kind != "O":
            spans.append(_Span(number, start, end, tag, columns[-2] if len(columns) > 2 + numbered else ""))
            if kind in "IE":
                with report.at(file, number):
                    report.note(f"{show(columns[-1])} continues no unit, and was read as beginning one.")
        inside = kind in "BI"

    draft = Draft(block.id or "", text, list(range(1, len(spans) + 1)), report)
    for key, span in enumerate(spans, 1):
        with report.at(file, span.line):
            _add(draft, key, span)
    return draft.finish(attributes)


def _add(draft: Draft, key: int, span: _Span) -> None:
    """Add a unit and its links from a tag such as `Premise:-1:Support:2:Attack` or `Claim:For`."""
    label, *fields = map(unquote, span.tag.split(":"))
    attributes = records.parse_attributes(span.extra) if span.extra.startswith('{"') else {}
    while fields:
        word = fields.pop(0)
        if re.fullmatch(r"[+-]?[0-9]{1,9}", word):
            draft.add_link(key, key + int(word), fields.pop(0) if fields else "")
        elif fields or not word.isalpha():
            raise InputError(f"cannot read the tag {show(span.tag)}. Write it like B-Premise:-1:Support.")
        else:
            attributes["Stance"] = word
    draft.add_unit(key, span.start, span.end, None if label == UNTYPED else label, attributes)


def write(docs: Iterable[Document], path: Path, losses: Losses) -> None:
    """Write five columns: number, token, `_`, the unit's attributes or `_`, and tag."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        for doc in docs:
            metadata = {"text": doc.text} | ({"attributes": doc.attributes} if doc.attributes else {})
            stream.write(f"# newdoc id = {_escape(losses.unique_id(doc, doc.id))}\n")
            stream.write(f"{_METADATA}{records.dump(metadata)}\n")
            for number, row in enumerate(_rows(doc, losses), 1):
                stream.write(f"{number}\t{row}\n")
            stream.write("\n")


def _rows(doc: Document, losses: Losses) -> Iterator[str]:
    kept: dict[int, Unit] = {}
    end = 0
    for i, unit in enumerate(doc.units):
        if unit.start < end or not unit.text.strip():
            losses.add("a unit that overlaps another or is blank: left out with its links", doc)
            continue
        if unit.text != unit.text.strip():
            losses.add("white space at the edge of a unit: trimmed", doc)
        kept[i], end = unit, unit.end
    position = {i: place for place, i in enumerate(kept)}
    tags = {i: _escape(losses.unit_type(doc, unit)) for i, unit in kept.items()}
    for link in doc.links:
        if link.source in kept and link.target in kept:
            tags[link.source] += f":{position[link.target] - position[link.source]}:{_escape(link.label)}"
        if link.confidence is not None:
            losses.add("a link's confidence: left out", doc)
    end = 0
    for i, unit in kept.items():
        yield from (f"{token}\t_\t_\tO" for token in _tokens(doc.text[end : unit.start]))
        first, *rest = _tokens(unit.text)
        yield f"{first}\t_\t{records.dump(unit.attributes) if unit.attributes else '_'}\tB-{tags[i]}"
        yield from (f"{token}\t_\t_\tI-{tags[i]}" for token in rest)
        end = unit.end
    yield from (f"{token}\t_\t_\tO" for token in _tokens(doc.text[end:]))


def _tokens(text: str) -> list[str]:
    """Split at white space, and take ASCII punctuation off the ends of words."""
    mark = r"!-/:-@\[-`{-~"
    return re.findall(rf"[^\s{mark}]+(?:[{mark}][^\s{mark}]+)*|\S", text)


def _escape(label: str) -> str:
    return re.sub(r"[%:\s]", lambda match: quote(match[0]), label)
