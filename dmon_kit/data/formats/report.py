"""Saying what is wrong with a file, and where. Reading stops at the first error; inspecting goes on."""

import re
import warnings
from collections.abc import Collection, Iterator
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
    known: dict[str, Collection[str]] = field(default_factory=dict)  # the labels that predictions may use
    place: str = ""

    @contextmanager
    def at(self, file: object, line: int | None = None, *, optional: bool = False) -> Iterator[None]:
        """Put the file and line before the block's notes and errors. An error ends the block.

        An `optional` file that holds no documents is passed over, with a note.
        """
        outer, self.place = self.place, f"{file}, line {line}" if line else str(file)
        try:
            yield
        except InputError as error:
            if optional and isinstance(error, NoDocumentsError):
                self.formats.pop(str(file), None)
                self.note(f"was passed over: it {error}")
            else:
                self.place = "" if isinstance(error, FileError) else self.place
                self.error(str(error))
        finally:
            self.place = outer

    def error(self, message: str) -> None:
        """Raise an error at the current place or, while inspecting, record it and go on."""
        self.errors.append(f"{self.place}: {message}" if self.place else message)
        if self.strict:
            raise FileError(self.errors[-1]) from None

    def note(self, message: str) -> None:
        """Record what was repaired or left out at the current place."""
        self.notes.append(f"{self.place}: {message}" if self.place else message)

    def warn(self) -> None:
        """Give the notes as one warning, to the caller of the function that calls this."""
        if self.notes:
            warnings.warn("\n".join(grouped(self.notes)), FormatWarning, stacklevel=3)


@contextmanager
def library_errors(problem: str, cure: str) -> Iterator[None]:
    """Turn whatever a library raises on damaged input into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{problem} ({type(error).__name__}: {show(str(error))}). {cure}") from None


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
