import errno
import io
import json
import re
import subprocess
import sys
import warnings
from pathlib import Path

import nbformat
import pytest
import torch

import dmon_kit as dk
from dmon_kit import cli
from dmon_kit.cli import check
from dmon_kit.cli.notebook_files import NOTEBOOKS
from dmon_kit.dmon.predictor import RelationModel
from dmon_kit.training.backbone import int8


@pytest.fixture
def dmon(monkeypatch, capsys, tmp_path):
    """Run the command in an empty folder; return its exit status or error message, and what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)  # the command sets its own

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["dmon", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, capsys.readouterr().out

    return run


@pytest.fixture
def texts(tmp_path, tiny_run):
    tiny_run.model.save(tmp_path / "model")
    (tmp_path / "texts").mkdir()
    for name in ("a", "b"):
        (tmp_path / f"texts/{name}.txt").write_text("Open the library later. Many people work until six.")
    return tmp_path / "texts"


def test_from_a_spreadsheet_to_brat(dmon, sample, tiny, texts, tmp_path):
    dk.write(sample.splits["train"][:20], tmp_path / "mine.csv")
    status, printed = dmon("inspect", "mine.csv")
    assert (status, "documents  20" in printed) == (0, True)
    status, printed = dmon("train", "mine.csv", "-o", "own", *(f"--set={k}={v}" for k, v in tiny.items()))
    assert (status, "test: macro_f1" in printed) == (0, True)
    assert dmon("predict", "texts", "-m", "own", "-o", "out.jsonl")[0] == 0
    assert dmon("convert", "out.jsonl", "out")[0] == 0
    assert [(doc.id, len(doc.units)) for doc in dk.read("out")] == [("a", 2), ("b", 2)]


def test_every_command_is_told_how_to_read(dmon, texts, tmp_path):
    rows = [f"d{n},1,Go {n}.,\nd{n},2,Now.,1\n" for n in range(4)]
    (tmp_path / "mine.tab").write_text("doc,nr,satz,head\n" + "".join(rows))
    how = ["--input-format", "csv", "--columns", "unit=nr,text=satz", "--columns", "target=head"]
    assert "Read as table" in dmon("inspect", "mine.tab", "--format", *how[1:])[1]
    assert dmon("train", "mine.tab", "--system", "always-none", *how)[0] == 0
    assert dmon("predict", "mine.tab", "-m", "model", "-o", "a", "--format", "label-studio", *how)[0] == 0
    assert dmon("convert", "mine.tab", "b", "--format", "doccano", *how)[0] == 0
    assert (dk.inspect("a").formats, dk.inspect("b").formats) == ({"Label Studio": 4}, {"doccano": 4})
    assert "NAME=HEADER" in dmon("inspect", "mine.tab", "--columns", "satz")[0]


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("data/gold.csv", "data/gold.csv"),
        ("data/gold.csv", "data/../link.csv"),
        ("link.csv", "data/gold.csv"),
        ("data", "data/more.jsonl"),
        ("data", "outside.jsonl"),
        ("export/a.ann", "export"),
        ("export/a.ann", "export/a.txt"),
        ("export", "export"),
    ],
)
@pytest.mark.parametrize("command", ["predict", "convert"])
def test_an_input_is_never_the_output(dmon, tmp_path, command, source, output):
    for name in ("data/gold.csv", "outside.jsonl", "export"):
        dk.write(dk.Document("a", "Go.", [dk.Unit(0, 3, "Go.")]), name)
    (tmp_path / "link.csv").symlink_to("data/gold.csv")
    (tmp_path / "data/inside.jsonl").symlink_to("../outside.jsonl")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    status, _ = dmon(command, source, *(["-o"] if command == "predict" else []), output, "--overwrite")
    assert "would replace the input" in status
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_every_command_takes_an_encoding(dmon, tmp_path):
    rows = "".join(f"d{n},1,Café {n}.,\nd{n},2,Now.,1\n" for n in range(4))
    (tmp_path / "a.csv").write_text(f"document,unit,text,target\n{rows}", "cp850")
    commands = [["inspect"], ["convert", "b.jsonl"], ["train", "--system", "always-none"]]
    for name, *rest in commands:
        assert dmon(name, "a.csv", *rest)[0] != 0
        assert dmon(name, "a.csv", *rest, "--encoding", "cp850")[0] == 0
    assert dk.read("b.jsonl")[0].text == "Café 0. Now."


@pytest.mark.parametrize(
    ("name", "ids"), [("comments.csv", ["1", "2", "3"]), ("half-annotated.json", ["1", "2"])]
)
def test_predict_answers_every_text(dmon, texts, name, ids):
    path = Path(__file__).parents[1] / "data/formats/cases" / name
    assert dmon("predict", path, "-m", "model", "-o", "out.jsonl")[0] == 0
    assert [doc.id for doc in dk.read("out.jsonl") if doc.units] == ids
    assert len(dk.read("out.jsonl")[-1].units) == 2


def test_score_takes_a_table_of_links(dmon, sample, tmp_path):
    rows = [f"{doc.id},{k.source},{k.target},{k.label}\n" for doc in sample.splits["dev"] for k in doc.links]
    (tmp_path / "mine.csv").write_text("document,source,target,label\n" + "".join(rows))
    dk.write(sample.splits["dev"], "gold.jsonl")
    for gold in (["sample", "--split", "dev"], ["gold.jsonl"]):
        assert "link_recall 100.0" in dmon("score", *gold, "mine.csv")[1]
    assert "mine.csv, line 2: the document" in dmon("score", "sample", "mine.csv")[0]


def test_a_label_is_printed_in_any_terminal(dmon, tmp_path, monkeypatch):
    dk.write(dk.Document("a", "Go.", [dk.Unit(0, 3, "Go.", "\u652f")]), "a.jsonl")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert dmon("inspect", "a.jsonl")[0] == 0
    assert rb"\u652f: 1" in sys.stdout.buffer.getvalue()


def test_predict_keeps_the_units_that_documents_have(dmon, sample, texts, tiny_run):
    docs = sample.splits["test"]
    dk.write([docs[0], dk.Document("raw", "One claim. One reason."), *docs[1:]], "in.jsonl")
    assert dmon("predict", "in.jsonl", "-m", "model", "-o", "out.jsonl")[0] == 0
    first, raw, *rest = dk.read("out.jsonl")
    assert [unit.text for unit in raw.units] == ["One claim.", "One reason."]
    assert dk.score(docs, [first, *rest]) == tiny_run.metrics["test"]


@pytest.mark.skipif(not int8.available(torch.device("cpu")), reason="needs an x86 processor")
def test_predict_in_int8_writes_what_the_int8_model_gives(dmon, sample, texts):
    model = dk.load("model")
    model.settings = model.settings.model_copy(update={"decoding": "structured"})
    model.threshold = 0.0  # so that there are links, whose confidences show the rounding
    model.save("model", overwrite=True)
    docs = sample.splits["test"]
    dk.write(docs, "in.jsonl")
    assert dmon("predict", "in.jsonl", "-m", "model", "-o", "out.jsonl", "--int8")[0] == 0
    rounded, exact = (list(dk.load("model", int8=on).predict_many(docs)) for on in (True, False))
    found = [[link.confidence for doc in each for link in doc.links] for each in (rounded, exact)]
    assert [link.confidence for doc in dk.read("out.jsonl") for link in doc.links] == found[0] != found[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "sample", "-o", "model"], "model exists"),
        (["train", "sample", "--set", "epochs"], "Write NAME=VALUE"),
        (["train", "sample", "--set", "epoch=2"], "Did you mean 'epochs'"),
        (["train", "texts"], "texts"),
        (["predict", "texts", "-m", "texts", "-o", "out"], "not a saved model"),
        (["predict", "texts", "-m", "model", "-o", "texts"], "the input"),
        (["convert", "nowhere", "out"], "nowhere"),
        (["reproduce", "42"], "Unknown notebook '42'"),
        (["reproduce", "--profile", "gpu"], "Choose from: demo, cpu, paper"),
    ],
)
def test_bad_input_ends_in_a_message_and_writes_nothing(dmon, texts, tmp_path, arguments, message):
    status, _ = dmon(*arguments)
    assert status.startswith("Error: ")
    assert message in status
    assert not (tmp_path / "out").exists()
    assert not list(tmp_path.glob("results/*/runs/*"))


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_an_interrupted_export_leaves_the_earlier_one(dmon, texts, tmp_path, monkeypatch, fault):
    (tmp_path / "out.jsonl").write_text("earlier")
    predict = RelationModel.predict

    def fail_on_the_second(model, doc):
        if doc.id == "b":
            raise fault
        return predict(model, doc)

    monkeypatch.setattr(RelationModel, "predict", fail_on_the_second)
    assert dmon("predict", "texts", "-m", "model", "-o", "out.jsonl", "--overwrite")[0]
    assert (tmp_path / "out.jsonl").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "out.jsonl", "texts"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file sizes")
def test_a_full_disk_leaves_no_half_written_model_or_record(tiny_run, tmp_path):
    import resource

    model, before = tiny_run.model, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, before[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            model.save(tmp_path / "model")
        with pytest.raises(OSError, match="too large"):
            tiny_run.record.write(tmp_path / "record.json")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert list(tmp_path.iterdir()) == []


def test_a_dry_run_lists_and_estimates_without_training(dmon, tiny, results):
    dk.train("sample", "demo", system="dmon", **tiny)
    status, printed = dmon("reproduce", "05", "--dry-run", *(f"--set={k}={v}" for k, v in tiny.items()))
    assert status == 0
    (done,) = re.findall(r"sample, DMON \(unit encoder\), (.*), seed 0: done", printed)
    assert not re.search("window|full tensor", done)  # only the usual window, 13, goes unnamed
    assert "1 runs done, 4 missing.\nJudging by like records, 4 of them take" in printed
    assert len(list(results.glob("demo/runs/*"))) == 1


def test_a_dry_run_reads_the_users_copy_and_changes_nothing_on_disk(dmon, tmp_path):
    notebook = nbformat.read(NOTEBOOKS / "05_window_size.ipynb", 4)
    notebook.cells[1].source += "\nwindows = [2, 4]\nopen('written.txt', 'w').write('by a cell')"
    notebook.cells.append(
        nbformat.v4.new_code_cell("windows.remove(2)\nstudy.sweep('biaffine', width=windows)")
    )
    (tmp_path / "notebooks").mkdir()
    nbformat.write(notebook, tmp_path / "notebooks/05_window_size.ipynb")
    before = set(tmp_path.rglob("*"))
    printed = dmon("reproduce", "05", "--dry-run", "--results", "fresh")[1]
    assert re.findall(r"window \d", printed) == ["window 2", "window 4"]
    assert re.search("Not counted.*biaffine", printed)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.slow
def test_what_a_later_cell_lacks_stops_a_notebook_before_its_first_run(dmon, tmp_path, results):
    notebook = nbformat.read(NOTEBOOKS / "05_window_size.ipynb", 4)
    notebook.cells.append(
        nbformat.v4.new_code_cell("study.sweep('bilstm', embedding='glove', glove='no.txt')")
    )
    nbformat.write(notebook, tmp_path / "mine.ipynb")
    assert "There is no GloVe file" in dmon("reproduce", "mine.ipynb")[0]
    assert not list(results.rglob("*.json"))


def test_a_dry_run_gives_no_two_runs_one_name(dmon):
    printed = dmon("reproduce", "05", "--profile", "cpu", "--dry-run")[1]
    names = [line.rpartition(":")[0] for line in printed.splitlines() if line.startswith("  ")]
    assert len(set(names)) == len(names)
    assert "  cdcp, DMON (pair encoder), epochs 3, window 5, seed 0" in names


def test_lab_brings_the_notebooks_along(dmon, tmp_path):
    assert dmon("lab", "--version")[0] == 0
    assert json.loads((tmp_path / "notebooks/00_tour.ipynb").read_text("utf-8"))["cells"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("name", ["out.jsonl", "out"])
def test_a_killed_export_leaves_the_earlier_one(tmp_path, name):
    dk.write([dk.Document("earlier", "An earlier export.")], tmp_path / name)
    code = (
        "import os, sys, dmon_kit as dk\n"
        "def docs():\n"
        "    yield from dk.load_corpus('sample').splits['train']\n"
        "    os.kill(os.getpid(), 9)\n"
        "dk.write(docs(), sys.argv[1], overwrite=True)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path / name]).returncode == -9
    assert [doc.id for doc in dk.read(tmp_path / name)] == ["earlier"]


def test_predict_needs_no_model_and_prints_or_writes_a_page(dmon, tmp_path):
    (tmp_path / "bus.txt").write_text("The council should keep the bus. Nurses depend on it\nto get home.")
    status, printed = dmon("predict", "bus.txt")
    assert (status, re.sub(r" \(\d\.\d\d\)", "", printed).splitlines()) == (
        0,
        [
            "bus",
            "  0. claim: The council should keep the bus.",
            "  1. premise: Nurses depend on it to get home.",
            "       -> 0 support",
        ],
    )
    assert (
        dmon("predict", "bus.txt", "-o", "bus.html")[0]
        == dmon("predict", "bus.txt", "-o", "bus.jsonl")[0]
        == 0
    )
    assert "<svg" in (tmp_path / "bus.html").read_text("utf-8")
    assert dk.read(tmp_path / "bus.jsonl")[0].units == dk.mine((tmp_path / "bus.txt").read_text()).units


def test_too_long_a_document_stops_predict_before_any_work(dmon, texts, sample, tmp_path, monkeypatch):
    long = dk.Document("long", "a " * 501, [dk.Unit(2 * k, 2 * k + 1, "a") for k in range(501)])
    dk.write([*sample.splits["train"], long], tmp_path / "many.jsonl")
    monkeypatch.delattr(RelationModel, "predict_many")
    assert "'long' has 501 units" in dmon("predict", "many.jsonl", "-m", "model", "-o", "out.jsonl")[0]


def test_check_exits_with_1_if_anything_fails(dmon, tiny_backbone, monkeypatch):
    monkeypatch.setattr(check, "KINDS", {})
    status, printed = dmon("check", "--device", "cpu", "--backbone", tiny_backbone)
    assert (status, printed) == (0, "passed  recomputed activations on cpu: differences: gradient 0\n")
    monkeypatch.setattr(check, "TOLERANCE", -1)
    assert dmon("check", "--device", "cpu", "--backbone", tiny_backbone)[0] == 1
