"""Finding a system by its name. Each describes itself in its own file, and importing that file lists it."""

import importlib
import pkgutil

from dmon_kit import baselines
from dmon_kit.common.errors import unknown
from dmon_kit.training.system import SYSTEMS, BuiltIn

_BASELINES = [f"baselines.{file.name}" for file in pkgutil.iter_modules(baselines.__path__) if not file.ispkg]
for _module in (
    "dmon.system",
    *_BASELINES,
    "baselines.llm.system",
    "segmentation.systems",
    "experiments.ensembles",
    "experiments.chain",
):
    importlib.import_module(f"dmon_kit.{_module}")


def find_system(name: str) -> type[BuiltIn]:
    if name not in SYSTEMS:
        raise unknown("system", name, SYSTEMS)
    return SYSTEMS[name]


def settings_of(name: str) -> list[str]:
    """Return the names of the settings that a named system takes."""
    return find_system(name).takes()
