"""brat standoff: `NAME.txt` holds the text and `NAME.ann` its spans, links and attributes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document
from dmon_kit.data.formats import records
from dmon_kit.data.formats.draft import UNTYPED, Draft
from dmon_kit.data.formats.losses import Losses, file_for_each
from dmon_kit.data.formats.offsets import Ruler, best_ruler, position, same_words
from dmon_kit.data.formats.report import Report, show
from dmon_kit.data.formats.source import BOM, File

_OFFSETS = r"[0-9]{1,12}\s+[0-9]{1,12}"
_ATTRIBUTE = (r"(\S+)\s+(\S+)\s*(.*)", "A1<tab>Stance T1 For")
_LINES = {  # the first letter of a line -> what follows its id, and an example
    "T": (rf"(\S+)\s+({_OFFSETS}(?:; ?{_OFFSETS})*)(?:\s+(.*))?", "T1<tab>Claim 0 11<tab>Plant trees"),
    "R": (r"(\S+)\s+([^\s:]+):(\S+)\s+[^\s:]+:(\S+)", "R1<tab>support Arg1:T2 Arg2:T1"),
    "A": _ATTRIBUTE,
    "M": _ATTRIBUTE,
    "#": (r"AnnotatorNotes\s+(\S+)\s*(.*)", "#1<tab>AnnotatorNotes T1<tab>A remark"),
}
_UNUSED = {"E": "an event", "N": "a normalisation", "*": "an equivalence", "#": "a comment"}
_LINE_BREAKS = r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+"  # brat ends a line at each of these
_NAME = r"[A-Za-z0-9_-]+"  # all that brat's configuration allows
_ESCAPED = r"_x(?!d[89a-f]\w\w_)([0-9a-f]{1,5}|10[0-9a-f]{4})_"  # any other character of a label, by its code


class _Line(NamedTuple):
    number: int
    key: str
    fields: tuple[str, ...]


def read(ann: File, report: Report) -> Iterator[Document]:
    """Yield the one document of a pair of files."""
    lines, keys = _parse(ann, report)
    draft = Draft(ann.id, ann.partner_text(), keys, report, from_tool=True)

    def agrees(ruler: Ruler) -> list[bool]:
        return [same_words(_covered(draft.text, _fragments(t, ruler)), t.fields[2]) for t in lines["T"]]

    ruler = best_ruler(draft.text, agrees)
    for line in lines["T"]:
        with report.at(ann, line.number):
            _add_unit(draft, line, ruler)
    confidences = {}
    for number, key, fields in lines["A"] + lines["M"] + lines["#"]:
        with report.at(ann, number):
            owner, value = fields[-2:]
            confidence = key[0] == "#" and re.fullmatch(r"confidence (-?\d{1,9}(\.\d+)?(e-\d+)?)", value)
            if confidence and owner[0] == "R":
                confidences[owner] = float(confidence[1])
            elif confidence and owner in draft.units:
                draft.units[owner] = replace(draft.units[owner], confidence=float(confidence[1]))
            elif owner in draft.units:
                draft.units[owner].attributes.update(
                    records.note_attributes(value) if key[0] == "#" else {fields[0]: value or True}
                )
            elif owner[0] != "T":
                report.note(f"{key} is about {show(owner)}, which is not a unit, and was left out.")
            elif owner not in draft.keys:
                raise InputError(f"{key} is about {show(owner)}, which has no T line. Correct or remove it.")
    for number, key, (label, role, first, second) in lines["R"]:
        with report.at(ann, number):
            source, target = (second, first) if role.casefold() == "arg2" else (first, second)
            draft.add_link(source, target, _unescape(label), confidences.get(key))
    yield draft.finish()


def _parse(ann: File, report: Report) -> tuple[dict[str, list[_Line]], list[str]]:
    """Return the well-formed lines by their kind, and the ids of all T lines."""
    lines: dict[str, list[_Line]] = {kind: [] for kind in _LINES}
    keys = []
    for number, text in _whole_lines(ann):
        if not text.strip():
            continue
        with report.at(ann, number):
            key, rest = [*text.strip().split(maxsplit=1), ""][:2]
            kind = key[0]
            if kind == "T":
                keys.append(key)
            if kind in _LINES and (match := re.fullmatch(_LINES[kind][0], rest, re.DOTALL)):
                lines[kind].append(_Line(number, key, match.groups("")))
            elif kind in _UNUSED:
                report.note(f"{show(key)} is {_UNUSED[kind]}, which the kit does not use, and was left out.")
            else:
                example = _LINES.get(kind, _LINES["T"])[1]
                raise InputError(f"cannot read {show(text.strip())}. Write it like: {example}")
    return lines, keys


def _whole_lines(ann: File) -> list[tuple[int, str]]:
    """Return the numbered lines. A T line goes on after a line break while its quotation is too short."""
    lines: list[tuple[int, str]] = []
    missing = 0
    for number, text in enumerate(ann.lines(), 1):
        if missing > 0 and not re.match(r"\s*([TRAMEN#]\d+|\*)\s", text):
            lines[-1] = (lines[-1][0], lines[-1][1] + text)
            missing -= len(text)
            continue
        lines.append((number, text))
        span = re.fullmatch(rf"T\S*\s+{_LINES['T'][0]}", text, re.DOTALL)
        fragments = re.findall(r"(\d+)\s+(\d+)", span[2]) if span else []
        missing = sum(int(end) - int(start) for start, end in fragments)
        missing -= len((span[3] or "").rstrip("\r\n")) if span else 0
    return lines


def _fragments(span: _Line, ruler: Ruler) -> list[tuple[int, int]]:
    offsets = [position(ruler, int(offset)) for offset in re.findall(r"\d+", span.fields[1])]
    return list(zip(offsets[::2], offsets[1::2], strict=True))


def _covered(text: str, fragments: list[tuple[int, int]]) -> str:
    return " ".join(text[start:end] for start, end in fragments)


def _add_unit(draft: Draft, span: _Line, ruler: Ruler) -> None:
    label, offsets, quoted = span.fields
    fragments = _fragments(span, ruler)
    covered = _covered(draft.text, fragments)
    if not same_words(covered, quoted):
        raise InputError(
            f"{span.key} quotes {show(quoted)}, but the text at {offsets} is {show(covered)}. "
            "Correct the line, or restore the text that was annotated."
        )
    start, end = min(start for start, _ in fragments), max(end for _, end in fragments)
    if not same_words(covered, draft.text[start:end]):
        draft.report.note(
            f"{span.key} is in fragments, and was read as one unit with the words between them."
        )
    draft.add_unit(span.key, (start, end), None if label == UNTYPED else _unescape(label))


def _escape(label: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]|^-|_(?=x[0-9a-f])", lambda match: f"_x{ord(match[0]):x}_", label)


def _unescape(name: str) -> str:
    return re.sub(_ESCAPED, lambda match: chr(int(match[1], 16)), name)


def write(docs: Iterable[Document], path: Path, losses: Losses) -> None:
    """Write a folder with two files a document, and the configuration that brat needs to show them."""
    schema: dict[str, set[str]] = defaultdict(set)  # a section of the configuration -> its names
    for doc, file in file_for_each(docs, path, ".ann", losses):
        losses.leave_out(doc, "a document's attributes")
        text = BOM + doc.text if doc.text.startswith(BOM) else doc.text  # reading takes one mark off
        file.with_suffix(".txt").write_text(text, "utf-8", newline="")
        file.write_text("".join(_annotations(doc, schema, losses)), "utf-8", newline="")
    config = ["[entities]", *sorted(schema["entities"]), "[relations]"]
    config += [f"{label}\tArg1:<ENTITY>, Arg2:<ENTITY>" for label in sorted(schema["relations"])]
    config += ["[events]", "[attributes]"]
    for name in sorted(schema["attributes"]):
        values = "|".join(sorted(schema[f"values of {name}"]))
        config.append(f"{name}\tArg:<ENTITY>, Value:{values}" if values else f"{name}\tArg:<ENTITY>")
    (path / "annotation.conf").write_text("\n".join([*config, ""]), "utf-8", newline="")
    escaped = sorted(name for name in schema["entities"] | schema["relations"] if _unescape(name) != name)
    if shown := [f"{name} | {_unescape(name).replace('|', '/')}" for name in escaped]:
        (path / "visual.conf").write_text("\n".join(["[labels]", *shown, "[drawing]", ""]), "utf-8")


def _annotations(doc: Document, schema: dict[str, set[str]], losses: Losses) -> Iterator[str]:
    """Yield a document's lines, and add the types that they use to `schema`."""

    def word(label: str) -> str:
        if (joined := re.sub(r"\s", "_", label)) != label:
            losses.add("spaces in a label: written as _", doc)
        return _escape(joined)

    attributes, notes = count(1), count(1)
    for i, unit in enumerate(doc.units, 1):
        breaks = [unit.start + at for gap in re.finditer(_LINE_BREAKS, unit.text) for at in gap.span()]
        edges = [unit.start, *breaks, unit.end]  # brat wants a fragment for each line
        fragments = list(zip(edges[::2], edges[1::2], strict=True))
        label, offsets = word(losses.unit_type(doc, unit)), ";".join(f"{a} {b}" for a, b in fragments)
        schema["entities"].add(label)
        yield f"T{i}\t{label} {offsets}\t{_covered(doc.text, fragments)}\n"
        others = {}
        for name, value in unit.attributes.items():
            words = [name] if value is True else [name, value]
            if all(isinstance(part, str) and re.fullmatch(_NAME, part) for part in words):
                schema["attributes"].add(name)
                schema[f"values of {name}"].update(words[1:])
                yield f"A{next(attributes)}\t{' '.join([name, f'T{i}', *words[1:]])}\n"
            else:
                others[name] = value
        if others:  # brat's attributes are single words; the rest travels in a note
            yield f"#{next(notes)}\tAnnotatorNotes T{i}\t{records.dump(others)}\n"
        if unit.confidence is not None:
            yield f"#{next(notes)}\tAnnotatorNotes T{i}\tconfidence {float(unit.confidence)}\n"
    for i, link in enumerate(doc.links, 1):
        label = word(link.label)
        schema["relations"].add(label)
        yield f"R{i}\t{label} Arg1:T{link.source + 1} Arg2:T{link.target + 1}\n"
        if link.confidence is not None:
            yield f"#{next(notes)}\tAnnotatorNotes R{i}\tconfidence {float(link.confidence)}\n"
