"""What a GPU would do, as far as a CPU can stand in for it, and the command that checks a real one."""

import os

import pytest
import torch
from transformers import AutoModel

import dmon_kit as dk
from dmon_kit.cli import check
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.segmentation.segmenter import Segmenter
from dmon_kit.segmentation.settings import SegmenterSettings
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.checkpoint import State
from dmon_kit.training.hardware import find_device, recomputed, repeatable
from dmon_kit.training.loop import make_optimizer, optimizer_step
from dmon_kit.training.saving import read_weights


def test_every_kind_of_model_passes_the_check_on_the_cpu(tiny_backbone):
    found = list(check.check("cpu", tiny_backbone))
    assert len(found) == len(check.KINDS) + 1
    assert [outcome for outcome in found if not outcome[1]] == []


def test_the_check_notices_a_resumed_run_that_forgot_its_weights(tiny_backbone, monkeypatch):
    monkeypatch.setattr(check, "KINDS", {"biaffine": check.KINDS["biaffine"] | {"learning_rate": 0.02}})
    save = State.save

    def forgetful(self, path):
        save(State({}, self.optimizer, self.scaler, self.best, self.curve), path)

    monkeypatch.setattr(State, "save", forgetful)
    assert [passed for _, passed, _ in check.check("cpu", tiny_backbone)] == [False, True]


def test_gradients_are_clipped_on_a_device_without_foreach_kernels(monkeypatch):
    """To torch's clipping, the CPU here is what MPS is."""
    for name in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(torch.nn.utils.clip_grad, name, lambda *_: False)
    network, norms = torch.nn.Linear(1, 1, bias=False), []
    optimizer = make_optimizer(network, RelationSettings())
    optimizer.register_step_pre_hook(lambda *_: norms.append(network.weight.grad.norm().item()))
    state = State(dict(network.named_parameters()), optimizer, torch.amp.GradScaler("cpu", enabled=False))
    optimizer_step(100 * network.weight.sum(), state, clip=1.0)
    assert norms == [pytest.approx(1)]


def test_an_lstm_whose_weights_share_one_buffer_is_saved_and_filled_again(tiny, tmp_path):
    """cuDNN lays them out so."""
    settings = SegmenterSettings(**tiny)
    segmenter = Segmenter(Backbone.pretrained(settings), settings)
    weights = dict(segmenter.network.lstm.named_parameters())
    buffer = torch.nn.utils.parameters_to_vector(weights.values()).detach()
    torch.nn.utils.vector_to_parameters(buffer, weights.values())
    assert len({weight.untyped_storage().data_ptr() for weight in weights.values()}) == 1

    segmenter.save(tmp_path / "model")
    torch.testing.assert_close(dk.load(tmp_path / "model").network.lstm.state_dict(), weights, atol=0, rtol=0)

    saved = buffer.clone()
    buffer.zero_()
    read_weights(tmp_path / "model", segmenter.network)
    assert torch.equal(buffer, saved)


def test_a_recomputed_pass_draws_the_same_dropout_from_the_devices_own_generator(monkeypatch):
    own = torch.Generator().manual_seed(0)
    monkeypatch.setattr(torch.cpu, "get_rng_state", lambda device: own.get_state(), raising=False)
    monkeypatch.setattr(torch.cpu, "set_rng_state", lambda state, device: own.set_state(state), raising=False)
    x = torch.ones(100, requires_grad=True)
    y = recomputed(lambda: x * torch.rand(100, generator=own), x.device)
    torch.rand(1, generator=own)
    before = own.get_state()
    y.sum().backward()
    assert x.grad.equal(y)
    assert own.get_state().equal(before)


def test_workers_take_the_gpus_in_turn_unless_one_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    found = []
    for worker in "012":
        monkeypatch.setenv("DMON_WORKER", worker)
        found.append(str(find_device()))
    assert found == ["cuda:0", "cuda:1", "cuda:0"]
    assert str(find_device("cuda:1")) == "cuda:1"
    with pytest.raises(dk.InputError, match=r"no device 'cuda:2'\. Choose from: cuda:0, cuda:1"):
        find_device("cuda:2")


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_cuda_is_asked_for_deterministic_kernels_during_a_step_only(device):
    with repeatable(torch.device(device)):
        assert torch.are_deterministic_algorithms_enabled() == (device == "cuda")
        fused = [torch.backends.cuda.flash_sdp_enabled(), torch.backends.cuda.mem_efficient_sdp_enabled()]
        assert any(fused) == (device == "cpu")  # their backward passes differ from run to run
    assert not torch.are_deterministic_algorithms_enabled()
    assert torch.backends.cuda.flash_sdp_enabled()
    assert torch.utils.deterministic.fill_uninitialized_memory


def test_loading_asks_the_hub_neither_for_kernels_nor_for_a_conversion(tiny, monkeypatch):
    load, asked = AutoModel.from_pretrained, []

    def watched(name, **options):
        asked.append((options.get("use_kernels"), os.environ.get("DISABLE_SAFETENSORS_CONVERSION")))
        return load(name, **options)

    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr(AutoModel, "from_pretrained", watched)
    assert not Backbone.pretrained(RelationSettings(**tiny)).transformer.use_kernels
    assert asked == [(False, "1")]
    assert "DISABLE_SAFETENSORS_CONVERSION" not in os.environ
