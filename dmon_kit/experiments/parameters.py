"""A notebook's parameters under Papermill, which passes lists as text and lets a misspelt name through."""

import ast
import re
from collections.abc import Mapping
from typing import Any

import yaml

from dmon_kit.common.errors import InputError, unknown

_CLOCK = re.compile(r"(?<=: )(\d+(?::\d\d)+)(?=\s*(?:[,}\n]|$))")  # YAML would read 10:00:00 as 36000


def from_text(value: Any) -> Any:
    """Read a list or a mapping that came as text, as from Papermill's -p. Anything else stays as it is."""
    if not isinstance(value, str) or not (value.lstrip().startswith(("[", "{")) or ": " in value):
        return value
    try:
        return yaml.safe_load(_CLOCK.sub(r"'\1'", value))
    except yaml.YAMLError:
        raise InputError(
            f"Cannot read {value!r:.80}. Write a list as [3, 5], a mapping as {{name: value}}."
        ) from None


def check_spelling(names: Mapping[str, Any]) -> None:
    """Stop at a parameter that Papermill was given and the notebook does not declare, of which it only warns.

    `names` are the notebook's globals, among which `In` holds the cells that have run.
    """
    cells = names.get("In", [])
    if injected := [k for k, cell in enumerate(cells) if cell.startswith("# Parameters\n")]:
        declared = dict.fromkeys(name for cell in cells[: injected[-1]] for name in _assigned(cell))
        if declared and (stray := [name for name in _assigned(cells[injected[-1]]) if name not in declared]):
            raise unknown("parameter", stray[0], declared)


def _assigned(cell: str) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(cell)))
    except SyntaxError:  # a cell that the user ran earlier, and has since corrected
        return []
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
