"""Unit types, the shape of the predicted graph, and training that starts from a saved model."""

import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import dmon_kit as dk
from dmon_kit.data.metrics import central_claim
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.dmon.structure import Structure
from dmon_kit.experiments.systems import make_run


@pytest.fixture(scope="module")
def typed_run(tmp_path_factory, tiny):
    changes = tiny | {"epochs": 3, "learning_rate": 3e-3, "backbone_learning_rate": 3e-3}
    return dk.train("sample", "demo", types=True, results=tmp_path_factory.mktemp("runs"), **changes)


def with_types(doc, labels):
    return replace(doc, units=[replace(u, label=label) for u, label in zip(doc.units, labels, strict=True)])


def document(name, links, text="a b c d"):
    units = [dk.Unit(at, at + 1, sign) for at, sign in enumerate(text) if sign.isalpha()]
    return dk.Document(name, text, units, [dk.Link(i, j, "support") for i, j in links])


def test_types_are_recorded_and_predicted_by_the_saved_model(typed_run, sample):
    docs = sample.splits["test"]
    predicted = list(typed_run.model.predict_many(docs, types=True))
    assert dk.score(docs, typed_run.model.predict_many(docs)) == typed_run.metrics["test"]
    assert "type_f1" in typed_run.metrics["test"]
    assert dk.score(docs, predicted) == typed_run.metrics["test"]
    assert typed_run.record.types["test"] == {doc.id: [unit.label for unit in doc.units] for doc in predicted}
    assert all(0.5 <= unit.confidence <= 1 for doc in predicted for unit in doc.units)


def test_gold_types_and_links_never_change_a_prediction(typed_run, sample):
    draw = random.Random(0)
    for doc in sample.splits["dev"]:
        shuffled = with_types(doc, draw.sample([unit.label for unit in doc.units], len(doc.units)))
        shuffled = replace(shuffled, links=[dk.Link(k.target, k.source, k.label) for k in doc.links])
        stripped = replace(with_types(doc, [None] * len(doc.units)), links=[])
        first, *others = (typed_run.model.predict(one, types=True) for one in (doc, shuffled, stripped))
        assert others == [first, first]


def test_a_given_type_is_kept_unless_asked_and_is_not_scored_as_a_prediction(typed_run, tiny_run, sample):
    gold = sample.splits["dev"][0]
    units = typed_run.model.predict(with_types(gold, ["mine"] + [None] * (len(gold.units) - 1))).units
    assert (units[0].label, units[0].confidence) == ("mine", None)
    assert {unit.label for unit in units[1:]} <= {"claim", "premise"}
    assert typed_run.model.predict(gold).units == gold.units
    assert "type_f1" not in dk.score([gold], [tiny_run.model.predict(gold)])
    assert tiny_run.record.types == {}
    with pytest.raises(dk.InputError, match="learnt no unit types"):
        tiny_run.model.predict(gold, types=True)


def test_type_f1_by_hand():
    gold = with_types(document("d", []), ["MajorClaim", "Claim", "Premise", "Premise"])
    scores = dk.score([gold], [with_types(gold, ["Claim", "Claim", "Premise", None])])
    assert scores["type_f1"] == pytest.approx(100 * (0 + 2 / 3 + 2 / 3) / 3)
    assert scores["type_f1_merged"] == pytest.approx(100 * (1 + 2 / 3) / 2)


def test_the_central_claim_is_scored_where_the_gold_graphs_are_trees():
    star, chain = [(1, 0), (2, 0), (3, 0)], [(0, 1), (1, 2), (2, 3)]
    gold = [document(name, star) for name in "abcd"]
    guesses = [[(1, 0), (2, 1), (3, 2)], chain, star[:2], star]
    predicted = [document(name, links) for name, links in zip("abcd", guesses, strict=True)]
    assert dk.score(gold, predicted)["central_claim"] == 50
    assert "central_claim" not in dk.score(predicted, gold)


@pytest.mark.parametrize(
    ("links", "text", "expected"),
    [
        ([(1, 0), (2, 0), (3, 2)], "a b c d", Structure("tree")),
        ([(1, 0)], "a b c d", Structure("forest")),
        ([(1, 0), (1, 2)], "a b c d", Structure("acyclic")),
        ([(1, 0), (3, 2)], "a b\n\nc d", Structure("forest", inside_paragraphs=True)),
        ([(1, 0), (3, 0)], "a b\n\nc d", Structure("forest")),
    ],
)
def test_the_structure_is_taken_from_the_training_documents(links, text, expected):
    settings = RelationSettings(decoding="structured", structure="auto")
    assert Structure.of([document("d", links, text)], settings) == expected


