"""The explorer's kernel side, given the messages that the browser would send."""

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
from dmon_kit.ready.model import ReadyLinker
from dmon_kit.views.explorer import explore
from dmon_kit.views.explorer.answers import Source
from dmon_kit.views.explorer.page import ONE
from dmon_kit.views.pictures.page import passages

LINKS = {"gold", "vote", "errors", "head", "tail"}


def choose(explorer, **changes):
    explorer.set_state({"_choice": explorer._choice | changes})


def cells(explorer, name):
    n = len(explorer._page["units"])
    return np.frombuffer(explorer._page["maps"][name]["cells"], "<u2").reshape(n, n)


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
    names = np.array([one["name"] for one in explorer._page["maps"]["winner"]["classes"]])
    head_won = np.char.startswith(names[cells(explorer, "winner")], "head")
    assert 0 < head_won.mean() < 1
    winners = np.where(head_won, logits["head"].argmax(-1), logits["tail"].argmax(-1))
    assert (winners == dk.vote(logits["head"], logits["tail"]).numpy()).all()


@pytest.mark.parametrize("kernels", [(7, 5, 5, 3, 1), (1, 3, 1, 5, 3), (1, 1, 1, 1, 1)])
def test_the_outline_is_what_a_tower_sees(kernels):
    torch.manual_seed(0)
    H = torch.randn(1, 15, 15, 16, requires_grad=True)
    Tower(16, 3, kernels, columns=False)(H, torch.ones(1, 15, 15))[0, 2, 7].sum().backward()
    reach = Source(settings={"kernels": kernels, "towers": "both"}).reach["head"]
    assert H.grad[0].abs().sum(-1).nonzero().tolist() == [[2, j] for j in range(7 - reach, 8 + reach)]


@pytest.mark.parametrize(
    ("towers", "margins", "reach"), [("tail", "tail margin", {"tail": 5}), ("none", "margin", {})]
)
def test_fewer_towers(sample, model, towers, margins, reach):
    settings = model.settings.model_copy(update={"towers": towers})
    explorer = explore(sample, RelationModel(model.network.backbone, model.labels, settings))
    assert set(explorer._page["maps"]) - {"confidence"} == {"gold", "vote", "errors", margins}
    assert explorer._page["reach"] == reach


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
    names = np.array([one["name"] for one in explorer._page["maps"]["errors"]["classes"]])
    assert names[cells(explorer, "errors")].tolist() == [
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


def test_two_predictions_side_by_side():
    gold = letters("a", 3, (0, 1, "support"))
    a = letters("a", 3, (0, 1, "support"), (0, 2, "support"), (1, 2, "attack"))
    b = letters("a", 3, (0, 1, "support"), (0, 2, "attack"), (2, 0, "doubt"))
    explorer = explore(gold, a, versus=b)
    names = np.array([one["name"] for one in explorer._page["maps"]["differences"]["classes"]])
    assert names[cells(explorer, "differences")].tolist() == [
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
    assert explorer._about["versus"] == f"Always none, seed 0 ({floor.id})"
    assert tiny_run.id in explorer._about["source"] and not cells(explorer, "versus").any()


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


def test_a_record_of_other_documents_is_refused(sample, tiny_run):
    doc = sample.splits["test"][0]
    for docs, why in [
        (replace(sample, splits=sample.splits | {"test": [doc]}), "does not belong"),
        (sample.splits["train"], "None of these documents"),
        (replace(doc, links=doc.links[1:]), "another document"),
        (letters(doc.id, 30), "another document"),
    ]:
        with pytest.raises(dk.InputError, match=why):
            explore(docs, tiny_run.record)


@pytest.mark.parametrize(
    ("docs", "model", "why"),
    [
        ("sample", None, "Cannot explore a str"),
        ([], None, "nothing to explore"),
        (letters("a", 2), 3, "Cannot explore with a int"),
        (letters("a", 2), "missing.json", "no record or saved model"),
        (letters("a", 2), letters("a", 3), "other units"),
    ],
)
def test_bad_arguments(docs, model, why):
    with pytest.raises(dk.InputError, match=why):
        explore(docs, model)


def test_a_failure_shows_in_the_widget_and_passes(model):
    explorer = explore([letters("huge", 501, (0, 1, "support")), letters("small", 3)], model)
    assert "501 units" in explorer._status["error"] and explorer._page["id"] == "huge"
    choose(explorer, document=1)
    assert explorer._status["error"] == "" and "vote" in explorer._page["maps"]


@pytest.mark.parametrize("shuffle", [None, "ord", "rad", "ord+rad"])
def test_the_crop_is_the_real_one(shuffle):
    explorer = explore(letters("a", 9))
    choose(explorer, cropping=True, window=4, shuffle=shuffle, draw=3)
    for name, true in zip(
        ["rows", "cols"], dk.crop(9, 4, torch.Generator().manual_seed(3), shuffle), strict=True
    ):
        assert np.frombuffer(explorer._crop[name], "<u2").tolist() == true.flatten().tolist()
    assert [ax.get_title() for ax in explorer.figure(graph=False).axes] == ["Cells taken", "The crop"]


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
    for name in ["view.png", "view.gif"]:
        with pytest.raises(dk.InputError):
            explorer.save(tmp_path / name)
    for wrong in [{"document": "?"}, {"split": "tset"}, {"left": "glod"}, {"cell": (0, 99)}]:
        with pytest.raises(dk.InputError):
            explorer.show(**wrong)


@pytest.mark.parametrize("n", [0, 1])
def test_a_picture_stands_in_for_the_widget(model, n):
    explorer = explore(letters("a", n), model)
    choose(explorer, cropping=bool(n))
    data, _ = explorer._repr_mimebundle_()
    assert explorer._status["error"] == ""
    assert {"application/vnd.jupyter.widget-view+json", "image/png"} < set(data)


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
