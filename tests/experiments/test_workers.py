"""Running many runs: resuming, sharing a folder, failures and Slurm."""

import os
import signal
import subprocess
import sys
import time

import pytest

import dmon_kit as dk
from dmon_kit.experiments.records import Record


def study(tiny, results, **parameters):
    return dk.Study(settings=tiny, seeds=4, results=results, **parameters)


def started(tiny, results, **options):
    code = f"import dmon_kit as dk; dk.Study(**{study(tiny, results).model_dump()!r}).sweep('dmon')"
    return subprocess.Popen([sys.executable, "-c", code], text=True, **options)


def outcomes(scores):
    return [
        (record.metrics, record.curve[-1]["dev_loss"]) for record in map(Record.read, scores.record.unique())
    ]


@pytest.fixture(scope="module")
def left_alone(tiny, tmp_path_factory):
    found = outcomes(study(tiny, tmp_path_factory.mktemp("alone")).sweep("dmon"))
    assert len(found) == 4
    return found


@pytest.mark.slow
def test_a_sweep_killed_halfway_ends_as_one_left_alone(tiny, results, left_alone):
    with started(tiny, results, start_new_session=True) as process:
        while process.poll() is None and len(list(results.glob("demo/runs/*.json"))) < 2:
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    assert dk.results("demo").run.nunique() in (2, 3)
    restarted = outcomes(study(tiny, results, workers=2).sweep("dmon"))
    assert [metrics for metrics, _ in restarted] == [metrics for metrics, _ in left_alone]


@pytest.mark.slow
def test_two_sweeps_at_once_repeat_no_run(tiny, results, left_alone):
    processes = [started(tiny, results, stdout=subprocess.PIPE) for _ in range(2)]
    printed = "".join(process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [0, 0]
    assert printed.count("epoch 1/2") == 4
    assert outcomes(study(tiny, results, train=False).sweep("dmon")) == left_alone


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_failed_run_is_reported_and_the_others_go_on(tiny, workers):
    with pytest.raises(dk.InputError, match=r"(?s)1 of 2 runs failed.*frozen_layers is 9"):
        dk.Study(settings=tiny, workers=workers).sweep("dmon", frozen_layers=[9, 0])
    assert set(dk.results("demo").frozen_layers) == {0}


@pytest.mark.parametrize(
    ("typed", "lines"),
    [
        (
            "{slurm_partition: gpu, gpus_per_node: 1, mem_gb: 8}",
            ["partition=gpu", "gpus-per-node=1", "mem=8GB", "time=720"],
        ),
        (
            "{partition: gpu, cpus-per-task: 4, mem: 32G, time: 10:00:00}",
            ["cpus-per-task=4", "mem=32G", "time=10:00:00"],
        ),
        ("{timeout_min: 90, slurm_additional_parameters: {requeue: true}}", ["time=90", "requeue"]),
    ],
)
def test_slurm_gets_one_array_with_the_given_parameters(tiny, results, tmp_path, monkeypatch, typed, lines):
    """`sbatch` here keeps the script that it is given, and refuses it."""
    for name in ("srun", "sbatch"):
        (tmp_path / name).write_text(
            f'#!/bin/sh\ncp "$1" "{tmp_path}/submitted"\necho no such partition >&2\nexit 1\n'
        )
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with pytest.raises(dk.InputError, match="Slurm refused the jobs: no such partition"):
        study(tiny, results, slurm=typed).sweep("dmon")
    script = (tmp_path / "submitted").read_text().splitlines()
    assert [line for line in ["array=0-3%4", *lines] if f"#SBATCH --{line}" not in script] == []


@pytest.mark.slow
def test_each_worker_has_a_number_of_its_own(tmp_path):
    class Reporter:
        def fit(self, train, dev, seed):
            (tmp_path / f"worker-{os.environ['DMON_WORKER']}").touch()
            for _ in range(600):  # until both are at work
                time.sleep(0.1 * (len(list(tmp_path.glob("worker-*"))) < 2))

        def predict(self, doc):
            return doc

    dk.Study(seeds=2, workers=2).sweep(Reporter())
    assert sorted(path.name for path in tmp_path.glob("worker-*")) == ["worker-0", "worker-1"]
