"""The device: choosing it and its number format, and repeating its random draws."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

from dmon_kit.common.errors import InputError
from dmon_kit.common.settings import WORKER

T = TypeVar("T")

_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


def find_device(name: str | None = None) -> torch.device:
    """Return the named device, or else the best one present: CUDA, then MPS, then the CPU.

    Unless a name such as "cuda:1" says otherwise, the workers of a sweep take the GPUs in turn.
    """
    gpus = [f"cuda:{k}" for k in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    present = {"cuda": bool(gpus), "mps": torch.backends.mps.is_available(), "cpu": True}
    choices = [kind for kind, here in present.items() if here]
    name = name or choices[0]
    if name not in gpus and name.removesuffix(":0") not in choices:
        raise InputError(f"This machine has no device {name!r}. Choose from: {', '.join([*gpus, *choices])}.")
    if name.startswith("cuda"):
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # for `repeatable`, before cuBLAS starts
    if name == "cuda" and WORKER in os.environ:
        name = gpus[int(os.environ[WORKER]) % len(gpus)]
    return torch.device(name)


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Ask CUDA for kernels that give the same result each time. torch warns of any step that has none."""
    if device.type != "cuda" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    fills: Any = torch.utils.deterministic
    filled, narrow = (
        fills.fill_uninitialized_memory,
        torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed(),
    )
    torch.use_deterministic_algorithms(True, warn_only=True)
    fills.fill_uninitialized_memory = False  # filling would take a third of a step's kernels
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)  # or attention would be widened to fp32
    try:
        with sdpa_kernel(SDPBackend.MATH):  # with warn_only, the fused kernels keep a gradient that varies
            yield
    finally:
        torch.use_deterministic_algorithms(False)
        fills.fill_uninitialized_memory = filled
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(narrow)


def generator_states(device: torch.device) -> dict[str, Tensor]:
    """Return the states of the CPU's random generator and of any that `device` has of its own."""
    own: Any = torch.get_device_module(device)
    states = {"cpu": torch.get_rng_state()}
    return states | {"device": own.get_rng_state(device)} if hasattr(own, "get_rng_state") else states


def set_generator_states(device: torch.device, states: dict[str, Tensor]) -> None:
    """Return the generators to what `generator_states` gave."""
    own: Any = torch.get_device_module(device)
    torch.set_rng_state(states["cpu"])
    if "device" in states and hasattr(own, "set_rng_state"):
        own.set_rng_state(states["device"], device)


def recomputed(compute: Callable[[], T], device: torch.device) -> T:
    """Return `compute()`, and save memory by computing it again for the gradient, with the same dropout.

    torch itself replays only the generators of the CPU and of CUDA.
    """
    first = generator_states(device)

    @contextmanager
    def replay() -> Iterator[None]:
        now = generator_states(device)
        set_generator_states(device, first)
        try:
            yield
        finally:
            set_generator_states(device, now)

    contexts = (nullcontext(), replay())
    where = torch.empty(0, device=device)  # torch learns the device, and so the autocast, from an argument
    return checkpoint(lambda _: compute(), where, use_reentrant=False, context_fn=lambda: contexts)


@cache
def has_native_bf16() -> bool:
    """Whether this processor multiplies in bf16. Emulated, it is some 70 times slower than fp32."""
    checks = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
    present = any(getattr(torch.cpu, check, bool)() for check in checks)
    return present and torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def resolve_precision(precision: str, device: torch.device) -> str:
    """Turn "auto" into fp16 on CUDA, bf16 on a CPU that has it, and fp32 elsewhere."""
    if precision == "fp16" and device.type != "cuda":
        raise InputError('Training in fp16 needs CUDA. Use precision="auto" on this machine.')
    if precision != "auto":
        return precision
    if device.type == "cuda":
        return "fp16"
    return "bf16" if device.type == "cpu" and has_native_bf16() else "fp32"


def autocast(precision: str, device: torch.device) -> torch.autocast:
    """Return the context in which a forward pass runs at `precision`."""
    return torch.autocast(device.type, dtype=_DTYPES.get(precision), enabled=precision in _DTYPES)


@contextmanager
def without_subnormals() -> Iterator[None]:
    """Let this thread take the tiniest floats (below 1e-38 in fp32) for zero.

    A sharp softmax fills the gradients with them, and Intel processors multiply them many times slower.
    """
    already = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(already)
