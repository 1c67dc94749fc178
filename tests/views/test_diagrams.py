"""The static pictures: of a document, of the tour, and Figure 6."""

import itertools
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from IPython.core.formatters import DisplayFormatter
from matplotlib.colors import to_hex
from matplotlib.font_manager import fontManager

import dmon_kit as dk
from dmon_kit.views.diagrams import draw_document, label_initials
from dmon_kit.views.pictures.colours import BLUE, VERMILION, label_colour
from dmon_kit.views.tour import heatmaps, label_matrices, shuffle_figure, tensor_figure


def two_units(name, first, second, label, unit_type=None):
    units = [dk.Unit(0, len(first), first, unit_type), dk.Unit(len(first), len(first + second), second)]
    return dk.Document(name, first + second, units, [dk.Link(0, 1, label, 0.5)])


def test_27_labels_get_27_colours():
    colours = {x: label_colour(x) for x in ["none", "attack", "support", *(f"label {k}" for k in range(24))]}
    assert (colours["support"], colours["attack"]) == (BLUE, VERMILION)
    assert len(set(colours.values())) == 27


def test_labels_of_like_colour_get_initials():
    assert label_initials(["none", "attack", "support"]) == {}
    assert set(label_initials(["none", "Support", "support"])) == {"Support", "support"}


@given(st.lists(st.text(min_size=1, max_size=4), min_size=7, max_size=30, unique=True))
def test_initials_never_collide(labels):
    assert len(set(label_initials(labels).values())) == len(labels) - 1


def test_rows_are_sources():
    (ax,) = label_matrices({"Gold": [[0, 2], [0, 0]]}, ["none", "attack", "support"]).axes
    assert to_hex(ax.collections[0].get_array()[0, 1]) == BLUE.lower()
    assert (ax.get_ylabel(), ax.get_xlabel(), ax.yaxis_inverted()) == ("source", "target", True)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["none", "support"]


def test_every_picture_of_the_tour_names_its_axes():
    plots = [heatmaps({"a": np.eye(2), "b": np.eye(3)}), tensor_figure(np.ones((2, 2, 16))), shuffle_figure()]
    for ax in (ax for plot in plots for ax in plot.axes):
        assert "source" in ax.get_ylabel() and "target" in ax.get_xlabel()


def test_figure_6_shows_the_crops_that_training_draws():
    drawn = {ax.get_title(): [text.get_text() for text in ax.texts] for ax in shuffle_figure().axes}
    for shuffle in (None, "ord", "rad", "ord+rad"):
        rows, cols = dk.crop(6, 4, torch.Generator().manual_seed(0), shuffle)
        cells = zip(rows.flatten(), cols.flatten(), strict=True)
        assert drawn[shuffle or "Crop"] == ["ABCDEF"[i] + "ABCDEF"[j] for i, j in cells]
    assert "".join(cell[1] for cell in drawn["Crop"][:4]) not in "ABCDEF"  # scattered units, and no block


@pytest.mark.parametrize("words", ["word ", "LOUD WORDS AND MORE ", "unbroken", "我们应该多种树"])
def test_long_text_stays_in_its_place(words):
    long = words * 60
    doc = two_units(long, long, long, long, long)
    for plot in (draw_document(doc), dk.explore(doc).figure()):
        plot.render("png")
        assert plot.get_tightbbox().width < 1.02 * plot.get_figwidth()
        boxes = [text.get_window_extent() for text in plot.axes[-1].texts if text.get_text()]
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_other_scripts_log_nothing_about_fonts(caplog):
    doc = two_units("树", "我们应该多种树。", "树木让街道凉爽。", "支持")
    fontManager._findfont_cached.cache_clear()  # matplotlib complains once for each font that it looks up
    for plot in (draw_document(doc), dk.explore(doc).figure(), heatmaps({"树": np.eye(2)})):
        plot.render("png")
    assert not [record.message for record in caplog.records if "findfont" in record.message]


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
