"""The committed tables and report are what the committed records give, and the tables compile."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from dmon_kit.views.file_names import RESERVED
from dmon_kit.views.table import Score, Table

COMMITTED = Path(__file__).parents[1] / "results/cpu"
HOSTILE = r"=1+1 | <b>$x$</b> [a] \input{x} 50% a_b #~^&"


def hostile_table():
    return Table(
        HOSTILE, pd.DataFrame([{"Label": HOSTILE, HOSTILE: Score(-1.25, 0.5)}, {"Label": "[b]"}]), [HOSTILE]
    )


def test_text_stays_text_in_every_table_format():
    table = hostile_table()
    assert table.csv().splitlines()[1].startswith(f"'{HOSTILE},-1.25,0.5,")
    assert r"| =1+1 \| \<b\>\$x\$\</b\> \[a\] \\input{x} 50% a\_b \#\~^\& | -1.2 ± 0.5 |" in table.markdown()
    assert "&lt;b&gt;<span>$</span>x<span>$</span>&lt;/b&gt;" in table._repr_html_()
    assert r"\textbackslash{}input\{x\} 50\% a\_b \#" in table.latex()


@pytest.mark.slow
def test_the_reserved_names_are_for_the_rows_that_the_notebooks_draw():
    script = runpy.run_path(COMMITTED.parents[1] / "scripts/reserve_names.py")
    assert script["reserved_names"]() == json.loads(RESERVED.read_bytes()), "Run: make redraw"


@pytest.mark.slow
def test_everything_redraws_from_the_records_without_corpus_model_or_network(tmp_path, results):
    for kind in ("runs", "search"):
        if (COMMITTED / kind).exists():
            shutil.copytree(COMMITTED / kind, results / "cpu" / kind)
    empty = dict.fromkeys(["DMON_DATA", "DMON_CACHE", "HF_HUB_CACHE"], str(tmp_path / "nothing"))
    for name in ("transformers", "sklearn", "openai"):
        (tmp_path / f"{name}.py").write_text(f"raise RuntimeError('Redrawing imports {name}.')")
    command = [sys.executable, "-m", "dmon_kit.cli", "reproduce", "--profile", "cpu", "--no-train"]
    env = (
        os.environ
        | empty
        | {"HF_HUB_OFFLINE": "1", "PYTHONPATH": f"{tmp_path}{os.pathsep}{COMMITTED.parents[1]}"}
    )
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    def outputs(folder):
        texts = {
            path.name: path.read_text("utf-8") for path in [*folder.glob("tables/*"), folder / "REPORT.md"]
        }
        return texts, sorted(path.name for path in folder.glob("figures/*"))

    assert outputs(results / "cpu") == outputs(COMMITTED), "Run: make redraw"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX, such as Debian's texlive-latex-extra")
def test_the_tex_tables_compile(tmp_path):
    tables = [hostile_table().latex(), *(path.read_text("utf-8") for path in COMMITTED.glob("tables/*.tex"))]
    body = "\\clearpage\n".join(tables)
    preamble = r"\documentclass{article}\usepackage{booktabs,adjustbox}"
    (tmp_path / "all.tex").write_text(f"{preamble}\\begin{{document}}\n{body}\\end{{document}}", "utf-8")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, input=b""
    )
    assert done.returncode == 0, done.stdout[-2000:]


@pytest.mark.slow
def test_the_tables_say_not_run_before_there_is_any_record(tmp_path):
    command = [
        sys.executable,
        "-m",
        "dmon_kit.cli",
        "reproduce",
        "03",
        "04",
        "05",
        "06",
        "--profile",
        "paper",
    ]
    subprocess.run([*command, "--no-train", "--results", tmp_path], check=True)
    for number in range(1, 7):
        assert "not run" in (tmp_path / f"paper/tables/table{number}.md").read_text("utf-8")
