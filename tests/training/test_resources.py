"""Threads follow the free cores, and the cache the free memory. The machine's load is a stand-in."""

from types import SimpleNamespace

import pytest
import torch

from dmon_kit.common.settings import TrainingSettings
from dmon_kit.training import resources
from dmon_kit.training.loop import fit


@pytest.fixture
def machine(monkeypatch):
    """Four cores. Calling it lets a second pass, in which others and this process use so many of them."""
    now = SimpleNamespace(clock=0.0, others=0.0, own=0.0)

    def cpu_times(percpu):
        return [SimpleNamespace(user=(now.others + now.own) / 4, system=0)] * 4

    def second(others, own=0):
        now.clock, now.others, now.own = now.clock + 1, now.others + others, now.own + own

    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(resources.os, "sched_getaffinity", lambda _: range(4), raising=False)
    monkeypatch.setattr(resources.psutil, "cpu_times", cpu_times)
    clocks = SimpleNamespace(monotonic=lambda: now.clock, process_time=lambda: now.own)
    monkeypatch.setattr(resources, "time", clocks)
    monkeypatch.setattr(resources, "_load", resources.Load())
    monkeypatch.setattr(resources, "_DEFAULT_THREADS", {4})
    with resources.threads(4):
        yield second


def threads_inside():
    with resources.on_free_cores():
        return torch.get_num_threads()


def test_threads_give_way_to_other_programs_and_come_back(machine):
    for others, own, expected in [(0.1, 3.9, 4), (0.8, 3.2, 3), (4, 0, 1), (2, 1, 2), (0, 2, 4)]:
        machine(others, own)
        assert threads_inside() == expected
        assert torch.get_num_threads() == 4


def test_a_users_own_number_of_threads_stays(machine, monkeypatch):
    machine(others=4)
    with resources.threads(3):
        assert threads_inside() == 3
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    assert threads_inside() == 4


def test_a_training_notices_a_program_that_starts_beside_it(machine):
    network, seen = torch.nn.Linear(1, 1), []

    def loss(batch):
        seen.append(torch.get_num_threads())
        machine(others=3)
        return network(torch.ones(1)).sum()

    fit(network, [0, 1], loss, lambda: (0.0, 0.0), TrainingSettings(epochs=1, precision="fp32"))
    assert seen == [4, 1]


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_jobs_memory_limit_is_found(line, file, tmp_path):
    (tmp_path / "groups").write_text(f"{line}\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("4000\n")
    (tmp_path / "memory.max").write_text("max\n")
    assert resources.memory_limits(tmp_path / "groups", tmp_path) == [4000]
