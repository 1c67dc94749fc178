"""Which of the files under a path hold documents, in which format, and under which ids."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.data.formats import annotators, sheets
from dmon_kit.data.formats.recognition import PLAIN, READERS, Reader, by_name, recognise
from dmon_kit.data.formats.report import NoDocumentsError, Report
from dmon_kit.data.formats.source import File, list_files, stem

_COMPANIONS = re.compile(  # of corpora
    r"(readme|licen[cs]e)(\.\w+)?|typesystem\.xml|.*\.(conf|dtd|edu|txt\.json|txt\.pipe)"
)


@dataclass
class Choices:
    """What the user said about how to read a source. The fields are the options of `read`."""

    format: str | None = None
    columns: sheets.Columns | None = None
    annotator: str | int | None = None
    layer: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        self.format, self.columns = self.format and self.format.lower(), self.columns or {}
        self.annotator = None if self.annotator is None else str(self.annotator)
        if self.format and self.format not in READERS:
            raise unknown("format", self.format, READERS)
        if not isinstance(self.columns, Mapping):
            raise InputError("columns= maps the kit's names to your headers, as in {'text': 'sentence'}.")
        names = [*sheets.COLUMNS, "token", "tag"]
        for name in self.columns.keys() - names:
            raise InputError(f"{unknown('column', name, names)} The kit's name comes first, then yours.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"Unknown encoding {self.encoding!r}. Use a name such as 'cp1252'.") from None


class Selected(NamedTuple):
    """A file to read, with the second file that its format uses, if that is there."""

    file: File
    reader: Reader
    partner: File | None


def select(path: Path, choices: Choices, report: Report) -> list[Selected]:
    """Return the files under a path that may hold documents."""
    files = list_files(path, report, choices.encoding)
    alone = len(files) == 1 and len(files[0].path.parts) == 1
    project = annotators.of_inception(files)
    readers: dict[File, Reader] = {}
    for file in project or (files if alone else _candidates(files, choices.format, report)):
        with report.at(file):
            try:
                readers[file] = READERS[choices.format or recognise(file)]
            except NoDocumentsError as error:
                pass_over(file, error, report)
    people = project or annotators.of_doccano([file for file in readers if readers[file].title == "doccano"])
    unwanted = set(people)
    with report.at(path):
        unwanted -= annotators.choose(people, choices.annotator)
    if alone and readers:
        files = _beside(path, readers[files[0]].partner.replace("*", stem(path)), choices, report)
    selected = _with_partners(
        {file: readers[file] for file in readers if file not in unwanted}, files, report
    )
    used = {name for one in selected for name in one.reader.options} | ({"annotator"} if people else set())
    for name in ("columns", "annotator", "layer"):
        if selected and getattr(choices, name) and name not in used:
            report.note(f"{path}: {name}= does not apply to any file here, and had no effect.")
    return _with_distinct_ids(selected)


def pass_over(file: File, error: NoDocumentsError, report: Report) -> None:
    """Note a file that holds no documents. That is an error if the user named the file itself."""
    if len(file.path.parts) == 1:
        raise error
    report.formats.pop(str(file), None)
    report.note(f"was passed over: it {error}")


def _beside(path: Path, name: str, choices: Choices, report: Report) -> list[File]:
    """Return the partner of a file that was named by itself, if it is there."""
    present = filter(Path.is_file, (path.parent / name, path.parent / _lowered(name)))
    return [file for other in present for file in list_files(other, report, choices.encoding)]


def _with_partners(readers: dict[File, Reader], files: list[File], report: Report) -> list[Selected]:
    """Give each file its partner from `files`. A partner is not read by itself."""
    by_path = {file.path.parent / _lowered(file.path.name): file for file in files}
    selected = [
        Selected(
            file,
            reader,
            by_path.get(file.path.parent / _lowered(reader.partner.replace("*", stem(file.path)))),
        )
        for file, reader in readers.items()
    ]
    partners = {one.partner for one in selected}
    selected = [one for one in selected if one.file not in partners]
    if any(one.reader.needs_partner for one in selected):
        for one in selected:
            if one.reader.title == PLAIN:
                report.note(f"{one.file}: has no annotation file beside it.")
    return selected


def _lowered(name: str) -> str:
    """Return a partner's name, however the case of its fixed part was typed."""
    return re.sub(r"(?i)\.txt$|^typesystem\.xml$", lambda match: match[0].lower(), name)


def _candidates(files: list[File], format: str | None, report: Report) -> Iterator[File]:
    """Yield the files of a folder that have a suffix of the given format, or of any."""
    files = [file for file in files if not _COMPANIONS.fullmatch(file.path.name.lower())]
    reader = READERS[format] if format else None
    with_text = (".ann", ".ann.json", *(reader.suffixes if reader and reader.partner == "*.txt" else ()))
    annotated = {
        file.path.parent / stem(file.path) for file in files if file.path.name.lower().endswith(with_text)
    }
    suffixes = reader.suffixes if reader else tuple(end for one in READERS.values() for end in one.suffixes)
    if reader and not any(file.path.name.lower().endswith(suffixes) for file in files):
        suffixes = ("",)  # the user's files have a suffix of their own
    others = defaultdict(list)
    for file in files:
        is_text = by_name(file) == "text"
        if is_text and format != "text" and file.path.parent / stem(file.path) in annotated:
            continue
        if file.path.name.lower().endswith(suffixes):
            yield file
        else:
            others[file.path.suffix].append(file)
    kind = f"a file of the format {format}" if format else "of a kind that the kit reads"
    for first, *rest in others.values():
        more = f", like {len(rest)} more with that ending" if rest else ""
        with report.at(first):
            report.note(f"is not {kind}, and was passed over{more}.")


def _with_distinct_ids(selected: list[Selected]) -> list[Selected]:
    """Give files their whole stems as ids where the part before the first dot would confuse them."""
    stems = defaultdict(set)
    for file, _, _ in selected:
        stems[file.id].add(file.longer_id or stem(file.path))
    return [
        one._replace(file=replace(one.file, longer_id=one.file.longer_id or stem(one.file.path)))
        if len(stems[one.file.id]) > 1
        else one
        for one in selected
    ]
