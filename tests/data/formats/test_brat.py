import pytest

import dmon_kit as dk
from dmon_kit.data.formats import FormatWarning

TEXT = "Plant trees.\nThey cool cafés, but roots lift paving."
ANN = (
    "R2\tattack Arg1:T1 Arg2:T7\t\nT1\tPremise 34 51\troots lift paving\nT7\tClaim 0 12\tPlant trees.\n"
    "T3\tPremise 13 28\tThey cool cafés\nR1\tsupport Arg2:T7 Arg1:T3\n"
)


@pytest.fixture
def read(put):
    def read(ann, text=TEXT):
        put("trees.txt", text)
        return dk.read(put("trees.ann", ann))[0]

    return read


def test_lines_come_in_any_order(read, trees):
    assert read(ANN) == trees
    assert read(ANN.replace("\t", "  ").replace("\n", "\r\n")) == trees


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        ("\ufeffOne.\nTwo.", 0, 5),  # the mark does not count
        ("\ufeffOne.\nTwo.", 1, 6),  # it does
        ("One.\r\nTwo.", 0, 5),  # a line end is one character
        ("One.\r\nTwo.", 0, 6),  # it is two
        ("\ufeffOne.\r\n\r\nTwo.", 1, 7),
        ("One.\nTwo.", 0, 6),  # annotated before version control changed the line ends
        ("One.\U0001f333Two.", 0, 5),
        ("One.\U0001f333Two.", 0, 6),  # counted in JavaScript
    ],
)
def test_the_quoted_text_tells_how_offsets_count(read, text, first, second):
    doc = read(f"T1\tClaim {first} {first + 4}\tOne.\nT2\tClaim {second} {second + 4}\tTwo.\n", text)
    assert doc.text == text.removeprefix("\ufeff")
    assert [unit.text for unit in doc.units] == ["One.", "Two."]


def test_accents_may_have_been_decomposed(read):
    doc = read(ANN, TEXT.replace("é", "e\u0301"))
    assert [unit.text for unit in doc.units] == ["Plant trees.", "They cool cafe\u0301s", "roots lift paving"]


def test_fragments_become_one_unit(read):
    assert read("T1\tClaim 6 12;13 17\ttrees. They").units[0].text == "trees.\nThey"
    with pytest.warns(FormatWarning, match="line 1: T1 is in fragments"):
        assert read("T1\tClaim 0 5;13 17\tPlant They").units[0].text == "Plant trees.\nThey"


def test_attributes_and_notes_stay_with_their_unit(read):
    doc = read("A1\tStance T7 For\nM1\tNegation T7\n#1\tAnnotatorNotes T7\tnot sure\n" + ANN)
    assert doc.units[0].attributes == {"Stance": "For", "Negation": True, "note": "not sure"}


@pytest.mark.parametrize(
    "line",
    [
        "E1\tClaim:T7 Theme:T1",
        "N1\tReference T7 Wiki:1\tTree",
        "*\tEquiv T1 T3",
        "A1\tSure R1",
        "T9\tClaim 5 5\t",
        "R9\tsupport Arg1:T1 Arg2:T7",
        ANN.split("\n")[0],
    ],
)
def test_what_is_left_out_is_named(read, trees, line):
    with pytest.warns(FormatWarning, match=r"trees\.ann, line 6: "):
        assert read(ANN + line) == trees


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("T9\tClaim\tPlant", "Write it like: T1"),
        ("T9\tClaim 0 5\tOther", "quotes 'Other', but the text at 0 5 is 'Plant'"),
        ("T9\tClaim 95 99\t", "empty or outside"),
        ("T7\tClaim 0 5\tPlant", "given twice"),
        ("R9\tsupport Arg1:T1 Arg2:T8", "needs a unit 'T8'"),
        ("A1\tStance T8 For", "no T line"),
    ],
)
def test_a_broken_line_is_named(read, line, message):
    with pytest.raises(dk.InputError, match=rf"trees\.ann, line 6: .*{message}"):
        read(ANN + line)


def test_an_empty_annotation_is_a_text_without_units(read):
    assert read("") == dk.Document("trees", TEXT)


def test_an_annotation_needs_its_text(put):
    with pytest.raises(dk.InputError, match=r"Put lone\.txt beside it"):
        dk.read(put("lone.ann", ANN))
