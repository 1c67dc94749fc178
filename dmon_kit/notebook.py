"""The first call of every notebook: checking its parameters."""

import ast
from typing import Any, TypeVar

from IPython import get_ipython
from pydantic import BaseModel, ValidationError

from dmon_kit.errors import InputError, unknown
from dmon_kit.settings import explain

Parameters = TypeVar("Parameters", bound=BaseModel)


def start(kind: type[Parameters], /, **parameters: Any) -> Parameters:
    """Return a notebook's parameters as a `kind`, or stop at a wrong value or a misspelt name.

    Papermill only warns of a name that the notebook does not declare, and would go on with the default.
    """
    for name in _injected():
        if name not in parameters:
            raise unknown("parameter", name, parameters)
    try:
        return kind(**parameters)
    except ValidationError as error:
        raise InputError(explain(error)) from None


def _injected() -> list[str]:
    """Return the names that Papermill assigned, in the cell that it starts with "# Parameters"."""
    shell = get_ipython()
    cells = [cell for cell in (shell.user_ns["In"] if shell else []) if cell.startswith("# Parameters\n")]
    nodes = ast.walk(ast.parse(cells[-1])) if cells else []
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
