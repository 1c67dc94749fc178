"""The notebooks, in real kernels. The whole demo runs in test_installation.py, from the wheel."""

import subprocess
import sys

import nbformat
import pytest

import dmon_kit as dk
from dmon_kit.reproduce import NOTEBOOKS

ALL = sorted(NOTEBOOKS.glob("*.ipynb"))


def papermill(notebook, folder, **parameters):
    given = [word for name, value in parameters.items() for word in ("-p", name, str(value))]
    command = [sys.executable, "-m", "papermill", NOTEBOOKS / f"{notebook}.ipynb", "out.ipynb", *given]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("path", ALL, ids=lambda path: path.stem)
def test_a_notebook_checks_all_its_parameters_and_stores_no_corpus_text(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert cells[0].metadata.tags == ["parameters"]
    declared = {}
    exec(cells[0].source, {}, declared)
    assert declared["profile"] == "demo"
    assert all(f"{name}={name}" in cells[1].source for name in declared)
    # Only the tour is stored with its pictures, and it reads nothing but the sample.
    pictures = sum("image/png" in output.get("data", {}) for cell in cells for output in cell.outputs)
    assert pictures >= 8 if path.stem == "00_tour" else not any(cell.outputs for cell in cells)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"encodr": "pair"}, "Unknown parameter 'encodr'. Did you mean 'encoder'?"),
        ({"corpus": "abstract"}, "Did you mean 'abstrct'? Choose from: all, sample, abstrct"),
    ],
)
def test_a_misspelt_parameter_stops_plain_papermill(tmp_path, results, parameters, message):
    done = papermill("02_train", tmp_path, **parameters)
    assert done.returncode != 0
    assert message in done.stderr
    assert not results.exists()


@pytest.mark.slow
@pytest.mark.parametrize("corpus", ["cdcp", "scidtb"])
def test_the_papers_model_trains_a_few_steps_on_a_real_corpus(real_corpus, tmp_path, results, corpus):
    real_corpus(corpus)
    done = papermill("02_train", tmp_path, profile="cpu", corpus=corpus, encoder="pair", limit=2, epochs=1)
    assert done.returncode == 0, done.stderr
    assert len(list(results.glob(f"cpu/runs/{corpus}-dmon-*.json"))) == 1
    assert len(list(results.glob("cpu/figures/*.png"))) == 2


@pytest.mark.slow
def test_the_paper_profile_runs_with_a_stand_in_backbone(sample, tiny_backbone, tmp_path, results):
    dk.write([doc for doc in sample.splits["train"] if len(doc.units) < 6][:10], tmp_path / "few.jsonl")
    notebooks = ["03", "04", "05", "06", "11"]
    options = [
        "--profile=paper",
        "--corpus=few.jsonl",
        "--seeds=2",
        "--set=epochs=1",
        f"--set=backbone={tiny_backbone}",
    ]
    command = [sys.executable, "-m", "dmon_kit", "reproduce", *notebooks, *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    table = (results / "paper/tables/table4_few.md").read_text()
    assert "DMON (pair encoder)" in table
    assert "not run" not in table
    assert "| The towers help | not decided |" in (results / "paper/REPORT_few.md").read_text()
