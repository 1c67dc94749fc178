"""Which runs each notebook needs, which of them are done, and how long the rest would take."""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from dmon_kit.cli.notebook_files import TUTORIALS, code_cells, parameters_for
from dmon_kit.common.errors import InputError
from dmon_kit.common.hashing import is_library
from dmon_kit.common.settings import Values
from dmon_kit.experiments.labels import label
from dmon_kit.experiments.records import Summary, read_summary
from dmon_kit.experiments.runs import Run
from dmon_kit.experiments.studies import Study, Sweeps, planning

_SWEEPS = {"sweep", "further"}
# The calls that a grid is built with. None of them writes.
_HARMLESS = {
    *("Study", "from_parameters", "recorded", "Service", "Predictions", *_SWEEPS),
    *("globals", "isinstance", "dict", "list", "tuple", "range", "zip", "enumerate", "len", "sorted"),
    *("int", "float", "str", "append", "items", "keys", "values", "get", "strip", "split", "round"),
    *("dataclass", "concat", "dropna", "query", "arange", "linspace", "logspace", "geomspace", "tolist"),
    *("partial", "product"),
}


def plan(notebooks: Sequence[Path], study: Study) -> str:
    """Describe what running `notebooks` would do. A run that several need is counted with the first."""
    records = [
        read_summary(path) for kind in ("runs", "search") for path in (study.folder / kind).glob("*.json")
    ]
    lines: list[str] = []
    seen: set[str] = set()
    times: list[float | None] = []
    for path in notebooks:
        needed, unplanned = needed_runs(path, study)
        runs = list({run.id: run for run in needed if run.id not in seen}.values())
        seen |= {run.id for run in runs}
        if needed or unplanned:
            done = sum(run.done for run in runs)
            lines.append(f"{path.stem}: {done} done, {len(runs) - done} missing")
        for run in runs:
            state = "done"
            if not run.done:
                times.append(seconds := estimate(run, records))
                state = "missing" if seconds is None else f"missing, about {seconds / 60:.0f} min"
            fold = "" if run.fold is None else f", fold {run.fold}"
            lines.append(f"  {run.data.name}, {label(run)}, seed {run.settings.seed}{fold}: {state}")
        lines += [
            f"  Not counted, since it depends on code that a dry run does not execute: {code}"
            for code in unplanned
        ]
    known = [seconds for seconds in times if seconds is not None]
    lines.append(f"{len(seen) - len(times)} runs done, {len(times)} missing.")
    if known:
        hours = sum(known) / 3600 / study.workers  # a record's time is usually one worker's
        lines.append(f"Judging by like records, {len(known)} of them take {hours:.1f} hours.")
    if len(known) < len(times):
        lines.append(f"{len(times) - len(known)} have no like record yet to estimate from.")
    return "\n".join(lines)


def needed_runs(path: Path, study: Study) -> tuple[list[Run], list[str]]:
    """Return the runs that a notebook asks for, and any sweep that cannot be told without running it."""
    sweeps, unplanned = sweeps_of(path, study)
    runs = [one for _, runs in sweeps for run in runs for one in (run, *run.needs)]
    return sorted(runs, key=lambda run: run.settings.seed), unplanned


def sweeps_of(path: Path, study: Study) -> tuple[Sweeps, list[str]]:
    """The grids stand in a notebook's cells, of which those statements are executed that write nothing."""
    cells = [] if path.stem in TUTORIALS else code_cells(path)
    names: Values = {"__name__": "__main__"}
    unplanned: list[str] = []
    with planning() as planned:
        for cell in cells:
            statements = ast.parse(re.sub(r"(?m)^\s*[%!].*", "", cell.source)).body  # without magics
            unplanned += _walk(statements, names)
            if "parameters" in cell.metadata.get("tags", []):
                names |= parameters_for(path, study)
    return planned, unplanned


def estimate(run: Run, records: Sequence[Summary]) -> float | None:
    """Return the median seconds of the records most like `run`, or None if none is of its kind."""

    def kind(of: Run | Summary) -> list[Any]:
        return [
            *map(of.config.get, ("corpus", "limit", "backbone", "epochs")),
            of.config.get("encoder", of.system),
        ]

    alike = [record for record in records if kind(record) == kind(run)]
    distances = [sum(record.config.get(k) != v for k, v in run.config.items()) for record in alike]
    nearest = [record.seconds for record, far in zip(alike, distances, strict=True) if far == min(distances)]
    return median(nearest) if nearest else None


def _walk(statements: list[ast.stmt], names: Values) -> Iterator[str]:
    """Execute what is harmless, and yield the first line of each sweep that is left out."""
    for statement in statements:
        if isinstance(statement, ast.If) and _executed(
            ast.parse(f"_ = {ast.unparse(statement.test)}").body[0], names
        ):
            yield from _walk(statement.body if names["_"] else statement.orelse, names)
        elif not _executed(statement, names) and _SWEEPS & _calls(statement):
            yield ast.unparse(statement).splitlines()[0]


def _executed(statement: ast.stmt, names: Values) -> bool:
    """Execute a statement if it is harmless. Otherwise forget what it sets, so that no old value is used."""
    imports = [node for node in ast.walk(statement) if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = [getattr(node, "module", None) or one.name for node in imports for one in node.names]
    own = {name for name, value in names.items() if getattr(value, "__module__", None) == "__main__"}
    if _calls(statement) <= _HARMLESS - own and all(map(is_library, modules)):
        try:
            exec(compile(ast.Module([statement], []), "<notebook>", "exec"), names)
        except InputError:
            raise
        except Exception:  # it needs a name that was left out, or scores that are not there yet
            pass
        else:
            return True
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.pop(node.id, None)
        elif isinstance(node, ast.Attribute) and isinstance(
            names.get(name := ast.unparse(node.value)), list | dict
        ):
            del names[name]  # as in windows.remove(3)
    return False


def _calls(node: ast.AST) -> set[str]:
    """Return the names of what a statement calls. Defining a function does not call what is in its body."""
    called = [node.func] if isinstance(node, ast.Call) else getattr(node, "decorator_list", [])
    called = [getattr(function, "func", function) for function in called]
    names = {getattr(function, "id", None) or getattr(function, "attr", "") for function in called}
    inside = [node.args] if isinstance(node, ast.FunctionDef) else ast.iter_child_nodes(node)
    return names.union(*map(_calls, inside))
