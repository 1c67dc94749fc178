"""The files in a file, folder or zip, and their text. Zips are read in place and never unpacked."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any

from dmon_kit.common.errors import InputError
from dmon_kit.common.files import folders_tried
from dmon_kit.data.formats import limits
from dmon_kit.data.formats.report import FileError, Report, library_errors

BOM = "\ufeff"
_MARKS = {BOM.encode(name): name for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")}
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_CLUTTER = re.compile(r"(\.|~\$).*|__MACOSX|Thumbs\.db|desktop\.ini")


@dataclass(frozen=True)
class File:
    """A file on disk or in a zip, or a value in memory. `str(file)` says where, for messages."""

    path: PurePosixPath  # starts with the name that the user gave; a zip counts as a folder
    place: str
    size: int = 0
    opener: Callable[[], IO[bytes]] = io.BytesIO
    encoding: str | None = None  # as the user gave it
    longer_id: str = ""  # where another file's name starts alike
    partner: "File | None" = field(default=None, compare=False)  # the second file that its format uses
    value: Any = field(default=None, compare=False)  # a DataFrame or documents, in place of bytes

    def __str__(self) -> str:
        return self.place

    @property
    def id(self) -> str:
        """The id of the file's document: as a rule, its name up to the first dot."""
        return self.longer_id or self.path.name.partition(".")[0]

    @property
    def in_folder(self) -> bool:
        """Whether the user named a folder or zip around this file, and not the file itself."""
        return len(self.path.parts) > 1

    def ends_in(self, suffixes: tuple[str, ...]) -> bool:
        return self.path.name.lower().endswith(suffixes)

    def partner_text(self) -> str:
        """Return the text that this file annotates."""
        if not self.partner:
            raise InputError(f"has no text. Put {stem(self.path)}.txt beside it.")
        return self.partner.text()

    def content(self) -> bytes:
        """Return the file's bytes, if they are within the limit."""
        if self.size > limits.FILE_BYTES:
            raise FileError(f"{self}: is over the limit of {limits.FILE_BYTES >> 20} MiB a file. Split it.")
        with Report().at(self), _reading(), self.opener() as stream:
            return stream.read(self.size)

    def text(self) -> str:
        """Return the text exactly as it is, but without a byte-order mark."""
        data = self.content()
        encoding = next((_MARKS[mark] for mark in _MARKS if data.startswith(mark)), self.encoding or "utf-8")
        cure = "Save it as UTF-8, or name its encoding, as in encoding='cp1252' (--encoding cp1252)."
        try:
            text = data.decode(encoding).removeprefix(BOM)
        except UnicodeDecodeError as error:
            line = len(_LINE.findall(data[: error.start].decode(encoding, "replace") + "?"))
            raise FileError(f"{self}, line {line}: is not valid {encoding.upper()}. {cure}") from None
        if text.count("\0", 0, 200) > 3:
            raise FileError(f"{self}: is binary, or UTF-16 without its byte-order mark. {cure}")
        return text

    def lines(self) -> Iterator[str]:
        """Yield the lines, with their ends as they are."""
        return (line[0] for line in _LINE.finditer(self.text()))

    def head(self) -> list[str]:
        """Return the first lines that are not blank, without their ends."""
        return [line.rstrip("\r\n") for line in islice(filter(str.strip, self.lines()), 50)]


def stem(path: PurePath) -> str:
    """Return a file's name without the suffix of its format."""
    return re.sub(r"(?i)(\.ann\.json|\.[^.]*)$", "", path.name)


def with_partners(names: dict[File, str], files: list[File]) -> list[File]:
    """Give each file its partner among `files`. In the partner's name, * stands for the file's `stem`."""

    def key(path: PurePosixPath) -> PurePosixPath:
        return path.parent / re.sub(r"(?i)\.txt$|^typesystem\.xml$", lambda part: part[0].lower(), path.name)

    by_key = {key(file.path): file for file in files}
    places = {file: file.path.parent / name.replace("*", stem(file.path)) for file, name in names.items()}
    return [replace(file, partner=by_key.get(key(place))) for file, place in places.items()]


