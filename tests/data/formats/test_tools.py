"""The exports of doccano, Label Studio and INCEpTION, and the graphs of AIF and the Microtexts."""

import json
import re
from dataclasses import replace

import cassis
import pytest

import dmon_kit as dk
from dmon_kit.data.formats import FormatWarning, limits

pytestmark = pytest.mark.filterwarnings("error::dmon_kit.data.formats.FormatWarning")
TEXT = "\U0001f333\U0001f333 Plant trees now. They cool streets."
UNITS = ["Plant trees", "They cool"]


def at(words, wide):
    """Return the offsets of some words in TEXT, for a tool that counts an emoji as `wide`."""
    start = TEXT.index(words) + 2 * (wide - 1)
    return start, start + len(words)


# doccano


def example(wide=2, relations=((1, 0, "support"),)):
    spans = [dict(zip(("start_offset", "end_offset"), at(words, wide), strict=True)) for words in UNITS]
    return json.dumps(
        {
            "id": 1,
            "text": TEXT,
            "topic": "parks",
            "entities": [{"id": i, "label": "Claim", **span} for i, span in enumerate(spans)],
            "relations": [{"from_id": a, "to_id": b, "type": label} for a, b, label in relations],
            "Comments": [],
        }
    )


def test_doccano_counts_utf16(put, gist, tmp_path):
    (doc,) = dk.read(put("a.jsonl", example()))
    assert (gist(doc), doc.attributes) == ((UNITS, [(1, 0, "support")]), {"topic": "parks"})
    dk.write(doc, tmp_path / "b.jsonl", "doccano")
    assert json.loads((tmp_path / "b.jsonl").read_bytes())["entities"] == json.loads(example())["entities"]


def test_doccano_may_count_graphemes(put, gist):
    path = put("a.jsonl", example(wide=1))
    assert gist(dk.read(path, "doccano-graphemes")[0])[0] == UNITS
    path = put("a.jsonl", example(wide=1).replace("\\ud83c\\udf33", "e\\u0301"))
    with pytest.warns(FormatWarning, match="counting graphemes"):
        assert gist(dk.read(path)[0])[0] == UNITS


def test_doccano_without_relations(put, gist):
    lines = [{"text": "Nothing.", "label": []}, {"text": TEXT, "label": [[*at(UNITS[0], 2), "Claim"]]}]
    docs = dk.read(put("a.jsonl", "\n".join(map(json.dumps, lines))))
    assert [(doc.id, gist(doc)[0]) for doc in docs] == [("a-1", []), ("a-2", UNITS[:1])]


@pytest.mark.parametrize(
    ("more", "note"), [((1, 0, "attack"), "the first counts"), ((1, 1, "x"), "to itself")]
)
def test_what_a_document_cannot_hold_is_noted(put, more, note):
    with pytest.warns(FormatWarning, match=f"line 1: .*{note}"):
        (doc,) = dk.read(put("a.jsonl", example(relations=[(1, 0, "support"), more])))
    assert doc.links == [dk.Link(1, 0, "support")]


def test_doccano_exports_a_file_for_each_annotator(put, zipped):
    files = {"ann.jsonl": example(), "bob.jsonl": example(relations=[])}
    path = put("export.zip", zipped(files))
    with pytest.raises(dk.InputError, match="several annotators: 'ann', 'bob'"):
        dk.read(path)
    assert [len(doc.links) for name in ("ann", "bob") for doc in dk.read(path, annotator=name)] == [1, 0]
    files["bob.jsonl"] = example().replace('"id": 1, "text"', '"id": 2, "text"')
    assert len(dk.read(put("parts.zip", zipped(files)))) == 2


# Label Studio


def version(author=1, direction="right", wide=1, **more):
    spans = [dict(zip(("start", "end"), at(words, wide), strict=True), text=words) for words in UNITS]
    result = [
        {"id": key, "type": "labels", "value": span | {"labels": ["Claim"]}, "score": 0.5}
        for key, span in zip("ab", spans, strict=True)
    ]
    relation = {
        "type": "relation",
        "from_id": "b",
        "to_id": "a",
        "direction": direction,
        "labels": ["support"],
    }
    return {"completed_by": author, "result": [relation, *result], **more}


def tasks(put, *annotations, data=None):
    listed = [
        {"id": i, "data": data or {"text": TEXT}, "annotations": own, "predictions": [version()]}
        for i, own in enumerate(annotations, 1)
    ]
    return put("a.json", json.dumps(listed))


@pytest.mark.parametrize("wide", [1, 2])
@pytest.mark.parametrize(
    ("direction", "cells"), [("right", [(1, 0)]), ("left", [(0, 1)]), ("bi", [(0, 1), (1, 0)])]
)
def test_label_studio_directions_and_offsets(put, gist, direction, cells, wide):
    (doc,) = dk.read(tasks(put, [version(direction=direction, wide=wide)]))
    assert gist(doc) == (UNITS, [(*cell, "support") for cell in cells])
    assert doc.units[0].confidence is None


def test_annotators_are_never_merged(put):
    ann, bob = version({"id": 1, "email": "ann@example.org"}), version(2, "left")
    path = tasks(put, [ann, bob, version(3, was_cancelled=True)], [bob])
    with pytest.raises(dk.InputError, match=r"several annotators.*'2', 'ann@example\.org'\. Choose"):
        dk.read(path)
    assert [doc.links[0].source for doc in dk.read(path, annotator=2)] == [0, 0]
    with pytest.warns(FormatWarning, match="record 2: has no annotation by"):
        assert [doc.links[0].source for doc in dk.read(path, annotator="ann@example.org")] == [1]
    with pytest.raises(dk.InputError, match="Unknown annotator '3'"):
        dk.read(path, annotator=3)


def test_an_uncorrected_prediction_does_not_pass_for_an_annotation(put):
    with pytest.warns(FormatWarning, match="record 2: has no annotation, and was left out"):
        assert len(dk.read(tasks(put, [version()], []))) == 1
    with pytest.raises(dk.InputError, match="no submitted annotation"):
        dk.read(tasks(put, []))
    path = tasks(put, [version(direction="left")])
    assert dk.score(path, path)["link_f1"] == 0  # the task's prediction, against its annotation


def test_label_studio_fields_of_the_users_own(put):
    path = tasks(put, [version()], data={"body": TEXT, "name": "trees"})
    with pytest.raises(dk.InputError, match=r"Choose from \['body', 'name'\]"):
        dk.read(path)
    assert dk.read(path, columns={"text": "body", "document": "name"})[0].id == "trees"
    with pytest.raises(dk.InputError, match="quotes 'Plant trees'"):
        dk.read(tasks(put, [version()], data={"text": TEXT.upper()}))


# AIF


def graph(nodes, edges):
    return {
        "nodes": [{"nodeID": id, "type": type, "text": text} for id, (type, text) in nodes.items()],
        "edges": [{"fromID": int(edge[0]), "toID": int(edge[1])} for edge in edges.split()],
    }


def test_aif_undercuts_and_linked_premises(put, gist):
    nodes = {n: ("I", text) for n, text in enumerate(["Plant.", "Cool.", "Cheap.", "Not here."], 1)}
    nodes |= {5: ("RA", "Expert Opinion"), 6: ("CA", "Default Conflict")}
    with pytest.warns(FormatWarning, match="(?s)several premises.*'Expert Opinion'.*another scheme node"):
        (doc,) = dk.read(put("a.json", json.dumps(graph(nodes, "25 35 51 46 65"), indent=1)))
    assert doc.text == "Plant. Cool. Cheap. Not here."
    assert gist(doc)[1] == [(1, 0, "support"), (2, 0, "support"), (3, 1, "attack"), (3, 2, "attack")]


@pytest.mark.parametrize("source", ["OVA", "oAMF", "AIFdb"])
def test_aif_units_stand_where_they_were_said(put, gist, tmp_path, source):
    nodes = {1: ("I", "trees cool streets"), 2: ("L", "Ann: They cool"), 3: ("YA", "Asserting")}
    data = graph(nodes | {4: ("I", "Plant trees"), 5: ("RA", "RA")}, "23 31 15 54")
    marked = 'Plant trees &amp; more.<br><span class="highlighted" id="node2">They cool</span>.'
    if source == "AIFdb":
        put("a.txt", "Plant trees & more.\nThey cool.")
    else:
        data = {"AIF": data, "text": marked if source == "OVA" else {"txt": marked.replace("node", "")}}
    put("a.json", json.dumps(data))
    with pytest.warns(FormatWarning, match="are no units or links"):
        (doc,) = dk.read(tmp_path)
    assert not any("passed over" in note for note in dk.inspect(tmp_path, "aif").notes)
    assert (doc.text, gist(doc)) == ("Plant trees & more.\nThey cool.", (UNITS, [(1, 0, "support")]))
    assert doc.units[1].attributes == {"proposition": "trees cool streets"}


def test_one_file_holds_one_graph(tmp_path, trees):
    doc = replace(trees, units=[replace(unit, label=None) for unit in trees.units])
    dk.write(doc, tmp_path / "trees.json", "xaif")
    assert dk.read(tmp_path / "trees.json") == [doc]
    with pytest.raises(dk.InputError, match="exactly one document"):
        dk.write([doc, doc], tmp_path / "two.json", "xaif")


# INCEpTION and WebAnno


def test_webanno_tsv(cases, trees):
    assert dk.read(cases / "trees.tsv") == [replace(trees, text=trees.text.replace("\n", " "))]


def test_webanno_stacks_subtokens_escapes_and_emoji(put):
    lines = [
        "#FORMAT=WebAnno TSV 3.3",
        "#T_SP=webanno.custom.Span|label|stance",
        "#T_RL=webanno.custom.Link|label|BT_webanno.custom.Span",
        "#Text=\U0001f333 a\\_b",
        "#Text=cd",
        "1-1\t0-2\t\U0001f333\t_\t_\t_\t_",
        "1-2\t3-6\ta\\_b\tx\\|y[1]|*[2]\t*[1]|for[2]\tsupport\t1-3.1[0_2]",
        "1-3\t7-9\tcd\tx\\|y[1]\t*[1]\t_\t_",
        "1-3.1\t8-9\td\tz\t*\t_\t_",
    ]
    (doc,) = dk.read(put("a.tsv", "\n".join(lines)))
    units = [(unit.text, unit.label, unit.attributes) for unit in doc.units]
    assert units == [("a_b\ncd", "x|y", {}), ("a_b", None, {"stance": "for"}), ("d", "z", {})]
    assert doc.links == [dk.Link(2, 1, "support")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("6-11", "5-10", "line 8: the token is 'trees'"),
        ("2-6[3_1]", "2-4", "line 7: a relation does not name one span"),
        ("trees\tClaim[1]\t_\t_", "trees", "line 8: does not have the 3"),
        ("TSV 3.3", "TSV 2", "Export it as WebAnno TSV v3"),
    ],
)
def test_a_broken_webanno_line_is_named(cases, put, old, new, message):
    with pytest.raises(dk.InputError, match=message):
        dk.read(put("a.tsv", (cases / "trees.tsv").read_text("utf-8").replace(old, new)))


@pytest.mark.parametrize("with_types", [True, False])
def test_xmi_layers(put, tmp_path, with_types):
    types = cassis.TypeSystem()
    cas = cassis.Cas(types, sofa_string=TEXT)
    for name, words in zip(("Claim", "Reason"), UNITS, strict=True):
        kind = types.create_type(f"webanno.custom.{name}")
        start, end = at(words, 1)
        cas.add(kind(begin=start, end=end))
    path = put("a.xmi", cas.to_xmi())
    if with_types:
        put("typesystem.xml", types.to_xml())
    with pytest.raises(dk.InputError, match=r"several layers of spans: \['Claim', 'Reason'\]"):
        dk.read(path)
    (doc,) = dk.read(tmp_path, layer="Claim,Reason")
    assert [(unit.text, unit.label) for unit in doc.units] == [(UNITS[0], "Claim"), (UNITS[1], "Reason")]
    with pytest.warns(FormatWarning, match=re.escape("left out: {'Reason': 1}")):
        assert len(dk.read(path, layer="Claim")[0].units) == 1
    with pytest.raises(dk.InputError, match="Did you mean 'Claim'"):
        dk.read(path, layer="Claims")


def test_cassis_opens_an_export(tmp_path, trees):
    dk.write(trees, tmp_path / "out", "xmi")
    types = cassis.load_typesystem(tmp_path / "out/TypeSystem.xml")
    links = cassis.load_cas_from_xmi(tmp_path / "out/trees.xmi", types).select("custom.Relation")
    found = {(k.Governor.get_covered_text(), k.label, k.Dependent.label) for k in links}
    assert found == {("They cool cafés", "support", "Claim"), ("roots lift paving", "attack", "Claim")}


def test_an_xmi_view_may_list_annotations_that_are_gone(put, tmp_path, trees):
    dk.write(trees, tmp_path / "trees.xmi")
    path = put("trees.xmi", (tmp_path / "trees.xmi").read_bytes().replace(b'members="', b'members="99 '))
    with pytest.warns(FormatWarning, match="lists 1 annotations that it does not hold"):
        assert dk.read(path) == [trees]


def test_an_exported_project_is_read_for_one_annotator(cases, put, zipped, trees, tmp_path):
    dk.write(trees, tmp_path / "trees.xmi")
    inner = zipped({"ann.xmi": (tmp_path / "trees.xmi").read_bytes()})
    files = {f"annotation/trees.txt/{name}.zip": inner for name in ("ann", "INITIAL_CAS")}
    files |= {"source/trees.txt": trees.text, "exportedproject.json": "{}"}
    assert dk.read(put("one.zip", zipped(files))) == [trees]
    files["curation/trees.txt/CURATION_USER.tsv"] = (cases / "trees.tsv").read_bytes()
    with pytest.raises(dk.InputError, match="several annotators: 'CURATION_USER', 'ann'"):
        dk.read(put("two.zip", zipped(files)))
    assert dk.read(tmp_path / "two.zip", annotator="CURATION_USER") == dk.read(cases / "trees.tsv")


# The Microtexts, and XML as such


def test_microtexts(cases, gist):
    (doc,) = dk.read(cases / "trees.xml")
    texts = ["Plant trees.", "Roots lift paving,", "but barriers exist", "and are cheap."]
    assert gist(doc) == (texts, [(1, 0, "attack"), (2, 1, "attack"), (3, 1, "attack")])
    assert [unit.label for unit in doc.units] == ["claim", "premise", "premise", "premise"]
    assert (doc.units[1].attributes, doc.attributes) == ({"role": "opponent"}, {"stance": "pro"})
    ((start, end),) = doc.units[0].attributes["restated"]
    assert doc.text[start:end] == "So plant them by the cafés."


@pytest.mark.parametrize("format", ["microtexts", "xmi"])
def test_xml_follows_no_entity_and_keeps_to_the_limits(put, format):
    entity = f'<!DOCTYPE a [<!ENTITY other SYSTEM "{put("other.txt", "Words").as_uri()}">]><a>&other;</a>'
    deep = "<a>" * (limits.NESTING + 1) + "</a>" * (limits.NESTING + 1)
    for content, message in [(entity, "declares an entity"), (deep, "200 nested"), ("<a>", "not valid XML")]:
        with pytest.raises(dk.InputError, match=message):
            dk.read(put("a.xml", content), format)


def test_a_type_system_follows_no_entity(put, tmp_path, trees):
    dk.write(trees, tmp_path / "trees.xmi")
    put("TypeSystem.xml", '<!DOCTYPE a [<!ENTITY word "x">]><a>&word;</a>')
    with pytest.raises(dk.InputError, match=r"TypeSystem\.xml: declares an entity"):
        dk.read(tmp_path)
