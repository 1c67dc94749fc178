"""Writing documents in a chosen format, whole or not at all, and never over a user's own files."""

import hashlib
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.files import as_path, find_path, staged
from dmon_kit.data.document import Corpus, Document, each_document, relabelled
from dmon_kit.data.formats import aif_export, brat, conll, doccano, jsonl, label_studio, table, xmi
from dmon_kit.data.formats.losses import Losses
from dmon_kit.data.formats.report import FormatWarning, Report
from dmon_kit.data.formats.source import partner_places, walk

Writer = Callable[[Iterable[Document], Path, Losses], None]
WRITERS: dict[str, Writer] = {
    "brat": brat.write,
    "conll": conll.write,
    "csv": table.write,
    "jsonl": jsonl.write,
    "doccano": doccano.write,
    "label-studio": label_studio.write,
    "aif": aif_export.write,
    "xaif": partial(aif_export.write, extended=True),
    "xmi": xmi.write,
    "units": table.write_units,
}
# These write a folder, unless the path has the suffix of their one document's file.
_FOLDERS = {"brat": None, "aif": ".json", "xaif": ".json", "xmi": ".xmi"}
_CHECKSUMS = ".dmon_kit-export"  # in an exported folder, with a line for each file as the kit wrote it
_CACHES = (".DS_Store", ".stats_cache")  # which macOS and brat leave in a folder that they show


def write(
    docs: Iterable[Document] | Document | Corpus,
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    overwrite: bool = False,
    labels: Mapping[str, str] | None = None,
    writers: Mapping[str, Writer] = WRITERS,
) -> None:
    """Do the work of `dk.write`, which adds the writers of pictures."""
    path, losses = as_path(path).resolve(), Losses()
    given, format = format, (format or path.suffix[1:] or "brat").lower()
    if format not in writers and given:
        raise unknown("format", format, writers)
    if format not in writers:
        raise InputError(f"{path}: end the name in .csv or .jsonl, or choose a format: {', '.join(writers)}.")
    try:
        earlier = _replaceable(path, format)
        with staged(path, overwrite=overwrite or (path.is_dir() and not earlier), stale=earlier) as draft:
            writers[format]((relabelled(doc, labels or {}, {}) for doc in each_document(docs)), draft, losses)
            if draft.is_dir():
                (draft / _CHECKSUMS).write_text("\n".join(sorted(map(_checksum, draft.iterdir()))), "utf-8")
            _replaceable(path, format)  # again: a long prediction leaves time to put files there
    except (OSError, UnicodeEncodeError) as error:
        raise InputError(f"{path} was not written ({error}). Mend that, or choose another place.") from error
    if lost := losses.describe(format):
        warnings.warn("\n".join([*lost, "JSON Lines holds everything."]), FormatWarning, stacklevel=3)


def check_apart(output: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str] | None]) -> None:
    """Refuse an output that is an input, or lies inside or around one, by whatever name or link."""
    target = as_path(output).resolve()
    for given in map(find_path, filter(None, inputs)):
        if not given.exists():
            continue
        used = list(walk(given, Report(strict=False)))
        used += partner_places(given) if given.is_file() else []
        if any(
            _within(target, path) or _within(path.resolve(), target) for path in filter(Path.exists, used)
        ):
            raise InputError(
                f"{output} would replace the input {given}, or be read with it the next time. "
                "Choose an output that is apart from it."
            )


def _within(path: Path, place: Path) -> bool:
    return place.exists() and any(one.exists() and one.samefile(place) for one in (path, *path.parents))


def _checksum(file: Path) -> str:
    return f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}"


def _replaceable(path: Path, format: str) -> list[str]:
    """Return the names in an earlier export at `path`. Refuse a folder that holds anything else."""
    kind = "folder" if format in _FOLDERS and path.suffix.lower() != _FOLDERS[format] else "file"
    if path.exists() and not (path.is_dir() if kind == "folder" else path.is_file()):
        raise InputError(f"{path} exists and is not a {kind}, which {format} needs. Choose another name.")
    listing = path / _CHECKSUMS
    written = set(listing.read_text("utf-8", "replace").splitlines()) if listing.is_file() else set()
    files = sorted(path.iterdir()) if path.is_dir() else []
    for file in files:
        if not (file.is_file() and (file.name in (_CHECKSUMS, *_CACHES) or _checksum(file) in written)):
            raise InputError(
                f"{path} exists and holds {file.name!r}, which was added or changed after any export. "
                "The kit replaces only its own output: choose a new folder, or remove this one yourself."
            )
    return [file.name for file in files]
