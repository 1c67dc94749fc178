"""A study is a notebook's parameters. It trains the runs that have no record, and returns their scores."""

import hashlib
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import BeforeValidator, Field, InstanceOf, PrivateAttr, field_validator, model_validator

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.files import find_path, folders_tried
from dmon_kit.common.own_code import OwnCode
from dmon_kit.common.settings import Count, Parameters, Values, short
from dmon_kit.data.corpora import NAMES, Description, describe, load_corpus
from dmon_kit.data.document import Corpus
from dmon_kit.experiments import profiles
from dmon_kit.experiments.catalogue import SYSTEMS, find_system
from dmon_kit.experiments.grids import Point, points
from dmon_kit.experiments.labels import spelt
from dmon_kit.experiments.own_systems import own_settings, own_task
from dmon_kit.experiments.parameters import check_spelling, from_text
from dmon_kit.experiments.records import read_summary
from dmon_kit.experiments.results import frame, of_records, rows_of
from dmon_kit.experiments.runs import Run, check_results_exist, portable, results_folder
from dmon_kit.experiments.systems import absolute, make_run
from dmon_kit.experiments.workers import check_all, finish_all

log = logging.getLogger(__name__)

_SCOPE = ("protocol", "limit", "search")  # a study's `settings` may hold these for every system
Sweeps = list[tuple["Study", list[Run]]]
_planned: ContextVar[Sweeps | None] = ContextVar("planned", default=None)


@contextmanager
def planning() -> Iterator[Sweeps]:
    """Let sweeps train nothing, and only list each run that they need."""
    planned: Sweeps = []
    token = _planned.set(planned)
    try:
        yield planned
    finally:
        _planned.reset(token)


