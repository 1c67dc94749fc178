"""Finding a user's paths, and writing files and folders so that they appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dmon_kit.common.errors import InputError

LAB_FOLDER = "DMON_LAB_FOLDER"  # `dmon lab` sets it to where it was started


def as_path(location: str | os.PathLike[str]) -> Path:
    """Return a user's path, with `~` as their home."""
    return Path(os.path.expanduser(location))  # noqa: PTH111 (Path's own fails on a name like ~notes.txt)


def find_path(location: str | os.PathLike[str]) -> Path:
    """Return an input's path from the first of the `_starting_folders` that has it, or else as it is."""
    path = as_path(location)
    elsewhere = (folder / path for folder in _starting_folders()[1:])
    return next(filter(os.path.exists, [path, *elsewhere]), path)


def folders_tried(location: str | os.PathLike[str]) -> str:
    """Return a sentence on where `find_path` looked, to follow the one that says a path is missing."""
    folders = " and in ".join(map(str, _starting_folders()))
    return "" if as_path(location).is_absolute() else f" It was looked for in {folders}."


def _starting_folders() -> list[Path]:
    """A notebook's kernel works in the notebook's folder, but its user thinks from where JupyterLab began."""
    here = Path.cwd()
    lab = os.environ.get(LAB_FOLDER) or (here.parent if here.name == "notebooks" else here)
    return list(dict.fromkeys([here, Path(lab)]))


def check_free(path: Path, *, overwrite: bool) -> None:
    """Refuse to replace an existing output unasked."""
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or pass overwrite=True (--overwrite).")


@contextmanager
def staged(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a hidden place to build a file or folder, and move it to `path` if all goes well."""
    check_free(path, overwrite=overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        for file in [draft] if draft.is_file() else filter(Path.is_file, draft.rglob("*")):
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        old = Path(folder, f"{path.name}.old")
        try:
            if draft.is_dir() and path.is_dir():  # a rename cannot replace a folder that holds files
                path.rename(old)
            draft.replace(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)


def write_text(path: Path, text: str) -> None:
    """Replace the file at `path` with `text`, in one step."""
    with staged(path, overwrite=True) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
