"""Writing documents in a chosen format, whole or not at all."""

import os
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.files import as_path, staged
from dmon_kit.data.document import Document
from dmon_kit.data.formats import (
    aif_export,
    brat,
    conll,
    doccano,
    folders,
    jsonl,
    label_studio,
    pictures,
    table,
    xmi,
)
from dmon_kit.data.formats.losses import Losses
from dmon_kit.data.formats.report import FormatWarning

_WRITERS: dict[str, Callable[[Iterable[Document], Path, Losses], None]] = {
    "brat": brat.write,
    "conll": conll.write,
    "csv": table.write,
    "jsonl": jsonl.write,
    "doccano": doccano.write,
    "label-studio": label_studio.write,
    "aif": aif_export.write,
    "xaif": partial(aif_export.write, extended=True),
    "xmi": xmi.write,
}
_SUFFIXES = {"": "brat", ".brat": "brat", ".conll": "conll", ".csv": "csv", ".jsonl": "jsonl", ".xmi": "xmi"}
_SUFFIXES |= {f".{name}": name for name in pictures.WRITERS}
# These write a folder, unless the path has the suffix of their one document's file.
_FOLDERS = {"brat": None, "aif": ".json", "xaif": ".json", "xmi": ".xmi"}
FORMATS = tuple(_WRITERS)  # those that are read back
_WRITERS |= pictures.WRITERS


def write(
    docs: Iterable[Document] | Document,
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Write documents, one at a time, in one of `FORMATS`, or as a picture or an HTML page.

    The format defaults to the path's suffix, and to brat if it has none. A `FormatWarning` lists what
    the format cannot hold. `overwrite` replaces a file, or a folder that holds only an earlier export.
    """
    path = as_path(path).resolve()
    if not format and path.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"{path}: end the name in .conll, .csv or .jsonl, or to look at it in .html or .png, "
            f"or choose a format: {FORMATS}."
        )
    format = (format or _SUFFIXES[path.suffix.lower()]).lower()
    if format not in _WRITERS:
        raise unknown("format", format, _WRITERS)
    losses = Losses()
    try:
        _check_target(path, format)
        earlier = [file.name for file in path.iterdir()] if path.is_dir() else []
        with staged(path, overwrite=overwrite or (path.is_dir() and not earlier), stale=earlier) as draft:
            _WRITERS[format]([docs] if isinstance(docs, Document) else docs, draft, losses)
            _check_target(path, format)  # again: a long prediction leaves time to put files there
    except (OSError, UnicodeEncodeError) as error:
        raise InputError(f"{path} was not written ({error}). Mend that, or choose another place.") from error
    if lost := losses.describe(format):
        warnings.warn("\n".join([*lost, "JSON Lines holds everything."]), FormatWarning, stacklevel=2)


def save(doc: Document, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a document as the picture or page that the path's suffix names."""
    if (format := Path(path).suffix[1:].lower()) not in pictures.WRITERS:
        raise InputError(
            f"{path}: end the name in .png, .svg, .pdf or .html. For other formats, use dk.write(doc, path)."
        )
    write(doc, path, format, overwrite=overwrite)


def _check_target(path: Path, format: str) -> None:
    folder = format in _FOLDERS and path.suffix.lower() != _FOLDERS[format]
    if path.exists() and not (path.is_dir() if folder else path.is_file()):
        wanted = "folder" if folder else "file"
        raise InputError(f"{path} exists and is not a {wanted}, which {format} needs. Choose another name.")
    if path.is_dir() and (others := folders.foreign_files(path)):
        raise InputError(
            f"{path} exists and holds files that the kit did not write, such as {others[0]!r}. "
            "The kit never replaces those: choose a new folder."
        )