def test_a_saved_model_keeps_to_its_structure(tiny, sample):
    model = dk.train("sample", "demo", structure="tree", inside_paragraphs=True, **tiny | {"epochs": 1}).model
    assert all(
        central_claim(model.predict(doc)) is not None for doc in sample.splits["dev"] if "\n" not in doc.text
    )
    links = model.predict(document("d", [], "a b\n\nc d")).links
    assert [{link.source, link.target} for link in links] == [{0, 1}, {2, 3}]


def test_training_goes_on_from_a_saved_model_even_with_other_labels(typed_run, sample, tmp_path):
    typed_run.model.save(tmp_path / "first")
    still = {"start": tmp_path / "first", "epochs": 1, "learning_rate": 1e-9, "backbone_learning_rate": 1e-9}
    run = dk.train("sample", "demo", **still)
    assert run.metrics["test"] == pytest.approx(typed_run.metrics["test"])
    assert run.record.config["start"].startswith("first@")

    other = dk.Corpus("other", {name: [document(name, [(1, 0)])] for name in ("train", "dev", "test")})
    model = dk.train(other, "demo", **still).model
    assert (model.labels, model.types) == (["none", "support"], [])
    with pytest.raises(dk.InputError, match="built differently"):
        dk.train("sample", "demo", **still, width=8)


def test_an_ensemble_of_copies_answers_as_one_of_them(typed_run, sample):
    model, doc = typed_run.model, sample.splits["dev"][0]
    assert dk.Ensemble([model, model]).predict(doc, types=True) == model.predict(doc, types=True)
    assert dk.Ensemble([model, model]).tune(sample.splits["dev"]).threshold == model.threshold
    assert dk.Ensemble([model]).predict(dk.Document("empty", "")).units == []


def test_an_ensemble_of_ensembles_equals_the_flat_one(typed_run, sample):
    models, docs = [typed_run.model for _ in range(3)], sample.splits["dev"]
    for k, model in enumerate(models):
        model.threshold = 0.1 * (k + 1)
        model.network.towers["head"].classifier.bias.data[0] -= k
    flat, nested = dk.Ensemble(models), dk.Ensemble([dk.Ensemble(models[:2]), models[2]])
    assert nested.threshold == pytest.approx(flat.threshold)
    assert list(nested.predict_many(docs, types=True)) == list(flat.predict_many(docs, types=True))


def test_an_ensemble_takes_the_mean_of_any_members_that_give_probabilities(typed_run):
    def member(chance):
        cells = np.array([[[1, 0], [1, 0]], [[1 - chance, chance], [1, 0]]])
        return SimpleNamespace(labels=["none", "support"], probabilities=lambda doc: (cells, None))

    doc = document("d", [], "a b")
    assert dk.Ensemble(map(member, [0.4, 0.45, 0.95])).predict(doc).links == [dk.Link(1, 0, "support", 0.6)]
    with pytest.raises(dk.InputError, match="differ in their labels"):
        dk.Ensemble([member(1), typed_run.model])
    with pytest.raises(dk.InputError, match=r"such as run\.model"):
        dk.Ensemble([typed_run])


def test_a_claim_that_stands_anywhere_is_found_by_its_words(tiny):
    def documents(split, count):
        for k in range(count):
            claim = k % 4
            text = " ".join("a" if i == claim else "s" for i in range(4))
            doc = document(f"{split}{k}", [(i, claim) for i in range(4) if i != claim], text)
            yield with_types(doc, ["claim" if i == claim else "premise" for i in range(4)])

    corpus = dk.Corpus("moving", {split: list(documents(split, 40)) for split in ("train", "dev", "test")})
    words, position = (
        dk.train(corpus, system=name).metrics["test"] for name in ("bag-of-words", "position-only")
    )
    assert words["link_f1"] == words["type_f1"] == 100
    assert position["link_f1"] < 50
    learnt = dk.train(corpus, "demo", types=True, **tiny | {"learning_rate": 1e-2, "epochs": 3})
    assert learnt.metrics["test"]["type_f1"] > 90  # calling every unit a premise gives 43


def test_a_set_threshold_is_kept_and_defaults_give_way_to_changes_that_rule_them_out(tiny):
    assert dk.train("sample", "demo", threshold=0.123, limit=3, **tiny).model.threshold == 0.123
    usual = make_run("cdcp", "cpu", "dmon-plus").settings
    assert (usual.types, usual.structure, usual.threshold) == (True, "auto", 0.2)
    other = make_run("cdcp", "cpu", "dmon-plus", decoding="vote", shuffle="rad").settings
    assert (other.types, other.structure, other.threshold) == (None, None, None)
    with pytest.raises(dk.InputError, match="threshold goes with"):
        make_run("cdcp", "cpu", "dmon", threshold=0.3)
