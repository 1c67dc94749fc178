"""The wheel, in a new environment outside the checkout, runs the whole demo."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import pytest
import yaml
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
TABLES = ["corpora", *(f"table{k}" for k in range(1, 7)), "llm", "segmentation"]
FIGURES = ["figure5", "figure6", "llm", "segmentation_loss"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.mark.slow
def test_the_wheel_runs_the_demo(tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", tmp_path / "env")
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    run(scripts / "pip", "install", "--no-compile", "-c", ROOT / "constraints.txt", *tmp_path.glob("*.whl"))

    work = tmp_path / "work"
    work.mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("DMON_", "PYTHON"))}
    print(run(scripts / "dmon", "reproduce", "--profile", "demo", cwd=work, env=env))

    demo = work / "results/demo"
    expected = [f"tables/{name}.{kind}" for name in TABLES for kind in ("csv", "md", "tex")]
    expected += [f"figures/{name}.{kind}" for name in FIGURES for kind in ("png", "pdf")]
    assert [name for name in [*expected, "REPORT.md"] if not (demo / name).is_file()] == []
    assert "not run" not in (demo / "tables/table4.md").read_text("utf-8")
    assert len(list(demo.glob("notebooks/*.ipynb"))) == 13
    cells = nbformat.read(demo / "notebooks/09_explore.ipynb", 4).cells
    shown = {kind for cell in cells for output in cell.get("outputs", []) for kind in output.get("data", {})}
    assert {"application/vnd.jupyter.widget-view+json", "image/png"} <= shown
    assert " 0 missing." in run(scripts / "dmon", "reproduce", "--dry-run", cwd=work, env=env)
    shutil.rmtree(tmp_path / "env")  # more than a gigabyte


def test_the_pins_and_the_conda_environment_cover_the_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    pins = dict(
        line.lower().replace("_", "-").split("==")
        for line in (ROOT / "constraints.txt").read_text().splitlines()
    )
    conda = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    renamed = {"torch": "pytorch", "matplotlib": "matplotlib-base", "seaborn": "seaborn-base"}
    renamed |= {"huggingface-hub": "huggingface_hub", "graphviz": "python-graphviz"}
    for needed in map(Requirement, project["dependencies"]):
        assert pins[needed.name] in needed.specifier
        assert renamed.get(needed.name, needed.name) in conda
