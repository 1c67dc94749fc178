"""Raw text to an argument graph, with real but tiny models."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dmon_kit as dk
from dmon_kit import load, mine
from dmon_kit.segmentation.segmenter import Segmenter

TEXT = (
    "\ufeff  Cars should go 🚗.\r\n\r\nThey pollute, says Dr. Cafe\u0301 👩‍👩‍👧. And [SEP] they are loud!\r\n"
)


@pytest.fixture(scope="module")
def segmenter_run(tmp_path_factory, tiny):
    changes = tiny | {"epochs": 3, "learning_rate": 1e-2, "backbone_learning_rate": 3e-3, "max_tokens": 64}
    return dk.train("sample", "demo", system="segmenter", results=tmp_path_factory.mktemp("runs"), **changes)


@pytest.fixture(scope="module")
def folders(tmp_path_factory, segmenter_run, tiny_run):
    folder = tmp_path_factory.mktemp("saved")
    segmenter_run.model.save(folder / "segmenter")
    tiny_run.model.save(folder / "model")
    return folder / "segmenter", folder / "model"


def test_sentences_are_the_default_units_with_offsets_into_the_original(tiny_run):
    doc = mine(TEXT, model=tiny_run.model)
    assert doc.text == TEXT
    assert [TEXT[unit.start : unit.end].lstrip("\ufeff ") for unit in doc.units] == [
        "Cars should go 🚗.",
        "They pollute, says Dr. Cafe\u0301 👩‍👩‍👧.",
        "And [SEP] they are loud!",
    ]
    assert doc == tiny_run.model.predict(doc)


def test_the_segmenter_learns_and_its_saved_copy_gives_the_recorded_units(segmenter_run, sample):
    assert isinstance(segmenter_run.model, Segmenter)
    assert segmenter_run.metrics["test"]["macro_f1"] > 60  # tagging every word I gives under 35
    for doc in sample.splits["test"]:
        spans = [[unit.start, unit.end] for unit in segmenter_run.model.predict(doc.text).units]
        assert spans == segmenter_run.record.predictions["test"][doc.id]


def test_folders_and_objects_give_the_same_graph(folders, segmenter_run, tiny_run, sample):
    gold = sample.splits["test"][0]
    doc = mine(gold, folders[0], model=str(folders[1]))
    assert doc == mine(gold, segmenter_run.model, model=tiny_run.model)
    assert (doc.id, doc.attributes) == (gold.id, gold.attributes)
    assert doc.units == segmenter_run.model.predict(gold.text).units != []


@settings(max_examples=25)
@given(st.text())
def test_any_text_comes_back_unaltered(segmenter_run, tiny_run, text):
    for segmenter in (None, segmenter_run.model):
        assert mine(text, segmenter, model=tiny_run.model).text == text


@pytest.mark.parametrize(("text", "why"), [("", "empty"), (" \r\n", "empty"), ("🙂 ...", "found no unit")])
def test_a_text_without_units_says_why(tiny_run, caplog, text, why):
    assert mine(text, model=tiny_run.model) == dk.Document("text", text)
    assert why in caplog.text


def test_ten_thousand_words_are_segmented_to_the_end(segmenter_run, sample):
    text = "\n".join(doc.text for doc in sample.splits["train"] * 5)
    assert len(text.split()) > 10_000
    assert segmenter_run.model.predict(text).units[-1].end > len(text) - 200


def test_a_long_text_is_linked_or_told_its_limit(tiny_run):
    sentence = "Cars" + " and more cars" * 33 + " pollute. "
    assert len(mine(sentence * 100, model=tiny_run.model).units) == 100
    with pytest.raises(dk.InputError, match=r"501 units.*Split it"):
        mine("Cars pollute.\n" * 501, model=tiny_run.model)
    with pytest.raises(dk.InputError, match=r"over 500 units in its first 50,000 characters"):
        mine("Cars and more cars and yet more cars pollute.\n" * 100_000, model=tiny_run.model)


def test_each_text_of_a_list_gets_an_id_of_its_own(tiny_run):
    docs = mine([TEXT, dk.Document("own", TEXT), TEXT], model=tiny_run.model)
    assert [doc.id for doc in docs] == ["text-1", "own", "text-3"]
    assert replace(docs[2], id="text") == mine(TEXT, model=tiny_run.model)


def test_a_model_of_discourse_trees_links_a_text_that_has_no_root(tiny, sample):
    def as_tree(doc):
        units = [replace(unit, start=unit.start + 5, end=unit.end + 5) for unit in doc.units]
        links = [dk.Link(i, i - 1, "ROOT" if i == 1 else "next") for i in range(1, len(units) + 1)]
        return dk.Document(doc.id, f"ROOT {doc.text}", [dk.Unit(0, 4, "ROOT", "ROOT"), *units], links)

    trees = dk.Corpus("trees", {split: list(map(as_tree, docs)) for split, docs in sample.splits.items()})
    model = dk.train(trees, "demo", **tiny | {"learning_rate": 1e-2}).model
    doc = mine(TEXT, model=model)
    assert doc.text == TEXT
    assert [(link.source, link.target) for link in doc.links] == [(1, 0), (2, 1)]


def test_wrong_arguments_are_named(folders, tiny_run):
    segmenter, model = folders
    with pytest.raises(dk.InputError, match=r"`model` must be a RelationModel.*is a Segmenter"):
        mine(TEXT, model=segmenter)
    with pytest.raises(dk.InputError, match=r"`segmenter` must be a Segmenter.*is a RelationModel"):
        mine(TEXT, model, model=model)
    with pytest.raises(dk.InputError, match="is a Run"):
        mine(TEXT, model=tiny_run)
    with pytest.raises(dk.InputError, match="not a bytes"):
        mine(TEXT.encode(), model=model)
    with pytest.raises(dk.InputError, match="character 4 is not valid Unicode"):
        mine("Cars\udcff pollute.", model=model)
    with pytest.raises(dk.InputError, match=r"Did you mean 'segmenter'\? Choose from: .*dmon, .*segmenter"):
        dk.train("sample", "demo", system="segmentor")


def test_a_folder_of_an_unknown_kind_is_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"format": 1, "task": "other"}))
    with pytest.raises(dk.InputError, match="damaged"):
        load(tmp_path)
