"""The kit's own layers against torch's."""

import subprocess
import sys
from copy import deepcopy

import pytest
import torch
from torch import nn

from dmon_kit.training import kernels
from dmon_kit.training.resources import threads

LAYERS = {
    "linear": lambda: nn.Linear(24, 40),
    "linear without bias": lambda: nn.Linear(24, 40, bias=False),
    "frozen linear": lambda: nn.Linear(24, 40).requires_grad_(False),
    "layer norm": lambda: nn.LayerNorm(24),
    "layer norm without bias": lambda: nn.LayerNorm(24, bias=False),
}


def output_and_gradients(layer, x):
    y = layer(x)
    wanted = [x, *(weight for weight in layer.parameters() if weight.requires_grad)]
    return y, torch.autograd.grad(y.pow(3).mean(), wanted)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("shape", [(24,), (1, 24), (7, 24), (3, 5, 24)])
def test_a_layer_equals_torchs_in_output_and_gradients(name, shape, monkeypatch):
    monkeypatch.setattr(kernels, "onednn_is_faster", lambda: True)
    monkeypatch.setattr(kernels, "SMALL_PRODUCT", 0)
    torch.manual_seed(0)
    usual, x = LAYERS[name](), torch.randn(*shape[:-1], 48)[..., ::2].requires_grad_()  # with gaps in memory
    nn.init.normal_(usual.weight)
    kernels.replace_layers(own := deepcopy(usual))
    assert type(own) is not type(usual)
    torch.testing.assert_close(
        output_and_gradients(own, x), output_and_gradients(usual, x), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("p", [0.1, 0.5])
def test_dropout_drops_its_share_independently_and_repeats_with_the_seed(p):
    dropout, x = kernels.Dropout(p), torch.ones(100_001, requires_grad=True)
    torch.manual_seed(0)
    y = dropout(x)
    assert y.unique().tolist() == pytest.approx([0, 1 / (1 - p)])
    for place in range(4):  # in the random number that four neighbours share
        assert (y[place::4] == 0).float().mean().item() == pytest.approx(p, abs=0.01)
    assert (y[1:] + y[:-1] == 0).float().mean().item() == pytest.approx(p**2, abs=0.01)
    assert torch.autograd.grad(y.sum(), x)[0].equal(y)
    torch.manual_seed(0)
    assert dropout(x).equal(y)
    assert dropout.eval()(x).equal(x)


def test_a_layer_norms_gradient_is_the_same_on_one_thread_and_on_two():
    torch.manual_seed(0)
    layer, x, found = kernels.LayerNorm(384), torch.randn(160, 384, requires_grad=True), []
    for count in (1, 2):
        with threads(count):
            found.append(output_and_gradients(layer, x))
    torch.testing.assert_close(*found, atol=0, rtol=0)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_a_kernel_is_not_compiled_again_after_many_other_shapes(monkeypatch):
    monkeypatch.delenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY")
    code = """
import torch
from dmon_kit.training.kernels import onednn_product
for rows in range(2, 1200):
    onednn_product(torch.ones(rows, 8), torch.ones(8, 8))
with torch.backends.mkldnn.verbose(torch.backends.mkldnn.VERBOSE_ON_CREATION):
    onednn_product(torch.ones(2, 8), torch.ones(8, 8))
"""
    log = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "cache_hit" in log
    assert "cache_miss" not in log
