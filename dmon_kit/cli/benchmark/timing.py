"""Timing one workload in a process of its own, so that its peak memory is its own too."""

import multiprocessing
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from timeit import repeat
from typing import Any
from unittest.mock import patch

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from dmon_kit.training import kernels


def timed(repeats: int, set_up: Callable[..., Any], *arguments: Any, count: bool = False) -> dict[str, Any]:
    """Time the work that `set_up` returns: the median, each timing, and the peak memory.

    With `count`, one more pass counts the operations in its matrix products and convolutions.
    """
    forks = "forkserver" in multiprocessing.get_all_start_methods()  # it imports torch only once
    context = multiprocessing.get_context("forkserver" if forks else "spawn")
    context.set_forkserver_preload([set_up.__module__, "transformers.models.bert.modeling_bert"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_measure, repeats, set_up, arguments, count).result()


def _measure(repeats: int, set_up: Callable[..., Any], arguments: Any, count: bool) -> dict[str, Any]:
    work = set_up(*arguments)
    measure = partial(repeat, work, "import gc; gc.enable()", repeat=repeats, number=1)
    seconds = measure()
    if repeats < 3 and seconds[0] < 2:  # warming up hardly shows in a long pass, or in a median of three
        seconds = measure()
    seconds = [round(one, 5) for one in seconds]
    status = Path("/proc/self/status")  # Linux only. `getrusage` would count the parent's memory
    peak = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    found = {
        "seconds": median(seconds),
        "repeats": seconds,
        "peak_mb": int(peak[1]) // 1024 if peak else None,
    }
    if count:  # the counter knows neither the CPU's fused attention nor oneDNN's product
        with (
            sdpa_kernel(SDPBackend.MATH),
            patch.object(kernels, "SMALL_PRODUCT", torch.inf),
            FlopCounterMode(display=False) as counter,
        ):
            work()
        found["gflop"] = round(counter.get_total_flops() / 1e9, 2)
    return found
