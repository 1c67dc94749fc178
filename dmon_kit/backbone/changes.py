"""A trained network as its difference from the pretrained backbone, which takes a byte a trained weight."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

FILE = "changes.safetensors"


def save_changes(trained: nn.Module, untrained: nn.Module, folder: Path) -> None:
    """Write each row of a trained weight as whole numbers up to 127, and the step between them."""
    before = _pretrained(untrained)
    tensors: dict[str, Tensor] = {}
    for name, weight in trained.named_parameters():
        if weight.requires_grad:
            change = weight.detach().cpu() - before.get(name, 0)
            step = change.abs().amax(tuple(range(1, change.ndim)) or 0, keepdim=True).clamp(min=1e-12) / 127
            tensors |= {name: (change / step).round().to(torch.int8), f"{name}/step": step}
    save_file(tensors, folder / FILE)


def changed_weights(untrained: nn.Module, folder: Path) -> dict[str, Tensor]:
    """Return the weights that `save_changes` wrote, for a network that has the same backbone."""
    before, tensors = _pretrained(untrained), load_file(folder / FILE)
    names = (name for name in tensors if not name.endswith("/step"))
    return {name: before.get(name, 0) + tensors[name] * tensors[f"{name}/step"] for name in names}


def _pretrained(network: nn.Module) -> Mapping[str, Tensor]:
    return {name: p.detach().cpu() for name, p in network.named_parameters() if "backbone" in name.split(".")}
