"""Saying what is wrong with a file, and where. Reading stops at the first error; inspecting goes on."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dmon_kit.common.errors import InputError

_PARTICULARS = re.compile(r"""(?<!\w)(['"]).*?\1(?!\w)|\(.*\)|\[.*\]|\S*[\d/\\]\S*""")


class FileError(InputError):
    """An error whose message starts with its file."""


class NoDocumentsError(InputError):
    """A file holds something else than documents. In a folder it is passed over, with a note."""


class FormatWarning(UserWarning):
    """Something was repaired or left out while reading, or does not fit the format being written."""


@dataclass
class Report:
    """The errors, and the notes on what was repaired or left out, of one reading."""

    strict: bool = True  # raise the first error, instead of collecting them all
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    formats: dict[str, str] = field(default_factory=dict)  # each file -> what it was taken for
    place: str = ""

    @contextmanager
    def at(self, file: object, line: int | None = None) -> Iterator[None]:
        """Put the file and line before the block's notes and errors. An error ends the block."""
        outer, self.place = self.place, f"{file}, line {line}" if line else str(file)
        try:
            yield
        except InputError as error:
            message = str(error) if isinstance(error, FileError) else f"{self.place}: {error}"
            if self.strict:
                raise FileError(message) from None
            self.errors.append(message)
        finally:
            self.place = outer

    def note(self, message: str) -> None:
        """Record what was repaired or left out at the current place."""
        self.notes.append(f"{self.place}: {message}" if self.place else message)

    def warn(self) -> None:
        """Give the notes as one warning, to the caller of the function that calls this."""
        if self.notes:
            warnings.warn("\n".join(grouped(self.notes)), FormatWarning, stacklevel=3)


def grouped(problems: list[str]) -> list[str]:
    """Return the first three problems of each kind, and a count of the rest.

    Problems are of one kind if they differ only in their place, numbers, paths and quoted values.
    """
    kinds: dict[str, list[str]] = {}
    for problem in problems:
        wording = re.sub(_PARTICULARS, "", problem.split(": ", 1)[-1])
        kinds.setdefault(wording, []).append(problem)
    lines = []
    for alike in kinds.values():
        lines += alike[:3] + ([f"... and {len(alike) - 3:,} more like this."] if alike[3:] else [])
    return lines


def show(value: object) -> str:
    """Quote a value from a file for a message: short, on one line, without control characters."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:35]} ... {text[-20:]}"
