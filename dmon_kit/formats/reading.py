"""Recognising the files under a path, and reading each with its format."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dmon_kit.document import Document
from dmon_kit.errors import InputError
from dmon_kit.files import find_path
from dmon_kit.formats import brat, cdcp, conll, jsonl, scidtb, table
from dmon_kit.formats.report import NoDocumentsError, Report, show
from dmon_kit.formats.source import File, list_files

PLAIN = "plain text"
_SUFFIXES = {  # the first that fits counts
    "CDCP": (".ann.json",),
    "brat": (".ann",),
    "SciDTB": (".dep",),
    "JSON Lines": (".jsonl", ".ndjson", ".json"),
    "CoNLL": (".conll", ".dat", ".bio", ".iob"),
    "table": (".csv", ".tsv", ".xlsx", ".xlsm"),
    PLAIN: (".txt",),
}
_READERS: dict[str, Callable[..., Iterable[Document]]] = {
    "CDCP": cdcp.read,
    "brat": brat.read,
    "SciDTB": scidtb.read,
    "JSON Lines": jsonl.read,
    "CoNLL": conll.read,
    "table": table.read,
    PLAIN: lambda file, report: [Document(file.id, file.text())],
}
_PAIRED = ("CDCP", "brat")  # their text is in a .txt file of the same name
_COMPANIONS = re.compile(r"(readme|licen[cs]e)(\.\w+)?|.*\.(conf|edu|txt\.json|txt\.pipe)")  # of corpora
_CURE = "Use brat, CoNLL, CSV, TSV, .xlsx, JSON Lines or .txt files, as docs/formats.md describes."


class Found(NamedTuple):
    """A document, with the file and the format that it came from."""

    doc: Document
    file: File
    format: str


def read(path: str | os.PathLike[str]) -> list[Document]:
    """Read the documents of a file, folder or zip in any supported format.

    Raises `InputError` at the first fault, and warns of what was repaired or left out.
    """
    report = Report()
    docs = unify_labels([found.doc for found in find(path, report)], report)
    report.warn()
    return docs


def iter_documents(path: str | os.PathLike[str]) -> Iterator[Document]:
    """Yield the documents that `read` returns, one at a time, with labels as each file spells them."""
    report = Report()
    yield from (found.doc for found in find(path, report))
    report.warn()


def find(location: str | os.PathLike[str], report: Report) -> Iterator[Found]:
    """Yield every document under a path, and tell `report` of every problem."""
    path = find_path(location)
    files = list_files(path, report)
    alone = len(files) == 1 and len(files[0].path.parts) == 1
    ids: dict[str, File] = {}
    for parts in _alone(path, files[0], report) if alone else _select(files, report):
        file = parts[0]
        with report.at(file):
            try:
                kind = _confirm(parts)
                for doc in _READERS[kind](*parts, report):
                    if doc.id in ids:
                        report.note(f"the id {show(doc.id)} is also used in {ids[doc.id]}.")
                    ids.setdefault(doc.id, file)
                    yield Found(doc, file, kind)
            except NoDocumentsError as error:
                if alone:
                    raise
                report.note(f"was passed over: it {error}")
                continue
            for part in parts:
                if not part.path.suffix.lower().startswith(".xls") and part.encoding == "cp1252":
                    with report.at(part):
                        report.note("is not UTF-8, and was read as Windows-1252.")
    if not ids and not report.errors:
        with report.at(path):
            raise InputError(" ".join([f"holds no documents. {_CURE}", *report.notes[:5]]))


def _select(files: list[File], report: Report) -> Iterator[list[File]]:
    """Yield each file that may hold documents, with its text file if it is an annotation."""
    texts = {_stem(file): file for file in files if _format(file) == PLAIN}
    annotated = {_stem(file) for file in files if _format(file) in _PAIRED}
    others = defaultdict(list)
    for file in files:
        kind = _format(file)
        if kind in _PAIRED:
            yield [file, texts[_stem(file)]] if _stem(file) in texts else [file]
        elif _COMPANIONS.fullmatch(file.path.name.lower()) or (kind == PLAIN and _stem(file) in annotated):
            continue
        elif kind:
            if kind == PLAIN and annotated:
                report.note(f"{file}: has no annotation file beside it.")
            yield [file]
        else:
            others[file.path.suffix].append(file)
    for first, *rest in others.values():
        more = f", like {len(rest)} more with that ending" if rest else ""
        report.note(f"{first}: is not of a kind that the kit reads, and was passed over{more}.")


def _alone(path: Path, file: File, report: Report) -> list[list[File]]:
    """Return the same for a file that was named by itself."""
    if _format(file) in _PAIRED and (text := path.with_name(f"{_stem(file)}.txt")).is_file():
        return [[file, *list_files(text, report)]]
    return [[file]]


def _format(file: File) -> str:
    name = file.path.name.lower()
    return next((kind for kind, suffixes in _SUFFIXES.items() if name.endswith(suffixes)), "")


def _stem(file: File) -> str:
    return re.sub(r"(?i)\.(txt|ann|ann\.json)$", "", str(file.path))


def _confirm(parts: list[File]) -> str:
    """Return a file's format, looking inside where its name leaves a doubt."""
    file = parts[0]
    kind, suffix = _format(file), file.path.suffix.lower()
    if kind in _PAIRED and len(parts) == 1:
        raise InputError(f"has no text. Put {Path(_stem(file)).name}.txt beside it.")
    if suffix and not kind:
        raise InputError(f"is not of a kind that the kit reads. {_CURE}")
    if suffix in ("", ".txt", ".tsv") and conll.recognises(file):
        return "CoNLL"
    return kind or ("JSON Lines" if next(file.lines(), "").startswith("{") else "table")


def unify_labels(docs: list[Document], report: Report) -> list[Document]:
    """Give labels that differ only in case, a final stop or an accent's code their usual spelling."""
    types = _respellings((unit.label for doc in docs for unit in doc.units if unit.label), report)
    labels = _respellings((link.label for doc in docs for link in doc.links), report)
    if not types and not labels:
        return docs
    return [
        replace(
            doc,
            units=[replace(unit, label=types.get(unit.label or "", unit.label)) for unit in doc.units],
            links=[replace(link, label=labels.get(link.label, link.label)) for link in doc.links],
        )
        for doc in docs
    ]


def _respellings(labels: Iterable[str], report: Report) -> dict[str, str]:
    groups = defaultdict(list)
    for label, _ in Counter(labels).most_common():
        groups[unicodedata.normalize("NFKC", label).casefold().rstrip(".")].append(label)
    changes = {rare: usual for usual, *others in groups.values() for rare in others}
    for rare, usual in changes.items():
        report.note(f"The label {show(rare)} was read as {show(usual)}.")
    return changes