def partner_places(path: Path) -> list[Path]:
    """Return where the partner of a file that was named by itself may be."""
    names = (f"{stem(path)}.txt", f"{stem(path)}.TXT", "TypeSystem.xml", "typesystem.xml")
    return [path.parent / name for name in names]


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _reading() -> AbstractContextManager[None]:
    return library_errors("cannot be read", "Use a whole, readable copy.")


def walk(path: Path, report: Report, visited: set[Path] | None = None, depth: int = 1) -> Iterator[Path]:
    """Yield a path and all under it but hidden files. Links are followed, but not in a circle."""
    visited = set() if visited is None else visited
    yield path
    children = []
    with report.at(path), _reading():
        if depth > limits.FOLDER_DEPTH:
            raise InputError(f"is over the limit of {limits.FOLDER_DEPTH} nested folders. Move it up.")
        if path.is_dir() and path.resolve() not in visited:
            visited.add(path.resolve())
            children = sorted(child for child in path.iterdir() if not _CLUTTER.fullmatch(child.name))
    for child in children:
        yield from walk(child, report, visited, depth + 1)


def list_files(path: Path, report: Report, encoding: str | None = None) -> list[File]:
    """Return the files in a file, folder or zip, sorted, without hidden files and archive clutter."""
    files: list[File] = []
    for one in walk(path, report):
        with report.at(one), _reading():
            if one.is_file():
                inner = PurePosixPath(path.name or "folder", *one.parts[len(path.parts) :])
                file = File(inner, str(one), one.stat().st_size, partial(_open, one), encoding)
                files += _unzipped(file, one != path and one.with_suffix("").is_dir(), report, [])
            elif one == path and not one.exists():
                raise InputError(f"does not exist.{folders_tried(path)} Check the spelling.")
            elif not one.is_dir():
                report.note("is a broken link or not a plain file, and was passed over.")
    return sorted(files, key=lambda file: file.path.parts)


def _unzipped(file: File, has_folder: bool, report: Report, sizes: list[int], depth: int = 1) -> list[File]:
    """Return a file itself, or the files in it if it is a zip. `sizes` gathers what the zips unpack to."""
    if file.path.suffix.lower() != ".zip":
        return [file]
    if has_folder:
        report.note("was passed over for the unpacked folder beside it.")
        return []
    if depth > limits.ZIP_DEPTH:
        raise InputError(f"{file.path.name} is over the limit of {limits.ZIP_DEPTH} nested zips. Unpack it.")
    archive = zipfile.ZipFile(file.place if depth == 1 else io.BytesIO(file.content()))
    sizes.append(unpacked_size(archive))
    if sum(sizes) > limits.UNPACKED_BYTES:
        raise InputError(f"unpacks to over the limit of {limits.UNPACKED_BYTES >> 30} GiB. Unpack it first.")
    members = []
    for info in archive.infolist():
        name = info.filename.replace("\\", "/")
        inner = PurePosixPath(name.lstrip("/"))
        if ".." in inner.parts:
            raise InputError(f"holds {name!r}, which points outside the zip. Zip the files again.")
        if not name.endswith("/") and not any(map(_CLUTTER.fullmatch, inner.parts)):
            opener = partial(archive.open, info)
            members.append(File(file.path / inner, f"{file}/{inner}", info.file_size, opener, file.encoding))
    folders, files = {member.path.parent for member in members}, []
    for member in members:
        files += _unzipped(member, member.path.with_suffix("") in folders, report, sizes, depth + 1)
    return files


def unpacked_size(archive: zipfile.ZipFile) -> int:
    """Return the most bytes that reading the zip can give."""
    # Python cannot stop the other methods at the size that the zip declares.
    if {info.compress_type for info in archive.infolist()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise InputError("is compressed with another method than Deflate. Unpack it first.")
    return sum(info.file_size for info in archive.infolist())
