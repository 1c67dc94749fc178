import errno
import json
import re
import tempfile
import warnings
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dmon_kit as dk
from dmon_kit.data.formats import FormatWarning
from dmon_kit.data.formats.writing import WRITERS

FORMATS = [format for format in WRITERS if format != "units"]
AWKWARD = list("ab1 \t\r\n\"',;:#%=-_|{\\\x0b\x85\u2028\ufeff\u0301é\U0001f333")
TEXTS = st.text(st.sampled_from(AWKWARD) | st.characters(codec="utf-8", min_codepoint=1), max_size=30)
LABELS = st.sampled_from(
    ["support", "Partial-Attack", "é", "a:b", "50%", "3", "=x", "a,b", "-", "O", "_x41_", "a-b-1"]
)


LACKS = {  # what each format cannot hold
    "brat": {"document attributes"},
    "conll": {"confidences", "overlaps", "spaces at edges"},
    "doccano": {"confidences", "unit attributes"},
    "xmi": {"document attributes", "control characters"},
    "xaif": {"document attributes", "unit attributes", "confidences", "labels"},
}
LACKS["aif"] = LACKS["xaif"] | {"overlaps", "spaces at edges", "text around units"}


@st.composite
def documents(draw, id, format):
    """A document with everything that the format holds, and nothing else."""
    lacks = LACKS.get(format, set())
    texts = TEXTS
    if "control characters" in lacks:
        texts = TEXTS.map(lambda text: re.sub("[\0-\b\v\f\x0e-\x1f\ufffe\uffff]", "", text))
    text = draw(texts)
    cuts = draw(st.lists(st.integers(0, len(text)), max_size=8))
    cuts = sorted(cuts) if "overlaps" in lacks else cuts
    spans = sorted({(min(pair), max(pair)) for pair in zip(cuts[::2], cuts[1::2], strict=False)})
    spans = [(a, b) for a, b in spans if a < b]
    if "spaces at edges" in lacks:
        spans = [(a, b) for a, b in spans if text[a:b] == text[a:b].strip()]
    if "text around units" in lacks:
        words = [text[a:b] for a, b in spans]
        starts = accumulate((len(word) + 1 for word in words), initial=0)
        text, spans = " ".join(words), [(a, a + len(word)) for a, word in zip(starts, words, strict=False)]
    values = st.none() | st.booleans() | st.integers(-9, 9) | texts | st.lists(st.integers(0, 9), max_size=2)
    attributes = st.dictionaries(st.sampled_from(["Stance", "note", "a b", "text"]), values, max_size=2)

    def unless(lack, strategy, otherwise=None):
        return otherwise if lack in lacks else draw(strategy)

    def confidence():
        return unless("confidences", st.none() | st.floats(0, 1))

    def unit(a, b):
        label = unless("labels", st.none() | LABELS)
        return dk.Unit(a, b, text[a:b], label, unless("unit attributes", attributes, {}), confidence())

    cells = [(i, j) for i in range(len(spans)) for j in range(len(spans)) if i != j and draw(st.booleans())]
    labels = st.sampled_from(["support", "attack", "rephrase"]) if "labels" in lacks else LABELS
    links = [dk.Link(i, j, draw(labels), confidence()) for i, j in cells]
    return dk.Document(
        id, text, [unit(*s) for s in spans], links, unless("document attributes", attributes, {})
    )


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=40)
@given(data=st.data())
def test_a_round_trip_keeps_everything(format, data):
    docs = [data.draw(documents(id, format)) for id in ("007", "my café")]
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="error", category=FormatWarning),
    ):
        warnings.filterwarnings("ignore", ".*cut through words")
        dk.write(iter(docs), Path(folder, "out"), format)
        assert dk.read(Path(folder, "out")) == docs


@pytest.mark.filterwarnings("error::dmon_kit.data.formats.FormatWarning")
@pytest.mark.parametrize("name", ["a.jsonl", "a.CSV", "a.conll"])
def test_the_sample_survives_and_the_suffix_names_the_format(tmp_path, sample, name):
    dk.write(sample.splits["train"], tmp_path / name)
    assert dk.read(tmp_path / name) == sample.splits["train"]


