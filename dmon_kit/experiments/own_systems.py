"""How a user's own class or object, with `fit` and `predict`, becomes a run."""

import inspect
from copy import deepcopy
from functools import partial
from typing import Any

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.own_code import OwnCode
from dmon_kit.common.settings import Settings, Values
from dmon_kit.experiments.labels import differences
from dmon_kit.experiments.results import FIRST, LAST
from dmon_kit.experiments.runs import Run, Scope
from dmon_kit.experiments.watching import up_to_date
from dmon_kit.training.system import BuiltIn, System, Task

_THE_KITS = {*FIRST, *LAST, *Scope.model_fields, "code"}  # an attribute with such a name is shown as own_NAME
_PLAIN = int | float | str | None


def own_run(system: Any, changes: Values, **place: Any) -> Run:
    """A class is called with `changes`. Of an object, a copy gets them as its attributes."""
    settings = Settings.checked(seed=changes.pop("seed", 0))
    if not isinstance(system, System):
        raise InputError(
            f"A system is one of the kit's names, or has the methods fit(train, dev, seed) and predict(doc). "
            f"{system!r:.80} has not. An nn.Module goes in as a tower: system='dmon', tower=..."
        )
    name = getattr(system, "__name__", type(system).__name__)
    if stray := [key for key in changes if key not in own_settings(system)]:
        raise unknown(f"setting of {name}", stray[0], own_settings(system))
    attributes = {} if isinstance(system, type | BuiltIn) else getattr(system, "__dict__", {})
    values = {key: value for key, value in attributes.items() if isinstance(value, _PLAIN) and key[0] != "_"}
    values |= {key: value if isinstance(value, _PLAIN) else OwnCode(value) for key, value in changes.items()}
    inputs = {column_of(key): value for key, value in values.items()} | {"code": OwnCode(system)}
    inputs |= {
        key: up_to_date(code, place["folder"]) for key, code in inputs.items() if isinstance(code, OwnCode)
    }
    build = partial(_build, system, changes)
    run = Run(system=name, task=own_task(system), build=build, settings=settings, inputs=inputs, **place)
    run.asked = differences(run.config, {})
    return run


def own_settings(system: Any) -> list[str]:
    """Return the names that a sweep may set: a class's parameters, or an object's attributes."""
    if isinstance(system, type):
        return list(inspect.signature(system).parameters)
    return [name for name in dir(system) if name[0] != "_" and not inspect.ismethod(getattr(system, name, 0))]


def own_task(system: Any) -> Task:
    return "segmentation" if getattr(system, "task", None) == "segmentation" else "relations"


def column_of(name: str) -> str:
    return f"own_{name}" if name in _THE_KITS else name


def _build(system: Any, changes: Values, run: Run, labels: list[str]) -> System:
    """Each run gets a system of its own, so that no seed starts from what another has learnt."""
    try:
        system, changes = deepcopy((system, changes))
    except TypeError as error:
        raise InputError(
            f"Each run needs its own copy of {run.system}, which cannot be made: {error}. "
            "Pass the class instead, or make that attribute in fit."
        ) from None
    if isinstance(system, type):
        return system(**changes)
    for name, value in changes.items():
        setattr(system, name, value)
    if isinstance(system, BuiltIn):
        system.run = run
    return system
