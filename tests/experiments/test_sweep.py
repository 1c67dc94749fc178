import os
import signal
import subprocess
import sys
import time

import pytest

import dmon_kit as dk
from dmon_kit.experiments import dmon
from dmon_kit.experiments.study import Study, jobs_of
from dmon_kit.experiments.sweep import sweep
from dmon_kit.views.dmon_figures import window_figure
from dmon_kit.views.dmon_tables import main_tables


def study(tiny, results, **parameters):
    return Study(settings=tiny, seeds=4, results=str(results), **parameters)


def started(tiny, results, **options):
    code = (
        "from dmon_kit.experiments.study import Study\n"
        f"study = Study(**{study(tiny, results).model_dump()!r})\n"
        "study.run([study.row('DMON', 'dmon')])"
    )
    return subprocess.Popen([sys.executable, "-c", code], text=True, **options)


def scores(study):
    return [
        (record.metrics, record.curve[-1]["dev_loss"]) for record in study.row("", "dmon").records("sample")
    ]


@pytest.fixture(scope="module")
def left_alone(tiny, tmp_path_factory):
    alone = study(tiny, tmp_path_factory.mktemp("alone"))
    alone.run([alone.row("", "dmon")])
    assert len(scores(alone)) == 4
    return scores(alone)


@pytest.mark.slow
def test_a_sweep_killed_halfway_ends_as_one_left_alone(tiny, results, left_alone):
    with started(tiny, results, start_new_session=True) as process:
        while process.poll() is None and len(list(results.glob("demo/runs/*.json"))) < 2:
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    restarted = study(tiny, results, workers=2)
    assert len(scores(restarted)) in (2, 3)
    restarted.run([restarted.row("", "dmon")])
    assert [metrics for metrics, _ in scores(restarted)] == [metrics for metrics, _ in left_alone]


@pytest.mark.slow
def test_two_sweeps_at_once_repeat_no_run(tiny, results, left_alone):
    processes = [started(tiny, results, stdout=subprocess.PIPE) for _ in range(2)]
    printed = "".join(process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [0, 0]
    assert printed.count("epoch 1/2") == 4
    assert scores(study(tiny, results)) == left_alone


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_failed_run_is_reported_and_the_others_go_on(tiny, workers):
    one = Study(settings=tiny, workers=workers)
    rows = [one.row("bad", "dmon", frozen_layers=9), one.row("good", "dmon")]
    with pytest.raises(dk.InputError, match=r"(?s)1 of 2 runs failed.*frozen_layers is 9"):
        one.run(rows)
    assert [len(row.records("sample")) for row in rows] == [0, 1]


def test_tables_share_their_runs():
    cpu = Study(profile="cpu", corpus="cdcp")
    rows = dmon.variants(cpu)
    same = [rows["dmon"], rows["window 13"], rows["head answers"], dmon.main_rows(cpu)["DMON (unit encoder)"]]
    assert [job.settings.seed for job in jobs_of(same)] == [0, 1, 2]
    assert len(jobs_of(list(rows.values()))) == 14 * 3


def test_the_larger_recipe_runs_only_where_a_profile_has_one_and_yields_to_the_users_settings():
    def larger(**parameters):
        return dmon.main_rows(Study(**parameters)).get("dmon-plus, larger recipe")

    assert list(larger(profile="cpu").jobs) == ["abstrct", "cdcp", "scidtb"]
    [job] = jobs_of([larger(profile="cpu", corpus="cdcp", seeds=1, settings={"frozen_layers": 11})])
    assert (job.settings.backbone, job.settings.frozen_layers) == ("FacebookAI/roberta-base", 11)
    assert larger(profile="demo") is None
    assert larger(profile="cpu", corpus="sample") is None
    assert larger(profile="cpu", settings={"backbone": "another"}) is None


def test_slurm_gets_one_array_with_the_given_parameters(tiny, results, tmp_path, monkeypatch):
    """`sbatch` here keeps the script that it is given, and refuses it."""
    for name in ("srun", "sbatch"):
        (tmp_path / name).write_text(
            f'#!/bin/sh\ncp "$1" "{tmp_path}/submitted"\necho no such partition >&2\nexit 1\n'
        )
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    jobs = jobs_of([study(tiny, results).row("", "dmon")])
    with pytest.raises(dk.InputError, match="Slurm refused the jobs: no such partition"):
        sweep(jobs, slurm={"slurm_partition": "gpu", "gpus_per_node": 1})
    script = (tmp_path / "submitted").read_text()
    assert all(f"#SBATCH --{line}" in script for line in ("array=0-3", "partition=gpu", "gpus-per-node=1"))


def test_a_study_of_a_path_reads_it_once(sample, tmp_path):
    dk.write(sample.splits["train"][:10], tmp_path / "few.jsonl")
    study = Study(corpus=str(tmp_path / "few.jsonl"))
    before = study.model_dump()
    [job] = study.row("", "dmon").jobs[study.corpus]
    (tmp_path / "few.jsonl").unlink()
    assert study.floors()[0].jobs[study.corpus][0].data == job.data
    assert list(main_tables(study, dmon.main_rows(study))) == ["main_few"]
    assert window_figure(study, dmon.window_rows(study)).axes[0].get_title() == "few test"
    assert study.model_dump() == before
