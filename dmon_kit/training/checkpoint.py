"""The state of a run between two epochs, in one file that holds no pickle."""

import json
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
    """All that the next epoch depends on. Random generators are seeded anew each epoch, so need no place."""

    weights: dict[str, Tensor]  # the trained parameters
    optimizer: torch.optim.Optimizer
    scaler: torch.amp.GradScaler
    best: dict[str, Tensor] = field(default_factory=dict)  # `weights` at the best epoch so far
    curve: list[dict[str, Any]] = field(default_factory=list)

    def save(self, path: Path) -> None:
        tensors = {f"weights/{name}": value for name, value in self.weights.items()}
        tensors |= {f"best/{name}": value for name, value in self.best.items()}
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": value for name, value in moments.items()}
        notes = {"curve": json.dumps(self.curve), "scaler": json.dumps(self.scaler.state_dict())}
        with staged(path, overwrite=True) as draft:
            write_tensors(tensors, draft, notes)

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        moments: dict[int, dict[str, Tensor]] = {}
        try:
            with safe_open(path, "pt") as file:
                notes = file.metadata()
                for key in file.keys():  # noqa: SIM118 - not a dict
                    kind, name = key.split("/", 1)
                    value = file.get_tensor(key).clone()
                    if kind == "weights":
                        self.weights[name].copy_(value)
                    elif kind == "best":
                        self.best[name] = value
                    else:
                        index, moment = name.split("/")
                        moments.setdefault(int(index), {})[moment] = value
        except SafetensorError as error:
            raise InputError(
                f"The checkpoint {path} is damaged ({error}). Delete it to start again."
            ) from None
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
        self.curve = json.loads(notes["curve"])
        if scaler := json.loads(notes["scaler"]):
            self.scaler.load_state_dict(scaler)
