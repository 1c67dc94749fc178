"""A trained network as its difference from the pretrained backbone, which takes a byte a trained weight."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from dmon_kit.common.files import staged

FILE = "changes.safetensors"


def save_changes(trained: nn.Module, plain: nn.Module, folder: Path) -> None:
    """Write each row of a trained weight as whole numbers up to 127, and the step between them."""
    before = plain.state_dict()
    tensors: dict[str, Tensor] = {}
    for name, weight in trained.named_parameters():
        if weight.requires_grad:
            change = weight.detach().cpu() - before.get(_in_backbone(name), 0)
            step = change.abs().amax(tuple(range(1, change.ndim)) or 0, keepdim=True).clamp(min=1e-12) / 127
            tensors |= {name: (change / step).round().to(torch.int8), f"{name}/step": step}
    with staged(folder / FILE, overwrite=True) as draft:
        save_file(tensors, draft)


def changed_weights(plain: nn.Module, folder: Path) -> dict[str, Tensor]:
    """Return the weights that `save_changes` wrote, given the same `plain` backbone."""
    before, tensors = plain.state_dict(), load_file(folder / FILE)
    names = (name for name in tensors if not name.endswith("/step"))
    return {
        name: before.get(_in_backbone(name), 0) + tensors[name] * tensors[f"{name}/step"] for name in names
    }


def _in_backbone(name: str) -> str:
    return name.partition("backbone.")[2]