@pytest.mark.parametrize(
    ("format", "change", "message"),
    [
        ("brat", {"attributes": {"topic": "parks"}}, "a document's attributes"),
        ("brat", {"links": [dk.Link(0, 1, "argues for")]}, "spaces in a label"),
        ("brat", {"id": "../../up"}, "ids"),
        ("csv", {"id": "3.0"}, "ids"),
        ("conll", {"links": [dk.Link(0, 1, "support", 0.5)]}, "a confidence"),
        ("conll", {"units": [dk.Unit(0, 5, "Plant", confidence=0.5)] * 3}, "a confidence"),
        ("doccano", {"units": [dk.Unit(0, 5, "Plant", confidence=0.5)] * 3}, "a confidence"),
        ("doccano", {"units": [dk.Unit(0, 5, "Plant", None, {"n": 1})] * 3}, "a unit's attributes"),
        ("xaif", {}, "a unit's type"),
        ("xaif", {"links": [dk.Link(0, 1, "Partial-Attack")]}, "link labels other than"),
        ("xmi", {"links": [dk.Link(0, 1, "a\x01b")]}, "control characters"),
        ("conll", {"units": [dk.Unit(0, 5, "Plant")] * 3}, "a unit that overlaps"),
        ("conll", {"units": [dk.Unit(0, 6, "Plant ")], "links": []}, "white space"),
        ("conll", {"units": [dk.Unit(0, 5, "Plant", "Unit")], "links": []}, "the unit type"),
    ],
)
def test_what_a_format_cannot_hold_is_reported(tmp_path, trees, format, change, message):
    with pytest.warns(FormatWarning, match=f"{format} cannot hold {message}"):
        dk.write([replace(trees, **change)], tmp_path / "a/b/out", format)
    assert [doc.text for doc in dk.read(tmp_path / "a/b/out")] == [trees.text]


@pytest.mark.parametrize("format", ["brat", "csv"])
def test_documents_that_share_an_id_all_survive(tmp_path, trees, format):
    with pytest.warns(FormatWarning, match="2 in all"):
        dk.write([trees, trees, replace(trees, id="Trees")], tmp_path / "out", format)
    assert len({doc.id.lower() for doc in dk.read(tmp_path / "out")}) == 3


def test_attributes_from_numpy_are_written_and_others_refused(tmp_path, trees):
    dk.write([replace(trees, attributes={"n": np.int64(3)})], tmp_path / "a.jsonl")
    assert dk.read(tmp_path / "a.jsonl")[0].attributes == {"n": 3}
    with pytest.raises(dk.InputError, match="an attribute"):
        dk.write([replace(trees, attributes={"n": object()})], tmp_path / "b.jsonl")


def test_an_unknown_format_lists_the_choices(tmp_path, trees):
    with pytest.raises(dk.InputError, match="Did you mean 'conll'"):
        dk.write([trees], tmp_path / "out", "conl")
    with pytest.raises(dk.InputError, match=r"\.csv or \.jsonl"):
        dk.write([trees], tmp_path / "out.xlsx")


@pytest.fixture
def bare():
    """A document that every format holds whole."""
    return dk.Document(
        "bare", "Go. Now.", [dk.Unit(0, 3, "Go."), dk.Unit(4, 8, "Now.")], [dk.Link(1, 0, "support")]
    )


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_is_replaced_only_when_asked(tmp_path, bare, format):
    path, other = tmp_path / "out", replace(bare, id="other")
    dk.write([bare], path, format)
    with pytest.raises(dk.InputError, match="overwrite=True"):
        dk.write([other], path, format)
    assert dk.read(path) == [bare]
    dk.write([other], path, format, overwrite=True)
    assert dk.read(path) == [other]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", ["mine.txt", "bare.ann", "annotation.conf", ".git/HEAD"])
def test_overwriting_never_deletes_other_files(tmp_path, put, bare, format, name):
    (tmp_path / "out").mkdir()
    dk.write([bare], tmp_path / "out")
    mine = put(f"out/{name}", "precious")
    with pytest.raises(dk.InputError, match="exists"):
        dk.write([bare], tmp_path / "out", format, overwrite=True)
    assert mine.read_text() == "precious"


def test_the_notebook_never_exports_into_its_input(tmp_path, bare):
    notebook = json.loads((Path(__file__).parents[3] / "notebooks/10_your_own_data.ipynb").read_bytes())
    export = "".join(notebook["cells"][-1]["source"])
    dk.write(bare, tmp_path / "data")
    names = {"dk": dk, "Path": Path, "predicted": [bare], "source": tmp_path / "data", "texts": None}
    for folder, overwrite in (("data/test", False), ("data", True)):
        with pytest.raises(dk.InputError, match="the input"):
            exec(export, names | {"export": tmp_path / folder, "overwrite": overwrite})
    exec(export, names | {"export": tmp_path / "data", "overwrite": False})
    assert dk.read(tmp_path / "data") == dk.read(tmp_path / "data-2") == [bare]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("fault", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left"), dk.InputError)],
)
def test_an_interrupted_export_changes_nothing(tmp_path, bare, format, fault, seen):
    def docs():
        yield replace(bare, id="new")
        raise fault

    dk.write([bare], tmp_path / "out", format)
    with pytest.raises(seen):
        dk.write(docs(), tmp_path / "out", format, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert dk.read(tmp_path / "out") == [bare]
