"""Linear layers that multiply in 8-bit integers, for faster prediction on an x86 processor."""

import platform

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from dmon_kit.common.errors import InputError


def available(device: torch.device) -> bool:
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    return device.type == "cpu" and x86 and torch.backends.mkldnn.is_available()


def largest_weight() -> int:
    """Without VNNI, a processor adds two products in 16 bits, where 2 x 255 x 63 still fits."""
    features: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()  # an older torch cannot tell
    return 127 if features.get("avx512_vnni") or features.get("avx_vnni") else 63


def quantize(layers: nn.Module) -> None:
    """Replace every linear layer inside `layers`. They can no longer be trained or saved."""
    if not available(next(layers.parameters()).device):
        raise InputError('int8 needs an x86 processor and device="cpu". Leave int8 out on this machine.')
    for name, module in list(layers.named_modules()):
        if isinstance(module, nn.Linear):
            layers.set_submodule(name, Int8Linear(module))


class Int8Linear(nn.Module):
    """Each token has a range of its own, so no document's rounding depends on the others in its batch."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self.scales = weight.abs().amax(1).clamp(min=1e-12) / largest_weight()
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        whole = (weight / self.scales[:, None]).round().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(whole, None)
        bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()
        self.offsets = torch.stack([whole.sum(1) * self.scales, bias])  # (2, outputs)

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        low = rows.amin(1, True)
        scale = (rows.amax(1, True) - low).clamp_(min=1e-12) / 255
        whole = (rows - low).div_(scale).add_(0.5).to(torch.uint8)  # rows = low + scale * whole, rounded
        y = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 0, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        y.mul_(scale).addmm_(pad(low, (0, 1), value=1.0), self.offsets)  # low's own product, and the bias
        return y.unflatten(0, x.shape[:-1])
