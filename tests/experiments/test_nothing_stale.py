"""A record is reused only for the experiment that made it."""

import os
import shutil
import sys
from dataclasses import replace

import pytest

import dmon_kit as dk

SYSTEM = """
import dataclasses, functools, os, pathlib, re, shutil, subprocess, sys
import pandas, pydantic
import dmon_kit as dk

{setup}

class Mine:
    def fit(self, train, dev, seed):
        self.step = int({step})

    def predict(self, doc):
        links = [dk.Link(i, i - self.step, "support") for i in range(self.step, len(doc.units))]
        return dataclasses.replace(doc, links=links)
"""
# Each sets the step to X, by another route.
ROUTES = {
    "a pattern": ("P = re.compile('X')", "P.pattern"),
    "a pydantic default": ("class C(pydantic.BaseModel):\n    step: int = X", "C().step"),
    "a dataclass's factory": (
        "@dataclasses.dataclass\nclass C:\n    step: int = dataclasses.field(default_factory=lambda: X)",
        "C().step",
    ),
    "a function's attribute": ("def f(): pass\nf.step = X", "f.step"),
    "a registration": (
        "@functools.singledispatch\ndef f(x): return 0\nf.register(str, lambda x: X)",
        "f('')",
    ),
    "a generator of numbers": (
        "import numpy; R = numpy.random.default_rng(0); R.spawn(X)",
        "R.bit_generator.seed_seq.n_children_spawned",
    ),
    "a file at home": (
        "os.environ['HOME'] = os.getcwd(); pathlib.Path('s').write_text('X')",
        "(pathlib.Path.home() / chr(115)).read_text()",
    ),
    "a cached function": ("@functools.cache\ndef f(): return X", "f()"),
    "a dunder attribute": ("class C:\n    __step__ = X", "C.__step__"),
    "state that pickle leaves out": (
        "class C:\n    def __getstate__(self): return {}\nc = C(); c.step = X",
        "c.step",
    ),
    "the environment": ("os.environ['DMON_TEST_STEP'] = 'X'", "os.environ['DMON_TEST_STEP']"),
    "a file": ("pathlib.Path('step.txt').write_text('X')", "open('step.txt').read()"),
    "a computed path": (
        "pathlib.Path('s1.csv').write_text('X')",
        "pandas.read_csv(f's{seed + 1}.csv').columns[0]",
    ),
    "a folder's files": (
        "shutil.rmtree('d', ignore_errors=True); os.makedirs('d/X')",
        "os.listdir('d')[0]",
    ),
}
UNKNOWABLE = {
    "it holds a generator": ("steps = (X for _ in range(9))", "next(steps)"),
    "it calls globals": ("STEP = X", "globals()['STEP']"),
    "it runs a program": ("", "subprocess.check_output([sys.executable, '-S', '-c', 'print(1)'])"),
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DMON_TEST_STEP", "")
    monkeypatch.setenv("HOME", os.environ["HOME"])  # so that it is put back


def cell(route, step):
    names = {"__name__": "__main__"}
    exec(SYSTEM.format(setup=route[0].replace("X", str(step)), step=route[1]), names)
    return names


@pytest.mark.parametrize("route", ROUTES)
def test_an_edit_is_a_new_run_and_undoing_it_finds_the_old_one(route, capsys):
    first, edited = (dk.train("sample", "demo", system=cell(ROUTES[route], step)["Mine"]) for step in (1, 2))
    assert first.id != edited.id
    assert first.metrics != edited.metrics
    capsys.readouterr()
    assert dk.train("sample", "demo", system=cell(ROUTES[route], 1)["Mine"]).id == first.id
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("reason", UNKNOWABLE)
def test_what_cannot_be_known_to_be_the_same_trains_again_and_says_why(reason, capsys):
    study = dk.Study(seeds=2)
    first, second = (study.sweep(cell(UNKNOWABLE[reason], 1)["Mine"]) for _ in range(2))
    assert not set(first.run) & set(second.run)
    assert (second.variant.nunique(), second.macro_f1.notna().all()) == (1, True)
    assert f"are not reused: {reason}" in capsys.readouterr().out


def test_a_file_that_the_code_writes_is_no_input(tmp_path):
    route = (
        "import tempfile",
        "print('fitted', file=open('log.txt', 'a')) or shutil.rmtree(tempfile.mkdtemp()) or 1",
    )
    runs = [dk.train("sample", "demo", system=cell(route, 1)["Mine"]) for _ in range(2)]
    assert (runs[0].id, (tmp_path / "log.txt").read_text()) == (runs[1].id, "fitted\n")


@pytest.mark.parametrize("edit", ["a global", "a file"])
def test_an_old_run_never_trains_new_code_under_its_id(edit, tmp_path):
    names = cell(("STEP = X", "STEP") if edit == "a global" else ROUTES["a file"], 1)
    _, old = (dk.train("sample", "demo", system=names["Mine"]) for _ in range(2))
    names["STEP"] = 2
    (tmp_path / "step.txt").write_text("2")
    with pytest.raises(dk.InputError, match=r"Mine@\w+ has changed since"):
        _ = old.model


def test_an_old_run_never_trains_on_a_changed_backbone(tiny, tmp_path):
    shutil.copytree(tiny["backbone"], tmp_path / "bert")
    (run,) = dk.Study(settings=tiny | {"backbone": "bert"}).runs("dmon")
    (tmp_path / "bert/config.json").write_text("{}")
    with pytest.raises(dk.InputError, match="backbone has changed since"):
        _ = run.model


def test_a_study_notices_that_its_files_changed(sample, tmp_path):
    dk.write(sample.splits["train"][:20], "few.jsonl")
    study = dk.Study(corpus="few.jsonl")
    first = study.sweep("always-none")
    dk.write(sample.splits["train"][20:], "few.jsonl", overwrite=True)
    assert study.sweep("always-none").macro_f1[0] != first.macro_f1[0]


def test_a_run_keeps_the_splits_that_it_was_asked_for_with(sample):
    corpus = replace(sample, splits={name: list(docs) for name, docs in sample.splits.items()})
    first = dk.train(corpus, "demo", system="always-none")
    del corpus.splits["test"][3:]
    assert len(dk.train(corpus, "demo", system="always-none").record.predictions["test"]) == 3
    assert first.load_corpus().splits["test"] == sample.splits["test"]


def test_an_own_attribute_is_never_taken_for_the_kits(sample):
    class Limited:
        limit, macro_f1, size = 1, 0, 0

        def fit(self, train, dev, seed):
            pass

        def predict(self, doc):
            return replace(
                doc, links=[dk.Link(i, 0, "support") for i in range(1, len(doc.units))][: self.limit]
            )

    scores = dk.Study().sweep(Limited(), limit=[1, 2], macro_f1=99, size=7).query("split == 'test'")
    assert scores[["own_limit", "own_size", "size"]].to_numpy().tolist() == [[1, 7, 12], [2, 7, 12]]
    assert (
        scores.macro_f1.iloc[0]
        == dk.score(sample.splits["test"], map(Limited().predict, sample.splits["test"]))["macro_f1"]
    )
    assert scores.macro_f1.nunique() == 2


@pytest.mark.slow
def test_workers_run_a_module_as_it_was_imported(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    (tmp_path / "my_system.py").write_text(SYSTEM.format(setup="", step=1))
    from my_system import Mine

    (tmp_path / "my_system.py").write_text(SYSTEM.format(setup="", step="2 + 0"))
    there, here = (dk.Study(workers=n, results=str(n)).sweep(Mine).macro_f1.tolist() for n in (2, 1))
    assert there == here
