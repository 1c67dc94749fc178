"""The wheel, in a new environment outside the checkout, runs the whole demo."""

import os
import re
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

    first = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    run(scripts / "python", "-c", first, cwd=work, env=env)
    assert (work / "argument.png").read_bytes().startswith(b"\x89PNG")

    demo = work / "results/demo"
    expected = [f"tables/{name}.{kind}" for name in TABLES for kind in ("csv", "md", "tex")]
    expected += [f"figures/{name}.{kind}" for name in FIGURES for kind in ("png", "pdf")]
    assert [name for name in [*expected, "REPORT.md"] if not (demo / name).is_file()] == []
    assert "not run" not in (demo / "tables/table4.md").read_text("utf-8")
    assert len(list(demo.glob("notebooks/*.ipynb"))) == 14
    cells = nbformat.read(demo / "notebooks/09_explore.ipynb", 4).cells
    shown = {kind for cell in cells for output in cell.get("outputs", []) for kind in output.get("data", {})}
    assert {"application/vnd.jupyter.widget-view+json", "image/png"} <= shown
    assert " 0 missing." in run(scripts / "dmon", "reproduce", "--dry-run", cwd=work, env=env)
    shutil.rmtree(tmp_path / "env")  # more than a gigabyte


def test_the_pins_and_the_conda_environment_cover_the_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    pins = [Requirement(line) for line in (ROOT / "constraints.txt").read_text().splitlines()]
    conda = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    renamed = {"torch": "pytorch", "matplotlib": "matplotlib-base", "seaborn": "seaborn-base"}
    renamed |= {"huggingface-hub": "huggingface_hub", "graphviz": "python-graphviz"}
    for needed in map(Requirement, project["dependencies"]):
        versions = [one.version for pin in pins if pin.name == needed.name for one in pin.specifier]
        assert versions and all(version in needed.specifier for version in versions)
        assert renamed.get(needed.name, needed.name) in conda


def resolved(*options):
    """Ask uv which wheels it would install. It reads their descriptions only."""
    env = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0", "UV_SYSTEM_CERTS": "1"}
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--no-annotate", "--no-header"]
    return run(*command, "--only-binary", ":all:", *options, cwd=ROOT, env=env).splitlines()


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["linux", "macos", "windows"])
@pytest.mark.parametrize("python", ["3.11.0", "3.12", "3.13"])
def test_the_pins_have_wheels_for_every_platform_and_python(platform, python):
    where = ["--python-platform", platform, "--python-version", python]
    pins = {line.partition(" ;")[0] for line in (ROOT / "constraints.txt").read_text().splitlines()}
    assert set(resolved("--extra", "dev", "-c", "constraints.txt", *where)) <= pins


@pytest.mark.slow
def test_colab_may_keep_its_kernel_and_widgets(tmp_path):
    colab = ["ipykernel==6.17.1", "ipywidgets==7.7.1", "ipython==7.34.0"]
    (tmp_path / "colab.txt").write_text("\n".join(colab))
    assert set(colab) <= set(resolved("-c", tmp_path / "colab.txt", "--python-version", "3.12"))
