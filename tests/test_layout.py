"""Imports point one way, also those inside functions."""

import ast
from pathlib import Path

import networkx as nx

import dmon_kit

PACKAGE = Path(dmon_kit.__file__).parent
ROOMS = [
    "cli",
    "views",
    "experiments",
    "ready",
    "baselines",
    "dmon",
    "segmentation",
    "training",
    "data",
    "common",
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


def test_imports_point_down_the_list_of_rooms_and_form_no_circle():
    def rank(module):
        return ROOMS.index(module.partition(".")[0])

    graph = nx.DiGraph(imports())
    assert len(graph) > 100
    assert [(module, used) for module, used in graph.edges if rank(used) < rank(module)] == []
    assert list(nx.simple_cycles(graph)) == []
