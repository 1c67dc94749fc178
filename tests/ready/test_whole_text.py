"""The shipped model reads a whole argument, whatever its layout."""

import json
import textwrap
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import dmon_kit as dk
from dmon_kit.cli import app
from dmon_kit.data.sentences import SentenceSplitter
from dmon_kit.ready.model import CARRIED, PASSAGE
from dmon_kit.ready.prose import Prose

TEXTS = Path(__file__).with_name("texts")
# The links that each text must get, with each unit named by its opening words.
READINGS = {
    "opinion": [
        ("First", "Our city", "support"),
        ("Second", "Our city", "support"),
        ("Critics", "Our city", "attack"),
    ],
    "structured-abstract": [("Pain scores", "Supervised", "support"), ("Walking", "Supervised", "support")],
    "conclusion-on-its-line": [("Mean intraocular", "Latanoprost lowers", "support")],
    "computing-abstract": [("Results show", "We study", "support")],
    "bullets": [(reason, "We should", "support") for reason in ("Nurses", "It keeps", "It costs")],
    "sentence-a-line": [("Nurses", "We should", "support"), ("Admittedly", "We should", "attack")],
}
OPINION = (TEXTS / "opinion.txt").read_text("utf-8")
SENTENCES = [unit.text for unit in SentenceSplitter().predict(OPINION).units]
LAYOUTS = [
    "{}\n",
    "{}\r\n\r\n",
    "- {}\n",
    "  • {}\n\n",
    "1. {}\n",
    "CONCLUSIONS: {}\n",
    "## Part two\n{}\n\n",
]


def edges(doc):
    return [(link.source, link.target, link.label) for link in doc.links]


def argument(doc):
    return [(unit.text.split(), unit.label) for unit in doc.units], edges(doc)


@pytest.mark.parametrize("name", READINGS)
def test_a_text_is_read_rightly(name):
    doc = dk.mine((TEXTS / f"{name}.txt").read_text("utf-8"))
    found = [(doc.units[i], doc.units[j], label) for i, j, label in edges(doc)]
    for source, target, label in READINGS[name]:
        assert any(
            a.text.startswith(source) and b.text.startswith(target) and (b.label, own) == ("claim", label)
            for a, b, own in found
        )


@pytest.mark.parametrize(
    ("flags", "across"), [([], None), (["--across-paragraphs"], True), (["--no-across-paragraphs"], False)]
)
def test_the_command_reads_as_the_function_does(flags, across, tmp_path):
    output = tmp_path / "found.jsonl"
    assert (
        not CliRunner()
        .invoke(app, ["predict", str(TEXTS / "opinion.txt"), "-o", str(output), *flags])
        .exit_code
    )
    assert edges(dk.read(output)[0]) == edges(dk.mine(OPINION, across_paragraphs=across))


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(SENTENCES), min_size=3, max_size=8, unique=True),
    st.sampled_from(LAYOUTS) | st.integers(30, 90),
)
def test_layout_does_not_change_the_argument(sentences, layout):
    text = " ".join(sentences)
    laid_out = (
        textwrap.fill(text, layout) if isinstance(layout, int) else "".join(map(layout.format, sentences))
    )
    assert argument(dk.mine(laid_out)) == argument(dk.mine(text))


def test_paragraphs_leave_the_units_and_most_links_as_they_are():
    (units, links), (same, flat) = (argument(dk.mine(text)) for text in (OPINION, " ".join(SENTENCES)))
    assert [words for words, _ in units] == [words for words, _ in same]
    assert len({*links} & {*flat}) >= 0.75 * len(links)


@given(st.lists(st.text() | st.sampled_from([*LAYOUTS, *SENTENCES[:2], "\n", "Title\n", "1)"])).map("".join))
def test_prose_keeps_the_place_of_every_character(text):
    prose = Prose(text)
    assert all(new in (old, " ", ".") for old, new in zip(text, prose.text, strict=True))
    cuts = [cut for span in prose.sentences() for cut in span]
    assert cuts == sorted(cuts)


def test_items_without_full_stops_are_sentences():
    text = "Keep the bus:\n- Cheap\n- Nurses need it\n\nThanks"
    assert [text[a:b] for a, b in Prose(text).sentences()] == [
        "Keep the bus:",
        "Cheap",
        "Nurses need it",
        "Thanks",
    ]


def test_links_stay_inside_paragraphs_if_asked():
    def crossings(doc):
        paragraph = [doc.text.count("\n\n", 0, unit.start) for unit in doc.units]
        return sum(paragraph[i] != paragraph[j] for i, j, _ in edges(doc))

    inside = dk.mine(OPINION, across_paragraphs=False)
    assert inside.links and not crossings(inside)
    assert crossings(dk.mine(OPINION)) >= 3


def test_a_long_text_is_read_in_parts_that_are_joined():
    opening, *middle = OPINION.split("\n\n")
    doc = dk.mine("\n\n".join([opening, *middle[:2] * 15]), SentenceSplitter())
    assert len(doc.units) > 2 * PASSAGE
    assert nx.is_directed_acyclic_graph(graph := doc.to_networkx())
    assert len(nx.ancestors(graph, 0)) > 0.8 * len(doc.units)
    model = dk.load("ready")
    _, read = model.joined_scores(doc, model.readings(doc))
    assert read.sum() <= (PASSAGE + 3 * CARRIED) * len(doc.units)


def test_a_saved_model_that_read_a_paragraph_at_a_time_still_does(tiny, tmp_path):
    """Its answers are those of the same network on each paragraph alone, with its own calibration."""
    plain = dk.train("sample", "demo", system="dmon-plus", structure="forest", **tiny | {"epochs": 1}).model
    plain.threshold = 0.01
    plain.save(tmp_path / "saved")
    path = tmp_path / "saved/config.json"
    earlier = {
        "ready": True,
        "calibration": {"links": [1, -20]},
        "structure": {"shape": "forest", "inside_paragraphs": True},
    }
    path.write_text(json.dumps(json.loads(path.read_text()) | earlier))

    expected, at = [], 0
    for paragraph in OPINION.split("\n\n"):
        found = dk.mine(paragraph, model=plain)
        expected += [(i + at, j + at, label) for i, j, label in edges(found)]
        at += len(found.units)
    doc = dk.mine(OPINION, SentenceSplitter(), model=tmp_path / "saved")
    assert edges(doc) == expected != []
    assert {link.confidence for link in doc.links} == {0}
