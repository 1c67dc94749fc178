"""Timing one workload in a process of its own, so that its peak memory is its own too."""

import multiprocessing
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import torch

from dmon_kit.experiments.records import environment

T = TypeVar("T")


def hardware() -> dict[str, Any]:
    return environment() | {"threads": torch.get_num_threads()}


def in_own_process(function: Callable[..., T], *arguments: Any) -> T:
    """Call `function` in a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed(repeats: int, set_up: Callable[..., Callable[[], Any]], *arguments: Any) -> dict[str, Any]:
    """Return the median of `repeats` timings after a warm-up, each timing, and the process's peak memory."""
    work, seconds = set_up(*arguments), []
    for _ in range(1 + repeats):
        started = time.perf_counter()
        work()
        seconds.append(round(time.perf_counter() - started, 5))
    return {"seconds": statistics.median(seconds[1:]), "repeats": seconds[1:], "peak_mb": _peak_megabytes()}


def _peak_megabytes() -> int | None:
    """Linux only. `getrusage` would count the memory of the process that started this one."""
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(peak[1]) // 1024 if peak else None
