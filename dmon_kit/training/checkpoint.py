"""The state of a run between two steps, in one file that holds no pickle."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from dmon_kit.common.errors import InputError
from dmon_kit.common.files import staged
from dmon_kit.training.saving import write_tensors


@dataclass
class State:
    """All that the next step depends on."""

    weights: dict[str, Tensor]  # the trained parameters
    optimizer: torch.optim.Optimizer
    scaler: torch.amp.GradScaler
    best: dict[str, Tensor] = field(default_factory=dict)  # `weights` at the best epoch so far
    curve: list[dict[str, Any]] = field(default_factory=list)  # a point for each finished epoch
    losses: list[float] = field(default_factory=list)  # one for each step so far of the unfinished epoch
    seconds: float = 0.0  # that those steps took
    generators: dict[str, Tensor] = field(default_factory=dict)  # their states after those steps

    def save(self, path: Path) -> None:
        parts = {"weights": self.weights, "best": self.best, "generators": self.generators}
        parts |= {f"optimizer/{k}": moments for k, moments in self.optimizer.state_dict()["state"].items()}
        tensors = {f"{part}/{name}": value for part, named in parts.items() for name, value in named.items()}
        notes = {name: json.dumps(getattr(self, name)) for name in ("curve", "losses", "seconds")}
        notes["scaler"] = json.dumps(self.scaler.state_dict())
        with staged(path, overwrite=True) as draft:
            write_tensors(tensors, draft, notes)

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        try:
            with safe_open(path, "pt") as file:
                notes = file.metadata()
                for key in file.keys():  # noqa: SIM118 - not a dict
                    part, name = key.rsplit("/", 1)
                    parts[part][name] = file.get_tensor(key).clone()
        except SafetensorError as error:
            raise InputError(
                f"The checkpoint {path} is damaged ({error}). Delete it to start again."
            ) from None
        for name, value in parts.pop("weights", {}).items():
            self.weights[name].copy_(value)
        self.best, self.generators = parts.pop("best", {}), parts.pop("generators", {})
        moments = {int(part.removeprefix("optimizer/")): named for part, named in parts.items()}
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
        if scaler := json.loads(notes.pop("scaler")):
            self.scaler.load_state_dict(scaler)
        for name, value in notes.items():
            setattr(self, name, json.loads(value))
