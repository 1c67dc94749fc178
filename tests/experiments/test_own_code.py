"""A tower, an encoder or a whole system, written in a notebook's cell."""

import logging
from dataclasses import replace

import pandas as pd
import pytest

import dmon_kit as dk

TOWER = """
from torch import nn

SCALE = 1

class Mean(nn.Module):
    def __init__(self, d, labels):
        super().__init__()
        self.classify = nn.Linear(d, labels)

    def forward(self, H, mask):
        return self.classify(H + SCALE * H.sum(2, keepdim=True))
"""
ENCODER = """
import dmon_kit as dk
from torch import nn

class Difference(nn.Linear):
    def forward(self, units, rows, cols):
        return super().forward(units[rows] - units[cols])

class DifferenceEncoder(dk.UnitEncoder):
    def combiner(self, d, width):
        return Difference(d, width)
"""
SYSTEM = """
from dataclasses import replace
import dmon_kit as dk

seen = []

class Earlier:
    def __init__(self, step=1):
        self.step, self.fits = step, []

    def fit(self, train, dev, seed):
        self.fits.append(seed)
        assert self.fits == [seed]
        train[0].links.clear()

    def predict(self, doc):
        seen.append(doc)
        sources = range(self.step, len(doc.units))
        return replace(doc, links=[dk.Link(i, i - self.step, "support") for i in sources])
"""


def cell(source):
    """Run `source` as a notebook does: in `__main__`, with no file."""
    names = {"__name__": "__main__"}
    exec(source, names)
    return names


@pytest.fixture
def study(tiny):
    return dk.Study(settings=tiny | {"epochs": 1, "limit": 4}, seeds=2)


def test_a_tower_gets_seeds_a_table_an_interval_and_the_explorer(study):
    dmon, own = study.sweep("dmon"), study.sweep("dmon", tower=cell(TOWER)["Mean"], keep_models=True)
    (found,) = dk.compare(own, dmon).itertuples()
    assert found.seeds == 2 and found.low <= found.difference <= found.high
    names = dk.views.ablation_table(pd.concat([dmon, own])).frame.Model
    assert ["tower Mean@" in name for name in names] == [False, True]
    assert dk.results("demo").variant.nunique() == 2
    plain, explorer = dk.explore(dmon.run[0]), dk.explore(own.run[0])
    assert "head margin" in explorer._page["maps"]
    assert (plain._page["reach"], explorer._page["reach"]) == ({"head": 5, "tail": 5}, {})


def test_the_tail_tower_reads_the_transposed_tensor(tiny):
    import torch

    run = dk.train("sample", "demo", system="dmon", tower=cell(TOWER)["Mean"], limit=2, **tiny)
    H, mask = torch.randn(2, 4, 4, 16), torch.ones(2, 4, 4, dtype=torch.bool)
    for name, along in {"head": 2, "tail": 1}.items():
        tower = run.model.network.towers[name]
        torch.testing.assert_close(tower(H, mask), tower.own.classify(H + H.sum(along, keepdim=True)))


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("SCALE = 1", "# a remark\n\nSCALE = 1\nunused = 2", True),
        ("SCALE = 1", "SCALE = 2", False),
        ("H.sum(", "H.mean(", False),
        ("H + SCALE", "H - SCALE", False),
        ("(d, labels)", "(d, labels, bias=False)", False),
    ],
)
def test_a_run_follows_the_code_and_what_it_uses(study, old, new, same):
    towers = [cell(source)["Mean"] for source in (TOWER, TOWER.replace(old, new))]
    assert study.sweep("dmon", tower=towers, train=False).run.nunique() == (2 if same else 4)


@pytest.mark.parametrize(
    ("ending", "message"),
    [("1 / 0 + (", "ZeroDivisionError.* in forward"), ("(", r"must return logits \(B, m, m")],
)
def test_an_edit_that_breaks_the_tower_never_returns_the_old_run(study, ending, message):
    study.sweep("dmon", tower=cell(TOWER)["Mean"], seed=0)
    with pytest.raises(dk.InputError, match=message):
        study.sweep("dmon", tower=cell(TOWER.replace("self.classify(", ending))["Mean"], seed=0)


