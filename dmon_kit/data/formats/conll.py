"""CoNLL: a token a line, with a BIO tag that carries the unit's type and links.

`B-Premise:-1:Support` begins a premise that supports the unit before it (Eger et al. 2017).
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document, Unit
from dmon_kit.data.formats import records
from dmon_kit.data.formats.draft import UNTYPED, Draft
from dmon_kit.data.formats.losses import Losses
from dmon_kit.data.formats.report import Report, show
from dmon_kit.data.formats.sheets import Columns
from dmon_kit.data.formats.source import File
from dmon_kit.data.formats.token_lines import NEW_DOCUMENT, Layout

_HYPHENATED = re.compile(r"([^:]+?)-([^\W\d]+)-([+-]?[0-9]{1,9})")  # a type, a label and a distance
_METADATA = "# document = "  # then a JSON object with the exact text and the attributes


class _Row(NamedTuple):
    line: int
    space: str  # before the token
    token: str
    tag: str
    extra: str  # the column before the tag


@dataclass
class _Block:
    """A document's lines."""

    line: int
    id: str | None = None
    metadata: tuple[int, str] | None = None
    rows: list[_Row] = field(default_factory=list)


@dataclass
class _Span:
    line: int
    start: int
    end: int
    tag: str  # without its B- or I-
    extra: str


def read(file: File, report: Report, columns: Columns, *, label_studio: bool = False) -> Iterator[Document]:
    """Yield the documents: one for each `# newdoc` or `-DOCSTART-`, or else for each run of lines.

    Label Studio writes one `-DOCSTART-` for the whole file, so there a blank line always ends a document.
    """
    lines = list(file.lines())
    markers = [marker[0] for line in lines if (marker := NEW_DOCUMENT.match(line.strip()))]
    layout = Layout.of(lines[:5000], columns)
    if layout.other_tags and "tag" not in columns:
        report.note(
            f"has tags in several columns, and those of column {layout.width + layout.tag + 1} were read. "
            f"To choose, pass columns={{'tag': {layout.other_tags}}} (--columns tag={layout.other_tags})."
        )
    blocks = list(_blocks(file, lines, layout, bool(markers) and not label_studio, report))
    if (
        markers == ["-DOCSTART-"]
        and len(blocks) == 1
        and any(row.space == "\n" for row in blocks[0].rows[1:])
    ):
        report.note(
            "has one -DOCSTART-, and was read as one document. If each blank line ends a document, "
            "pass format='label-studio-conll' (--input-format)."
        )
    tags = {row.tag[2:] for block in blocks if not block.metadata for row in block.rows}  # not an export's
    respelt = _respellings(tags, report)
    for number, block in enumerate(blocks, 1):
        if block.id is None:
            block.id = f"{file.id}-{number}" if len(blocks) > 1 else file.id
        with report.at(file, block.line):
            yield _document(block, file, {} if block.metadata else respelt, report)


def _blocks(file: File, lines: list[str], layout: Layout, marked: bool, report: Report) -> Iterator[_Block]:
    block, space = _Block(1), " "
    for number, whole in enumerate(lines, 1):
        line = whole.strip()
        marker = NEW_DOCUMENT.match(line)
        if marker or not (line or marked):
            if block.rows or block.metadata:
                yield block
            block = _Block(number if marker else number + 1, marker and marker[1] and unquote(marker[1]))
        elif not line:
            space = "\n"
        elif line.startswith(_METADATA):
            block.metadata = (number, line.removeprefix(_METADATA))
        elif cells := layout.cells(whole):
            block.rows.append(_Row(number, space, *cells))
            space = " "
        elif not line.startswith("#") or line.startswith("#\t"):
            with report.at(file, number):
                raise InputError(f"{show(line)} is not a token and a tag. Tag it O, B-Type or I-Type.")
    if block.rows or block.metadata:
        yield block


def _document(block: _Block, file: File, respelt: dict[str, str], report: Report) -> Document:
    text = "".join(row.space + row.token for row in block.rows if row.token)[1:]
    attributes: Any = {}
    if block.metadata:
        with report.at(file, block.metadata[0]):
            given = records.parse_attributes(block.metadata[1])
            if not isinstance(given.get("text"), str) or not isinstance(given.get("attributes", {}), dict):
                raise InputError('needs a "text", and "attributes" must be an object. Correct the line.')
            text, attributes = given["text"], given.get("attributes")

    spans: list[_Span] = []
    end, inside = 0, False
    for number, _, token, whole_tag, extra in block.rows:
        if (start := text.find(token, end)) < 0:
            report.place = f"{file}, line {number}"
            raise InputError(f"{show(token)} is not next in the `{_METADATA}` line. Remove that line.")
        end, kind, tag = start + len(token), whole_tag[0], whole_tag[2:]
        if kind in "IEL" and inside and tag in ("", spans[-1].tag, spans[-1].tag.partition(":")[0]):
            if spans[-1].start == spans[-1].end:  # it began with a blank token
                spans[-1].start = start
            spans[-1].end = end
        elif kind != "O":
            spans.append(_Span(number, start, end, tag, extra))
            if kind in "IEL":
                with report.at(file, number):
                    report.note(f"{show(whole_tag)} continues no unit, and was read as beginning one.")
        inside = kind in "BI"

    draft = Draft(block.id or "", text, range(1, len(spans) + 1), report)
    for key, span in enumerate(spans, 1):
        with report.at(file, span.line):
            span.tag = respelt.get(span.tag, span.tag)
            _add(draft, key, span)
    return draft.finish(attributes)


def _respellings(tags: set[str], report: Report) -> dict[str, str]:
    """Respell links that are written with hyphens, as in `premise-detail--2` and `claim-none-0`.

    A type such as `step-one-2` looks alike, so some tag of the file must be unmistakably a link.
    """
    parts = filter(None, map(_HYPHENATED.fullmatch, sorted(tags)))
    respelt = {one[0]: f"{one[1]}:{one[3]}:{one[2]}" if int(one[3]) else one[1] for one in parts}
    linked = any(re.search(r"(?i)-(supports?|attacks?|none)-|--\d", tag) for tag in respelt)
    for tag, link in respelt.items():
        if linked:
            report.note(f"the tag {show(tag)} was read as {show(link)}, whose number counts units onwards.")
        else:
            report.note(f"the tag {show(tag)} was read as a type. If it holds a link, write it {show(link)}.")
    return respelt if linked else {}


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
    draft.add_unit(key, (span.start, span.end), None if label == UNTYPED else label, attributes)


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
    losses.leave_out(doc, "a confidence")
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
