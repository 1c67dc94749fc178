"""Asking for one run by its settings."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dmon_kit.corpora import NAMES, load_corpus
from dmon_kit.document import Corpus
from dmon_kit.errors import unknown
from dmon_kit.experiments.jobs import Job, absolute, description
from dmon_kit.experiments.profiles import SYSTEMS, get_profile
from dmon_kit.experiments.records import Record
from dmon_kit.experiments.relation_jobs import RelationJob
from dmon_kit.experiments.segmentation_jobs import SegmenterJob
from dmon_kit.experiments.segmentation_profiles import SEGMENTER, segmentation_profile
from dmon_kit.progress import say


@dataclass(repr=False)
class Run:
    """A finished run: its `metrics` by split, its `record`, and its `model`."""

    record: Record
    _job: Job[Any]
    _device: str | None = None

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        return self.record.metrics

    @cached_property
    def model(self) -> Any:
        """The model of the best epoch. It is trained again if only the record is at hand."""
        from dmon_kit.pipeline import load

        if not self._job.model_folder.exists():
            say(f"The record {self.record.id} came without weights, so the model is trained again.")
            self._job.run(keep_model=True, device=self._device)
        return load(self._job.model_folder, device=self._device)

    def __repr__(self) -> str:
        scores = ", ".join(f"{split} {values['macro_f1']:.1f}" for split, values in self.metrics.items())
        return f"<Run {self.record.id}, macro-F1: {scores}>"


def train(
    corpus: str | Path | Corpus,
    profile: str = "cpu",
    seed: int = 0,
    *,
    system: str = "dmon-plus",
    protocol: str = "paper",
    limit: int | None = None,
    search: bool = False,
    results: str | Path | None = None,
    device: str | None = None,
    **settings: Any,
) -> Run:
    """Train `system` on a named corpus, a path or a `Corpus`, with `settings` in place of the profile's.

    A finished run comes from its record, and a stopped one resumes from its last epoch. With `search`,
    only dev is scored. `limit` keeps that many documents of each split, to try things out.
    The system "segmenter" learns to find units; every other one learns to link them.
    """
    if not isinstance(corpus, Corpus) and corpus not in NAMES:
        corpus = load_corpus(corpus, protocol=protocol)  # once, so that its notes are given once
    job = make_job(
        corpus,
        profile,
        system,
        protocol=protocol,
        limit=limit,
        search=search,
        results=results,
        seed=seed,
        **settings,
    )
    return Run(job.run(keep_model=not job.path.exists(), device=device), job, device)


def make_job(
    corpus: str | Path | Corpus,
    profile: str,
    system: str,
    *,
    protocol: str = "paper",
    limit: int | None = None,
    search: bool = False,
    results: str | Path | None = None,
    **settings: Any,
) -> Job[Any]:
    """Return the job that `train` runs for these arguments."""
    if isinstance(corpus, Corpus):
        protocol = corpus.protocol
    elif corpus not in NAMES:
        corpus = absolute(corpus)
    if "backbone" in settings:
        settings["backbone"] = absolute(settings["backbone"])
    kind: type[Job[Any]]
    chosen: Any
    if system == SEGMENTER:
        kind, chosen = SegmenterJob, segmentation_profile(profile).segmenter_settings(**settings)
    elif system in SYSTEMS:
        name = description(corpus, protocol).name
        kind, chosen = RelationJob, get_profile(profile).settings(system, name, **settings)
    else:
        raise unknown("system", system, [*SYSTEMS, SEGMENTER])
    return kind(
        system=system,
        settings=chosen,
        corpus=corpus,
        profile=profile,
        results=results_folder(results) / profile,
        protocol=protocol,
        limit=limit,
        search=search,
    )


def results_folder(given: str | Path | None = None) -> Path:
    """Return `given`, else `$DMON_RESULTS`, else `results` in the working folder, or beside `notebooks`."""
    if chosen := given or os.environ.get("DMON_RESULTS"):
        return Path(chosen).expanduser().resolve()
    here = Path.cwd()
    return (here.parent if here.name == "notebooks" else here) / "results"
