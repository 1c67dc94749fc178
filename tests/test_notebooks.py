"""The notebooks, in real kernels. The whole demo runs in test_installation.py, from the wheel."""

import json
import re
import subprocess
import sys

import pandas as pd
import pytest

import dmon_kit as dk
from dmon_kit.cli.notebook_files import NOTEBOOKS, code_cells

ALL = sorted(NOTEBOOKS.glob("*.ipynb"))


def papermill(notebook, folder, *options, **parameters):
    given = [word for name, value in parameters.items() for word in ("-p", name, str(value))]
    command = [
        sys.executable,
        "-m",
        "papermill",
        NOTEBOOKS / f"{notebook}.ipynb",
        "out.ipynb",
        *given,
        *options,
    ]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("path", ALL, ids=lambda path: path.stem)
def test_a_notebook_uses_all_its_parameters_and_no_private_name(path):
    parameters, *cells = code_cells(path)
    assert parameters.metadata.tags == ["parameters"]
    declared, code = {}, "\n".join(cell.source for cell in cells)
    exec(parameters.source, {}, declared)
    assert declared["profile"] == "demo"
    assert "dk.Study.from_parameters(globals())" in cells[0].source
    assert all(name in dk.Study.model_fields or re.search(rf"\b{name}\b", code) for name in declared)
    assert "from dmon_kit" not in code or path.stem == "00_tour"  # which shows the model's insides


@pytest.mark.parametrize("path", ALL, ids=lambda path: path.stem)
def test_the_experiments_are_stored_with_their_outputs(path):
    """The others read a corpus that the user names, whose text would end up in their outputs."""
    outputs = [output for cell in code_cells(path) for output in cell.outputs]
    assert bool(outputs) == (path.stem[:2] in ("00", "01", "03", "04", "05", "06", "07", "08"))
    assert not [output for output in outputs if output.output_type == "error"]
    texts = [text for output in outputs for kind, text in output.get("data", {}).items() if "text" in kind]
    assert not re.search(r"(?<![\w<])/\w+/\w+/", str([*texts, *(output.get("text") for output in outputs)]))


@pytest.mark.slow
def test_papermill_changes_what_is_varied(tiny, tmp_path, results):
    done = papermill("05_window_size", tmp_path, "-y", "windows: [3, 7]", settings=json.dumps(tiny))
    assert done.returncode == 0, done.stderr
    (table,) = results.glob("demo/tables/table5_*.csv")
    assert pd.read_csv(table).dropna(subset="sample test").Model.tolist() == ["Window 3", "Window 7"]
    assert not (results / "demo/tables/table5.csv").exists()


@pytest.mark.slow
def test_training_one_model_leaves_it_behind_even_if_its_record_exists(tiny, tmp_path, results):
    settings = tiny | {"limit": 3, "encoder": "unit"}
    (run,) = dk.Study(settings=settings).runs("dmon")
    assert not run.finish().model_folder.exists()
    done = papermill("02_train", tmp_path, settings=json.dumps(settings))
    assert done.returncode == 0, done.stderr
    assert dk.load(run.model_folder).labels == ["none", "attack", "support"]


@pytest.mark.slow
def test_a_setting_replaces_the_default_encoder_of_one_run(tiny, results):
    options = [f"--set={name}={value}" for name, value in (tiny | {"encoder": "unit"}).items()]
    subprocess.run([sys.executable, "-m", "dmon_kit.cli", "reproduce", "02", *options], check=True)
    assert set(dk.results("demo").encoder) == {"unit"}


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
