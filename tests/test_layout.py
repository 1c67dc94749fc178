import ast
from pathlib import Path

import dmon_kit

PACKAGE = Path(dmon_kit.__file__).parent
ORDER = [
    *("cli", "reproduce", "notebook", "benchmark", "views", "experiments", "pipeline", "training"),
    *("relations", "segmentation", "backbone", "tokens", "saving", "hardware", "metrics", "corpora"),
    *("formats", "document", "settings", "files", "progress", "errors"),
]


def test_imports_point_down_the_list_but_for_a_documents_display():
    upward = set()
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and not part.startswith("__"):
                for package, used, *_ in (f"{node.module}.{name.name}".split(".") for name in node.names):
                    if package == "dmon_kit" and ORDER.index(used) < ORDER.index(part):
                        upward.add((part, used))
    assert upward == {("document", "views")}
