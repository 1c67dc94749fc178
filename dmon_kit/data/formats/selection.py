"""Which of the files under a path hold documents, in which format, and under which ids."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.data.document import Document
from dmon_kit.data.formats import annotators, sheets
from dmon_kit.data.formats.recognition import PLAIN, READERS, SUFFIXES, Reader, recognise
from dmon_kit.data.formats.report import Report
from dmon_kit.data.formats.source import File, list_files, partner_places, stem, with_partners

# Corpora come with these files, which hold no documents.
_COMPANIONS = re.compile(r"(readme|licen[cs]e)(\.\w+)?|typesystem\.xml|.*\.(conf|dtd|edu|txt\.(json|pipe))")


@dataclass
class Choices:
    """How to read a source: the options of `read`, and what the documents are wanted for."""

    format: str | None = None
    columns: sheets.Columns | None = None
    annotator: str | int | None = None
    layer: str | None = None
    encoding: str | None = None
    wanted: Literal["any", "annotations", "predictions", "texts"] = "any"
    gold: Mapping[str, Document] | None = None  # by id, the documents that a table of links is about

    def __post_init__(self) -> None:
        self.format, self.columns = self.format and self.format.lower(), self.columns or {}
        self.annotator = None if self.annotator is None else str(self.annotator)
        if self.format and self.format not in READERS:
            raise unknown("format", self.format, READERS)
        if not isinstance(self.columns, Mapping):
            raise InputError("columns= maps the kit's names to your headers, as in {'text': 'sentence'}.")
        names = [*sheets.COLUMNS, *sheets.OTHER_COLUMNS, "token", "tag"]
        for name in self.columns.keys() - names:
            raise InputError(f"{unknown('column', name, names)} The kit's name comes first, then yours.")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"Unknown encoding {self.encoding!r}. Use a name such as 'cp1252'.") from None


def select(path: Path, choices: Choices, report: Report) -> dict[File, Reader]:
    """Return the files under a path that may hold documents, each with its reader."""
    files = list_files(path, report, choices.encoding)
    alone = len(files) == 1 and not files[0].in_folder
    project = annotators.of_inception(files)
    readers: dict[File, Reader] = {}
    for file in project or (files if alone else _candidates(files, choices.format, report)):
        with report.at(file, optional=file.in_folder):
            readers[file] = READERS[choices.format or recognise(file)]
    people = project or annotators.of_doccano([file for file in readers if readers[file].title == "doccano"])
    unwanted = set(people)
    with report.at(path):
        unwanted -= annotators.choose(people, choices.annotator)
    if alone and any(reader.partner for reader in readers.values()):
        beside = filter(Path.is_file, partner_places(path))
        files = [file for other in beside for file in list_files(other, report, choices.encoding)]
    readers = {file: reader for file, reader in readers.items() if file not in unwanted}
    paired = with_partners({file: reader.partner for file, reader in readers.items()}, files)
    partners = {file.partner for file in paired}  # which are not read by themselves
    readers = {file: readers[file] for file in paired if file not in partners}
    if any(reader.partner == "*.txt" for reader in readers.values()):
        for file in (file for file in readers if readers[file].title == PLAIN):
            report.note(f"{file}: has no annotation file beside it.")
    used = {name for reader in readers.values() for name in reader.options}
    for name in ("columns", "layer") if people else ("columns", "annotator", "layer"):
        if readers and getattr(choices, name) and name not in used:
            report.note(f"{path}: {name}= does not apply to any file here, and had no effect.")
    return _with_distinct_ids(readers)


def _candidates(files: list[File], format: str | None, report: Report) -> Iterator[File]:
    """Yield the files of a folder that have a suffix of the given format, or of any."""
    files = [file for file in files if not _COMPANIONS.fullmatch(file.path.name.lower())]
    suffixes = READERS[format].suffixes if format else SUFFIXES
    if not any(file.ends_in(suffixes) for file in files) and format:
        suffixes = ("",)  # the user's files have a suffix of their own
    with_text = (".ann", ".ann.json", *(suffixes if format and READERS[format].partner == "*.txt" else ()))
    annotations = {file: "*.txt" for file in files if file.ends_in(with_text)}
    texts = {file.partner for file in with_partners(annotations, files)}
    others = defaultdict(list)
    for file in files if format == "text" else (file for file in files if file not in texts):
        if file.ends_in(suffixes):
            yield file
        else:
            others[file.path.suffix].append(file)
    kind = f"a file of the format {format}" if format else "of a kind that the kit reads"
    for first, *rest in others.values():
        more = f", like {len(rest)} more with that ending" if rest else ""
        report.note(f"{first}: is not {kind}, and was passed over{more}.")


def _with_distinct_ids(readers: dict[File, Reader]) -> dict[File, Reader]:
    """Give files their whole stems as ids where the part before the first dot would confuse them."""
    whole = {file: replace(file, longer_id=file.longer_id or stem(file.path)) for file in readers}
    stems = defaultdict(set)
    for file in readers:
        stems[file.id].add(whole[file].id)
    return {whole[file] if len(stems[file.id]) > 1 else file: reader for file, reader in readers.items()}
