"""Which runs each notebook needs, which of them are done, and how long the rest would take."""

from collections.abc import Callable, Iterable, Sequence
from statistics import median
from typing import Any

from dmon_kit.experiments import dmon, llm, segmentation
from dmon_kit.experiments.jobs import Job
from dmon_kit.experiments.records import Record
from dmon_kit.experiments.study import OneRun, Row, Study, jobs_of

ROWS: dict[str, Callable[[Study], Iterable[Row]]] = {
    "02_train": lambda study: [Row("", {"": [OneRun(**study.model_dump()).job()]})],
    "03_main_results": lambda study: dmon.main_rows(study).values(),
    "04_towers_and_voter": lambda study: dmon.tower_rows(study).values(),
    "05_window_size": lambda study: dmon.window_rows(study).values(),
    "06_shuffles": lambda study: dmon.shuffle_rows(study).values(),
    "07_llm_comparison": lambda study: llm.rows(llm.LLMStudy(**study.model_dump())),
    "08_segmentation": segmentation.rows,
}


def plan(study: Study, notebooks: Sequence[str]) -> str:
    """Describe what running `notebooks` would do. A run that several need is counted with the first."""
    records = [
        Record.read(path) for kind in ("runs", "search") for path in (study.folder / kind).glob("*.json")
    ]
    lines, seen, times = [], set(), []
    for notebook in filter(ROWS.__contains__, notebooks):
        rows = list(ROWS[notebook](study))
        jobs = [job for job in jobs_of(rows) if job.id not in seen]
        seen |= {job.id for job in jobs}
        done = [job for job in jobs if job.path.exists()]
        lines.append(f"{notebook}: {len(done)} done, {len(jobs) - len(done)} missing")
        names = {job.id: row.name for row in reversed(rows) for seeds in row.jobs.values() for job in seeds}
        for job in jobs:
            state = "done"
            if not job.path.exists():
                times.append(estimate(job, records))
                state = "missing" if times[-1] is None else f"missing, about {(times[-1] or 0) / 60:.0f} min"
            lines.append(
                f"  {job.data.name}, {names[job.id] or job.system}, seed {job.settings.seed}: {state}"
            )
    known = [seconds for seconds in times if seconds is not None]
    lines.append(f"{len(seen) - len(times)} runs done, {len(times)} missing.")
    if known:
        hours = sum(known) / 3600 / study.workers  # a record's time is usually one worker's
        lines.append(f"Judging by like records, {len(known)} of them take {hours:.1f} hours.")
    if len(known) < len(times):
        lines.append(f"{len(times) - len(known)} have no like record yet to estimate from.")
    return "\n".join(lines)


def estimate(job: Job[Any], records: Sequence[Record]) -> float | None:
    """Return the median seconds of the records most like `job`, or None if none is of its kind."""

    def kind(system: str, config: dict[str, Any]) -> list[Any]:
        return [config.get(name) for name in ("corpus", "limit", "backbone", "epochs")] + [
            config.get("encoder", system)
        ]

    alike = [
        record for record in records if kind(record.system, record.config) == kind(job.system, job.config)
    ]
    distances = [sum(record.config.get(k) != v for k, v in job.config.items()) for record in alike]
    nearest = [record.seconds for record, far in zip(alike, distances, strict=True) if far == min(distances)]
    return median(nearest) if nearest else None
