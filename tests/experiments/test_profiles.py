"""Profiles are data, and a system is one file."""

import runpy
import shutil

import pandas as pd
import pytest

import dmon_kit as dk
from dmon_kit.experiments import profiles
from dmon_kit.training.system import SYSTEMS

NEW_SYSTEM = """
from dataclasses import replace

from dmon_kit.common.settings import Count, Settings
from dmon_kit.data.document import Link
from dmon_kit.training.system import BuiltIn


class BackSettings(Settings):
    step: Count = 1


class Back(BuiltIn[BackSettings]):
    name = "back"
    title = "Looking back"
    settings_class = BackSettings

    def predict(self, doc):
        step = self.settings.step
        return replace(doc, links=[Link(i, i - step, "support") for i in range(step, len(doc.units))])
"""


@pytest.fixture
def edit(tmp_path, monkeypatch):
    monkeypatch.setattr(profiles, "FOLDER", shutil.copytree(profiles.FOLDER, tmp_path / "profiles"))

    def replace(name, old, new):
        path = profiles.FOLDER / f"{name}.toml"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    return replace


def test_a_system_in_one_file_appears_in_sweeps_tables_and_the_explorer(tmp_path, request):
    (tmp_path / "back.py").write_text(NEW_SYSTEM)
    runpy.run_path(str(tmp_path / "back.py"))
    request.addfinalizer(lambda: SYSTEMS.pop("back"))
    scores = dk.Study().sweep(["back"], step=[1, 2])
    assert list(dk.results("demo").variant.unique()) == ["Looking back", "Looking back, step 2"]
    assert "Looking back, step 2" in dk.views.ablation_table(scores).markdown()
    assert "Looking back" in str(dk.explore(scores.run[0]).get_state())


def test_editing_a_profile_renames_no_record(committed, edit):
    before = dk.results("cpu", results=committed)
    edit("cpu", "epochs = 5", "epochs = 7")
    edit("cpu", "recipe.larger]", "recipe.bigger]")
    assert dk.Study(profile="cpu", corpus="cdcp").runs("dmon")[0].config["epochs"] == 7
    pd.testing.assert_frame_equal(dk.results("cpu", results=committed), before)


def test_runs_from_before_and_after_an_edit_are_never_averaged(tiny, edit):
    study = dk.Study(
        settings={name: value for name, value in tiny.items() if name != "epochs"} | {"limit": 2}
    )
    edit("demo", "epochs = 3", "epochs = 1")
    old = study.sweep("dmon", seed=0)
    edit("demo", "epochs = 1", "epochs = 2")
    both = pd.concat([old, study.sweep("dmon", seed=1)])
    assert sorted(name[-8:] for name in dk.results("demo").variant.unique()) == ["epochs 1", "epochs 2"]
    assert len(dk.views.ablation_table(both).frame) == 2


def test_a_sweep_names_an_earlier_record_by_what_it_asks_for_now(tiny, edit):
    study = dk.Study(settings={k: v for k, v in tiny.items() if k != "epochs"} | {"limit": 2}, seeds=1)
    edit("demo", "epochs = 3", "epochs = 1")
    usual, longer = (study.sweep("dmon", epochs=epochs).variant[0] for epochs in (1, 2))
    assert "epochs" not in usual
    assert "epochs 2" in longer
    edit("demo", "epochs = 1", "epochs = 2")
    assert study.sweep("dmon", train=False).variant[0] == usual
    assert study.sweep("dmon", epochs=1, train=False).variant[0] == longer.replace("epochs 2", "epochs 1")


def test_a_corpus_can_have_settings_for_one_encoder():
    def epochs(corpus, system="dmon", **chosen):
        return dk.Study(profile="cpu", corpus=corpus).runs(system, **chosen)[0].config["epochs"]

    assert epochs("abstrct") == epochs("abstrct", "pair-classifier") == 20
    assert epochs("cdcp") == epochs("abstrct", "dmon-plus") == 5
    assert epochs("abstrct", encoder="pair") == 3
    assert epochs("abstrct", "pair-classifier", encoder="pair") == 12
    assert epochs("abstrct", "pair-classifier", encoder="document") == 5
    assert epochs("abstrct", "pair-classifier", recipe="mayer") == 3


def test_a_broken_profile_is_named(edit):
    edit("demo", "seeds = 1", "seeds = ")
    with pytest.raises(dk.InputError, match=r"demo\.toml.*line \d"):
        dk.Study().sweep("always-none")
