"""The files in a file, folder or zip, and their text. Zips are read in place and never unpacked."""

import io
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from bs4 import UnicodeDammit

from dmon_kit.common.errors import InputError
from dmon_kit.common.files import folders_tried
from dmon_kit.data.formats import limits
from dmon_kit.data.formats.report import FileError, Report

BOM = "\ufeff"
# From the encoding that was found to the codec that also drops its byte-order mark.
_ENCODINGS = {"utf-8": "utf-8-sig", "utf-16le": "utf-16", "utf-16be": "utf-16", "cp1252": "cp1252"}
_UNREADABLE = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class File:
    """A file on disk or in a zip. `str(file)` says where, for messages."""

    path: PurePosixPath  # starts with the name that the user gave; a zip counts as a folder
    place: str
    size: int
    opener: Callable[[], IO[bytes]]
    longer_id: str = ""  # where another file's name starts alike

    def __str__(self) -> str:
        return self.place

    @property
    def id(self) -> str:
        """The id of the file's document: as a rule, its name up to the first dot."""
        return self.longer_id or self.path.name.partition(".")[0]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the file's bytes, if they are within the limit."""
        if self.size > limits.FILE_BYTES:
            raise FileError(f"{self}: is over the limit of {limits.FILE_BYTES >> 20} MiB a file. Split it.")
        with _reading(self), self.opener() as stream:
            yield stream

    @cached_property
    def encoding(self) -> str:
        """UTF-16 if the file has its byte-order mark, else UTF-8 if it is valid, else Windows-1252."""
        with self.open() as stream:
            read = UnicodeDammit(stream.read() or b" ", user_encodings=["utf-8", "cp1252"])  # it fails on b""
            found, text = read.original_encoding or "", (read.unicode_markup or "")[:4096]
            binary = text.count("\0") > max(len(text) // 20, 1)
            if binary or found not in _ENCODINGS or read.detector.sniffed_encoding not in (None, found):
                raise UnicodeError
        return _ENCODINGS[found]

    @contextmanager
    def _decoded(self) -> Iterator[IO[str]]:
        encoding = self.encoding
        with self.open() as stream:
            yield io.TextIOWrapper(stream, encoding, newline="")

    def lines(self) -> Iterator[str]:
        """Yield the lines with their ends as they are, and without a byte-order mark."""
        with self._decoded() as stream:
            yield from stream

    def head(self) -> list[str]:
        """Return the first lines that are not blank, without their ends."""
        return [line.rstrip("\r\n") for line in islice(filter(str.strip, self.lines()), 50)]

    def text(self) -> str:
        """Return a document's text exactly as it is, but without a byte-order mark."""
        with self._decoded() as stream:
            text = stream.read(limits.CHARACTERS + 1)
            check_length(text)
        return text


def check_length(text: str) -> None:
    """Refuse a text that is over the limit."""
    if len(text) > limits.CHARACTERS:
        raise InputError(f"the text is over the limit of {limits.CHARACTERS:,} characters. Split it.")


@contextmanager
def _reading(place: object) -> Iterator[None]:
    """Turn whatever a damaged file or zip raises into an error that names it."""
    try:
        yield
    except FileError:
        raise
    except InputError as error:
        raise FileError(f"{place}: {error}") from None
    except UnicodeError:
        raise FileError(
            f"{place}: is no text in UTF-8, Windows-1252, or UTF-16 with its mark. Save it as UTF-8."
        ) from None
    except _UNREADABLE as error:
        raise FileError(f"{place}: cannot be read ({error}). Use a whole, readable copy.") from None


def list_files(path: Path, report: Report) -> list[File]:
    """Return the files in a file, folder or zip, sorted, without hidden files and archive clutter."""
    walk = _Walk(report)
    with report.at(path), _reading(path):
        if not path.exists():
            raise InputError(f"does not exist.{folders_tried(path)} Check the spelling.")
        walk.disk(path, PurePosixPath(path.name or "folder"), siblings=())
    return sorted(walk.files, key=lambda file: file.path.parts)


def _clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


class _Walk:
    """Gathers files from folders and zips, within the limits."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.files: list[File] = []
        self.visited: set[Path] = set()  # symbolic links can lead in a circle
        self.unpacked = 0

    def disk(self, path: Path, inner: PurePosixPath, siblings: Collection[PurePosixPath]) -> None:
        with self.report.at(path), _reading(path):
            if len(inner.parts) > limits.FOLDER_DEPTH:
                raise InputError(f"is over the limit of {limits.FOLDER_DEPTH} nested folders. Move it up.")
            if path.is_file():
                self.unpacked = 0
                self.add(File(inner, str(path), path.stat().st_size, lambda: path.open("rb")), siblings, path)
            elif not path.is_dir():
                self.report.note("is a broken link or not a plain file, and was passed over.")
            elif path.resolve() not in self.visited:
                self.visited.add(path.resolve())
                children = sorted(child for child in path.iterdir() if not _clutter(child.name))
                folders = {inner / child.name for child in children if child.is_dir()}
                for child in children:
                    self.disk(child, inner / child.name, folders)

    def add(self, file: File, folders: Collection[PurePosixPath], path: Path | None, depth: int = 1) -> None:
        if file.path.suffix.lower() != ".zip":
            self.files.append(file)
        elif file.path.with_suffix("") in folders:
            self.report.note("was passed over for the unpacked folder beside it.")
        elif depth > limits.ZIP_DEPTH:
            raise InputError(
                f"{file.path.name} is over the limit of {limits.ZIP_DEPTH} nested zips. Unpack it."
            )
        elif path:
            self.zip(file, zipfile.ZipFile(path), depth)
        else:
            with file.open() as stream:
                archive = zipfile.ZipFile(io.BytesIO(stream.read(file.size)))
            self.zip(file, archive, depth)

    def zip(self, file: File, archive: zipfile.ZipFile, depth: int) -> None:
        self.unpacked += unpacked_size(archive)
        if self.unpacked > limits.UNPACKED_BYTES:
            raise InputError(
                f"unpacks to over the limit of {limits.UNPACKED_BYTES >> 30} GiB. Unpack it first."
            )
        members = []
        for info in archive.infolist():
            name = info.filename.replace("\\", "/")
            inner = PurePosixPath(name.lstrip("/"))
            if ".." in inner.parts:
                raise InputError(f"holds {name!r}, which points outside the zip. Zip the files again.")
            if not name.endswith("/") and not any(map(_clutter, inner.parts)):
                opener = partial(archive.open, info)
                members.append(File(file.path / inner, f"{file}/{inner}", info.file_size, opener))
        folders = {member.path.parent for member in members}
        for member in members:
            self.add(member, folders, None, depth + 1)


def unpacked_size(archive: zipfile.ZipFile) -> int:
    """Return the most bytes that reading the zip can give."""
    if any(
        info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for info in archive.infolist()
    ):
        # Python cannot stop the other methods at the size that the zip declares.
        raise InputError("is compressed with another method than Deflate. Unpack it first.")
    return sum(info.file_size for info in archive.infolist())
