"""What all formats share: encodings, folders and zips, labels, limits and inspection."""

import subprocess
import sys
import zipfile

import pytest

import dmon_kit as dk
from dmon_kit.data.formats import FormatWarning, inspect, iter_documents, limits
from dmon_kit.data.formats.writing import WRITERS

FORMATS = [format for format in WRITERS if format != "units"]
SHEET = "document,unit,text,target,label\na,1,One.,,\n"


@pytest.mark.filterwarnings("ignore:.*cannot hold")
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_read_alike(tmp_path, trees, gist, format, encoding, newline):
    dk.write([trees], tmp_path / "out", format)
    for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        file.write_text(file.read_text(encoding="utf-8-sig"), encoding=encoding, newline=newline)
    (doc,) = dk.read(tmp_path / "out", encoding="cp1252" if encoding == "cp1252" else None)
    assert gist(doc) == gist(trees)
    assert format == "aif" or doc.text.splitlines() == trees.text.splitlines()


def test_plain_text_is_kept_exactly(put):
    text = " One.\r\n\r\n\u200bTwo \U0001f333\n"
    assert dk.read(put("my.essay.TXT", "\ufeff" + text)) == [dk.Document("my", text)]


def test_a_byte_order_mark_outranks_the_given_encoding(put):
    for encoding in ("utf-8-sig", "utf-16", "utf-32"):
        assert dk.read(put("a.txt", "café".encode(encoding)), encoding="cp1252")[0].text == "café"
    with pytest.raises(dk.InputError, match="Unknown encoding 'ansi-ish'"):
        dk.read(put("a.txt", "A"), encoding="ansi-ish")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "Some words".encode("utf-16-le"), "Save it as UTF-8"),
        ("a.txt", b"\x81\x8d", "Save it as UTF-8"),
        ("a.txt", b"\xef\xbb\xbfcaf\xe9", "Save it as UTF-8"),
        ("a.pdf", b"%PDF", "not of a kind that the kit reads"),
        ("a.zip", b"PK", "cannot be read"),
        ("a.xlsx", b"PK", "not a readable workbook"),
        ("a.jsonl", b"", "holds no documents"),
    ],
)
def test_an_unusable_file_is_named(put, name, content, message):
    with pytest.raises(dk.InputError, match=f"{name}(, line 1)?: .*{message}"):
        dk.read(put(name, content))


def test_a_missing_or_empty_folder_is_named(tmp_path):
    with pytest.raises(dk.InputError, match="typo: does not exist"):
        dk.read(tmp_path / "typo")
    with pytest.raises(dk.InputError, match="holds no documents"):
        dk.read(tmp_path)


@pytest.mark.filterwarnings("error::dmon_kit.data.formats.FormatWarning")
def test_clutter_is_passed_over_in_folders_and_nested_zips(put, zipped, tmp_path):
    files = {"b.txt": "B", "x/a.txt": "A", "README.txt": "Hello"}
    files |= dict.fromkeys(
        ["__MACOSX/b.txt", "x/._a.txt", ".DS_Store", "~$sheet.xlsx", ".git/c.txt"], "\0" * 9
    )
    for name, content in files.items():
        put(f"folder/{name}", content)
    (tmp_path / "folder/x/loop").symlink_to(tmp_path / "folder")
    expected = [dk.Document("b", "B"), dk.Document("a", "A")]
    assert dk.read(tmp_path / "folder") == expected
    assert dk.read(put("outer.zip", zipped({"inner.zip": zipped(files)}))) == expected


def test_other_files_in_a_folder_are_noted(put, tmp_path):
    for name in ("a.txt", "x/a.txt", "b.pdf", "c.pdf", "scores.csv", "settings.json"):
        put(name, "{}")
    with pytest.warns(FormatWarning) as caught:
        assert len(dk.read(tmp_path)) == 2
    for note in ("id 'a' is also used", "like 1 more", "scores.csv: was passed", "settings.json: was passed"):
        assert note in str(caught[0].message)


