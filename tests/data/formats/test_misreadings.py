"""Inputs that could be taken for something else than they are. Each stands for a kind."""

import json
import re
import shutil

import pytest

import dmon_kit as dk
from dmon_kit.data.formats import FormatWarning
from dmon_kit.data.sentences import SentenceSplitter

pytestmark = pytest.mark.filterwarnings("error::dmon_kit.data.formats.FormatWarning")
HEADERS = {
    "document": "essay_id",
    "unit": "adu_id",
    "text": "sentence",
    "target": "parent",
    "label": "relation",
}
BRIDGE = ([("The bridge should close", "Claim"), ("Its cables are worn", "Premise")], [(1, 0, "support")])
SUNDAYS = ([("Libraries should open on Sundays", "Claim")], [])


def typed(doc):
    return [(u.text, u.label) for u in doc.units], [(k.source, k.target, k.label) for k in doc.links]


@pytest.mark.parametrize(
    ("name", "format", "expected"),
    [
        ("space-token.txt", "CoNLL", [SUNDAYS]),
        ("extra-column.conll", "CoNLL", [SUNDAYS]),
        ("bilou.txt", "CoNLL", [([("Trams are quiet", "Claim"), ("Agreed", "Premise")], [])]),
        ("digit-token.conll", "CoNLL", [([("Prices fell", "Premise")], []), ([("1994", "Premise")], [])]),
        (
            "label-studio.conll",
            "Label Studio's CoNLL",
            [([("Parks need benches", "Claim")], []), ([("Schools should start later", "Claim")], [])],
        ),
        ("doccano.jsonl", "doccano", [BRIDGE]),
        ("label-studio.json", "Label Studio", [BRIDGE]),
    ],
)
def test_a_file_is_taken_for_what_it_is(cases, name, format, expected):
    assert list(map(typed, dk.read(cases / name))) == expected
    assert f"Read as {format} (1):\n  {cases / name}" in str(dk.inspect(cases / name))


@pytest.mark.parametrize("name", ["doccano.jsonl", "label-studio.json", "trees.tsv", "trees.xml"])
def test_a_txt_ending_hides_no_annotations(cases, put, name):
    assert typed(dk.read(put("a.txt", (cases / name).read_bytes()))[0]) == typed(dk.read(cases / name)[0])


def test_a_table_in_a_txt_file_is_read_and_other_columns_are_noted(put):
    assert len(dk.read(put("a.txt", "document\tunit\ttext\na\t1\tOne.\na\t2\tTwo."))[0].units) == 2
    with pytest.warns(FormatWarning, match="has columns, but was read as plain text"):
        assert not dk.read(put("a.txt", "Plant\tClaim\ntrees\tClaim\n"))[0].units


def test_one_bad_line_is_named(cases):
    with pytest.raises(dk.InputError, match=r"one-bad-line\.txt, line 4: 'stray'"):
        dk.read(cases / "one-bad-line.txt")


def test_a_given_format_is_not_second_guessed(cases, put, tmp_path):
    assert not dk.read(cases / "bilou.txt", format="text")[0].units
    with pytest.warns(FormatWarning, match="read as one document"):
        assert len(dk.read(cases / "label-studio.conll", format="conll")) == 1
    put("tagged/a.tags", "Go B-Claim\n")
    assert typed(dk.read(tmp_path / "tagged", "conll")[0]) == ([("Go", "Claim")], [])
    with pytest.raises(dk.InputError, match="Did you mean 'doccano'"):
        dk.read(cases / "doccano.jsonl", format="docano")


def test_one_docstart_is_ambiguous(put):
    path = put("a.conll", "-DOCSTART- O\nOne B-Claim\n\nTwo B-Claim\n")
    with pytest.warns(FormatWarning, match="format='label-studio-conll'"):
        assert len(dk.read(path)) == 1
    assert len(dk.read(path, "label-studio-conll")) == 2


def test_links_with_hyphens(cases, put):
    with pytest.warns(FormatWarning, match="'premise-support-1' was read as 'premise:1:support'"):
        (doc,) = dk.read(cases / "hyphen-links.conll")
    assert ([unit.label for unit in doc.units], doc.links) == (
        ["premise", "claim"],
        [dk.Link(0, 1, "support")],
    )
    with pytest.warns(FormatWarning, match="write it 'step:2:one'"):
        assert not dk.read(put("a.conll", "a B-claim\nb B-step-one-2"))[0].links


@pytest.mark.parametrize(
    ("content", "units"),
    [
        ("New York B-Claim\nwins I-Claim\nnow I-Claim", ["New York wins now"]),
        ("a O\n  B-Claim\nb I-Claim\nc O", ["b"]),
        ("1\ta\tB-Claim\n2\t \tI-Claim\n3\tb\tI-Claim", ["a b"]),
        ("1994 CD B-Claim\n\n2001 CD B-Claim", ["1994", "2001"]),
        ("# text = plan B\nplan B-Claim\nB I-Claim", ["plan B"]),
    ],
)
def test_odd_tokens(put, content, units):
    assert [unit.text for doc in dk.read(put("a.conll", content)) for unit in doc.units] == units


