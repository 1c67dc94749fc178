"""Reading the files under a path, each with its format."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from dmon_kit.common.errors import InputError
from dmon_kit.common.files import find_path
from dmon_kit.data.document import Document
from dmon_kit.data.formats.recognition import CURE, Reader
from dmon_kit.data.formats.report import NoDocumentsError, Report, show
from dmon_kit.data.formats.selection import Choices, pass_over, select
from dmon_kit.data.formats.sheets import Columns
from dmon_kit.data.formats.source import File, stem


class Found(NamedTuple):
    """A document, with the file that it came from and the reader of that file's format."""

    doc: Document
    file: File
    reader: Reader


def read(
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    columns: Columns | None = None,
    annotator: str | int | None = None,
    layer: str | None = None,
    encoding: str | None = None,
) -> list[Document]:
    """Read the documents of a file, folder or zip. Each file's format is recognised, unless it is given.

    `columns` maps the kit's names to a table's own headers, as in `{"text": "sentence"}`. `annotator` and
    `layer` choose where an annotation tool's export holds several. Raises `InputError` at the first fault,
    and warns of what was repaired or left out.
    """
    report, choices = Report(), Choices(format, columns, annotator, layer, encoding)
    docs = unify_labels([found.doc for found in find(path, report, choices)], report)
    report.warn()
    return docs


def iter_documents(path: str | os.PathLike[str], **choices: Any) -> Iterator[Document]:
    """Yield what `read` returns, one document at a time, with labels as each file spells them."""
    report = Report()
    yield from (found.doc for found in find(path, report, Choices(**choices)))
    report.warn()


def find(location: str | os.PathLike[str], report: Report, choices: Choices) -> Iterator[Found]:
    """Yield every document under a path, and tell `report` of every problem."""
    path = find_path(location)
    ids: dict[str, File] = {}
    for file, reader, partner in select(path, choices, report):
        report.formats[str(file)] = reader.title
        with report.at(file):
            if reader.needs_partner and not partner:
                raise InputError(f"has no text. Put {stem(file.path)}.txt beside it.")
            files = [file, partner] if reader.partner else [file]
            try:
                for doc in reader.read(*files, report, *(getattr(choices, name) for name in reader.options)):
                    if doc.id in ids:
                        report.note(f"the id {show(doc.id)} is also used in {ids[doc.id]}.")
                    ids.setdefault(doc.id, file)
                    yield Found(doc, file, reader)
            except NoDocumentsError as error:
                pass_over(file, error, report)
    if not ids and not report.errors:
        with report.at(path):
            raise InputError(" ".join([f"holds no documents. {CURE}", *report.notes[:5]]))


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
