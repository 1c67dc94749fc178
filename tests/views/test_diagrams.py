"""The static pictures, and the colours that they share with the explorer."""

from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from IPython.core.formatters import DisplayFormatter
from matplotlib.colors import to_hex

import dmon_kit as dk
from dmon_kit.views.diagrams import draw_document, draw_matrix, label_colours, label_initials
from dmon_kit.views.style import BLUE, VERMILION, Plot


def test_27_labels_get_27_colours():
    colours = label_colours(["none", "attack", "support", *(f"label {k}" for k in range(24))])
    assert (colours["support"], colours["attack"]) == (BLUE, VERMILION)
    assert len(set(colours.values())) == 27


def test_a_colour_depends_on_the_label_alone_and_like_ones_get_initials():
    assert label_colours(["none", "analogy", "warrant"])["warrant"] == label_colours(["warrant"])["warrant"]
    assert label_initials(["none", "attack", "support"]) == {}
    assert set(label_initials(["none", "Support", "support"])) == {"Support", "support"}


@given(st.lists(st.text(min_size=1, max_size=4), min_size=7, max_size=30, unique=True))
def test_initials_never_collide(labels):
    assert len(set(label_initials(labels).values())) == len(labels) - 1


def test_rows_are_sources():
    ax = Plot(3, 3).subplots()
    draw_matrix(ax, [[0, 2], [0, 0]], ["none", "attack", "support"], title="Gold")
    assert to_hex(ax.collections[0].get_array()[0, 1]) == BLUE.lower()
    assert (ax.get_ylabel(), ax.get_xlabel(), ax.yaxis_inverted()) == ("source", "target", True)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["none", "support"]


def test_arrows_run_from_source_to_target(sample):
    doc = sample.splits["test"][0]
    ax = draw_document(doc).axes[0]
    heights = np.array([text.get_position()[1] for text in ax.texts if text.get_text().isdigit()])
    ends = [arrow._path_original.vertices[[0, -1], 1] for arrow in ax.patches]
    drawn = [tuple(abs(heights - y).argmin() for y in pair) for pair in ends]
    assert drawn == [(link.source, link.target) for link in doc.links]


def test_text_stays_text():
    text = r"$\nosuch$ <script> & \x00".replace(r"\x00", "\x00")
    doc = dk.Document(
        "$\\a$", text, [dk.Unit(0, 9, text[:9]), dk.Unit(10, len(text), text[10:])], [dk.Link(0, 1, "_$\\b$")]
    )
    plot = draw_document(doc)
    assert not list(ElementTree.fromstring(plot.render("svg")).iterfind(".//{*}script"))
    assert [entry.get_text() for entry in plot.axes[0].get_legend().get_texts()] == ["_$\\b$"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "doc", [dk.Document("bare", ""), dk.Document("han", "你好", [dk.Unit(0, 2, "你好")])]
)
def test_a_document_displays_itself(doc):
    data, _ = DisplayFormatter().format(doc)
    assert set(data) == {"text/plain", "image/png"}
