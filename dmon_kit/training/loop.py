"""The training loop: AdamW, linear decay, the best epoch on dev, and a checkpoint after each epoch."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from dmon_kit.common.errors import InputError
from dmon_kit.common.progress import say, track
from dmon_kit.common.settings import TrainingSettings
from dmon_kit.training.checkpoint import State
from dmon_kit.training.hardware import autocast, repeatable, resolve_precision, without_subnormals

Example = TypeVar("Example")


@without_subnormals()
def fit(
    network: nn.Module,
    examples: Sequence[Example],
    loss: Callable[[list[Example]], Tensor],
    evaluate: Callable[[], tuple[float, float]],
    settings: TrainingSettings,
    checkpoint: Path | None = None,
    optimizer: torch.optim.Optimizer | None = None,
    pace: Callable[[int, int], float] | None = None,
) -> dict[str, Any]:
    """Train `network` where it lies, and leave it with the weights of its best epoch.

    `loss` takes a batch of `examples` and may draw from torch's global generator. `evaluate` returns
    the loss and the macro-F1 on dev. A run resumed from `checkpoint` ends as it would have unbroken.
    `optimizer` and `pace`, of a step and an epoch's steps, replace `make_optimizer` and `schedule`.
    Returns the fields that a record keeps of the training.
    """
    weights: dict[str, Tensor] = {name: p for name, p in network.named_parameters() if p.requires_grad}
    weights |= {
        name: b for name, b in network.named_buffers() if ".running_" in name
    }  # batch norms learn too
    device = next(network.parameters()).device
    precision = resolve_precision(settings.precision, device)
    scaler = torch.amp.GradScaler(device.type, enabled=precision == "fp16")
    state = State(weights, optimizer or make_optimizer(network, settings), scaler)
    if checkpoint and checkpoint.exists():
        state.restore(checkpoint)
        say(f"Resuming after epoch {len(state.curve)}.")
    earlier_seconds = sum(point["seconds"] for point in state.curve)

    steps = math.ceil(len(examples) / settings.batch_size)
    for epoch in range(len(state.curve) + 1, settings.epochs + 1):
        if settings.patience and len(state.curve) - _best_epoch(state.curve) >= settings.patience:
            break
        started, total = time.monotonic(), 0.0
        torch.manual_seed(int(np.random.SeedSequence([settings.seed, epoch]).generate_state(1)[0]))
        network.train()
        batches = torch.randperm(len(examples)).split(settings.batch_size)
        for step, batch in enumerate(track(batches, f"epoch {epoch}, step", steps), (epoch - 1) * steps):
            share = pace(step, steps) if pace else schedule(step, steps * settings.epochs, settings.warmup)
            for group in state.optimizer.param_groups:
                group["lr"] = group["peak"] * share
            with repeatable(device):
                with autocast(precision, device):
                    value = loss([examples[k] for k in batch.tolist()])
                total += descend(value, state, settings.clip)

        network.eval()
        with torch.no_grad():
            dev_loss, dev_f1 = evaluate()
        point = {"loss": total / steps, "dev_loss": dev_loss, "dev_macro_f1": dev_f1}
        state.curve.append({"epoch": epoch, **point, "seconds": time.monotonic() - started})
        if _best_epoch(state.curve) == epoch:
            state.best = {name: value.detach().to("cpu", copy=True) for name, value in weights.items()}
        if checkpoint:
            state.save(checkpoint)
        say(
            f"epoch {epoch}/{settings.epochs}  loss {total / steps:.4f}  dev loss {dev_loss:.4f}  "
            f"dev macro-F1 {dev_f1:.1f}  {state.curve[-1]['seconds']:.0f} s"
        )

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


def descend(loss: Tensor, state: State, clip: float | None) -> float:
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


def _best_epoch(curve: list[dict[str, Any]]) -> int:
    """The highest dev score wins; among equal ones, as before anything is learnt, the lowest dev loss."""
    return max(curve, key=lambda point: (point["dev_macro_f1"], -point["dev_loss"]))["epoch"] if curve else 0
