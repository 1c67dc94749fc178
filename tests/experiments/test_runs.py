import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pytest

import dmon_kit as dk
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.experiments.catalogue import SYSTEMS, settings_of
from dmon_kit.experiments.records import Record, with_links
from dmon_kit.experiments.systems import make_run, results_folder
from dmon_kit.training.system import System


def outcome(record):
    return record.metrics, record.predictions, [(point["loss"], point["dev_loss"]) for point in record.curve]


def test_importing_the_kit_and_naming_a_run_need_no_torch():
    code = "import sys, dmon_kit as dk; dk.load_corpus('sample'); dk.train; assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_record_holds_each_towers_links_and_neither_text_nor_paths(tiny_run, tiny_backbone, sample):
    record, docs = tiny_run.record, sample.splits["test"]
    assert list(record.towers) == ["head", "tail"]
    for scored in (record, *record.towers.values()):
        assert dk.score(docs, with_links(docs, scored.predictions["test"])) == scored.metrics["test"]
    text = record.model_dump_json()
    assert str(Path(tiny_backbone).parent) not in text
    assert not any(unit.text in text for doc in docs for unit in doc.units)


def test_a_finished_run_is_not_repeated_and_missing_weights_are_trained_again(tiny, results, capsys):
    first = dk.train("sample", "demo", **tiny)
    (path,) = (results / "demo/runs").iterdir()
    written = path.read_bytes()
    (results / "demo/models").rename(results / "elsewhere")
    capsys.readouterr()
    second = dk.train("sample", "demo", **tiny)
    assert second.record == first.record
    assert "epoch" not in capsys.readouterr().out
    assert second.model.labels == ["none", "attack", "support"]
    assert "trained again" in capsys.readouterr().out
    assert path.read_bytes() == written


def test_a_model_that_is_trained_again_brings_its_own_metrics(tiny, sample, results):
    """The record is made to say what other hardware might have scored."""
    first = dk.train("sample", "demo", **tiny)
    shutil.rmtree(first.model_folder)
    first.record.metrics["test"]["macro_f1"] = 1.0
    first.record.write(first.path)

    run, docs = dk.train("sample", "demo", **tiny), sample.splits["test"]
    assert run.metrics["test"]["macro_f1"] == 1.0
    scores = dk.score(docs, run.model.predict_many(docs))
    assert scores == run.metrics["test"] == dk.train("sample", "demo", **tiny).metrics["test"]
    assert dk.results("demo").query("split == 'test'").macro_f1.tolist() == [1.0]


@pytest.mark.parametrize("system", [name for name in SYSTEMS if name != "llm"])
def test_every_system_trains_by_its_name(system, tiny):
    settings = {name: value for name, value in (tiny | {"epochs": 1}).items() if name in settings_of(system)}
    run = dk.train("sample", "demo", system=system, limit=3, **settings)
    assert (run.record.system, list(run.metrics)) == (system, ["dev", "test"])
    assert isinstance(run.build(run, ["none"]), System)


def test_a_seed_repeats_also_across_a_kill(tiny, tmp_path, capsys):
    arguments = tiny | {"epochs": 6, "frozen_layers": 1, "window": 3, "system": "dmon"}
    run = make_run("sample", "demo", **arguments)
    code = f"import dmon_kit as dk; dk.train('sample', 'demo', **{arguments!r})"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        while process.poll() is None and not run.checkpoint.exists():
            time.sleep(0.01)
        process.kill()
    assert not run.path.exists()

    resumed = dk.train("sample", "demo", **arguments).record
    assert "Resuming after epoch" in capsys.readouterr().out
    assert not run.checkpoint.exists()
    assert outcome(resumed) == outcome(dk.train("sample", "demo", results=tmp_path, **arguments).record)
    assert outcome(resumed) != outcome(dk.train("sample", "demo", seed=1, **arguments).record)


def test_the_id_follows_settings_data_and_revision(sample, monkeypatch):
    def name(corpus="sample", **changes):
        return make_run(corpus, "cpu", "dmon", **changes).id

    other = replace(sample, splits=sample.splits | {"dev": sample.splits["dev"][1:]})
    before = name()
    assert before == name(sample) == name(window=13, results="elsewhere") == name(types=False, layout=False)
    assert len({before, name(seed=1), name(window=None), name(other), name(limit=3), name(search=True)}) == 6
    monkeypatch.setattr(RelationSettings, "revision", RelationSettings.revision + 1)
    assert name() != before


