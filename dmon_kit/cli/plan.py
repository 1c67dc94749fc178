"""A dry run: which runs each notebook needs, which of them are done, and how long the rest would take."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from dmon_kit.cli.reproduce import NOTEBOOKS, TUTORIALS, code_cells, parameters_for
from dmon_kit.experiments.records import Record, read_record
from dmon_kit.experiments.runs import Run
from dmon_kit.experiments.studies import Study, planning
from dmon_kit.experiments.variants import variant


def plan(notebooks: Sequence[Path], study: Study) -> str:
    """Describe what running `notebooks` would do. A run that several need is counted with the first."""
    records = [
        read_record(path) for kind in ("runs", "search") for path in (study.folder / kind).glob("*.json")
    ]
    lines: list[str] = []
    seen: set[str] = set()
    times: list[float | None] = []
    for path in notebooks:
        if not (needed := needed_runs(path, study)):
            continue
        fresh = {run.id: (name, run) for name, run in needed if run.id not in seen}
        runs, seen = list(fresh.values()), seen | fresh.keys()
        done = sum(run.done for _, run in runs)
        lines.append(f"{path.stem}: {done} done, {len(runs) - done} missing")
        for name, run in runs:
            state = "done"
            if not run.done:
                times.append(seconds := estimate(run, records))
                state = "missing" if seconds is None else f"missing, about {seconds / 60:.0f} min"
            fold = "" if run.fold is None else f", fold {run.fold}"
            lines.append(f"  {run.data.name}, {name}, seed {run.settings.seed}{fold}: {state}")
    known = [seconds for seconds in times if seconds is not None]
    lines.append(f"{len(seen) - len(times)} runs done, {len(times)} missing.")
    if known:
        hours = sum(known) / 3600 / study.workers  # a record's time is usually one worker's
        lines.append(f"Judging by like records, {len(known)} of them take {hours:.1f} hours.")
    if len(known) < len(times):
        lines.append(f"{len(times) - len(known)} have no like record yet to estimate from.")
    return "\n".join(lines)


def needed_runs(path: Path, study: Study) -> list[tuple[str, Run]]:
    """Return each run that a notebook asks for, with its name.

    The grids stand in its cells. So those are run, up to the last sweep and but for any that saves or trains
    by itself.
    """
    cells = code_cells(path)
    sweeps = [k for k, cell in enumerate(cells) if ".sweep(" in cell.source]
    if not sweeps or path.stem in TUTORIALS:
        own = NOTEBOOKS / path.name  # a copy from version 0.1 asks for what today's notebook does
        return needed_runs(own, study) if own.exists() and own != path else []
    names: dict[str, Any] = {"__name__": "__main__"}
    with planning() as planned:
        for cell in cells[: sweeps[-1] + 1]:
            if not re.search(r"\.save\(|dk\.train\(", cell.source):
                exec(re.sub(r"(?m)^[%!].*", "", cell.source), names)  # without IPython's magics
            if "parameters" in cell.metadata.get("tags", []):
                names |= parameters_for(path, study)
    parts = [need for run in planned for need in run.needs]
    runs = sorted([*planned, *parts], key=lambda run: run.settings.seed)
    return [(variant(run.system, run.profile, run.config), run) for run in runs]


def estimate(run: Run, records: Sequence[Record]) -> float | None:
    """Return the median seconds of the records most like `run`, or None if none is of its kind."""

    def kind(system: str, config: dict[str, Any]) -> list[Any]:
        return [*map(config.get, ("corpus", "limit", "backbone", "epochs")), config.get("encoder", system)]

    alike = [
        record for record in records if kind(record.system, record.config) == kind(run.system, run.config)
    ]
    distances = [sum(record.config.get(k) != v for k, v in run.config.items()) for record in alike]
    nearest = [record.seconds for record, far in zip(alike, distances, strict=True) if far == min(distances)]
    return median(nearest) if nearest else None
