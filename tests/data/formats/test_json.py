"""The formats that are JSON: the kit's own, CDCP's and SciDTB's."""

import json
from dataclasses import replace

import pytest

import dmon_kit as dk
from dmon_kit.data.formats import FormatWarning, cdcp
from dmon_kit.data.formats.report import Report
from dmon_kit.data.formats.source import list_files

RECORD = {
    "format": 1,
    "id": "a",
    "text": "One. Two.",
    "units": [{"start": 0, "end": 4, "label": "Claim"}, {"start": 5, "end": 9, "attributes": {"n": 2}}],
    "links": [{"source": 1, "target": 0, "label": "support", "confidence": 0.5}],
}
UNITS = [dk.Unit(0, 4, "One.", "Claim"), dk.Unit(5, 9, "Two.", None, {"n": 2})]
DOC = dk.Document("a", "One. Two.", UNITS, [dk.Link(1, 0, "support", 0.5)])
LINE = json.dumps(RECORD)


def test_the_stored_form_of_json_lines(tmp_path):
    dk.write(DOC, tmp_path / "a.jsonl")
    assert (tmp_path / "a.jsonl").read_text() == LINE + "\n"


@pytest.mark.parametrize(
    "content",
    [
        f"\n{LINE}\n\n",
        json.dumps([RECORD], indent=1),
        json.dumps(RECORD, indent=1),
        LINE.replace(": 4", ": 4.0").replace(": 9", ': "9"'),
        json.dumps(RECORD | {"units": RECORD["units"][::-1]}).replace('1, "target": 0', '0, "target": 1'),
    ],
)
def test_spellings_of_json_lines(put, content):
    assert dk.read(put("a.json", content)) == [DOC]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (LINE[:-5], "not valid JSON"),
        ("[" * 10_000, "not valid JSON"),
        (LINE.replace("One", "\\ud83d"), "not valid JSON"),
        (LINE.replace('"format": 1', '"format": 2'), "has format 2.*Update the kit"),
        (LINE.replace('"end": 4', '"end": 4.5'), r"units\.0\.end cannot be 4\.5"),
        (LINE.replace('"end": 9', '"end": 10'), "outside the 9 characters"),
        (LINE.replace('"end": 4', '"end": 4, "text": "Uno."'), "differs from the text"),
        (LINE.replace('"target": 0', '"target": -1'), "needs a unit -1"),
        ('{"id": "b"}', "text is missing"),
    ],
    ids=range(9),
)
def test_a_broken_record_is_named(put, line, message):
    with pytest.raises(dk.InputError, match=rf"a\.jsonl, line 2: .*{message}"):
        dk.read(put("a.jsonl", f"{LINE}\n{line}\n"))


def test_an_unknown_key_is_noted(put):
    with pytest.warns(FormatWarning, match=r"unknown keys \['link'\]"):
        assert dk.read(put("a.jsonl", LINE.replace("links", "link")))[0].links == []


def comment(put, reasons):
    offsets = [[0, 2], [2, 5], [5, 8], [8, 11]]
    labels = ["policy", "fact", "value", "fact"]
    put("1.txt", "A. B. C. D.")
    annotation = {"prop_offsets": offsets, "prop_labels": labels, "reasons": reasons, "evidences": None}
    return put("1.ann.json", json.dumps(annotation))


def test_cdcp_expands_ranges_and_trims_units(put, gist):
    put("1.txt.json", '{"sentences": [{"text": "the output of a parser"}]}')
    (doc,) = dk.read(comment(put, [[[1, 2], 0], [[2, 2], 0]]).parent)
    assert gist(doc) == (["A.", "B.", "C.", "D."], [(1, 0, "related"), (2, 0, "related")])
    with pytest.raises(dk.InputError, match="sources 1-9 are not among its 4 units"):
        dk.read(comment(put, [[[1, 9], 0]]))


def test_cdcp_merges_ranges_and_closes_links(put, gist):
    ann, text = list_files(comment(put, [[[1, 2], 3], [[3, 3], 0]]).parent, Report())
    (doc,) = cdcp.read(replace(ann, partner=text), Report(), merged=True)
    assert gist(doc) == (["A.", "B. C.", "D."], [(1, 0, "related"), (1, 2, "related"), (2, 0, "related")])
    assert doc.units[1].label == "value"


def test_scidtb(put, gist):
    nodes = [
        (-1, "ROOT", "null"),
        (0, "We parse ", "ROOT"),
        (1, "to learn . <S>\r", "goal"),
        (-1, "End", "null"),
    ]
    tree = [{"id": i, "parent": p, "text": text, "relation": r} for i, (p, text, r) in enumerate(nodes)]
    (doc,) = dk.read(put("P1.edu.txt.dep", "\ufeff" + json.dumps({"root": tree})))
    assert (doc.id, doc.text, doc.rooted) == ("P1", "ROOT We parse to learn . End", True)
    assert gist(doc)[1] == [(1, 0, "ROOT"), (2, 1, "goal")]
    assert [bool(unit.attributes) for unit in doc.units] == [False, False, True, False]
