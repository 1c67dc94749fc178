import csv
import io

import openpyxl
import pytest

import dmon_kit as dk
from dmon_kit.data.formats import FormatWarning

HEADER = "document,unit,text,target,label\n"
TYPED = HEADER + 'a,1,Plant trees.,,\na,2,"They cool, cheaply.",1,support\na,3,Roots lift paving.,1,attack\n'
ROWS = list(csv.reader(io.StringIO(TYPED)))
GIST = (["Plant trees.", "They cool, cheaply.", "Roots lift paving."], [(1, 0, "support"), (2, 0, "attack")])


def saved(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def workbook(path, sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SPELLINGS = {
    "as typed": TYPED,
    "semicolons": "sep=;\n" + saved(ROWS, delimiter=";"),
    "tabs": saved(ROWS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "other order": saved(row[::-1] for row in ROWS),
    "other names": TYPED.replace(HEADER, "Doc ID, UNIT ,Text,Parent,Relation\n"),
    "title": "My texts\n\n" + TYPED,
    "blank rows": TYPED.replace("\n", "\n,,,,\n \n"),
    "padding": saved(["", *row, ""] for row in ROWS),
    "spaces": TYPED.replace("a,2,", " a , 2 , ").replace(",support", " , support "),
    "floats": TYPED.replace("1,", "1.0,").replace("a,2", "a,2.00"),
    "exponents": TYPED.replace("a,1", "a,1.00E+00"),
    "merged cells": TYPED.replace("a,2", ",2").replace("a,3", ",3"),
    "named units": TYPED.replace("a,1", "a,Main claim").replace(",1,", ",main claim,"),
    "dashes": TYPED.replace(".,,", ".,-,none"),
    "root is 0": TYPED.replace(".,,", ".,0,"),
    "header again": TYPED.replace("a,3", HEADER + "a,3"),
}


@pytest.mark.filterwarnings("error::dmon_kit.data.formats.FormatWarning")
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_sheet_reads_however_it_was_typed(put, gist, spelling):
    (doc,) = dk.read(put("sheet.csv", SPELLINGS[spelling]))
    assert (doc.id, doc.text, gist(doc)) == ("a", " ".join(GIST[0]), GIST)


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        ('a,4,More.,"1, 2",support', ["support", "support"]),
        ("a,4,More.,1 and 2,support", ["support", "support"]),
        ("a,4,More.,1 2,support;attack", ["support", "attack"]),
        ("a,4,More.,1,support\na,4,More.,2,attack", ["support", "attack"]),
        ("a,4,,1,support\nb,1,Other.,,\na,4,More.,2,attack", ["support", "attack"]),
        ("a,4,More.,1,support\n,,,2,attack", ["support", "attack"]),
    ],
)
def test_a_unit_may_have_several_targets(put, gist, rows, labels):
    units, links = gist(dk.read(put("sheet.csv", TYPED + rows))[0])
    assert (units[3:], links[2:]) == (["More."], [(3, 0, labels[0]), (3, 1, labels[1])])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,4,More.,9,support", "needs a unit '9'"),
        ("a,4,More.,4,support", "itself"),
        ("a,4,More.,1,", "has no label"),
        ("a,4,More.,,support", "has no target"),
        ("a,4,More.,1 2 3,support;attack", "3 targets and 2 labels"),
        ("a,4,,1,support", "has no text"),
        ("a,,More.,1,support", "has no unit"),
        ("a,3,More.,,", "another text on line 4"),
        ("a,4,More, and more.,1,support", "beyond the last column"),
        ('a,4,"More.,1,support\na,5,Last.,,', "quotation mark"),
        ("A,4,More.,,", "differ only in case"),
        ("Total,,,,", "has no unit"),
    ],
)
def test_a_broken_row_is_named(put, row, message):
    with pytest.raises(dk.InputError, match=rf"sheet\.csv, line 5: .*{message}"):
        dk.read(put("sheet.csv", TYPED + row))


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("", "has no header"),
        ("document,unit,words,target,label\n", "line 1: has no column 'text'"),
        ("document,unit,text,target,Target\n", "line 1: two columns are named 'target'"),
        ("document,unit,text,target,label,Target 2\n", "line 1: the column 'Target 2' is nearly 'target'"),
        ("document,unit,text,tagret,label\n", "line 1: .*'tagret'.*'target'"),
    ],
)
def test_a_broken_header_is_named(put, header, message):
    with pytest.raises(dk.InputError, match=message):
        dk.read(put("sheet.csv", TYPED.replace(HEADER, header)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (".,,", ".,,claim", "'claim' has no target, and was read as the unit's type"),
        ("a,2", "a,7", "the rows' order counts"),
        ("document", "essay", "read as one document"),
    ],
)
def test_a_judgement_is_noted(put, gist, old, new, message):
    with pytest.warns(FormatWarning, match=message):
        assert gist(dk.read(put("sheet.csv", TYPED.replace(old, new)))[0]) == GIST


def test_other_columns_and_unlabelled_links(put):
    (doc,) = dk.read(
        put("a.tsv", 'doc\tunit\ttext\ttarget\ttype\tTopic\na\tx\t"So" it is\t\tclaim\tparks\na\ty\tYes\tx')
    )
    assert doc.units[0] == dk.Unit(0, 10, '"So" it is', "claim", {"Topic": "parks"})
    assert doc.links == [dk.Link(1, 0, "related")]


def test_units_are_found_in_the_whole_text_when_offsets_have_shifted(tmp_path, put, trees, gist):
    dk.write([trees], tmp_path / "a.csv")
    (doc,) = dk.read(put("b.csv", (tmp_path / "a.csv").read_bytes().replace(b".\n", b".\r\n")))
    assert (doc.text, gist(doc)) == (trees.text.replace("\n", "\r\n"), gist(trees))


def test_a_data_frame_reads_back(tmp_path, trees, gist):
    trees.to_pandas().to_csv(tmp_path / "a.csv")
    assert gist(dk.read(tmp_path / "a.csv")[0]) == gist(trees)


def test_excel(tmp_path, gist):
    rows = [
        ["Title"],
        [],
        *([float(cell) if cell.isdigit() else cell or None for cell in row] for row in ROWS),
    ]
    with pytest.warns(FormatWarning, match="sheet 'Notes' has no header"):
        (doc,) = dk.read(workbook(tmp_path / "a.xlsx", {"Notes": [["Read me"]], "Data": rows}))
    assert gist(doc) == GIST
    with pytest.raises(dk.InputError, match=r"a\.xlsx, sheet 'Data', line 7: "):
        dk.read(workbook(tmp_path / "a.xlsx", {"Data": [*rows, ["a", 4, "More.", 9, "support"]]}))


def test_sheets_may_name_splits(tmp_path):
    other = [ROWS[0], ["b", 1, "Other."]]
    docs = dk.read(workbook(tmp_path / "a.xlsx", {"Train": ROWS, "Test": other}))
    assert [doc.attributes for doc in docs] == [{"split": "train"}, {"split": "test"}]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "'=1", " =1"])
def test_an_exported_cell_is_never_a_formula(tmp_path, text):
    units = [dk.Unit(0, len(text), text, text.strip())] * 2
    doc = dk.Document(text.strip(), text, units, [dk.Link(0, 1, text.strip())])
    dk.write([doc], tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as stream:
        assert not [cell for row in csv.reader(stream) for cell in row if cell.startswith(tuple("=+-@\t "))]
    assert dk.read(tmp_path / "a.csv") == [doc]
