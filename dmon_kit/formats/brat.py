"""brat standoff: `NAME.txt` holds the text and `NAME.ann` its spans, links and attributes."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, product
from pathlib import Path
from typing import Any, NamedTuple

from dmon_kit.document import Document
from dmon_kit.errors import InputError
from dmon_kit.formats import records
from dmon_kit.formats.draft import UNTYPED, Draft
from dmon_kit.formats.losses import Losses
from dmon_kit.formats.report import Report, show
from dmon_kit.formats.source import BOM, File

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
_CONFIG = "annotation.conf"
_EXPORTED = "# dmon_kit export, format 1: "  # in the configuration, before each document's name


class _Line(NamedTuple):
    number: int
    key: str
    fields: tuple[str, ...]


def read(ann: File, txt: File, report: Report) -> Iterator[Document]:
    """Yield the one document of a pair of files."""
    lines, keys = _parse(ann, report)
    draft = Draft(ann.id, txt.text(), keys, report)
    ruler = _best_ruler(draft.text, lines["T"])
    for line in lines["T"]:
        with report.at(ann, line.number):
            _add_unit(draft, line, ruler)
    confidences = {}
    for number, key, fields in lines["A"] + lines["M"] + lines["#"]:
        with report.at(ann, number):
            owner, value = fields[-2:]
            if (
                key[0] == "#"
                and re.fullmatch(r"confidence -?\d{1,9}(\.\d+)?(e-\d+)?", value)
                and owner[0] == "R"
            ):
                confidences[owner] = float(value.split()[1])
            elif owner in draft.units:
                draft.units[owner].attributes.update(
                    _note(value) if key[0] == "#" else {fields[0]: value or True}
                )
            elif owner[0] != "T":
                report.note(f"{key} is about {show(owner)}, which is not a unit, and was left out.")
            elif owner not in draft.keys:
                raise InputError(f"{key} is about {show(owner)}, which has no T line. Correct or remove it.")
    for number, key, (label, role, first, second) in lines["R"]:
        with report.at(ann, number):
            source, target = (second, first) if role.casefold() == "arg2" else (first, second)
            draft.add_link(source, target, label, confidences.get(key))
    yield draft.finish()


def _parse(ann: File, report: Report) -> tuple[dict[str, list[_Line]], list[str]]:
    """Return the well-formed lines by their kind, and the ids of all T lines."""
    lines: dict[str, list[_Line]] = {kind: [] for kind in _LINES}
    keys = []
    for number, text in enumerate(ann.lines(), 1):
        if not text.strip():
            continue
        with report.at(ann, number):
            key, rest = [*text.strip().split(maxsplit=1), ""][:2]
            kind = key[0]
            if kind == "T":
                keys.append(key)
            if kind in _LINES and (match := re.fullmatch(_LINES[kind][0], rest)):
                lines[kind].append(_Line(number, key, match.groups("")))
            elif kind in _UNUSED:
                report.note(f"{show(key)} is {_UNUSED[kind]}, which the kit does not use, and was left out.")
            else:
                example = _LINES.get(kind, _LINES["T"])[1]
                raise InputError(f"cannot read {show(text.strip())}. Write it like: {example}")
    return lines, keys


def _rulers(text: str) -> Iterator[Sequence[int]]:
    """Yield, for each way that tools count, the offset of every character and of the text's end.

    A byte-order mark counts or not, a line end is one or two, and so is an emoji (in JavaScript).
    """
    yield range(len(text) + 1)
    yield range(1, len(text) + 2)
    ends: list[dict[str, int]] = [{}, {"\r": 0}, {"\r": 0, "\n": 2}, {"\r": 2}]
    for wide, widths, mark in product((1, 2), ends, (0, 1)):
        yield list(accumulate((widths.get(c, wide if c > "\uffff" else 1) for c in text), initial=mark))


def _best_ruler(text: str, spans: list[_Line]) -> Sequence[int]:
    """Return the way of counting under which most spans are the words that their lines quote."""
    best: Sequence[int] = ()
    most = -1
    for ruler in _rulers(text):
        agreeing = sum(_same_words(_covered(text, _fragments(span, ruler)), span.fields[2]) for span in spans)
        if agreeing > most:
            best, most = ruler, agreeing
        if most == len(spans):
            break
    return best


def _fragments(span: _Line, ruler: Sequence[int]) -> list[tuple[int, int]]:
    offsets = [bisect_left(ruler, int(offset)) for offset in re.findall(r"\d+", span.fields[1])]
    return list(zip(offsets[::2], offsets[1::2], strict=True))


def _covered(text: str, fragments: list[tuple[int, int]]) -> str:
    return " ".join(text[start:end] for start, end in fragments)


def _same_words(one: str, other: str) -> bool:
    return "".join(one.split()) == "".join(other.split())


def _add_unit(draft: Draft, span: _Line, ruler: Sequence[int]) -> None:
    label, offsets, quoted = span.fields
    fragments = _fragments(span, ruler)
    covered = _covered(draft.text, fragments)
    if not _same_words(covered, quoted):
        raise InputError(
            f"{span.key} quotes {show(quoted)}, but the text at {offsets} is {show(covered)}. "
            "Correct the line, or restore the text that was annotated."
        )
    start, end = min(start for start, _ in fragments), max(end for _, end in fragments)
    if not _same_words(covered, draft.text[start:end]):
        draft.report.note(
            f"{span.key} is in fragments, and was read as one unit with the words between them."
        )
    draft.add_unit(span.key, start, end, None if label == UNTYPED else label)


def _note(text: str) -> dict[str, Any]:
    with suppress(InputError):
        return records.parse_attributes(text)
    return {"note": text}


def write(docs: Iterable[Document], path: Path, losses: Losses) -> None:
    """Write a folder with two files a document, and the configuration that brat needs to show them."""
    path.mkdir()
    names = []
    schema: dict[str, set[str]] = {
        "entities": set(),
        "relations": set(),
        "events": set(),
        "attributes": set(),
    }
    for doc in docs:
        allowed = re.sub(r"[^\w ()+,=@-]", "_", doc.id).encode()[:200].decode(errors="ignore")
        names.append(losses.unique_id(doc, allowed))
        if doc.attributes:
            losses.add("a document's attributes: left out", doc)
        text = BOM + doc.text if doc.text.startswith(BOM) else doc.text  # reading takes one mark off
        for suffix, content in ((".txt", text), (".ann", "".join(_annotations(doc, schema, losses)))):
            (path / f"{names[-1]}{suffix}").write_text(content, encoding="utf-8", newline="")
    values: dict[str, list[str]] = {}
    for attribute in sorted(schema["attributes"]):
        name, *value = attribute.split()
        values.setdefault(name, []).extend(value)
    schema["attributes"] = {
        f"{name}\tArg:<ENTITY>" + (f", Value:{'|'.join(found)}" if found else "")
        for name, found in values.items()
    }
    config = [line for section, found in schema.items() for line in (f"[{section}]", *sorted(found), "")]
    config += [_EXPORTED + name for name in names]
    (path / _CONFIG).write_text("\n".join(config) + "\n", encoding="utf-8", newline="")


def _annotations(doc: Document, schema: dict[str, set[str]], losses: Losses) -> Iterator[str]:
    """Yield a document's lines, and add the types that they use to `schema`."""

    def word(label: str) -> str:
        if (joined := re.sub(r"\s", "_", label)) != label:
            losses.add("spaces in a label: written as _", doc)
        return joined

    attributes = 0
    for i, unit in enumerate(doc.units, 1):
        breaks = [unit.start + at for gap in re.finditer(r"[\r\n]+", unit.text) for at in gap.span()]
        edges = [unit.start, *breaks, unit.end]  # brat wants a fragment for each line
        fragments = list(zip(edges[::2], edges[1::2], strict=True))
        label, offsets = word(losses.unit_type(doc, unit)), ";".join(f"{a} {b}" for a, b in fragments)
        schema["entities"].add(label)
        yield f"T{i}\t{label} {offsets}\t{_covered(doc.text, fragments)}\n"
        others = {}
        for name, value in unit.attributes.items():
            words = [name] if value is True else [name, value]
            if all(isinstance(part, str) and re.fullmatch(r"[\w-]+", part) for part in words):
                attributes += 1
                schema["attributes"].add(" ".join(words))
                yield f"A{attributes}\t{' '.join([name, f'T{i}', *words[1:]])}\n"
            else:
                others[name] = value
        if others:  # brat's attributes are single words; the rest travels in a note
            yield f"#{i}\tAnnotatorNotes T{i}\t{records.dump(others)}\n"
    for i, link in enumerate(doc.links, 1):
        label = word(link.label)
        schema["relations"].add(f"{label}\tArg1:<ENTITY>, Arg2:<ENTITY>")
        yield f"R{i}\t{label} Arg1:T{link.source + 1} Arg2:T{link.target + 1}\n"
        if link.confidence is not None:
            yield f"#{len(doc.units) + i}\tAnnotatorNotes R{i}\tconfidence {float(link.confidence)}\n"


def foreign_files(folder: Path) -> list[str]:
    """Return the names in a folder that no earlier `write` put there."""
    config = folder / _CONFIG
    lines = config.read_text(encoding="utf-8", errors="replace").splitlines() if config.is_file() else []
    names = [line.removeprefix(_EXPORTED) for line in lines if line.startswith(_EXPORTED)]
    ours = {name + suffix for name in names for suffix in (".txt", ".ann")} | {".DS_Store", ".stats_cache"}
    if names:
        ours.add(_CONFIG)
    return sorted(child.name for child in folder.iterdir() if child.name not in ours or child.is_dir())
