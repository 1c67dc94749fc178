"""Sending work to a Slurm cluster, as one job array."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from dmon_kit.common.errors import InputError, require
from dmon_kit.common.progress import say

_WITHOUT_PREFIX = ("name", "timeout_min", "mem_gb", "nodes", "tasks_per_node", "stderr_to_stdout")


def on_slurm(
    attempt: Callable[[bytes], str], runs: Sequence[bytes], logs: Path, options: Mapping[str, Any]
) -> Iterator[str]:
    """Call `attempt` on each run in a task of its own, and yield what it returns."""
    submitit = require("submitit", "slurm")
    if not shutil.which("srun"):
        raise InputError("Slurm's `srun` is not on the path. Start from a login node, or leave out --slurm.")
    # submitit has sbatch's options under the prefix slurm_, and passes their values on as they are.
    names = [name.lstrip("-").replace("-", "_").removeprefix("slurm_") for name in options]
    names = [name if name in _WITHOUT_PREFIX else f"slurm_{name}" for name in names]
    parameters = {"name": "dmon", "timeout_min": 12 * 60} | dict(zip(names, options.values(), strict=True))
    executor = submitit.AutoExecutor(folder=logs, cluster="slurm")
    try:
        executor.update_parameters(**parameters)
        tasks = executor.map_array(attempt, runs)
    except (AssertionError, NameError, ValueError, submitit.core.utils.FailedJobError) as error:
        raise InputError(
            f"Slurm refused the jobs: {str(error).strip()}\nCorrect the `slurm` parameters."
        ) from None
    say(f"Waiting for Slurm's job {tasks[0].job_id.partition('_')[0]}. Its logs are in {executor.folder}")
    for task in tasks:
        try:
            yield task.result()
        except submitit.core.utils.UncompletedJobError:
            yield f"task {task.job_id}: Slurm ended it early. Its log is {task.paths.stderr}"
