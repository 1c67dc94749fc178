"""Imports point one way, also those inside functions."""

import ast
from pathlib import Path

import networkx as nx

import dmon_kit

PACKAGE = Path(dmon_kit.__file__).parent
ORDER = [
    *(
        "compat",
        "cli",
        "check",
        "plan",
        "reproduce",
        "benchmark",
        "views",
        "experiments",
        "pipeline",
        "ready",
        "baselines",
    ),
    *("llm", "relations", "segmentation", "training", "backbone", "saving", "hardware", "metrics"),
    *("corpora", "formats", "system", "own_code", "document", "settings", "files", "progress", "errors"),
    "version",
]
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py" and path.stem != "__main__"
}


def imports():
    """Yield each module of the kit with each one that it imports."""
    for module, path in MODULES.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in (f"{getattr(node, 'module', '')}.{one.name}".strip(".") for one in node.names):
                    used = name.removeprefix("dmon_kit.")
                    if used != name:
                        yield module, used if used in MODULES else used.rpartition(".")[0]


def test_imports_point_down_the_list():
    def rank(module):
        return ORDER.index(module.partition(".")[0])

    assert [(module, used) for module, used in imports() if rank(used) < rank(module)] == []


def test_no_modules_import_each_other_in_a_circle():
    graph = nx.DiGraph(imports())
    assert len(graph) > 100
    assert list(nx.simple_cycles(graph)) == []
