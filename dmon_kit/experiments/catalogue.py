"""Finding a system by its name. Each describes itself in its own file, and importing that file lists it."""

from dmon_kit import baselines
from dmon_kit.common.errors import unknown
from dmon_kit.experiments import chain, ensembles  # noqa: F401 - importing them lists their systems
from dmon_kit.training.system import SYSTEMS, BuiltIn

baselines.import_all()  # those import DMON and the segmenters


def find_system(name: str) -> type[BuiltIn]:
    if name not in SYSTEMS:
        raise unknown("system", name, sorted(SYSTEMS))
    return SYSTEMS[name]


def settings_of(name: str) -> list[str]:
    """Return the names of the settings that a named system takes."""
    return find_system(name).takes()
