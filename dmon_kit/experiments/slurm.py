"""Sending runs to a Slurm cluster, as one job array."""

import logging
import math
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dmon_kit.common.errors import InputError, require
from dmon_kit.common.progress import say
from dmon_kit.experiments.runs import Run

log = logging.getLogger(__name__)

_GIGABYTES = {"K": 2**-20, "M": 2**-10, "G": 1, "T": 2**10}
_GENERAL = ("name", "nodes", "cpus_per_task", "gpus_per_node", "tasks_per_node", "stderr_to_stdout")


def on_slurm(runs: Sequence[Run], attempt: Callable[[Run], str], given: Mapping[str, Any]) -> dict[str, str]:
    """Call `attempt` on each run in a task of its own, and return why any failed, by run id."""
    parameters = for_submitit(given)
    submitit = require("submitit", "slurm")
    if not shutil.which("srun"):
        raise InputError("Slurm's `srun` is not on the path. Start from a login node, or leave out --slurm.")
    executor = submitit.AutoExecutor(folder=runs[0].folder / "work" / "slurm", cluster="slurm")
    try:
        executor.update_parameters(**{"name": "dmon", "timeout_min": 12 * 60} | parameters)
        tasks = executor.map_array(attempt, runs)
    except (AssertionError, NameError, ValueError, submitit.core.utils.FailedJobError) as error:
        raise InputError(
            f"Slurm refused the jobs: {str(error).strip()}\nCorrect the `slurm` parameters."
        ) from None
    say(f"Waiting for Slurm's job {tasks[0].job_id.partition('_')[0]}. Its logs are in {executor.folder}")
    failures = {}
    for run, task in zip(runs, tasks, strict=True):
        try:
            why = task.result()
        except submitit.core.utils.UncompletedJobError:
            why = f"Slurm ended task {task.job_id} early. Its log is {task.paths.stderr}"
        if why:
            failures[run.id] = why
    return failures


def for_submitit(given: Mapping[str, Any]) -> dict[str, Any]:
    """Turn the names and values that `sbatch` takes into submitit's. Its own stay as they are."""
    parameters: dict[str, Any] = {}
    for spelling, value in given.items():
        name = spelling.lstrip("-").replace("-", "_")
        if name in ("time", "slurm_time", "timeout_min") and isinstance(value, int) and _like_a_clock(value):
            clock = f"{value // 3600}:{value // 60 % 60:02}:00"
            log.warning(
                f"Slurm is asked for {value:,} minutes. YAML also reads {clock} as that number: "
                "if you wrote such a time, put it in quotes."
            )
        if name in ("time", "timeout_min"):
            parameters["timeout_min"] = _minutes(spelling, value)
        elif name in ("mem", "mem_gb"):
            parameters["mem_gb"] = _gigabytes(spelling, value, "M" if name == "mem" else "G")
        else:
            parameters[name if name in _GENERAL or name.startswith("slurm_") else f"slurm_{name}"] = value
    return parameters


def _like_a_clock(minutes: int) -> bool:
    return minutes >= 3600 and minutes % 900 == 0


def _minutes(name: str, value: Any) -> int:
    """Slurm reads M, M:S and H:M:S, and after a number of days D-H, D-H:M and D-H:M:S."""
    if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", str(value))):
        raise InputError(f"Cannot read the Slurm {name} {value!r}. Write minutes, or a time like '10:00:00'.")
    parts = list(map(int, match[2].split(":")))
    seconds = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    return 1440 * int(match[1] or 0) + math.ceil(
        sum(n * s for n, s in zip(parts, seconds, strict=False)) / 60
    )


def _gigabytes(name: str, value: Any, unit: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])B?)?", str(value).upper())):
        raise InputError(f"Cannot read the Slurm {name} {value!r}. Write a size like 32G or 500M.")
    return float(match[1]) * _GIGABYTES[match[2] or unit]
