"""The files in a file, folder or zip, and their text. Zips are read in place and never unpacked."""

import codecs
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from dmon_kit.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 2**30  # of one zip, with the zips inside it
MAX_ZIP_DEPTH = 3
MAX_FOLDER_DEPTH = 32
BOM = "\ufeff"

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


@dataclass(frozen=True)
class File:
    """A file on disk or in a zip. `str(file)` says where, for messages."""

    path: PurePosixPath  # from the folder or zip that the user named
    place: str
    size: int
    load: Callable[[], bytes]

    def __str__(self) -> str:
        return self.place

    @property
    def id(self) -> str:
        """The file's name up to the first dot."""
        return self.path.name.partition(".")[0]

    def read(self) -> bytes:
        """Return the file's bytes."""
        if self.size > MAX_FILE_BYTES:
            raise InputError(f"{self}: the file is larger than {MAX_FILE_BYTES >> 20} MiB. Split it.")
        try:
            return self.load()
        except _ZIP_ERRORS as error:
            raise InputError(f"{self}: cannot be read ({error}). Get a readable copy.") from error

    def text(self, *, keep_bom: bool = False) -> str:
        """Return the text with its line ends as they are: UTF-8, UTF-16 or else Windows-1252."""
        data = self.read()
        marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
        try:
            text = data.decode(marks.get(data[:2], "utf-8"))
        except UnicodeDecodeError:
            text = data.decode("cp1252")
        return text if keep_bom else text.removeprefix(BOM)


def list_files(path: Path) -> list[File]:
    """Return the files in a file, folder or zip, sorted, without hidden files and archive clutter."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the spelling and the working folder.")
    found = _on_disk(path, PurePosixPath() if path.is_dir() else PurePosixPath(path.name))
    return sorted(found, key=lambda file: file.path.parts)


def _clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name == "__MACOSX"


def _on_disk(path: Path, inner: PurePosixPath) -> Iterator[File]:
    if not path.is_dir():
        yield from _opened(File(inner, str(path), path.stat().st_size, path.read_bytes), 1)
        return
    for name in (child.name for child in path.iterdir()):
        if not _clutter(name) and not (name.endswith(".zip") and (path / name[:-4]).is_dir()):
            yield from _on_disk(path / name, inner / name)


def _opened(file: File, depth: int) -> Iterator[File]:
    if file.path.suffix.lower() != ".zip":
        yield file
        return
    archive = zipfile.ZipFile(io.BytesIO(file.read()))
    for info in archive.infolist():
        inner = PurePosixPath(info.filename)
        if not info.is_dir() and not any(map(_clutter, inner.parts)):
            path = file.path.with_suffix("") / inner
            member = File(path, f"{file}/{inner}", info.file_size, partial(archive.read, info))
            yield from _opened(member, depth + 1)
