"""The argument as boxes and arrows, drawn by the real `dot`, and the files that it is saved as."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from hypothesis import example, given, settings
from hypothesis import strategies as st
from IPython.core.formatters import DisplayFormatter

import dmon_kit as dk
from dmon_kit.data.formats import FormatWarning
from dmon_kit.data.formats.losses import Losses
from dmon_kit.views.pictures.export import WRITERS
from dmon_kit.views.pictures.text import printable

pytestmark = pytest.mark.skipif(not shutil.which("dot"), reason="Run: apt-get install graphviz")

ODD = [
    "\\",
    "\\N",
    "\\n",
    "\\l",
    '"',
    "<b>",
    "</td>",
    "&amp;",
    "&#65;",
    "]]>",
    "-->",
    "\x00",
    "\x1b",
    "\ud800",
]
WORDS = st.lists(st.sampled_from([*ODD, "\n", " ", "é", "树", "word"]), min_size=1, max_size=12).map("".join)


def document(texts, links=(), types=None, name="a"):
    units, start = [], 0
    for text, kind in zip(texts, types or [None] * len(texts), strict=True):
        units.append(dk.Unit(start, start + len(text), text, kind))
        start += len(text) + 1
    return dk.Document(name, " ".join(texts), units, [dk.Link(*link) for link in links])


TREES = document(
    ["Trees keep streets cool.", "We should plant more.", "Their roots lift paving."],
    [(0, 1, "support", 0.91), (2, 1, "attack")],
    ["premise", "claim", "premise"],
)


def layout(doc):
    """Return the centre of each unit's box, with y upwards, and the visible arrows by their ends."""
    drawn = json.loads(doc.to_graphviz().pipe(format="json0"))
    names = {node["_gvid"]: node["name"] for node in drawn["objects"]}
    boxes = [node for node in drawn["objects"] if node["name"].isdigit()]
    arrows = [edge for edge in drawn.get("edges", []) if edge.get("style") != "invis"]
    return (
        {int(box["name"]): tuple(map(float, box["pos"].split(","))) for box in boxes},
        {(int(names[edge["tail"]]), int(names[edge["head"]])): edge for edge in arrows},
    )


def words(doc, kind):
    svg = ElementTree.fromstring(doc.to_graphviz().pipe(format="svg"))
    groups = [group for group in svg.iterfind(".//{*}g") if kind in group.get("class", "").split()]
    return [[text.text.strip() for text in group.iterfind(".//{*}text")] for group in groups]


def test_boxes_hold_the_words_the_type_and_its_confidence():
    doc = replace(TREES, units=[replace(TREES.units[0], confidence=0.876), *TREES.units[1:]])
    assert words(doc, "unit-0") == [["0 · premise 0.88", "Trees keep streets cool."]]
    assert words(doc, "claim") == [["1 · claim", "We should plant more."]]
    assert words(doc, "edge") == [["support 0.91"], ["attack"]]
    ((_, *lines),) = words(document(["many words " * 100]), "node")
    assert " ".join(lines) == ("many words " * 100).strip() and max(map(len, lines)) <= 80


def test_an_attack_differs_by_more_than_colour():
    _, arrows = layout(TREES)
    support, attack = arrows[0, 1], arrows[2, 1]
    assert all(support.get(name) != attack[name] for name in ("color", "style", "arrowhead"))


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["claim", "premise", None]), min_size=2, max_size=14), st.data())
def test_any_graph_has_all_its_boxes_and_labelled_arrows(types, data):
    n = len(types)
    cells = data.draw(st.sets(st.permutations(range(n)).map(lambda order: tuple(order[:2])), max_size=n + 2))
    boxes, arrows = layout(document(["words"] * n, [(*cell, "cause") for cell in cells], types))
    assert len(set(boxes.values())) == n and set(arrows) == cells
    assert all("lp" in arrow for arrow in arrows.values())  # where its label was put


def test_a_cycle_beside_a_unit_without_links():
    boxes, arrows = layout(document("abc", [(0, 1, "attack"), (1, 0, "attack")]))
    assert len(boxes) == 3 and set(arrows) == {(0, 1), (1, 0)}


@pytest.mark.parametrize("links", [[(0, 1), (2, 1)], [(1, 0), (2, 0)], [(0, 1)], []])
def test_the_claim_is_on_top(links):
    boxes, _ = layout(replace(TREES, links=[dk.Link(*link, "support") for link in links]))
    assert boxes[1][1] > max(boxes[0][1], boxes[2][1])