def test_labels_take_their_most_common_spelling(put):
    path = put(
        "a.csv", SHEET + "a,2,Two.,1,SUPPORT\na,3,Three.,1,Support\na,4,Four.,1,Support\na,5,Five.,1,support."
    )
    with pytest.warns(FormatWarning, match="'SUPPORT' was read as 'Support'"):
        assert {link.label for link in dk.read(path)[0].links} == {"Support"}


def test_documents_come_one_at_a_time(put):
    docs = iter_documents(put("a.jsonl", '{"id": "a", "text": "One."}\nbroken'))
    assert next(docs).id == "a"
    with pytest.raises(dk.InputError, match="line 2"):
        next(docs)


def test_inspection_lists_every_problem_once(put, tmp_path):
    put("a.csv", SHEET + "a,2,Two.,9,support\na,3,Three.,1,support\na,4,Four.,4,support")
    put("b.txt", "One. Two.")
    put("b.ann", "T1\tClaim 0 4\tUno.\nT2\tClaim 5 9\tTwo.\nR1\tsupport Arg1:T1 Arg2:T2\nE1\tx\n\x1b[2J")
    put("c.zip", "cut off")
    found = inspect(tmp_path)
    places = sorted(error.removeprefix(f"{tmp_path}/").split(":")[0] for error in found.errors)
    assert places == ["a.csv, line 3", "a.csv, line 5", "b.ann, line 1", "b.ann, line 5", "c.zip"]
    assert (found.ok, found.documents, found.units, found.link_labels) == (False, 2, 5, {"support": 1})
    assert all(problem in str(found) for problem in found.errors + found.notes) and len(found.notes) == 1
    assert "\x1b" not in str(found)


def test_inspection_of_a_sound_file(put):
    found = inspect(put("a.csv", SHEET))
    assert found.ok and "documents  1 (table: 1)" in str(found) and "No problems" in str(found)


def test_a_zip_cannot_reach_outside_itself(put, zipped, tmp_path):
    path = put("in/a.zip", zipped({"../out.txt": "x"}))
    with pytest.raises(dk.InputError, match="points outside the zip"):
        dk.read(path)
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


def test_limits_on_nesting_and_on_a_document(put, zipped):
    nested = zipped({"a.txt": "A"})
    for _ in range(limits.ZIP_DEPTH):
        assert dk.read(put("deep.zip", nested))
        nested = zipped({"inner.zip": nested})
    for path, message in [
        (put("deep.zip", nested), "3 nested zips"),
        (put("bzip.zip", zipped({"a.txt": "A"}, zipfile.ZIP_BZIP2)), "another method"),
        (put("d/" * 40 + "a.txt", "A").parents[39], "32 nested folders"),
        (put("many.conll", "x B\n" * (limits.UNITS + 1)), "5,001 units, over the limit of 5,000"),
        (put("long.txt", "x" * (limits.CHARACTERS + 1)), "limit of 5,000,000 characters"),
    ]:
        with pytest.raises(dk.InputError, match=message):
            dk.read(path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files and a cap on memory")
def test_huge_files_are_refused_under_a_memory_cap(tmp_path):
    with (tmp_path / "huge.jsonl").open("wb") as stream:
        stream.truncate(2**33)
    for name, size in (("huge.zip", limits.UNPACKED_BYTES + 1), ("huge.xlsx", limits.FILE_BYTES + 1)):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("a.txt", "A")
            archive.filelist[0].file_size = size  # what the zip declares
    script = (
        "import openpyxl, resource, sys; from dmon_kit.data.formats import inspect\n"
        "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        "resource.setrlimit(resource.RLIMIT_AS, (used + 2**26,) * 2); print(inspect(sys.argv[1]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True
    )
    assert done.stdout.count("over the limit") == 3
