"""Showing progress: a bar in a terminal, and whole lines, which any notebook or log can hold."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

SECONDS_BETWEEN_LINES = 60


def say(message: str) -> None:
    """Print a line of progress. `logging.getLogger("dmon_kit").setLevel("WARNING")` silences it."""
    if logging.getLogger("dmon_kit").level <= logging.INFO:
        print(message, flush=True)


@contextmanager
def quiet() -> Iterator[None]:
    """Say nothing of the progress inside."""
    logger = logging.getLogger("dmon_kit")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)


def track(items: Iterable[T], what: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, with a bar in a terminal and a line a minute elsewhere."""
    if sys.stderr.isatty():
        yield from tqdm(items, what, total, leave=False)
        return
    last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last > SECONDS_BETWEEN_LINES:
            say(f"  {what}: {done:,}" + (f" of {total:,}" if total else ""))
            last = time.monotonic()
