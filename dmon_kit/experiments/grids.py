"""The points of a sweep: its lists crossed with each other, and with its named variants."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from dmon_kit.common.errors import InputError
from dmon_kit.common.settings import Values
from dmon_kit.experiments.labels import Level, phrase
from dmon_kit.experiments.parameters import from_text

_NO_SETTINGS = ("system", "corpus", "seed")


@dataclass(frozen=True)
class Point:
    system: Any
    answers: str  # "vote", or the tower that answers alone
    changes: Values
    title: str  # its variant's, or "" if the sweep has none
    crossed: list[str]  # the names that have a list
    varied: list[str]  # those, and the names that its variant sets
    fixed: list[str]  # the settings that have one value throughout the sweep

    def name(self, config: Values) -> str:
        """Return a short name such as "Window 5", or "" where a row needs its system's title."""
        shown = config | {"answers": self.answers}
        words = [
            phrase(name, shown.get(f"own_{name}", shown.get(name)))
            for name in self.crossed
            if name not in _NO_SETTINGS
        ]
        if self.title:
            return ", ".join([self.title, *words])
        name = "" if "system" in self.crossed else ", ".join(words)
        return name[:1].upper() + name[1:]


def points(grid: Values, variants: Any) -> Iterator[Point]:
    grid = {name: from_text(value) for name, value in grid.items()}
    axes = {name: list(values) for name, values in grid.items() if _is_axis(name, values)}
    if empty := [name for name, values in axes.items() if not values]:
        raise InputError(f"The list for {empty[0]} is empty. Give it at least one value.")
    if variants is not None and not (
        isinstance(variants, Mapping) and all(isinstance(own, Mapping) for own in variants.values())
    ):
        raise InputError('variants maps names to changes, such as {"One tower": {"towers": "head"}}.')
    fixed = [name for name in grid if name not in (*axes, *_NO_SETTINGS)]
    for (title, own), values in product((variants or {"": {}}).items(), product(*axes.values())):
        given = grid | dict(zip(axes, values, strict=True)) | dict(own)
        changes = {name: _plain(value) for name, value in given.items()}
        system, answers = changes.pop("system"), changes.pop("answers", "vote")
        yield Point(system, answers, changes, title, list(axes), [*axes, *own], fixed)


def _is_axis(name: str, value: Any) -> bool:
    """A tuple is one value. So is a list of kernel sizes or of rates to try, since YAML has no tuples."""
    if name in ("kernels", "trial_rates") and isinstance(value, list):
        return not all(isinstance(size, int | float) for size in value)
    return isinstance(value, list | range | np.ndarray)


def _plain(value: Any) -> Any:
    """A value may come out of a table of scores."""
    if isinstance(value, np.generic):
        return value.item()
    return value.value if isinstance(value, Level) else value