def test_many_paragraphs_run_down_the_page_in_reading_order():
    links = [(k, k - k % 4, "support") for k in range(48) if k % 4]
    boxes, _ = layout(document(["some words of a unit"] * 48, links, ["claim", *["premise"] * 3] * 12))
    heights = [boxes[k][1] for k in range(0, 48, 4)]
    assert heights == sorted(set(heights), reverse=True)
    assert max(x for x, _ in boxes.values()) < 600


def test_a_document_without_units_says_so():
    assert words(dk.Document("a", "Nice day."), "node") == [["No argumentative units", "Nice day."]]
    assert words(dk.Document("a", ""), "node") == [["No argumentative units"]]


@settings(max_examples=20)
@given(WORDS)
@example("\x00")
def test_text_stays_text(text):
    def plain(lines):
        return "".join("".join(lines).split())

    doc = document([text, "b"], [(0, 1, text)], [text, None], name=text)
    assert plain(*words(doc, "unit-0")) == plain(["0·", printable(text) * 2])
    assert plain(*words(doc, "edge")) == plain([printable(text)])


def test_it_shows_itself_in_a_notebook():
    data, _ = DisplayFormatter().format(TREES.to_graphviz())
    assert "We should plant more." in data["image/svg+xml"]


def test_without_dot_it_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    graph = TREES.to_graphviz()
    assert "0 -> 1" in graph.source
    assert "apt install graphviz" in DisplayFormatter().format(graph)[0]["text/plain"]
    for name in ("a.png", "a.html"):
        with pytest.raises(dk.InputError, match="apt install graphviz"):
            TREES.save(tmp_path / name)
    with pytest.raises(dk.InputError, match="apt install graphviz"):
        graph.render(tmp_path / "a")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF"), ("a.html", b"<!DOCTYPE")],
)
def test_saving(tmp_path, name, start):
    path = tmp_path / name
    path.write_text("mine")
    with pytest.raises(dk.InputError, match="overwrite"):
        TREES.save(path)
    TREES.save(path, overwrite=True)
    assert path.read_bytes().startswith(start)


def test_what_cannot_be_saved(tmp_path):
    with pytest.raises(dk.InputError, match=r"end the name in \.png"):
        TREES.save(tmp_path / "a.gif")
    (tmp_path / "folder.png").mkdir()
    with pytest.raises(dk.InputError, match="exists and is not a file"):
        TREES.save(tmp_path / "folder.png", overwrite=True)
    with pytest.raises(dk.InputError, match=r"one document, and several.*\.html"):
        WRITERS["png"]([TREES, TREES], tmp_path / "a.png", Losses())


def test_a_character_that_no_font_has_gets_a_warning(tmp_path):
    with pytest.warns(FormatWarning, match="No installed font can draw 𒐫.*apt install"):
        document(["𒐫"]).save(tmp_path / "a.png")


def test_the_page_holds_every_document_and_needs_nothing_else(tmp_path):
    odd = "<script>alert(1)</script>\n\n<img src=x> &amp; {{ 1 }} \"'"
    nested = dk.Document("a", "one two three", [dk.Unit(0, 13, "one two three"), dk.Unit(4, 7, "two")])
    docs = [
        TREES,
        document([odd, "b"], [(0, 1, odd)], [odd, None], odd),
        nested,
        dk.Document("", "Nice day."),
    ]
    WRITERS["html"](iter(docs), tmp_path / "a.html", Losses())
    page = BeautifulSoup((tmp_path / "a.html").read_text("utf-8"), "html.parser")
    assert [text.get_text() for text in page.select(".text")] == [doc.text for doc in docs]
    assert [heading.get_text() for heading in page.select("h2")] == [doc.id for doc in docs]
    for doc, article in zip(docs, page.select("article"), strict=True):
        assert len(article.select("svg .node")) == len(doc.units)
        for k, unit in enumerate(doc.units):
            assert "".join(mark.get_text() for mark in article.select(f"mark.unit-{k}")) == unit.text
    assert not page.select("script, link, img, [src]")
    ids = [node["id"] for node in page.select("[id]")]
    assert len(ids) == len(set(ids)) and {a["href"][1:] for a in page.select("[href]")} < set(ids)


def test_a_page_of_no_documents(tmp_path):
    WRITERS["html"]([], tmp_path / "a.html", Losses())
    assert "0 documents" in (tmp_path / "a.html").read_text("utf-8")


def test_importing_the_kit_loads_no_drawing_library():
    code = "import sys, dmon_kit; print({'graphviz', 'matplotlib', 'networkx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
