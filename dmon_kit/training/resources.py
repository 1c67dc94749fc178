"""Taking the cores and the memory that other programs leave free."""

import ctypes
import os
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import torch

INTERVAL = 0.2  # seconds, at least, over which the load is measured: the system counts it in hundredths


class Load:
    """How many of the cores that this process may use were left to it lately."""

    def __init__(self) -> None:
        self.cores = sorted(getattr(os, "sched_getaffinity", lambda _: range(os.cpu_count() or 1))(0))
        self.free = len(self.cores)
        self.measured_at, self.spent = time.monotonic(), self._seconds_of_others()

    def free_cores(self) -> int:
        if (elapsed := time.monotonic() - self.measured_at) >= INTERVAL:
            spent = self._seconds_of_others()
            busy = (spent - self.spent) / elapsed
            self.free = max(1, int(len(self.cores) - busy + 0.4))  # a core that is mostly free counts
            self.measured_at, self.spent = self.measured_at + elapsed, spent
        return self.free

    def _seconds_of_others(self) -> float:
        times = [core for k, core in enumerate(psutil.cpu_times(percpu=True)) if k in self.cores]
        return sum(core.user + core.system + getattr(core, "nice", 0) for core in times) - time.process_time()


_load = Load()
# What torch may have chosen by itself: a thread for each core, counted in one of these ways.
_DEFAULT_THREADS = {torch.get_num_interop_threads(), psutil.cpu_count(logical=False), len(_load.cores)}


@contextmanager
def on_free_cores() -> Iterator[None]:
    """Compute with no more threads than there are free cores, unless the user has chosen a number.

    torch's threads wait for each other after every operation. If one of them shares its core with another
    program, they all wait for its turn, and the work takes several times as long as on one thread.
    """
    count = torch.get_num_threads()
    chosen = count not in _DEFAULT_THREADS or any(map(os.getenv, ("OMP_NUM_THREADS", "MKL_NUM_THREADS")))
    with threads(count if chosen else min(count, _load.free_cores())):
        yield


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Let torch compute with this many threads inside."""
    before = torch.get_num_threads()
    if count == before:
        yield
        return
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def reuse_freed_memory() -> None:
    """Let glibc keep 256 MB of freed memory, which it would hand back after each step and ask for again."""
    if platform.libc_ver()[0] == "glibc" and not any(name.startswith("MALLOC_") for name in os.environ):
        trim_threshold, mmap_threshold = -1, -3  # the numbers of these options in malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, 2**28)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)


def free_memory(device: torch.device) -> int:
    """Return the bytes that are free on `device`, within any limit that a container or a Slurm job has."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    own = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available, *(limit - own for limit in memory_limits())])


def memory_limits(groups: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")) -> list[int]:
    """Return the limits of this process's control groups and of those above them, in both Linux formats."""
    files = []
    for line in groups.read_text().splitlines() if groups.exists() else []:
        _, controller, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        name = "memory.limit_in_bytes" if controller else "memory.max"
        files += [root / controller / folder / name for folder in (group, *group.parents)]
    limits = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(limit) for limit in limits if limit.isdigit()]
