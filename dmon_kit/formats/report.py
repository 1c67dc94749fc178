"""Saying what is wrong with a file, and where. Reading stops at the first error; inspecting goes on."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dmon_kit.errors import InputError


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
            more = len(self.notes) - 5
            rest = [f"... and {more} more, which `dmon inspect` lists."] if more > 0 else []
            warnings.warn("\n".join(self.notes[:5] + rest), FormatWarning, stacklevel=3)


def show(value: object) -> str:
    """Quote a value from a file for a message: short, on one line, without control characters."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:35]} ... {text[-20:]}"
