"""Finding a user's paths, and writing files and folders so that they appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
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
def staged(path: Path, *, overwrite: bool, stale: Iterable[str] = ()) -> Iterator[Path]:
    """Yield a hidden place to build a file or folder, and move it to `path` if all goes well.

    In a folder that exists, the new files replace those of the same names, and the `stale` files, which
    the kit wrote there earlier, are deleted. They are named relative to the folder, and everything else
    in it is left alone.
    """
    check_free(path, overwrite=overwrite)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        draft, ordinary = Path(folder, path.name), Path(folder, f"{path.name}.mode")
        yield draft
        ordinary.touch()  # it has the mode that the umask gives, where safetensors writes for the owner alone
        files = [draft] if draft.is_file() else sorted(filter(Path.is_file, draft.rglob("*")))
        for file in files:
            if file.stat().st_mode != ordinary.stat().st_mode:
                shutil.copymode(ordinary, file)
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        if draft.is_dir() and path.is_dir():
            new = {path / file.relative_to(draft): file for file in files}
            old = filter(Path.is_file, dict.fromkeys([*new, *(path / name for name in stale)]))
            set_aside = [(file, Path(folder, f"{path.name}.old{k}")) for k, file in enumerate(old)]
            _move_all([*set_aside, *((file, target) for target, file in new.items())])
        else:
            draft.replace(path)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Move each file to its free target. If one move fails or is interrupted, take back those before it."""
    done = []
    try:
        for source, target in moves:
            done.append((source, target))
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
    except BaseException:
        for source, target in reversed(done):
            if not source.exists():
                target.replace(source)
        raise


def write_text(path: Path, text: str) -> None:
    """Replace the file at `path` with `text`, in one step."""
    with staged(path, overwrite=True) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