def test_two_columns_of_tags(put):
    path = put("a.conll", "We B-Claim B-NP\nwin I-Claim B-VP\n")
    with pytest.warns(FormatWarning, match=re.escape("columns={'tag': 2}")):
        assert len(dk.read(path)[0].units) == 2
    assert typed(dk.read(path, columns={"tag": 2})[0]) == ([("We win", "Claim")], [])


def test_only_ids_that_collide_keep_their_dots(cases, tmp_path):
    shutil.copytree(cases / "dotted-ids", tmp_path, dirs_exist_ok=True)
    for suffix in (".ann", ".txt"):
        shutil.copy(tmp_path / f"pmid.101{suffix}", tmp_path / f"trial.v2{suffix}")
    assert [doc.id for doc in dk.read(tmp_path)] == ["pmid.101", "pmid.102", "trial"]


def test_headers_of_the_users_own(cases, put):
    path = cases / "other-headers.csv"
    with pytest.raises(dk.InputError, match=r"'essay_id', 'adu_id', 'sentence'.*columns=\{'unit'"):
        dk.read(path)
    (doc,) = dk.read(path, columns=HEADERS)
    assert (doc.id, doc.links) == ("e1", [dk.Link(1, 0, "support")])
    with pytest.raises(dk.InputError, match=r"has no column 'head'.*'adu_id'"):
        dk.read(path, columns=HEADERS | {"target": "head"})
    with pytest.raises(dk.InputError, match="Unknown column 'sentence'"):
        dk.read(path, columns={"sentence": "text"})
    with pytest.raises(dk.InputError, match=r"has no header.*'nr', 'satz'"):
        dk.read(put("a.csv", "nr;satz\n1;Ja."))
    (doc,) = dk.read(put("a.csv", "doc,unit,text,satz,target\na,1,Yes.,Ja."), columns={"text": "satz"})
    assert doc.units == [dk.Unit(0, 3, "Ja.", None, {"original text": "Yes."})]


def test_targets_that_were_not_read_are_noted(put):
    path = put("a.csv", "document,unit,text,head\na,1,One.,\na,2,Two.,1")
    with pytest.warns(FormatWarning, match="no links were read.*'head'"):
        assert not dk.read(path)[0].links
    assert dk.read(path, columns={"target": "head"})[0].links == [dk.Link(1, 0, "related")]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"%TYPES": {}, "%FEATURE_STRUCTURES": []}, "UIMA CAS JSON"),
        ([{"text": "Go.", "label": [], "annotator": 1, "annotation_id": 2}], "JSON-MIN"),
        ([{"data": {"text": "Go."}, "annotations": [{"result": [{"type": "choices"}]}]}], "only.*'choices'"),
    ],
)
def test_an_export_that_cannot_be_used_is_named_as_such(put, record, message):
    with pytest.raises(dk.InputError, match=message):
        dk.read(put("a.json", json.dumps(record)))


def test_repeats_are_grouped(put):
    found = dk.inspect(put("a.conll", "".join(f"stray{n}\nword O\nword O\n" for n in range(500))))
    assert len(found.errors) == 500
    assert "... and 497 more like this." in str(found) and len(str(found).splitlines()) < 20


@pytest.mark.parametrize("end", ["\r", "\r\n", "\n"])
def test_a_brat_quotation_may_hold_a_line_break(put, end):
    text = f"One{end}line. Two."
    put("a.txt", text)
    ann = f"T1\tClaim 0 {len(text) - 5}\t{text[:-5]}\nT2\tClaim {len(text) - 4} {len(text)}\tTwo.\n"
    assert [unit.text for unit in dk.read(put("a.ann", ann))[0].units] == [text[:-5], "Two."]


def test_a_brat_export_keeps_to_what_brat_opens(cases, tmp_path):
    docs = dk.read(cases / "line-separator.jsonl")
    for _ in range(2):
        dk.write(docs, tmp_path / "out", overwrite=True)
    lines = (tmp_path / "out/a.ann").read_text("utf-8").splitlines()
    assert [line[:2] for line in lines] == ["T1", "T2", "R1"]
    assert all(re.fullmatch(r"[A-Za-z0-9_-]+", line.split()[1]) for line in lines)
    assert (tmp_path / "out/annotation.conf").read_bytes().isascii()
    assert "| Prémisse" in (tmp_path / "out/visual.conf").read_text("utf-8")
    assert dk.read(tmp_path / "out") == docs


def test_a_wrapped_scientific_text_has_its_four_sentences(cases):
    (doc,) = dk.read(cases / "sentences.txt")
    ends = [unit.text.split()[-1] for unit in SentenceSplitter().predict(doc).units]
    assert ends == ["B.", "differ.", "years.", "above."]
