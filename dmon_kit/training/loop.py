"""The training loop: AdamW, linear decay, the best epoch on dev, and checkpoints to resume from."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from dmon_kit.common.errors import InputError
from dmon_kit.common.progress import say, track
from dmon_kit.common.settings import TrainingSettings
from dmon_kit.training import hardware
from dmon_kit.training.checkpoint import State
from dmon_kit.training.resources import on_free_cores, reuse_freed_memory

Example = TypeVar("Example")

CHECKPOINT_SECONDS = 120  # between two checkpoints inside an epoch. Each epoch also ends with one


@hardware.without_subnormals()
def fit(
    network: nn.Module,
    examples: Sequence[Example],
    loss: Callable[[list[Example]], Tensor],
    evaluate: Callable[[], tuple[float, float]],
    settings: TrainingSettings,
    checkpoint: Path | None = None,
    optimizer: torch.optim.Optimizer | None = None,
    lr_schedule: Callable[[int, int], float] | None = None,
) -> dict[str, Any]:
    """Train `network` where it lies, and leave it with the weights of its best epoch.

    `loss` takes a batch of `examples` and may draw from torch's global generator. `evaluate` returns
    the loss and the macro-F1 on dev. A run resumed from `checkpoint` ends as it would have unbroken.
    `optimizer` replaces `make_optimizer`. `lr_schedule` replaces the linear decay: it maps a step, and the
    number of steps in an epoch, to a share of the peak rate.
    Returns the fields that a record keeps of the training.
    """
    reuse_freed_memory()
    weights: dict[str, Tensor] = {name: p for name, p in network.named_parameters() if p.requires_grad}
    weights |= {name: b for name, b in network.named_buffers() if ".running_" in name}  # of batch norms
    device = next(network.parameters()).device
    precision = hardware.resolve_precision(settings.precision, device)
    scaler = torch.amp.GradScaler(device.type, enabled=precision == "fp16")
    state = State(weights, optimizer or make_optimizer(network, settings), scaler)
    if checkpoint and checkpoint.exists():
        state.restore(checkpoint)
        inside = f" and {len(state.losses):,} steps" if state.losses else ""
        say(f"Resuming after epoch {len(state.curve)}{inside}.")
    earlier_seconds = sum(point["seconds"] for point in state.curve) + state.seconds
    steps = math.ceil(len(examples) / settings.batch_size)

    def train_epoch(epoch: int) -> Iterator[None]:
        """Take the steps that the epoch still lacks, and pause after each."""
        torch.manual_seed(int(np.random.SeedSequence([settings.seed, epoch]).generate_state(1)[0]))
        batches = torch.randperm(len(examples)).split(settings.batch_size)
        if state.losses:
            hardware.set_generator_states(device, state.generators)
        network.train()
        for batch in batches[len(state.losses) :]:
            step = (epoch - 1) * steps + len(state.losses)
            usual = schedule(step, steps * settings.epochs, settings.warmup)
            for group in state.optimizer.param_groups:
                group["lr"] = group["peak"] * (lr_schedule(step, steps) if lr_schedule else usual)
            with on_free_cores(), hardware.repeatable(device):
                with hardware.autocast(precision, device):
                    value = loss([examples[k] for k in batch.tolist()])
                state.losses.append(optimizer_step(value, state, settings.clip))
            yield

    done = len(state.curve) * steps + len(state.losses)
    with track(None, "training, step", steps * settings.epochs, done) as progress:
        while not _finished(state.curve, settings):
            epoch, saved_at = len(state.curve) + 1, time.monotonic()
            started = saved_at - state.seconds
            for _ in train_epoch(epoch):
                progress.update()
                if checkpoint and time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                    state.seconds, state.generators = (
                        time.monotonic() - started,
                        hardware.generator_states(device),
                    )
                    state.save(checkpoint)
                    saved_at = time.monotonic()

            network.eval()
            with torch.no_grad(), on_free_cores():
                dev_loss, dev_f1 = evaluate()
            point = {"loss": fmean(state.losses), "dev_loss": dev_loss, "dev_macro_f1": dev_f1}
            state.curve.append({"epoch": epoch, **point, "seconds": time.monotonic() - started})
            state.losses, state.seconds = [], 0.0
            if _best_epoch(state.curve) == epoch:
                state.best = {name: value.detach().to("cpu", copy=True) for name, value in weights.items()}
            if checkpoint:
                state.save(checkpoint)
            say(_describe_epoch(state.curve, settings))

    network.eval().load_state_dict(state.best, strict=False)
    where = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return {
        "curve": [{name: round(value, 4) for name, value in point.items()} for point in state.curve],
        "found": {"best_epoch": _best_epoch(state.curve)},
        "seconds": earlier_seconds,  # spent before this process resumed the run
        "environment": {"device": where, "precision": precision, "threads": torch.get_num_threads()},
    }


def make_optimizer(network: nn.Module, settings: TrainingSettings) -> torch.optim.AdamW:
    """Return AdamW with one rate for the pretrained backbone and one for the rest."""
    groups: dict[float, list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            own = settings.backbone_learning_rate if "backbone" in name.split(".") else None
            groups.setdefault(own or settings.learning_rate, []).append(parameter)
    return torch.optim.AdamW(
        [{"params": parameters, "lr": rate, "peak": rate} for rate, parameters in groups.items()],
        weight_decay=settings.weight_decay,
        fused=True,
    )


def schedule(step: int, steps: int, warmup: float) -> float:
    """Return the share of the peak rate at `step`: up to 1 over the warm-up, then down towards 0."""
    rising = int(warmup * steps)
    return (step + 1) / (rising + 1) if step < rising else (steps - step) / (steps - rising)


def optimizer_step(loss: Tensor, state: State, clip: float | None) -> float:
    """Take one step down `loss`, and return its value."""
    if not math.isfinite(value := loss.item()):
        raise InputError('The loss is no longer finite. Lower the learning rates, or set precision="fp32".')
    state.scaler.scale(loss).backward()
    if clip:
        state.scaler.unscale_(state.optimizer)
        nn.utils.clip_grad_norm_(state.weights.values(), clip)
    state.scaler.step(state.optimizer)
    state.scaler.update()
    state.optimizer.zero_grad()
    return value


def _finished(curve: list[dict[str, Any]], settings: TrainingSettings) -> bool:
    return len(curve) >= min(settings.epochs, _best_epoch(curve) + (settings.patience or settings.epochs))


def _describe_epoch(curve: list[dict[str, Any]], settings: TrainingSettings) -> str:
    line = (
        "epoch {epoch}/{epochs}  loss {loss:.4f}  dev loss {dev_loss:.4f}  "
        "dev macro-F1 {dev_macro_f1:.1f}  {seconds:.0f} s"
    ).format(epochs=settings.epochs, **curve[-1])
    if _finished(curve, settings):
        return line
    left = tqdm.format_interval(curve[-1]["seconds"] * (settings.epochs - len(curve)))
    return f"{line}  {'at most' if settings.patience else 'about'} {left} left"


def _best_epoch(curve: list[dict[str, Any]]) -> int:
    """The highest dev score wins; among equal ones, as before anything is learnt, the lowest dev loss."""
    return max(curve, key=lambda point: (point["dev_macro_f1"], -point["dev_loss"]))["epoch"] if curve else 0
