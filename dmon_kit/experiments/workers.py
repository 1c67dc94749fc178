"""Running the missing ones of many runs: here, in worker processes, or on a Slurm cluster."""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any, cast

import cloudpickle

from dmon_kit.baselines.llm.service import approve
from dmon_kit.baselines.llm.system import LanguageModel
from dmon_kit.common.errors import InputError
from dmon_kit.common.progress import say
from dmon_kit.common.settings import WORKER
from dmon_kit.experiments.runs import Run
from dmon_kit.experiments.scoring import scored_splits
from dmon_kit.experiments.slurm import on_slurm

# Without these, glibc hands large tensors back to the system after each step and faults them in again.
ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**31), "MALLOC_MMAP_THRESHOLD_": str(2**30)}


def finish_all(runs: Sequence[Run], workers: int = 1, slurm: dict[str, Any] | None = None) -> None:
    """Give every run a record. A failed run does not stop the others; all failures are raised at the end.

    Each setting's first seed comes before any second one, and a run after those that it needs.
    With `slurm`, a dict of Slurm's options, each run becomes one task of a job array.
    """
    asked = ask_services(runs)
    wanted = sorted(
        (run for run in runs if run not in asked and not run.done), key=lambda run: run.settings.seed
    )
    needed = [need for run in wanted for need in run.needs if not need.done]
    needed_ids = {run.id for run in needed}  # such a run knows whether its model has to be kept
    both = [*needed, *(run for run in wanted if run.id not in needed_ids)]
    missing = list({run.id: run for run in both}.values())
    if not missing:
        return
    say(f"Runs to do: {len(missing)}")
    if slurm is not None:
        failures = on_slurm(missing, _attempt, slurm)
    elif workers == 1:
        failures = _locally(missing, _attempt, map)
    else:
        threads, numbers, own = max(1, (os.cpu_count() or 1) // workers), count(), threading.local()
        pool = ThreadPoolExecutor(workers, initializer=lambda: setattr(own, "number", next(numbers)))
        try:
            failures = _locally(missing, lambda run: _attempt_in_process(run, threads, own.number), pool.map)
        finally:
            pool.shutdown(cancel_futures=True)
    if failures:
        reasons = {why: name for name, why in failures.items()}  # one example of each
        lines = "\n".join(f"  {name}: {why}" for why, name in reasons.items())
        raise InputError(f"{len(failures)} of {len(missing)} runs failed; the others are recorded.\n{lines}")


def ask_services(runs: Sequence[Run]) -> list[Run]:
    """Finish the runs that ask a service, and return them.

    They go first, in this process, and after their cost is shown: a worker would go on past a wrong key.
    """
    served = [run for run in runs if getattr(run.settings, "service", None) and not run.done]
    bills: dict[int, tuple[Any, list[Any]]] = {}
    for run in served:
        corpus = run.load_corpus()
        model = cast(LanguageModel, run.build(run, corpus.labels))
        model.fit(corpus.splits["train"], corpus.splits["dev"], run.settings.seed)
        docs = [doc for split in scored_splits(model, corpus, run.task).values() for doc in split]
        service = model.settings.service
        bills.setdefault(id(service), (service, []))[1].extend(model.unanswered(docs))
    for service, questions in bills.values():
        approve(service, questions)
    for run in served:
        if not run.finish().done:
            say(f"The service left some requests of {run.id} without a reply. Run again to ask for those.")
    return served


def _locally(
    runs: Sequence[Run], attempt: Callable[[Run], str], each: Callable[..., Iterable[str]]
) -> dict[str, str]:
    """Pass over the runs that another sweep holds, and come back for them at the end."""
    later = []

    def first_pass(run: Run) -> str:
        if run.busy:
            later.append(run)
            return ""
        return attempt(run)

    outcomes = dict(zip((run.id for run in runs), each(first_pass, runs), strict=True))
    outcomes |= zip((run.id for run in later), each(attempt, later), strict=True)
    return {name: why for name, why in outcomes.items() if why}


def _attempt(run: Run) -> str:
    """Run `run` in this process. Return why it failed, or ""."""
    try:
        run.finish()
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in last if "site-packages" not in frame.filename][-1:] or last[-1:]
        why = (
            str(error)
            if isinstance(error, InputError)
            else f"{error!r} in {own[0].name}, line {own[0].lineno}"
        )
        say(f"Failed {run.id}: {why}")
        return why
    return ""


def _attempt_in_process(run: Run, threads: int, worker: int) -> str:
    """A fresh process for each run: CUDA does not survive a fork, and a crash takes no other run along."""
    if run.done:
        return ""
    log = run.folder / "work" / f"{run.id}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    say(f"Running {run.id}")
    with log.open("ab") as stream:
        command = [sys.executable, "-m", __name__]
        env = ALLOCATOR | os.environ | {"OMP_NUM_THREADS": str(threads), WORKER: str(worker)}
        done = subprocess.run(
            command, input=cloudpickle.dumps(run), stdout=stream, stderr=subprocess.PIPE, env=env
        )
        stream.write(done.stderr)
    if done.returncode == 0:
        return ""
    last = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
    why = last[0] if last and done.returncode > 0 else f"The process ended with status {done.returncode}."
    say(f"Failed {run.id}: {why} Its log is {log}")
    return why


if __name__ == "__main__":  # a worker; the run comes from the sweep that started it
    sys.exit(_attempt(pickle.load(sys.stdin.buffer)) or 0)
