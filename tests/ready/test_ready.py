"""The model that comes with the kit, and how a graph found in raw text is scored."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import dmon_kit as dk
from dmon_kit.data.sentences import SentenceSplitter
from dmon_kit.ready import SHIPPED
from dmon_kit.segmentation.scores import score_graphs
from dmon_kit.training.backbone import Backbone, changes

TREES = (
    "We should plant more trees in our street. They keep the houses cool in summer. They also shelter birds."
)
BUSES = "The night bus must stay. Nurses need it to get home. However, it is nearly empty on most days."


def edges(doc):
    return [(link.source, link.target, link.label) for link in doc.links]


def test_a_text_gets_units_types_and_links_with_no_model_named():
    doc = dk.mine(BUSES)
    assert [unit.label for unit in doc.units] == ["claim", "premise", "premise"]
    assert edges(doc) == [(1, 0, "support"), (2, 0, "attack")]
    assert all(0 < answer.confidence < 1 for answer in [*doc.units, *doc.links])


def test_a_sentence_is_cut_where_a_reason_begins():
    doc = dk.mine("We should close the road to cars, because children play there every day.")
    assert [unit.text.split()[0] for unit in doc.units] == ["We", "because"]
    assert edges(doc) == [(1, 0, "support")]


def test_a_text_that_argues_nothing_gets_no_link():
    assert dk.mine("The weather was lovely. We had lunch in the garden. Then we drove home.").links == []


def test_one_endless_paragraph_has_no_limit():
    doc = dk.mine("Ban cars. They stink. " * 260, SentenceSplitter())
    assert len(doc.units) == 520
    assert doc.links


def test_given_units_keep_their_types_and_attributes():
    mined = dk.mine(TREES)
    own = dk.Unit(0, mined.units[0].end, mined.units[0].text, "thesis", {"note": 1})
    doc = replace(mined, units=[own, *(replace(u, label=None, confidence=None) for u in mined.units[1:])])
    assert dk.load("ready").predict(doc) == replace(mined, units=[own, *mined.units[1:]])
    assert dk.load("ready").predict(doc, types=True).units[0] == replace(
        mined.units[0], attributes={"note": 1}
    )


@settings(max_examples=20)
@given(st.lists(st.text() | st.sampled_from([TREES, "\n", ". ", "\ufeff"]), max_size=5).map("".join))
def test_any_text_comes_back_unaltered(text):
    assert dk.mine(text).text == text


@pytest.mark.parametrize("system", ["dmon-plus", "segmenter"])
def test_training_goes_on_from_the_shipped_weights(system):
    still = {"start": "ready", "epochs": 1, "limit": 2, "learning_rate": 1e-9, "backbone_learning_rate": 1e-9}
    run = dk.train("sample", "demo", system=system, **still)
    shipped = dk.load("ready") if system == "dmon-plus" else dk.load(SHIPPED["segmentation"])
    own, expected = (
        {k: v for k, v in model.network.state_dict().items() if "pooler" not in k}
        for model in (run.model, shipped)
    )
    torch.testing.assert_close(own, expected, atol=1e-6, rtol=0)
    assert "/" not in run.record.config["start"]


def test_changes_come_back_to_within_half_a_step(tiny_run, tmp_path):
    network, plain = tiny_run.model.network, Backbone.pretrained(tiny_run.model.settings)
    changes.save_changes(network, plain, tmp_path)
    found = changes.changed_weights(plain, tmp_path)
    name = "encoder.backbone.transformer.encoder.layer.1.output.dense.weight"
    change = network.state_dict()[name] - plain.transformer.encoder.layer[1].output.dense.weight
    assert 0 < (found[name] - network.state_dict()[name]).abs().max() <= change.abs().max() / 250


def test_the_weights_are_small_and_carry_their_terms():
    folder = SHIPPED["relations"].parent
    assert sum(path.stat().st_size for path in folder.rglob("*.safetensors")) < 15e6
    for page in (folder / "LICENSE.md", Path(__file__).parents[2] / "README.md"):
        assert "CC BY-NC-SA" in page.read_text("utf-8")


def test_a_graph_is_scored_by_hand():
    text = "x" * 40

    def document(spans, links):
        units = [dk.Unit(start, end, text[start:end], label) for start, end, label in spans]
        return dk.Document("d", text, units, [dk.Link(*link) for link in links])

    gold = document([(0, 10, "c"), (10, 20, "p"), (20, 30, "p")], [(1, 0, "support"), (2, 0, "support")])
    found = document(
        [(0, 10, "c"), (10, 15, "c"), (15, 20, "p"), (26, 30, "p")], [(1, 0, "attack"), (3, 0, "support")]
    )
    half = {"span_f1": 400 / 7, "component_f1": 200 / 7, "link_f1": 50, "relation_f1": 0}
    assert score_graphs([gold], [found], 0.5) == pytest.approx(half)
    assert score_graphs([gold], [found]) == pytest.approx(half | {"span_f1": 200 / 7, "link_f1": 0})


def test_a_saved_copy_and_an_ensemble_answer_with_the_same_calibrated_confidences(tmp_path):
    text, model = f"{TREES}\n\n{BUSES}", dk.load("ready")
    mined = dk.mine(text)
    model.save(tmp_path / "copy")
    copy = dk.load(tmp_path / "copy")
    assert dk.mine(text, model=tmp_path / "copy") == mined
    cells, _ = model.probabilities(mined)
    assert all(link.confidence < cells[link.source, link.target].max() - 0.05 for link in mined.links)
    for other in (copy, dk.Ensemble([model]), dk.Ensemble([copy, dk.Ensemble([model, model])])):
        found = other.predict(mined, types=True)
        assert edges(found) == edges(mined)
        expected = [answer.confidence for answer in [*mined.units, *mined.links]]
        assert [answer.confidence for answer in [*found.units, *found.links]] == pytest.approx(
            expected, abs=2e-3
        )
