"""Writing files and folders so that they appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dmon_kit.errors import InputError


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
