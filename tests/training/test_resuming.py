"""A training that is stopped at any step ends as an unbroken one, and says how long it still needs."""

import re
from itertools import count

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from dmon_kit.common import progress
from dmon_kit.common.settings import TrainingSettings
from dmon_kit.training import kernels, loop

STEPS = 4  # in an epoch


def train(checkpoint=None, stop_at=None):
    """Return the weights, the losses and the number of steps that this call took."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), kernels.Dropout(0.5), nn.Linear(8, 1))
    examples, steps = list(torch.randn(2 * STEPS, 3)), count()

    def loss(batch):
        if next(steps) == stop_at:
            raise KeyboardInterrupt
        return (network(torch.stack(batch)) - torch.rand(1)).square().mean()

    def evaluate():
        return network(torch.stack(examples)).square().mean().item(), 0.0

    settings = TrainingSettings(epochs=3, batch_size=2, learning_rate=0.05, precision="fp32")
    curve = loop.fit(network, examples, loss, evaluate, settings, checkpoint)["curve"]
    return list(network.parameters()), [(point["loss"], point["dev_loss"]) for point in curve], next(steps)


@pytest.mark.parametrize("stop_at", [1, STEPS, STEPS + 2, 3 * STEPS - 1])
def test_a_run_resumes_in_mid_epoch_to_the_same_result(stop_at, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    weights, curve, steps = train()
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "checkpoint", stop_at)
    resumed = train(tmp_path / "checkpoint")
    torch.testing.assert_close(resumed, (weights, curve, steps - stop_at), atol=0, rtol=0)


def test_a_checkpoint_of_version_0_2_resumes_at_its_epochs_end(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(path := tmp_path / "checkpoint", STEPS + 2)
    with safe_open(path, "pt") as file:
        notes = {name: file.metadata()[name] for name in ("curve", "scaler")}
    save_file(load_file(path), tmp_path / "earlier", notes)
    weights, curve, _ = train()
    torch.testing.assert_close(train(tmp_path / "earlier"), (weights, curve, 2 * STEPS), atol=0, rtol=0)


def test_a_log_gets_whole_lines_with_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 1e-9)
    train()
    printed = capsys.readouterr()
    assert not printed.err
    assert not re.search("[\r\x1b]", printed.out)
    assert printed.out.count("step: 5 of 12") == 1
    assert re.search(r"epoch 1/3 .* \d\d:\d\d left", printed.out)


def test_a_short_training_prints_only_its_epochs_and_a_quiet_one_nothing(capsys, monkeypatch):
    train()
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["epoch"] * 3
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 1e-9)
    with progress.quiet():
        train()
    assert capsys.readouterr() == ("", "")
