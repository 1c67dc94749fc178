import pytest

import dmon_kit as dk
from dmon_kit.data.formats import FormatWarning

TAGS = [("Plant", "B-Claim:For"), ("trees", "I-Claim:For"), ("#", "O"), ("shade", "B-Premise:-1:Support")]
PLAIN = "".join(f"{token} {tag}\n" for token, tag in TAGS)
NUMBERED = "".join(f"{i}\t{token}\t_\t_\t{tag}\n" for i, (token, tag) in enumerate(TAGS, 1))


@pytest.mark.parametrize("name", ["a.conll", "a.dat", "a.txt", "a.tsv"])
@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        NUMBERED,
        NUMBERED.replace("\t", " ").rstrip(),
        f"# a comment\n{PLAIN}",
        f"-DOCSTART- O\n{PLAIN}",
    ],
)
def test_layouts_read_alike(put, gist, name, content):
    (doc,) = dk.read(put(name, content))
    assert (doc.id, doc.text) == ("a", "Plant trees # shade")
    assert gist(doc) == (["Plant trees", "shade"], [(1, 0, "Support")])
    assert (doc.units[0].label, doc.units[0].attributes) == ("Claim", {"Stance": "For"})


def test_blank_lines_end_documents_unless_the_file_marks_them(put):
    assert [doc.id for doc in dk.read(put("a.conll", f"{PLAIN}\n \n{PLAIN}"))] == ["a-1", "a-2"]
    docs = dk.read(put("a.conll", "one O\n\ntwo O\n-DOCSTART- O\nthree O\n# newdoc id = last\nfour O"))
    assert [(doc.id, doc.text) for doc in docs] == [("a-1", "one\ntwo"), ("a-2", "three"), ("last", "four")]


def test_a_unit_may_begin_with_i(put, gist):
    with pytest.warns(FormatWarning, match="line 2: 'I-Claim' continues no unit"):
        (doc,) = dk.read(put("a.conll", "so O\nwe I-Claim\nwin I-Claim\nnow I-Premise"))
    assert gist(doc) == (["we win", "now"], [])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("word", "not a token and a tag"),
        ("word Claim", "not a token and a tag"),
        ("word B-Premise:5:Support", "needs a unit 8"),
        ("word B-Premise:-5:Support", "needs a unit -2"),
        ("word B-Premise:-1", "has no label"),
        ("word B-Premise:x:Support", "cannot read the tag"),
    ],
)
def test_a_broken_line_is_named(put, line, message):
    with pytest.raises(dk.InputError, match=rf"a\.conll, line 5: .*{message}"):
        dk.read(put("a.conll", PLAIN + line))


def test_tokens_must_follow_the_stored_text(put):
    with pytest.raises(dk.InputError, match="line 3: 'trees' is not next"):
        dk.read(put("a.conll", '# document = {"text": "Plant shade"}\n' + PLAIN))


def test_prose_is_not_taken_for_conll(put):
    text = "We chose plan B\nand it went well.\n"
    assert dk.read(put("a.txt", text)) == [dk.Document("a", text)]
