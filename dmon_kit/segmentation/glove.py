"""Reading GloVe: lines of a word and its numbers, in a text file or in a zip of such files."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from dmon_kit.common.errors import InputError

HUB = "stanfordnlp/glove"


def read_glove(source: str, width: int | None, wanted: set[str]) -> dict[str, np.ndarray]:
    """Return the vectors of the `wanted` words that `source` has. `width` picks a zip's file."""
    path, table, d = locate(source), {}, 0
    with _open(path, width) as stream:
        for number, line in enumerate(stream, 1):
            if not (line := line.rstrip()):
                continue
            d = d or line.count(b" ")
            try:
                word, *numbers = line.rsplit(b" ", d)  # a few of Stanford's words hold spaces
                if len(numbers) != d or d < 2:
                    raise ValueError
                if (name := word.decode("utf-8-sig")) in wanted:
                    table[name] = np.array(numbers, np.float32)
            except ValueError:
                raise InputError(
                    f"{path}, line {number}: expected a word and as many numbers as on every other line, "
                    "with spaces between. Give a GloVe file in UTF-8, without a header line."
                ) from None
    if not table:
        raise InputError(f"{path} has none of the texts' words. Give a GloVe file for their language.")
    return table


def locate(source: str) -> Path:
    if Path(source).is_file():
        return Path(source)
    if Path(source).name != source or not source.endswith(".zip"):
        raise InputError(f"There is no GloVe file at {source}. Check the path.")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(HUB, source))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{source} could not be downloaded from {HUB} on Hugging Face ({type(error).__name__}). "
            "Download it elsewhere and set glove to its path."
        ) from None


@contextmanager
def _open(path: Path, width: int | None) -> Iterator[IO[bytes]]:
    if path.suffix != ".zip" and not zipfile.is_zipfile(path):
        with path.open("rb") as stream:
            yield stream
        return
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.endswith(".txt") and "__MACOSX" not in name]
            chosen = names if len(names) == 1 else [name for name in names if name.endswith(f".{width}d.txt")]
            if not chosen:
                raise InputError(f"{path} holds {names}. Set glove_width to the width of one of those.")
            with archive.open(chosen[0]) as member:
                yield member
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is damaged ({error}). Download it again.") from None
