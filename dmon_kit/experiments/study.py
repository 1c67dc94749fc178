"""A study is what a notebook's parameters ask for: a profile, corpora and seeds, and how to run them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from dmon_kit.corpora import NAMES, Description, load_corpus
from dmon_kit.document import Corpus
from dmon_kit.errors import InputError, unknown
from dmon_kit.experiments.jobs import Job, description
from dmon_kit.experiments.profiles import Profile, get_profile
from dmon_kit.experiments.published import TEST_SETS, TestSet
from dmon_kit.experiments.records import Record, Scored
from dmon_kit.experiments.relation_jobs import FloorJob
from dmon_kit.experiments.runs import make_job, results_folder
from dmon_kit.experiments.sweep import sweep
from dmon_kit.settings import Count, Settings


def _from_text(value: Any) -> Any:
    """Papermill's -p passes a mapping as text."""
    try:
        return yaml.safe_load(value) if isinstance(value, str) else value
    except yaml.YAMLError:
        raise ValueError("write a mapping such as {name: value}") from None


Mapping = Annotated[dict[str, Any] | None, BeforeValidator(_from_text)]


@dataclass(frozen=True)
class Row:
    """One system of a table: for each corpus, a job for each seed."""

    name: str
    jobs: dict[str, list[Job[Any]]]
    tower: str | None = None  # report this tower's own answers instead of the voter's
    optional: bool = False  # shown where its records exist, and never trained for the table's sake

    def records(self, corpus: str) -> list[Record]:
        """Return the finished runs on `corpus`."""
        return [record for job in self.jobs.get(corpus, []) if (record := job.record())]

    def runs(self, corpus: str) -> dict[int, Scored]:
        """Return what this row answered on `corpus`, by seed."""
        return {r.config["seed"]: r.towers[self.tower] if self.tower else r for r in self.records(corpus)}

    def scores(self, corpus: str, split: str, metric: str = "macro_f1") -> list[float]:
        """Return one score for each finished seed."""
        found = (run.metrics.get(split, {}).get(metric) for run in self.runs(corpus).values())
        return [value for value in found if value is not None]


class Study(BaseModel):
    """A notebook with further parameters declares them in a subclass."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    profile: str = "demo"
    corpus: str = "all"  # "all" of the profile's, a name, or a path
    seeds: Count | None = None  # how many, counting from 0; None takes the profile's number
    settings: Mapping = None  # in place of the profile's, for every trained model
    train: bool = True  # False draws what is recorded, and marks the rest "not run"
    workers: Count = 1
    slurm: Mapping = None  # submitit's parameters; {} for the defaults
    results: Annotated[str | None, Field(coerce_numbers_to_str=True)] = None

    @field_validator("profile")
    @classmethod
    def _known_profile(cls, name: str) -> str:
        return get_profile(name).name

    @field_validator("corpus")
    @classmethod
    def _known_corpus(cls, name: str) -> str:
        if name not in ("all", *NAMES) and not Path(name).expanduser().exists():
            raise unknown("corpus", name, ["all", *NAMES, "or the path of your own"])
        return name

    @property
    def recipe(self) -> Profile:
        return get_profile(self.profile)

    @property
    def corpora(self) -> list[str]:
        return list(self.recipe.corpora) if self.corpus == "all" else [self.corpus]

    def source(self, corpus: str) -> str | Corpus:
        """Return what a job takes for one of `corpora`: its name, or a path's documents, read only once."""
        return corpus if corpus in NAMES else self._own_corpus

    def describe(self, corpus: str) -> Description:
        """Return the counts of a named corpus, or of this study's own."""
        return description(self.source(corpus))

    @cached_property
    def _own_corpus(self) -> Corpus:
        return load_corpus(self.corpus)

    @property
    def test_sets(self) -> dict[TestSet, str]:
        """Return the name of each (corpus, split) that reports."""
        return {
            (corpus, split): TEST_SETS.get((corpus, split), f"{data.name} {split}")
            for corpus in self.corpora
            for data in [self.describe(corpus)]
            for split in data.sizes
            if split not in ("train", "dev")
        }

    @property
    def seed_range(self) -> range:
        return range(self.seeds or self.recipe.seeds)

    @property
    def folder(self) -> Path:
        """Where this profile's records, tables and figures lie."""
        return results_folder(self.results) / self.profile

    def output(self, name: str) -> Path:
        """Return where a table or figure such as "tables/table4" goes, without its suffix.

        A study of one corpus adds its name, so that it does not replace the output for all.
        """
        whole = self.corpora == list(self.recipe.corpora)
        return self.folder / (name if whole else f"{name}_{self.describe(self.corpus).name}")

    def row(self, name: str, system: str, **changes: Any) -> Row:
        """Return the row of a trained relation model. `name` may hold {encoder}."""
        changes = (self.settings or {}) | changes
        jobs = {
            corpus: [
                make_job(
                    self.source(corpus), self.profile, system, results=self.results, seed=seed, **changes
                )
                for seed in self.seed_range
            ]
            for corpus in self.corpora
        }
        return Row(name.format(encoder=jobs[self.corpora[0]][0].settings.encoder), jobs)

    def floors(self) -> list[Row]:
        """Return the two rows that read no words. Neither depends on a seed."""

        def job(system: str, corpus: str) -> Job[Any]:
            return FloorJob(
                system=system,
                settings=Settings(),
                corpus=self.source(corpus),
                profile=self.profile,
                results=self.folder,
            )

        names = {"always-none": "Always none", "position-only": "Position only"}
        return [
            Row(name, {corpus: [job(system, corpus)] for corpus in self.corpora})
            for system, name in names.items()
        ]

    def run(self, rows: Iterable[Row]) -> None:
        """Train whatever `rows` lack, unless `train` is off."""
        if self.train:
            sweep(jobs_of(list(rows)), self.workers, self.slurm)


def jobs_of(rows: Sequence[Row]) -> list[Job[Any]]:
    """Return the jobs that `rows` need, once each: every setting's first seed before any second one."""
    jobs = {job.id: job for row in rows if not row.optional for seeds in row.jobs.values() for job in seeds}
    return sorted(jobs.values(), key=lambda job: job.settings.seed)


class OneRun(Study):
    """The parameters of the notebook that trains a single model."""

    system: str = "dmon"
    encoder: str | None = None  # None: the paper's for "dmon", and otherwise the system's own
    protocol: str = "paper"
    seed: int = 0
    epochs: Count | None = None
    backbone: str | None = None
    limit: Count | None = None

    def job(self) -> Job[Any]:
        """Return the run asked for; "all" stands for the profile's first corpus."""
        encoder = self.encoder or ("pair" if self.system == "dmon" else None)
        named = {"encoder": encoder, "epochs": self.epochs, "backbone": self.backbone}
        changes: dict[str, Any] = (self.settings or {}) | {
            name: value for name, value in named.items() if value is not None
        }
        changes |= {
            "seed": self.seed,
            "protocol": self.protocol,
            "limit": self.limit,
            "results": self.results,
        }
        return make_job(self.corpora[0], self.profile, self.system, **changes)

    def finish(self) -> Record:
        """Return the run's record; if there is none, train and save the model first."""
        job = self.job()
        if not (self.train or job.path.exists()):
            raise InputError(f"There is no record {job.path}, and training is off. Set train to True.")
        return job.run(keep_model=not job.path.exists())


class OwnData(Study):
    """The parameters of the notebook for one's own texts."""

    data: Path | None = None
    texts: Path | None = None
    export: Path | None = None
