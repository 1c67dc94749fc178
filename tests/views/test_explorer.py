"""The explorer's kernel side, given the messages that the browser would send."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import dmon_kit as dk
from dmon_kit.cli.benchmark.explorer import measure
from dmon_kit.data.metrics import matrix
from dmon_kit.dmon.model import Tower
from dmon_kit.dmon.predictor import RelationModel
from dmon_kit.dmon.structure import Structure
from dmon_kit.dmon.voter import margin
from dmon_kit.experiments.results import LISTED
from dmon_kit.ready.model import ReadyLinker
from dmon_kit.views.explorer import explore
from dmon_kit.views.explorer.page import ONE, reach
from dmon_kit.views.pictures.page import passages

LINKS = {"gold", "vote", "errors", "head", "tail"}


def choose(explorer, **changes):
    explorer.set_state({"_choice": explorer._choice | changes})


def cells(explorer, name):
    n = len(explorer._page["units"])
    return np.frombuffer(explorer._page["maps"][name]["cells"], "<u2").reshape(n, n)


def classes(explorer, name):
    return np.array([one["name"] for one in explorer._page["maps"][name]["classes"]])[cells(explorer, name)]


def listed(explorer):
    return [name for _, name, _ in explorer._listing["documents"]]


def letters(name, n, *links):
    text = "a" * n
    return dk.Document(name, text, [dk.Unit(k, k + 1, "a") for k in range(n)], [dk.Link(*x) for x in links])


@pytest.fixture(scope="module")
def model(tiny_run):
    """Untrained towers disagree often, which a test of the voter needs."""
    torch.manual_seed(0)
    trained = tiny_run.model
    return RelationModel(trained.network.backbone, trained.labels, trained.settings)


def test_the_page_holds_what_the_model_computed(sample, model):
    explorer, doc = explore(sample, model), sample.splits["test"][0]
    logits = model.logits(doc)
    assert explorer._page["id"] == doc.id
    assert (cells(explorer, "gold") == matrix(doc, sample.labels)).all()
    assert (cells(explorer, "vote") == matrix(model.predict(doc), sample.labels)).all()
    for name, y in logits.items():
        sent = np.frombuffer(explorer._page["probabilities"][name], "<u2").reshape(y.shape)
        assert sent / ONE == pytest.approx(y.softmax(-1).numpy(), abs=1e-4)
        assert cells(explorer, f"{name} margin") / ONE == pytest.approx(margin(y).numpy(), abs=1e-4)
    head_won = np.char.startswith(classes(explorer, "winner"), "head")
    assert 0 < head_won.mean() < 1
    winners = np.where(head_won, logits["head"].argmax(-1), logits["tail"].argmax(-1))
    assert (winners == dk.vote(logits["head"], logits["tail"]).numpy()).all()


@pytest.mark.parametrize("kernels", [(7, 5, 5, 3, 1), (1, 3, 1, 5, 3), (1, 1, 1, 1, 1)])
def test_the_outline_is_what_a_tower_sees(kernels):
    torch.manual_seed(0)
    H = torch.randn(1, 15, 15, 16, requires_grad=True)
    Tower(16, 3, kernels, columns=False)(H, torch.ones(1, 15, 15))[0, 2, 7].sum().backward()
    side = reach({"kernels": kernels, "towers": "both"})["head"]
    assert H.grad[0].abs().sum(-1).nonzero().tolist() == [[2, j] for j in range(7 - side, 8 + side)]


@pytest.mark.parametrize(
    ("towers", "margins", "outlines"), [("tail", "tail margin", {"tail": 5}), ("none", "margin", {})]
)
def test_fewer_towers(sample, model, towers, margins, outlines):
    settings = model.settings.model_copy(update={"towers": towers})
    explorer = explore(sample, RelationModel(model.network.backbone, model.labels, settings))
    assert set(explorer._page["maps"]) - {"confidence"} == {"gold", "vote", "errors", margins}
    assert explorer._page["reach"] == outlines


def test_errors_and_worst_first():
    gold = [
        letters("fine", 2, (0, 1, "support")),
        letters("bad", 3, (0, 1, "support"), (0, 2, "attack"), (1, 2, "attack")),
    ]
    explorer = explore(
        gold, [gold[0], letters("bad", 3, (0, 1, "support"), (0, 2, "support"), (2, 0, "attack"))]
    )
    choose(explorer, worst=True)
    assert explorer._listing["documents"] == [(1, "bad", 3), (0, "fine", 0)]
    assert classes(explorer, "errors").tolist() == [
        ["none", "correct", "wrong label"],
        ["none", "none", "missed"],
        ["spurious", "none", "none"],
    ]


def test_search(sample):
    explorer, doc = explore(sample), sample.splits["dev"][3]
    choose(explorer, split="dev", query=doc.units[1].text.upper())
    assert listed(explorer) == [explorer._page["id"]] == [doc.id]
    choose(explorer, query="[no such words")
    assert explorer._page == {} and explorer._status["error"] == ""


def test_what_counts_as_gold(sample, model):
    doc = sample.splits["test"][0]
    bare, predicted = replace(doc, id="bare", links=[]), replace(doc, links=[dk.Link(0, 1, "support", 0.75)])
    assert list(explore(doc)._page["maps"]) == list(explore([bare, doc])._page["maps"]) == ["gold"]
    assert not {"gold", "errors"} & set(explore(bare, model)._page["maps"])
    explorer = explore(predicted)
    assert list(explorer._page["maps"]) == ["given", "confidence"]
    assert cells(explorer, "confidence")[0, 1] / ONE == pytest.approx(0.75, abs=1e-4)


def test_the_shipped_model_is_shown_as_it_predicts_a_paragraph_at_a_time(sample, model):
    ready = object.__new__(ReadyLinker)  # around the tiny network
    vars(ready).update(vars(model), calibration={}, structure=Structure("forest", inside_paragraphs=True))
    ready.settings = model.settings.model_copy(update={"decoding": "structured"})
    doc = next(doc for doc in sample.splits["test"] if doc.text.count("\n\n") > 1)
    mined = ready.predict(replace(doc, links=[]))
    explorer = explore(mined, ready)
    assert mined.links and (cells(explorer, "vote") == matrix(mined, sample.labels)).all()
    assert explorer._page["pair"] == ["vote", "confidence"]

    paragraph = np.array([doc.text.count("\n\n", 0, unit.start) for unit in doc.units])
    read = paragraph[:, None] == paragraph
    for tower, sent in explorer._page["probabilities"].items():
        sums = np.frombuffer(sent, "<u2").reshape(*read.shape, -1).sum(-1) / ONE
        assert sums == pytest.approx(read.astype(float), abs=1e-3)
        assert not cells(explorer, f"{tower} margin")[~read].any()
    assert ((classes(explorer, "winner") == "not read") == ~read).all()
    for cell, widths in [((0, 0), [read[0].sum(), 1, 1]), ((0, len(read) - 1), [1])]:
        outlines = explorer.show(cell=cell).figure(graph=False).axes[0].patches
        assert [outline.get_width() for outline in outlines] == widths


def test_two_predictions_side_by_side():
    gold = letters("a", 3, (0, 1, "support"))
    a = letters("a", 3, (0, 1, "support"), (0, 2, "support"), (1, 2, "attack"))
    b = letters("a", 3, (0, 1, "support"), (0, 2, "attack"), (2, 0, "doubt"))
    explorer = explore(gold, a, versus=b)
    assert classes(explorer, "differences").tolist() == [
        ["none", "same", "other label"],
        ["none", "none", "only A"],
        ["only B", "none", "none"],
    ]
    assert [ax.get_title() for ax in explorer.figure(graph=False).axes] == ["Run A", "Run B"]
    with pytest.raises(dk.InputError, match="versus needs a model"):
        explore(gold, versus=b)


def test_two_runs_come_alone(tiny_run):
    floor = dk.train("sample", "demo", system="always-none")
    explorer = explore(tiny_run, floor.id)
    first, second = explorer._about["titles"]
    assert tiny_run.id in first and floor.id in second and not cells(explorer, "versus").any()


def test_a_predicted_type_stands_beside_the_gold_one():
    def typed(label, confidence=None):
        return dk.Document("a", "a", [dk.Unit(0, 1, "a", label, confidence=confidence)])

    def shown(*arguments):
        return [tuple(one.values()) for one in explore(*arguments)._page["units"][0]["types"]]

    gold, guess = typed("claim"), typed("premise", 0.75)
    assert shown(gold, guess) == [("gold", "claim", False), ("predicted", "premise 0.75", True)]
    assert shown(gold, gold) == [("gold", "claim", False)]  # a system that only links hands the types on
    assert shown(guess) == [("given", "premise 0.75", False)]
    assert shown(guess, guess) == shown(typed(None), guess) == [("predicted", "premise 0.75", False)]


def test_a_record_shows_the_links_of_its_model(sample, tiny_run):
    live = explore(sample, tiny_run)
    for docs, record in [(sample, tiny_run.path), (sample.splits["test"], tiny_run.record)]:
        stored = explore(docs, record)
        assert set(stored._page["maps"]) == LINKS < set(live._page["maps"])
        assert all((cells(stored, name) == cells(live, name)).all() for name in LINKS)
    explorer = explore(sample, tiny_run.record).show(split="train")
    assert list(explorer._page["maps"]) == ["gold"] and "no prediction" in explorer._page["note"]


def test_a_run_without_weights_is_not_trained_again(sample, tiny_run, tmp_path):
    run = replace(tiny_run, folder=tmp_path / "bare")
    tiny_run.record.write(run.path)
    assert set(explore(sample, run)._page["maps"]) == LINKS
    assert not run.model_folder.exists()


def test_stored_answers_are_shown_only_on_the_documents_that_they_were_made_for(sample, tiny_run):
    doc, other = sample.splits["test"][:2]
    text = doc.text.swapcase()  # the id, the size and the gold links stay
    edited = replace(doc, text=text, units=[replace(u, text=text[u.start : u.end]) for u in doc.units])
    for stored in (tiny_run.record, [doc, other]):
        for docs in (sample.splits["train"], edited, letters(doc.id, len(doc.units))):
            with pytest.raises(dk.InputError, match="None of these documents"):
                explore(docs, stored)
        explorer = explore([edited, other], stored)
        assert list(explorer._page["maps"]) == ["gold"] and "no prediction" in explorer._page["note"]
        assert "vote" in explorer.show(other.id)._page["maps"]


def test_the_record_of_an_own_corpus_needs_that_corpus(sample):
    own = dk.Corpus("own", {name: docs[:3] for name, docs in sample.splits.items()})
    run = dk.train(own, "demo", system="position-only")
    assert "vote" in explore(own, run.record)._page["maps"] and "vote" in explore(run)._page["maps"]
    changed = dk.Corpus("own", own.splits | {"test": own.splits["test"][:1]})
    for docs in (changed, own.splits["test"]):
        with pytest.raises(dk.InputError, match="Give it as it was"):
            explore(docs, run.record)


@pytest.mark.parametrize("part", [{"folds": 3, "fold": 1}, {"limit": 2}])
def test_a_run_opens_on_the_documents_that_it_was_scored_on(sample, tiny, part):
    run = dk.train("sample", "demo", system="dmon", **tiny | {"epochs": 1}, **part)
    for arguments in [(run,), (run.id,), (sample, run), (sample, run.path)]:
        explorer = explore(*arguments)
        for split in ("test", "dev"):
            assert listed(explorer) == list(run.record.predictions[split])
            assert "errors" in explorer._page["maps"]
            explorer.show(split="dev")


def test_runs_on_different_folds_are_not_compared():
    a, b = (dk.train("sample", "demo", system="always-none", folds=3, fold=fold) for fold in (0, 1))
    with pytest.raises(dk.InputError, match="different corpora or folds"):
        explore(a, b)


def test_a_mistyped_id_names_the_nearest(sample):
    run = dk.train("sample", "demo", system="always-none")
    for typo in (run.id[:-1], run.id[:-1] + "z", run.id[:-6] + "0" * 6, run.id.replace("-", "_")):
        for arguments in [(typo,), (sample, typo), (run.id, typo)]:
            with pytest.raises(dk.InputError, match=f"nearest ids are .*{run.id}"):
                explore(*arguments)


def test_a_run_shows_its_own_answers_after_its_model_was_changed(sample, tiny_run, model):
    run = replace(tiny_run)
    before = cells(explore(run), "head margin")
    run.model.network = model.network
    assert (cells(explore(run), "head margin") == before).all()


def test_an_id_shows_the_listed_answers_and_not_those_of_a_second_training(tiny_run, tmp_path, monkeypatch):
    shutil.copytree(tiny_run.folder, tmp_path / "demo")
    run, record = replace(tiny_run, folder=tmp_path / "demo"), tiny_run.record.model_copy(deep=True)
    record.predictions["test"] = {name: [[1, 0, "attack"]] for name in record.predictions["test"]}
    record.write(run.path)  # the table's record, from which the weights beside it now differ
    monkeypatch.setitem(LISTED, run.id, run)
    assert np.argwhere(cells(explore(run.id), "vote")).tolist() == [[1, 0]]


def test_an_open_explorer_does_not_mix_two_thresholds(sample, model):
    settings = model.settings.model_copy(update={"decoding": "structured"})
    model, doc = RelationModel(model.network.backbone, model.labels, settings), sample.splits["test"][1]
    model.threshold = 0.01
    explorer, expected = explore(sample, model), matrix(model.predict(doc), sample.labels)
    model.threshold = 0.99
    assert expected.any() and (cells(explorer.show(doc.id), "vote") == expected).all()


@pytest.mark.parametrize(
    ("docs", "model", "why"),
    [
        ("sample", None, "Cannot explore a str"),
        ([], None, "nothing to explore"),
        (letters("a", 2), 3, "Cannot explore with a int"),
        (letters("a", 2), "missing.json", "no file or folder"),
        (letters("a", 2), letters("a", 3), "None of these documents"),
    ],
)
def test_bad_arguments(docs, model, why):
    with pytest.raises(dk.InputError, match=why):
        explore(docs, model)


def test_a_failure_shows_in_the_widget_and_passes(model):
    explorer = explore([letters("huge", 501, (0, 1, "support")), letters("small", 3)], model)
    assert "501 units" in explorer._status["error"] and explorer._page["id"] == "huge"
    choose(explorer, worst=True)
    assert listed(explorer) == ["small", "huge"]
    assert explorer._status["error"] == "" and "vote" in explorer._page["maps"]


@pytest.mark.parametrize("shuffle", [None, "ord", "rad", "ord+rad"])
def test_the_crop_is_the_real_one(shuffle):
    explorer = explore(letters("a", 9))
    choose(explorer, cropping=True, window=4, shuffle=shuffle, draw=3)
    for name, true in zip(
        ["rows", "cols"], dk.crop(9, 4, torch.Generator().manual_seed(3), shuffle), strict=True
    ):
        assert np.frombuffer(explorer._crop[name], "<u2").tolist() == true.flatten().tolist()
    plot = explorer.figure(graph=False)
    said = " ".join(plot.texts[-1].get_text().split())
    assert said == explorer._crop["caption"] and "whole document" in said
    if shuffle in (None, "ord"):
        kept = [str(unit) for unit in true[0].tolist()]
        assert ", ".join(kept) in said
        assert [tick.get_text() for tick in plot.axes[1].get_xticklabels()] == kept


@given(st.text(min_size=1, max_size=12), st.data())
def test_passages_rebuild_the_text_and_each_unit(text, data):
    span = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    units = [dk.Unit(a, b, text[a:b]) for a, b in sorted(data.draw(st.lists(span, max_size=4)))]
    pieces = passages(dk.Document("a", text, units))
    assert "".join(piece for piece, _ in pieces) == text
    for k, unit in enumerate(units):
        assert "".join(piece for piece, inside in pieces if k in inside) == unit.text


def test_show_and_save(sample, model, tmp_path):
    doc = sample.splits["dev"][2]
    explorer = explore(sample, model).show(doc.id, left="errors", right="head margin", cell=(2, 1))
    assert explorer._page["id"] == doc.id
    assert {"Errors", "Head margin"} < {ax.get_title() for ax in explorer.figure().axes}
    for kind, start in {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}.items():
        explorer.save(tmp_path / f"view.{kind}")
        assert (tmp_path / f"view.{kind}").read_bytes().startswith(start)
    (tmp_path / "view.png").write_text("my own")
    for name in ["view.png", "view.gif"]:
        with pytest.raises(dk.InputError):
            explorer.save(tmp_path / name)
    assert (tmp_path / "view.png").read_text() == "my own"
    explorer.save(tmp_path / "view.png", overwrite=True)
    assert (tmp_path / "view.png").read_bytes().startswith(b"\x89PNG")
    for wrong in [{"document": "?"}, {"split": "tset"}, {"left": "glod"}, {"cell": (0, 99)}]:
        with pytest.raises(dk.InputError):
            explorer.show(**wrong)


@pytest.mark.parametrize("n", [0, 1])
def test_a_picture_stands_in_for_the_widget(model, n, monkeypatch):
    explorer, shown = explore(letters("a", n), model), {}
    choose(explorer, cropping=True)
    monkeypatch.setattr("dmon_kit.views.explorer.widget.display", lambda data, **_: shown.update(data))
    explorer._ipython_display_()
    assert explorer._status["error"] == ""
    assert {"application/vnd.jupyter.widget-view+json", "image/png"} < set(shown)


def test_the_benchmark_visits_every_document(sample, model):
    found = measure(sample.splits["dev"][:3], model)
    assert found["documents"] == 3 and 0 < found["median_ms"] <= found["worst_ms"]


@pytest.mark.slow
def test_a_record_needs_no_torch(tiny_run):
    code = (
        "import sys, dmon_kit as dk; from dmon_kit.views.explorer import explore;"
        "print(*explore(dk.load_corpus('sample'), sys.argv[1])._page['maps'], 'torch' in sys.modules)"
    )
    said = subprocess.check_output([sys.executable, "-c", code, tiny_run.path], text=True)
    assert said.split() == ["gold", "vote", "errors", "head", "tail", "False"]
