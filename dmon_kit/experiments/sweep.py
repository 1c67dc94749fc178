"""Running the missing ones of many jobs: here, in worker processes, or on a Slurm cluster."""

import os
import pickle
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from dmon_kit.errors import InputError, require
from dmon_kit.experiments.jobs import Job
from dmon_kit.progress import say

# Without these, glibc hands large tensors back to the system after each step and faults them in again.
ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**31), "MALLOC_MMAP_THRESHOLD_": str(2**30)}


def sweep(jobs: Iterable[Job[Any]], workers: int = 1, slurm: dict[str, Any] | None = None) -> None:
    """Give every job a record. A failed run does not stop the others; all failures are raised at the end.

    With `slurm`, a dict of submitit's parameters, each job becomes one task of a job array.
    """
    missing = list({job.id: job for job in jobs if not job.path.exists()}.values())
    if not missing:
        return
    say(f"Runs to do: {len(missing)}")
    if slurm is not None:
        failures = _on_slurm(missing, slurm)
    elif workers == 1:
        failures = _locally(missing, _attempt, map)
    else:
        threads = max(1, (os.cpu_count() or 1) // workers)
        pool = ThreadPoolExecutor(workers)
        try:
            failures = _locally(missing, lambda job: _attempt_in_process(job, threads), pool.map)
        finally:
            pool.shutdown(cancel_futures=True)
    if failures:
        reasons = {why: name for name, why in failures.items()}  # one example of each
        lines = "\n".join(f"  {name}: {why}" for why, name in reasons.items())
        raise InputError(f"{len(failures)} of {len(missing)} runs failed; the others are recorded.\n{lines}")


def _locally(
    jobs: Sequence[Job[Any]], attempt: Callable[[Job[Any]], str], each: Callable[..., Iterable[str]]
) -> dict[str, str]:
    """Pass over the jobs that another sweep holds, and come back for them at the end."""
    later = []

    def first_pass(job: Job[Any]) -> str:
        if job.busy():
            later.append(job)
            return ""
        return attempt(job)

    outcomes = dict(zip((job.id for job in jobs), each(first_pass, jobs), strict=True))
    outcomes |= zip((job.id for job in later), each(attempt, later), strict=True)
    return {name: why for name, why in outcomes.items() if why}


def _attempt(job: Job[Any]) -> str:
    """Run `job` in this process. Return why it failed, or ""."""
    try:
        job.run()
    except Exception as error:
        why = str(error) if isinstance(error, InputError) else repr(error)
        say(f"Failed {job.id}: {why}")
        return why
    return ""


def _attempt_in_process(job: Job[Any], threads: int) -> str:
    """A fresh process for each run: CUDA does not survive a fork, and a crash takes no other run along."""
    if job.path.exists():
        return ""
    log = job.results / "work" / f"{job.id}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    say(f"Running {job.id}")
    with log.open("ab") as stream:
        command = [sys.executable, "-m", __name__]
        env = ALLOCATOR | os.environ | {"OMP_NUM_THREADS": str(threads)}
        done = subprocess.run(
            command, input=pickle.dumps(job), stdout=stream, stderr=subprocess.PIPE, env=env
        )
        stream.write(done.stderr)
    if done.returncode == 0:
        return ""
    last = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
    why = last[0] if last and done.returncode > 0 else f"The process ended with status {done.returncode}."
    say(f"Failed {job.id}: {why} Its log is {log}")
    return why


def _on_slurm(jobs: Sequence[Job[Any]], parameters: dict[str, Any]) -> dict[str, str]:
    submitit = require("submitit", "slurm")
    if not shutil.which("srun"):
        raise InputError("Slurm's `srun` is not on the path. Start from a login node, or leave out --slurm.")
    executor = submitit.AutoExecutor(folder=jobs[0].results / "work" / "slurm", cluster="slurm")
    try:
        executor.update_parameters(**{"name": "dmon", "timeout_min": 12 * 60} | parameters)
        tasks = executor.map_array(_attempt, jobs)
    except (NameError, ValueError, submitit.core.utils.FailedJobError) as error:
        raise InputError(
            f"Slurm refused the jobs: {str(error).strip()}\nCorrect the `slurm` parameters."
        ) from None
    say(f"Waiting for Slurm's job {tasks[0].job_id.partition('_')[0]}. Its logs are in {executor.folder}")
    failures = {}
    for job, task in zip(jobs, tasks, strict=True):
        try:
            why = task.result()
        except submitit.core.utils.UncompletedJobError:
            why = f"Slurm ended task {task.job_id} early. Its log is {task.paths.stderr}"
        if why:
            failures[job.id] = why
    return failures


if __name__ == "__main__":  # a worker; the job comes from the sweep that started it
    sys.exit(_attempt(pickle.load(sys.stdin.buffer)) or 0)
