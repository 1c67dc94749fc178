"""Reading documents from the files under a path, each with its format, or from a value in memory."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from dmon_kit.common.files import find_path
from dmon_kit.data.document import Corpus, Document, each_document, label_key, relabelled
from dmon_kit.data.formats.recognition import CURE, IN_MEMORY, READERS, Reader
from dmon_kit.data.formats.report import Report, show
from dmon_kit.data.formats.selection import Choices, select
from dmon_kit.data.formats.sheets import Columns
from dmon_kit.data.formats.source import File

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Iterable[Document | str] | Document | Corpus"


class Found(NamedTuple):
    """A document, with the file that it came from and the reader of that file's format."""

    doc: Document
    file: File
    reader: Reader


def read(
    path: Source,
    format: str | None = None,
    *,
    columns: Columns | None = None,
    annotator: str | int | None = None,
    layer: str | None = None,
    encoding: str | None = None,
) -> list[Document]:
    """Read the documents of a file, folder or zip, or of a DataFrame, a Series of texts or a list.

    Each file's format is recognised, unless it is given. `columns` maps the kit's names to a table's own
    headers, as in `{"text": "sentence"}`. `annotator` and `layer` choose where an annotation tool's export
    holds several. Text is UTF-8, unless a byte-order mark or `encoding` says otherwise. Raises `InputError`
    at the first fault, and warns of what was repaired or left out.
    """
    report, choices = Report(), Choices(format, columns, annotator, layer, encoding)
    docs = unify_labels([found.doc for found in find(path, report, choices)], report)
    report.warn()
    return docs


def iter_documents(path: Source, **options: Any) -> Iterator[Document]:
    """Yield what `read` returns, one document at a time, with labels as each file spells them."""
    report = Report()
    yield from (found.doc for found in find(path, report, Choices(**options)))
    report.warn()


def find(source: Any, report: Report, choices: Choices) -> Iterator[Found]:
    """Yield every document of a source, and tell `report` of every problem."""
    if isinstance(source, str | os.PathLike):
        readers = select(find_path(source), choices, report)
    else:
        is_table = hasattr(source, "iloc")  # pandas is not imported for this check alone
        value = source if is_table else each_document(source)
        file = File(PurePosixPath("text"), name_of(source), value=value)
        readers = {file: READERS["csv"] if is_table else IN_MEMORY}
    ids: dict[str, File] = {}
    for file, reader in readers.items():
        report.formats[str(file)] = reader.title
        with report.at(file, optional=file.in_folder):
            for doc in reader.read(file, report, *(getattr(choices, name) for name in reader.options)):
                if doc.id in ids:
                    report.note(f"the id {show(doc.id)} is also used in {ids[doc.id]}.")
                ids.setdefault(doc.id, file)
                yield Found(doc, file, reader)
    if not (ids or report.errors or choices.gold):  # a table of predicted links may be empty
        report.error(" ".join([f"{name_of(source)}: holds no documents. {CURE}", *report.notes[:5]]))


def name_of(source: object) -> str:
    """Return what to call a source in a message."""
    return str(find_path(source)) if isinstance(source, str | os.PathLike) else f"the {type(source).__name__}"


def unify_labels(docs: list[Document], report: Report) -> list[Document]:
    """Give labels that differ only in case, a final stop or an accent's code their usual spelling."""
    types = _respellings((unit.label for doc in docs for unit in doc.units if unit.label), report)
    labels = _respellings((link.label for doc in docs for link in doc.links), report)
    return [relabelled(doc, labels, types) for doc in docs]


def _respellings(labels: Iterable[str], report: Report) -> dict[str, str]:
    groups = defaultdict(list)
    for label, _ in Counter(labels).most_common():
        groups[label_key(label)].append(label)
    changes = {rare: usual for usual, *others in groups.values() for rare in others}
    for rare, usual in changes.items():
        report.note(f"The label {show(rare)} was read as {show(usual)}.")
    return changes
