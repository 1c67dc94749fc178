"""Showing progress: a bar in a terminal, and whole lines, which any notebook or log can hold."""

import io
import logging
import sys
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")

SECONDS_BETWEEN_LINES = 60
_logger = logging.getLogger("dmon_kit")


def say(message: str) -> None:
    """Print a line of progress. `logging.getLogger("dmon_kit").setLevel("WARNING")` silences it."""
    if _logger.level <= logging.INFO:
        with tqdm.external_write_mode() if sys.stderr.isatty() else nullcontext():  # above any bar
            print(message, flush=True)


@contextmanager
def quiet() -> Iterator[None]:
    """Say nothing of the progress inside."""
    level = _logger.level
    _logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        _logger.setLevel(level)


def track(items: Iterable[T] | None, what: str, total: int | None = None, done: int = 0) -> "tqdm[T]":
    """Return `items` with a count and the time left: a bar in a terminal, and a line a minute elsewhere.

    Without `items`, count by calling `update()`. `done` says how many were finished earlier.
    """
    if isinstance(items, Sized):
        total = len(items)
    options: dict[str, Any] = {"initial": done, "smoothing": 0, "disable": _logger.level > logging.INFO}
    if not sys.stderr.isatty():
        line = "{desc}: {n:,} of {total:,}, {remaining} left" if total else "{desc}: {n:,}"
        options |= {"file": _Lines(), "bar_format": line, "position": 0, "miniters": 1}
        options |= {"mininterval": SECONDS_BETWEEN_LINES, "delay": SECONDS_BETWEEN_LINES}
    return tqdm(items, what, total, leave=False, **options)


class _Lines(io.StringIO):
    """Prints each state of a bar as a line. Papermill's log would show the redrawing of one as a flood."""

    def write(self, text: str) -> int:
        if text.strip():
            print(f"  {text.strip()}", flush=True)
        return len(text)
