"""The manual's examples run as they stand, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(ROOT.glob("notebooks/*.ipynb"))], ids=lambda path: path.name
)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.fixture(scope="module")
def shared_results(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text("utf-8")], ids=lambda path: path.name
)
def test_examples_run(page, tmp_path, monkeypatch, shared_results):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DMON_RESULTS", str(shared_results))
    examples = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    assert examples
    names = {}
    for example in examples:
        exec(compile(example, str(page), "exec"), names)


def first_table(page):
    """Return the lines of a Markdown page's first table, each as its cells, and the headings first."""
    lines = re.search(r"(^\|.*\n)+", page.read_text("utf-8"), re.MULTILINE)[0].splitlines()
    header, _, *rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    return [header, *rows]


@pytest.mark.parametrize(
    ("test_set", "table"),
    [("Neoplasm", 1), ("Glaucoma", 1), ("Mixed", 1), ("SciDTB", 2), ("CDCP", 3)],
)
def test_the_headline_scores_are_those_of_the_committed_tables(test_set, table):
    header, *lines = first_table(ROOT / f"results/cpu/tables/table{table}.md")
    ours = header.index(test_set)
    committed = {(line[0], "ours"): line[ours] for line in lines}
    committed["DMON", "published"] = next(line[ours + 1] for line in lines if line[0].startswith("DMON"))
    header, *lines = first_table(ROOT / "README.md")
    headline = {tuple(line[:2]): line[header.index(test_set)] for line in lines}
    assert headline == {row: committed.get(row, "not run") for row in headline}


def test_the_readme_counts_the_verdicts_as_the_committed_report_does():
    report = (ROOT / "results/cpu/REPORT.md").read_text("utf-8").split("\n\n")[1]
    readme = (ROOT / "README.md").read_text("utf-8").partition("## Results\n\n")[2].split("\n\n")[0]
    counts = re.compile(r"\*\*(.+?)\*\*")
    assert counts.findall(" ".join(readme.split())) == counts.findall(report) != []