class Study(Parameters):
    """A profile, corpora and seeds, and how to train on them."""

    profile: str = "demo"
    corpus: str | Path | InstanceOf[Corpus] = "all"  # "all" of the profile's, a name, a path or a Corpus
    seeds: Count | None = None  # how many, counting from 0; None takes the profile's number
    folds: Annotated[int, Field(ge=2)] | None = None  # cross-validate by document
    settings: Annotated[Values | None, BeforeValidator(from_text)] = None  # for each system that has them
    train: bool = True  # False gives what is recorded, and rows without scores for the rest
    workers: Count = 1
    slurm: Annotated[Values | None, BeforeValidator(from_text)] = None  # sbatch's options, or submitit's
    device: str | None = None
    results: Annotated[str | Path | None, BeforeValidator(lambda name: name and str(name))] = None
    accept_terms: bool = False  # of a corpus that has to be downloaded
    _tasks: set[str] = PrivateAttr(default_factory=set)

    @classmethod
    def from_parameters(cls, names: Mapping[str, Any], **more: Any) -> Self:
        """Take a notebook's parameters from its `globals()`, and stop at one that Papermill got misspelt."""
        check_spelling(names)
        study = cls(**{name: names[name] for name in cls.model_fields if name in names} | more)
        if study.results and study.train and _planned.get() is None:  # a cell may list it before any run
            results_folder(study.results).mkdir(parents=True, exist_ok=True)
        return study

    @field_validator("profile")
    @classmethod
    def _known_profile(cls, name: str) -> str:
        return profiles.get_profile(name).name

    @field_validator("corpus", mode="before")
    @classmethod
    def _known_corpus(cls, name: Any) -> Any:
        if isinstance(name, str | Path) and name not in ("all", *NAMES) and not find_path(name).exists():
            error = unknown("corpus", str(name), ["all", *NAMES, "or the path of your own"])
            raise InputError(f"{error}{folders_tried(name)}")
        return "all" if name is None else name

    @field_validator("settings")
    @classmethod
    def _known_settings(cls, values: Values | None) -> Values | None:
        known = sorted(
            {*_SCOPE, "recipe", *(name for one in SYSTEMS.values() for name in one.takes())} - {"seed"}
        )
        if stray := [name for name in values or {} if name not in known]:
            raise unknown("setting", stray[0], known)
        return values

    @model_validator(mode="after")
    def _has_something_to_read(self) -> Self:
        if not self.train:
            check_results_exist(self.results)
        return self

    def sweep(
        self,
        system: Any = "dmon",
        *,
        variants: Mapping[str, Values] | None = None,
        train: bool | None = None,
        keep_models: bool = False,
        every_seed: bool = False,
        **grid: Any,
    ) -> pd.DataFrame:
        """Train what is missing of a grid, and return a row of scores for each run and split.

        Lists are crossed, and single values are fixed. `system` is a name, a system of your own, a list of
        those, or a mapping with such a list for each corpus. `variants` names further sets of changes, each
        of which is crossed with the grid. `train=False` only reads, and `keep_models` saves each new model.
        `every_seed` adds the recorded seeds beyond the profile's, unless the sweep or study has its own.
        """
        cells = list(self._cells(system, variants, grid))
        runs = [run for run, _ in cells]
        for run in runs:
            run.keep_model |= keep_models
        if train is not False and (planned := _planned.get()) is not None:
            planned.append((self, runs))
        elif train is not False and self.train:
            check_all(runs, accept_terms=self.accept_terms)
            finish_all(runs, self.workers, self.slurm)
        rows = [row for run, naming in cells for row in rows_of(run, **naming)]
        if every_seed and "seed" not in grid and (seeds := self._further_seeds()):
            for run, naming in self._cells(system, variants, grid | {"seed": seeds}):
                rows += [row | {"further_seed": True} for row in rows_of(run, **naming) if run.done]
        return frame(rows)

    def further(self, name: str, systems: Any = None, **grid: Any) -> pd.DataFrame:
        """Return the scores of the sweeps that the profile lists under [[further.NAME]], crossed with `grid`.

        They are limited to this study's corpus and, if given, to `systems` and what is made of those.
        One that sets what the study's own `settings` set is left out.
        On folds they would take too long, so there they only add the records that exist.
        """
        known = [name for profile in profiles.NAMES for name in profiles.get_profile(profile).further]
        if name not in known:
            raise unknown("further sweep", name, dict.fromkeys(known))
        wanted, rows = None if systems is None else _listed(from_text(systems)), []
        for entry in self.recipe.further.get(name, []):
            entry = entry | {"train": entry.get("train", True) and not self.folds}
            if wanted is not None:
                each = _listed(entry["system"])
                entry["system"] = [
                    one for one in each if any(n in wanted for n in (one, *SYSTEMS[one].parts))
                ]
            if "corpus" in entry and self.corpus != "all":
                entry["corpus"] = [one for one in _listed(entry["corpus"]) if one == self.corpus]
            if entry["system"] and entry.get("corpus") != [] and not entry.keys() & (self.settings or {}):
                scores = self.sweep(**entry | grid)
                rows.append(scores if entry["train"] else scores.dropna(subset="macro_f1"))
        return pd.concat([scores for scores in rows if len(scores)] or [frame([])], ignore_index=True)

    def runs(self, system: Any = "dmon", **grid: Any) -> list[Run]:
        """Return the runs of a sweep, without starting them. Each is like what `dk.train` returns."""
        return [run for run, _ in self._cells(system, grid.pop("variants", None), grid)]

    def recorded(self, system: str, *, search: bool = False) -> pd.DataFrame:
        """Return the scores of every record of `system` on this study's corpora, whatever its settings."""
        corpora = [*self.corpora, *self._corpora("segmentation")]
        data = [describe(corpus).fingerprint for corpus in corpora]
        folder = self.folder / ("search" if search else "runs")
        found = of_records(sorted(folder.glob(f"*-{system.replace('.', '_')}-*.json")))
        return found[(found.system == system) & found.data.isin(data)].reset_index(drop=True)

    def output(self, name: str, *, name_corpus: bool = True) -> Path:
        """Return where a table or figure such as "tables/table4" goes, without its suffix.

        Whatever differs from the profile joins the name, so that it never replaces the profile's own output.
        """
        usual = all(self._corpora(task) == self._usual_corpora(task) for task in self._tasks or ["relations"])
        parts = [] if usual or not name_corpus else [describe(self.corpus).name]
        changes = {"seeds": self.own_seeds, "folds": self.folds}
        changes = {key: value for key, value in changes.items() if value} | dict(
            sorted((self.settings or {}).items())
        )
        exact = "_".join(f"{key}-{_in_a_file_name(value)}" for key, value in changes.items())
        safe = re.sub(r"[^\w.+@-]", "-", exact)[:60]
        parts += [safe if safe == exact else f"{safe}_{hashlib.sha256(exact.encode()).hexdigest()[:6]}"]
        return self.folder / "_".join(filter(None, [name, *parts]))

    @property
    def recipe(self) -> profiles.Profile:
        return profiles.get_profile(self.profile)

    @property
    def own_seeds(self) -> int | None:
        """The number of seeds, if it is not the profile's."""
        return None if self.seeds == self.recipe.seeds else self.seeds

    @property
    def corpora(self) -> list[Any]:
        """The corpora that a system which links units is trained on."""
        return self._corpora("relations")

    @property
    def embeddings(self) -> list[str]:
        """The embeddings that the profile trains its taggers on."""
        return list(self.recipe.embeddings)

    @property
    def folder(self) -> Path:
        """Where this profile's records, tables and figures lie."""
        return results_folder(self.results) / self.profile

    def describe(self) -> list[Description]:
        """Return the counts of each corpus. Those of a named one ship with the kit, so it is not read."""
        return [describe(corpus) for corpus in self.corpora]

    def _further_seeds(self) -> list[int]:
        paths = [] if self.own_seeds else self.folder.glob("runs/*.json")
        return sorted({read_summary(path).config["seed"] for path in paths} - set(range(self.recipe.seeds)))

    def _corpora(self, task: str) -> list[Any]:
        return self._usual_corpora(task) if self.corpus == "all" else [self.corpus]

    def _usual_corpora(self, task: str) -> list[str]:
        return list(self.recipe.corpora) if task == "relations" else [self.recipe.segmentation_corpus]

    def _cells(self, system: Any, variants: Any, grid: Values) -> Iterator[tuple[Run, Values]]:
        """Yield each run of a sweep, with what its rows are to be called."""
        if isinstance(system := from_text(system), Mapping):
            for corpus in (name for name in self.corpora if isinstance(name, str) and name in system):
                yield from self._cells(system[corpus], variants, grid | {"corpus": corpus})
            return
        read: dict[Any, Corpus] = {}  # a path is read once in each sweep, so that an edit is noticed
        for point in points({"system": system} | grid, from_text(variants)):
            for run in self._runs(point, read):
                changed = [
                    name for name in [*(self.settings or {}), *point.fixed] if name not in point.varied
                ]
                naming: Values = {
                    "answers": point.answers,
                    "name": point.name(run.config),
                    "changed": list(dict.fromkeys(changed)),
                }
                rows_of(run, **naming)  # what is wrong with a row is better known before any training
                yield run, naming

    def _runs(self, point: Point, read: dict[Any, Corpus]) -> Iterator[Run]:
        system = find_system(point.system) if isinstance(point.system, str) else None
        self._tasks.add(task := system.task if system else own_task(point.system))
        settings = self.settings or {}
        scope = {name: value for name, value in settings.items() if name in _SCOPE}
        changes = {name: value for name, value in settings.items() if system and name in system.takes()}
        changes |= point.changes
        corpora = [changes.pop("corpus")] if "corpus" in changes else self._corpora(task)
        seeds = (
            range(self.seeds or self.recipe.seeds) if getattr(system or point.system, "seeded", True) else [0]
        )
        seeds = [changes.pop("seed")] if "seed" in changes else seeds
        folds = (
            self.folds
            if not system and "folds" in own_settings(point.system)
            else changes.pop("folds", self.folds)
        )
        parts = [{"folds": folds, "fold": fold} for fold in range(folds)] if folds else [{}]
        for corpus in corpora:
            if not isinstance(corpus, Corpus) and corpus not in NAMES:
                corpus = read.get(corpus) or read.setdefault(corpus, load_corpus(corpus))
            its = self._with_recipe(changes, system, getattr(corpus, "name", corpus)) if system else changes
            if its is None:
                continue
            for seed, part in product(seeds, parts):
                where = {"results": self.results, "device": self.device, "scope": scope | part, "seed": seed}
                run = make_run(corpus, self.profile, point.system, **where | its)
                run.keep_model = bool(system and system.keeps_model and not run.search and not folds)
                yield run

    def _with_recipe(self, changes: Values, system: Any, corpus: str) -> Values | None:
        """Return `changes` with any recipe of the study's, or None where the profile lacks the recipe."""
        known = {k: v for name in profiles.NAMES for k, v in profiles.get_profile(name).recipe.items()}
        recipe = changes.get("recipe", (self.settings or {}).get("recipe"))
        if recipe and recipe not in known:
            raise unknown("recipe", recipe, known)
        if not recipe or known[recipe]["system"] not in (system.name, *system.parts):
            return changes
        if self.recipe.has_recipe(recipe, system, corpus):
            return changes | {"recipe": recipe}
        log.warning(
            f"This sweep has no rows for {corpus}. {self.recipe.no_recipe(recipe, system.name, corpus)}"
        )
        return None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _in_a_file_name(value: Any) -> str:
    if isinstance(value, str | Path):
        return short(portable(absolute(value)) if "/" in str(value) else str(value))
    return OwnCode(value) if callable(value) else spelt(value)