# The training loss after each epoch, by revision. If a change moves these numbers, earlier records no
# longer describe the code: raise RelationSettings.revision, and pin the new numbers under it.
PINNED = {
    1: {
        "pair": [1.1765, 1.0409],
        "unit": [0.9875, 0.7872],
        "document": [1.1978, 1.0278],
        "document, plain": [1.0573, 0.9627],
        "context": [0.9933, 0.7721],
        "biaffine": [1.077, 0.5607],
    }
}


@pytest.mark.skipif(version("transformers") < "5", reason="the numbers are those of transformers 5")
@pytest.mark.parametrize("case", PINNED[1])
def test_results_change_only_with_the_revision(tiny, case, monkeypatch):
    """Without dropout, whose masks differ between processors and kernels as they do between seeds."""
    from torch import nn

    init = nn.Dropout.__init__
    monkeypatch.setattr(nn.Dropout, "__init__", lambda self, *_, **__: init(self, 0.0))
    encoder, _, plain = case.partition(", ")
    changes = {"encoder": encoder, "window": 4, "position": "offset", "frozen_layers": int(encoder == "unit")}
    if plain:
        changes |= {"margin": None, "layout": None, "backbone_learning_rate": 8e-5}
    run = dk.train("sample", "cpu", system="dmon", limit=10, device="cpu", **tiny | changes)
    losses = [point["loss"] for point in run.record.curve]
    assert losses == pytest.approx(PINNED[RelationSettings.revision][case], abs=0.001)


def test_a_search_never_scores_a_test_split(tiny, results):
    run = dk.train("sample", "demo", search=True, **tiny)
    assert list(run.metrics) == list(run.record.predictions) == ["dev"]
    assert (results / "demo/search" / f"{run.record.id}.json").exists()
    assert not (results / "demo/runs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"profile": "gpu"}, "Choose from: demo, cpu, paper"),
        ({"system": "dmon+"}, "Did you mean 'dmon'"),
        ({"windw": 3}, "Did you mean 'window'"),
        ({"window": 0}, "window = 0: Input should be greater than 0"),
        ({"encoder": "pairs"}, "'pair', 'unit', 'document'"),
        ({"system": "dmon", "margin": 8}, 'margin goes with encoder="document"'),
        ({"kernels": (2, 2, 2, 2, 2)}, "must be odd"),
    ],
)
def test_wrong_arguments_stop_at_once(arguments, message):
    with pytest.raises(dk.InputError, match=message):
        dk.train("sample", **arguments)


@pytest.mark.slow
def test_the_paper_profile_names_a_backbone_that_cannot_be_had(tmp_path, results):
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    command = [
        sys.executable,
        "-m",
        "dmon_kit.cli",
        "train",
        "sample",
        "--profile",
        "paper",
        "--system",
        "dmon",
    ]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert "'michiyasunaga/LinkBERT-base' is not a model folder" in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(results.rglob("*.json"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": 3}', "has format 3"),
        ('{"format": 1', "damaged"),
        ("[]", "damaged"),
        ('{"format": 1}', "damaged"),
    ],
)
def test_a_damaged_or_newer_record_is_named_not_skipped(content, message):
    run = make_run("sample", "demo", "dmon")
    run.path.parent.mkdir(parents=True)
    run.path.write_text(content)
    with pytest.raises(dk.InputError, match=f"{run.id}.json.*{message}"):
        dk.train("sample", "demo", system="dmon")


@pytest.mark.parametrize("indent", [None, 4])
def test_a_record_opens_however_an_editor_saved_it(tiny_run, tmp_path, indent):
    text = json.dumps(json.loads(tiny_run.path.read_text()), indent=indent, sort_keys=True)
    (tmp_path / "saved.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert Record.read(tmp_path / "saved.json") == Record.read(tiny_run.path)


def test_results_are_found_from_the_root_and_from_the_notebooks(tmp_path, monkeypatch):
    monkeypatch.delenv("DMON_RESULTS")
    (tmp_path / "notebooks").mkdir()
    for folder in (tmp_path, tmp_path / "notebooks"):
        monkeypatch.chdir(folder)
        assert results_folder() == tmp_path / "results"