@pytest.mark.parametrize(
    ("part", "source", "name"),
    [("tower", TOWER, "Mean"), ("encoder", ENCODER, "DifferenceEncoder")],
    ids=["tower", "encoder"],
)
def test_a_saved_model_needs_its_class_again(tiny, sample, tmp_path, caplog, part, source, name):
    run = dk.train("sample", "demo", system="dmon", limit=4, **tiny, **{part: cell(source)[name]})
    run.model.save(tmp_path / "model")
    assert {file.suffix for file in (tmp_path / "model").rglob("*.*")} <= {
        ".json",
        ".md",
        ".safetensors",
        ".txt",
    }
    with pytest.raises(dk.InputError, match=rf"dk.load\(folder, {part}={name}\)"):
        dk.load(tmp_path / "model")
    doc = sample.splits["test"][0]
    with caplog.at_level(logging.WARNING):
        again = dk.load(tmp_path / "model", **{part: cell(source)[name]})
        assert again.logits(doc)["tail"].equal(run.model.logits(doc)["tail"])
        assert not caplog.text
        dk.load(tmp_path / "model", **{part: cell(source.replace(" - ", " + ").replace("= 1", "= 2"))[name]})
        assert f"is opened with {name}@" in caplog.text


def test_a_system_sees_no_answers_and_spoils_no_other_run(sample):
    names, links = cell(SYSTEM), list(sample.splits["train"][0].links)
    study = dk.Study(corpus=sample, seeds=2)
    scores = study.sweep(names["Earlier"](), step=[1, 2])
    seen, count = names["seen"], len(sample.splits["dev"] + sample.splits["test"])
    assert len(seen) == 4 * count
    assert not any(doc.links or any(unit.label or unit.attributes for unit in doc.units) for doc in seen)
    assert sample.splits["train"][0].links == links

    docs = sample.splits["test"]
    expected = dk.score(docs, map(cell(SYSTEM)["Earlier"](2).predict, docs))["macro_f1"]
    assert scores.query("step == 2 and split == 'test'").macro_f1.tolist() == [expected] * 2
    assert study.sweep(names["Earlier"](), step=[1, 2]).run.equals(scores.run)
    assert len(seen) == 4 * count
    assert "errors" in dk.explore(scores.run[0])._page["maps"]


@pytest.mark.parametrize(
    ("predict", "message"),
    [
        (lambda self, doc: doc.links, "must return the document"),
        (lambda self, doc: replace(doc, links=[dk.Link(1, 0, "backs")]), "the label 'backs'"),
        (lambda self, doc: replace(doc, units=doc.units[1:]), "other units"),
    ],
)
def test_a_wrong_prediction_is_named_and_leaves_no_record(predict, message, results):
    with pytest.raises(dk.InputError, match=message):
        dk.train("sample", "demo", system=type("Wrong", (), {"fit": lambda *_: None, "predict": predict}))
    assert not list(results.glob("demo/runs/*"))


def test_a_module_is_no_system_and_an_instance_no_tower():
    tower = cell(TOWER)["Mean"]
    with pytest.raises(dk.InputError, match="goes in as a tower"):
        dk.train("sample", "demo", system=tower)
    with pytest.raises(dk.InputError, match="takes a class"):
        dk.train("sample", "demo", system="dmon", tower=tower(4, 3))


@pytest.mark.slow
def test_workers_get_the_classes_of_a_cell(study, tmp_path):
    there = study.model_copy(update={"workers": 2, "results": tmp_path / "there"})
    for grid in ({"tower": cell(TOWER)["Mean"]}, {"system": cell(SYSTEM)["Earlier"]()}):
        found = [one.sweep(**grid)[["run", "macro_f1"]] for one in (there, study)]
        pd.testing.assert_frame_equal(*found)
