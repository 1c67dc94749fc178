"""Running the missing ones of many runs: here, in worker processes, or on a Slurm cluster."""

import os
import sys
import time
import traceback
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
from filelock import FileLock, Timeout

from dmon_kit.common.errors import InputError
from dmon_kit.common.hashing import Hasher
from dmon_kit.common.progress import say
from dmon_kit.common.settings import WORKER
from dmon_kit.data.corpora import available, load_corpus
from dmon_kit.experiments.catalogue import SYSTEMS
from dmon_kit.experiments.runs import Run
from dmon_kit.experiments.slurm import on_slurm

# Without these, glibc hands large tensors back to the system after each step and faults them in again.
ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**31), "MALLOC_MMAP_THRESHOLD_": str(2**30)}


def missing_of(runs: Iterable[Run]) -> list[Run]:
    """Return the runs without a record. Each setting's first seed comes before any second one."""
    missing: dict[str, Run] = {}
    for run in sorted((run for run in runs if not run.done), key=lambda run: run.settings.seed):
        for one in [*missing_of(run.needs), run]:
            missing.setdefault(one.id, one).keep_model |= one.keep_model
    return list(missing.values())


def check_all(runs: Iterable[Run], *, accept_terms: bool = False) -> None:
    """Fetch or check all that the missing ones of `runs` need, so that none fails for that after hours."""
    missing = missing_of(runs)
    for name, protocol in {(run.corpus, run.protocol) for run in missing if isinstance(run.corpus, str)}:
        if not available(name, protocol):
            load_corpus(name, protocol=protocol, accept_terms=accept_terms)
    built_in = [run for run in missing if "code" not in run.config]
    for name in dict.fromkeys(run.system for run in built_in):
        SYSTEMS[name].check([run for run in built_in if run.system == name])


def finish_all(runs: Sequence[Run], workers: int = 1, slurm: dict[str, Any] | None = None) -> None:
    """Give every run a record. A failed run does not stop the others; all failures are raised at the end.

    With `slurm`, a dict of Slurm's options, each run becomes one task of a job array.
    """
    missing = missing_of(runs)
    # Runs that ask a service go first, and in this process: a worker would go on past a wrong key.
    served = [run.finish() for run in missing if getattr(run.settings, "service", None)]
    if not (missing := [run for run in missing if run not in served]):
        return
    say(f"Runs to do: {len(missing)}")
    if slurm is not None:
        outcomes = on_slurm(
            _in_a_worker, list(map(_packed, missing)), missing[0].folder / "work/slurm", slurm
        )
    else:
        outcomes = (
            map(_attempt, _free_ones_first(missing)) if workers == 1 else _side_by_side(missing, workers)
        )
    started, failures = time.monotonic(), []
    for done, why in enumerate(outcomes, 1):
        if why:
            say(f"Failed {why}")
            failures.append(why)
        if done < len(missing):
            minutes = (time.monotonic() - started) / done * (len(missing) - done) / 60
            say(f"{done} of {len(missing)} runs are over. At this pace the rest take {minutes:.0f} min.")
    if failures:
        examples = {why.partition(": ")[2]: why for why in failures}  # one for each reason
        lines = "".join(f"\n  {why}" for why in examples.values())
        raise InputError(f"{len(failures)} of {len(missing)} runs failed; the others are recorded.{lines}")


def _free_ones_first(runs: Sequence[Run]) -> Iterator[Run]:
    """Pass over the runs that another sweep holds, and come back for them at the end."""
    later = []
    for run in runs:
        if run.busy:
            later.append(run)
        else:
            yield run
    yield from later


def _side_by_side(runs: Sequence[Run], workers: int) -> Iterator[str]:
    """joblib starts fresh processes, which CUDA needs, and shares the cores among them."""
    from joblib import Parallel, delayed

    for name, value in ALLOCATOR.items():
        os.environ.setdefault(name, value)
    say(f"Each run logs to a file in {runs[0].folder / 'work'}")
    pool = Parallel(
        workers, return_as="generator_unordered", pre_dispatch=workers, batch_size=1, idle_worker_timeout=1
    )
    try:
        with TemporaryDirectory() as numbers:
            yield from pool(delayed(_logged)(_packed(run), numbers) for run in _free_ones_first(runs))
    except BrokenExecutor:
        raise InputError(
            "A worker was killed, perhaps for want of memory. Run again with fewer workers: finished runs "
            "are recorded, and the others resume."
        ) from None


def _packed(run: Run) -> bytes:
    """A user's own modules travel as they were imported. A worker would read their files, edited or not."""
    run.check_unchanged()
    hasher = Hasher()
    hasher.digest([code.value for code in run.own_code])
    modules = [sys.modules[name] for name in hasher.modules - {"__main__"} if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(run)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _logged(packed: bytes, numbers: str) -> str:
    """Take the first worker's number that is free, which chooses a GPU, and log to a file."""
    run = cloudpickle.loads(packed)
    log = run.folder / "work" / f"{run.id}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    number = 0
    while True:
        with suppress(Timeout), FileLock(Path(numbers, str(number)), timeout=0):
            os.environ[WORKER] = str(number)
            with log.open("a", 1, "utf-8") as stream, redirect_stdout(stream), redirect_stderr(stream):
                return _attempt(run)
        number += 1


def _in_a_worker(packed: bytes) -> str:
    return _attempt(cloudpickle.loads(packed))


def _attempt(run: Run) -> str:
    """Run `run` in this process. Return why it failed, or ""."""
    try:
        run.finish()
    except InputError as error:
        return f"{run.id}: {error}"
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        last = ([frame for frame in frames if "site-packages" not in frame.filename] or frames)[-1]
        return f"{run.id}: {error!r} in {last.name}, line {last.lineno}"
    return ""
