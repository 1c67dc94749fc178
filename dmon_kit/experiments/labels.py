"""Naming a run in words: its system's title, and what was asked for in place of the profile's settings."""

import math
import operator
from collections.abc import Callable, Collection
from typing import Any, Self

from dmon_kit.common.settings import Values
from dmon_kit.experiments.catalogue import SYSTEMS


def label(run: Any, leave_out: Collection[str] = ()) -> str:
    """Return a name like "DMON (unit encoder), window 5" for a run or a record."""
    own = run.config.get("code")
    title = own or (SYSTEMS[run.system].title_of(run.config) if run.system in SYSTEMS else run.system)
    changes = [phrase(name, value) for name, value in run.asked.items() if name not in leave_out]
    return ", ".join([title, *changes])


def differences(config: Values, usual: Values) -> Values:
    """Return the settings in `config` that are not the `usual` ones. One that a side lacks is None."""
    usual = {"protocol": "paper"} | usual
    names = [name for name in config | usual if name not in ("corpus", "seed", "fold", "code")]
    return {name: config.get(name) for name in names if not _same(config.get(name), usual.get(name))}


def phrase(name: str, value: Any) -> str:
    """Say one setting in words."""
    if name == "window" and value is None:
        return "full tensor"
    if name == "shuffle" and value is None:
        return "no shuffle"
    if name in ("recipe", "encoder"):
        return f"{value} {name}"
    if name == "answers":
        return "the vote" if value == "vote" else f"{value} tower answers"
    return f"{name} {spelt(value)}"


def spelt(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "-".join(map(str, value))
    return "none" if value is None else str(value)


def _same(first: Any, second: Any) -> bool:
    """A profile writes None as "none", and a record a tuple as a list."""
    return first == second or spelt(first) == spelt(second)


class Level(str):
    """A value in a column that holds both numbers and None, such as `window`.

    seaborn and `groupby` drop a None, and seaborn cannot draw numbers beside text. So each value is text,
    but compares and calculates as its number. None sorts last, and arithmetic on it is an error.
    """

    value: Any

    def __new__(cls, value: Any) -> Self:
        self = super().__new__(cls, spelt(value))
        self.value = value
        return self

    def __getnewargs__(self) -> tuple[Any]:
        return (self.value,)

    def __eq__(self, other: object) -> bool:
        return str.__eq__(self, other) is True or self.value == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash("none" if self.value is None else self.value)


def _on_numbers(operation: Callable[[Any, Any], Any], *, swap: bool = False, none: Any = None) -> Any:
    def method(*sides: Any) -> Any:
        numbers = [none if side == "none" else getattr(side, "value", side) for side in sides]
        return operation(*reversed(numbers) if swap else numbers)

    return method


for _name in ("lt", "le", "gt", "ge"):
    setattr(Level, f"__{_name}__", _on_numbers(getattr(operator, _name), none=math.inf))
for _name in ("add", "mul", "mod"):  # those that text has too; the others are errors already
    setattr(Level, f"__{_name}__", _on_numbers(getattr(operator, _name)))
    setattr(Level, f"__r{_name}__", _on_numbers(getattr(operator, _name), swap=True))
