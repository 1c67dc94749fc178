"""Exports with a file for each document: the files' names, and which of them the kit may replace."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document
from dmon_kit.data.formats.losses import Losses

BRAT_CONFIG = "annotation.conf"
BRAT_LISTED = "# dmon_kit export, format 1: "  # in brat's configuration, before each document's name
_LISTING = ".dmon_kit-export"  # names the files that `BRAT_LISTED` does not cover


def file_name(doc: Document, losses: Losses) -> str:
    """Return the document's id as the stem of a file name that no earlier document has."""
    allowed = re.sub(r"[^\w ()+,=@-]", "_", doc.id).encode()[:200].decode(errors="ignore")
    if re.fullmatch(r"(?i)readme|licen[cs]e", allowed):  # reading passes over such a file
        allowed += "_"
    return losses.unique_id(doc, allowed)


def file_for_each(
    docs: Iterable[Document], path: Path, suffix: str, losses: Losses
) -> Iterator[tuple[Document, Path]]:
    """Yield each document with its file in the folder `path`. A path with that suffix is the one file."""
    if path.suffix.lower() == suffix:
        remaining = iter(docs)
        if (doc := next(remaining, None)) is None or next(remaining, None):
            raise InputError(f"{path.name} holds exactly one document. Leave out {suffix} to get a folder.")
        if doc.id != path.name.partition(".")[0]:
            losses.add("a document's id: the file's name stands for it", doc)
        yield doc, path
        return
    path.mkdir()
    for doc in docs:
        yield doc, path / f"{file_name(doc, losses)}{suffix}"
    mark_as_export(path)


def mark_as_export(folder: Path) -> None:
    """Record that the kit wrote the files that are now in the folder."""
    names = sorted(file.name for file in folder.iterdir())
    (folder / _LISTING).write_text("\n".join(names), encoding="utf-8")


def foreign_files(folder: Path) -> list[str]:
    """Return the names in a folder that no earlier export put there."""

    def lines(name: str) -> list[str]:
        file = folder / name
        return file.read_text(encoding="utf-8", errors="replace").splitlines() if file.is_file() else []

    ours = {_LISTING, *lines(_LISTING), ".DS_Store", ".stats_cache"}
    for line in lines(BRAT_CONFIG):
        if line.startswith(BRAT_LISTED):
            ours |= {BRAT_CONFIG, *(line.removeprefix(BRAT_LISTED) + suffix for suffix in (".txt", ".ann"))}
    return sorted(child.name for child in folder.iterdir() if child.name not in ours or child.is_dir())
