"""Layers that compute what torch's own do, but suit a CPU better. Their weights keep their names."""

import os
from functools import cache
from timeit import repeat
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dmon_kit.training.resources import threads

SMALL_PRODUCT = 2**22  # multiplications. Below this, calling oneDNN costs more than it saves

# oneDNN compiles a kernel for each shape and keeps the last 1,024, fewer than an epoch over padded texts has.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "8192")


class Linear(nn.Linear):
    """Multiplies in fp32 through oneDNN, where that is the faster library. In bf16 torch already does."""

    def forward(self, x: Tensor) -> Tensor:
        fp32 = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if fp32 and x.numel() * self.out_features >= SMALL_PRODUCT and onednn_is_faster():
            rows = x.reshape(-1, self.in_features)
            return _OneDnnLinear.apply(rows, self.weight, self.bias).view(*x.shape[:-1], -1)
        return super().forward(x)


class Dropout(nn.Dropout):
    """Takes four decisions from each random number of 64 bits, where torch draws a number for each."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.is_cpu and 0 < self.p < 1):
            return super().forward(x)
        numbers = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = numbers.view(torch.int16)[: x.numel()] >= int(self.p * 2**16) - 2**15
        return x * kept.view(x.shape).to(x.dtype).div_(1 - self.p)


class LayerNorm(nn.LayerNorm):
    """Its gradient rounds the same on any number of threads. torch's own adds up a share for each thread."""

    def forward(self, x: Tensor) -> Tensor:
        if not (x.is_cpu and torch.is_grad_enabled()) or self.bias is None:
            return super().forward(x)
        return torch.addcmul(self.bias, F.layer_norm(x, self.normalized_shape, eps=self.eps), self.weight)


REPLACEMENTS: dict[type, type] = {nn.Linear: Linear, nn.Dropout: Dropout, nn.LayerNorm: LayerNorm}


def replace_layers(network: nn.Module) -> None:
    """Turn torch's layers inside `network` into those of this file."""
    for module in network.modules():
        module.__class__ = REPLACEMENTS.get(type(module), type(module))


@cache
def onednn_is_faster() -> bool:
    """Measure both libraries. Only a clear lead counts, so that a machine chooses the same every time."""
    if not (torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")):
        return False
    x = torch.ones(384, 384, dtype=torch.float32)

    def seconds(product: Any) -> float:
        return min(repeat(lambda: product(x, x), number=1, repeat=12))

    with threads(1):
        return 1.4 * seconds(onednn_product) < seconds(F.linear)


def onednn_product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `F.linear(x, weight, bias)`. Going through `x.to_mkldnn()` would copy input and output."""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return onednn_product(x, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensors  # (rows, inputs), (outputs, inputs)
        for_x, for_weight, for_bias = context.needs_input_grad
        return (
            onednn_product(gradient, weight.T) if for_x else None,
            onednn_product(gradient.T, x.T) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )
