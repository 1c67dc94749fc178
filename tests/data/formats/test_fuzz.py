"""Damage sound files at random: reading gives documents or an `InputError`, and never anything else."""

import json
import random
import re
from dataclasses import replace

import pandas as pd
import pytest

import dmon_kit as dk
from dmon_kit.data.formats import inspect, iter_documents

NAMES = ["a.ann", "a.txt", "a.conll", "a.csv", "a.tsv", "a.jsonl", "a.ann.json", "a.dep", "a.zip", "a.xlsx"]
TOOLS = {"doccano.jsonl": "doccano", "tasks.json": "label-studio", "graph.json": "xaif", "a.xmi": "xmi"}
NAMES += [*TOOLS, "trees.tsv", "trees.xml"]
SPLINTERS = [*"\t\n\r ,;:\"'#-{}[]\\\0\x85\ufeff²٣", "", "-1", "0", "2", "1e999", "9" * 5000, "NaN", "null"]
SPLINTERS += ["[]", "{}", "true", "\\ud800", "T1", "R1", "B-", "I", "O", "none", "\n\n", "-DOCSTART-", "%ff"]
SPLINTERS += [*"<>|*_&", "[1]", "[0_0]", "<![", "&#0;", "_xd800_", "#Text=", "c3", "add", "RA", "left"]


@pytest.fixture(scope="module")
def sound(tmp_path_factory, trees, zipped, cases):
    """The bytes of one sound file of each kind."""
    folder = tmp_path_factory.mktemp("sound")
    units = [replace(unit, attributes={"Stance": "For", "n": 1}) for unit in trees.units]
    doc = replace(trees, id="a", units=units)
    dk.write([doc], folder / "a.conll")
    doc = replace(doc, links=[replace(link, confidence=0.5) for link in doc.links])
    for name in ("brat", "a.csv", "a.jsonl"):
        dk.write([doc], folder / name)
    table = pd.DataFrame(doc.to_pandas().iloc[:, :5])
    table.to_csv(folder / "a.tsv", sep="\t", index=False)
    table.to_excel(folder / "a.xlsx")
    files = {path.name: path.read_bytes() for path in folder.rglob("a.*")}
    for name, format in TOOLS.items():
        dk.write([doc], folder / name, format)
        files[name] = (folder / name).read_bytes()
    files |= {name: (cases / name).read_bytes() for name in ("trees.tsv", "trees.xml")}
    links = {"reasons": [[[1, 2], 0]], "evidences": []}
    comment = {"prop_offsets": [[0, 12], [12, 28], [28, 51]], "prop_labels": ["fact"] * 3, **links}
    nodes = [{"id": i, "parent": i - 1, "text": "ROOT", "relation": "joint"} for i in range(3)]
    files |= {"a.ann.json": json.dumps(comment).encode(), "a.dep": json.dumps({"root": nodes}).encode()}
    return files | {"a.zip": zipped({"a.ann": files["a.ann"], "a.txt": files["a.txt"], "b.zip": zipped({})})}


def damaged(data, rng):
    pieces = re.findall(rb"\w+|.", data, flags=re.DOTALL)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(pieces) + 1)
        new = rng.choice(
            [rng.choice(SPLINTERS).encode()] * 3 + [rng.choice(pieces or [b""]), rng.randbytes(1)]
        )
        pieces[at : at + rng.choice([0, 1, 1, 1, 4, 30])] = [new]
    return b"".join(pieces)


@pytest.mark.filterwarnings("ignore::dmon_kit.data.formats.FormatWarning")
@pytest.mark.parametrize("rounds", [40, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", NAMES)
def test_nothing_else_escapes(put, sound, name, rounds):
    rng = random.Random(rounds)
    put("a.txt", sound["a.txt"])
    path = put("a.ann" if name == "a.txt" else name, sound["a.ann" if name == "a.txt" else name])
    assert inspect(path).ok
    for _ in range(rounds):
        put(name, damaged(sound[name], rng))
        found = inspect(path)
        if found.ok:
            assert len(list(iter_documents(path))) == found.documents
        else:
            with pytest.raises(dk.InputError, match=re.escape(str(path.parent))) as caught:
                dk.read(path)
            assert str(caught.value) == found.errors[0]
