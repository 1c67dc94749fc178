"""A study is a notebook's parameters. It trains the runs that have no record, and returns their scores."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, InstanceOf, PrivateAttr, field_validator

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.files import find_path, folders_tried
from dmon_kit.common.own_code import OwnCode
from dmon_kit.common.settings import Count, Parameters
from dmon_kit.data.corpora import NAMES, Description, available, describe, load_corpus
from dmon_kit.data.document import Corpus
from dmon_kit.experiments import results as tidy
from dmon_kit.experiments.catalogue import CHAINED, SYSTEMS, settings_of
from dmon_kit.experiments.parameters import check_spelling, from_text
from dmon_kit.experiments.profiles import Profile, Values, get_profile
from dmon_kit.experiments.runs import Run, portable
from dmon_kit.experiments.systems import absolute, make_run, results_folder, task_of
from dmon_kit.experiments.variants import phrase, short, spelt
from dmon_kit.experiments.workers import finish_all

_SCOPE = ("protocol", "limit", "search")  # a study's `settings` may hold these for every system
_planned: ContextVar[list[Run] | None] = ContextVar("planned", default=None)


@contextmanager
def planning() -> Iterator[list[Run]]:
    """Let sweeps train nothing, and only list each run that they need."""
    planned: list[Run] = []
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
    _read: dict[Any, Corpus] = PrivateAttr(default_factory=dict)  # a path is read only once
    _tasks: set[str] = PrivateAttr(default_factory=set)

    @classmethod
    def from_parameters(cls, names: Mapping[str, Any], **more: Any) -> Self:
        """Take a notebook's parameters from its `globals()`, and stop at one that Papermill got misspelt."""
        check_spelling(names)
        return cls(**{name: names[name] for name in cls.model_fields if name in names} | more)

    @field_validator("profile")
    @classmethod
    def _known_profile(cls, name: str) -> str:
        return get_profile(name).name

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
        known = sorted({*_SCOPE, *(name for system in SYSTEMS for name in settings_of(system))} - {"seed"})
        if stray := [name for name in values or {} if name not in known]:
            raise unknown("setting", stray[0], known)
        return values

    def sweep(
        self,
        system: Any = "dmon",
        *,
        variants: Mapping[str, Values] | None = None,
        train: bool | None = None,
        keep_models: bool = False,
        **grid: Any,
    ) -> pd.DataFrame:
        """Train what is missing of a grid, and return a row of scores for each run and split.

        Lists are crossed, and single values are fixed. `system` is a name, a system of your own, or a list of
        those. `variants` names further sets of changes, each of which is crossed with the grid.
        `train=False` only reads, whatever the study says, and `keep_models` saves each new model.
        """
        cells = list(self._cells(from_text(system), from_text(variants), grid))
        runs = [run for run, _ in cells]
        for run in runs:
            chained = run.system == CHAINED["linker"] and run.corpus == self.recipe.segmentation_corpus
            run.keep_model = keep_models or chained  # or the chain would have to train it again
        if (planned := _planned.get()) is not None:
            if train is not False:
                planned += runs
        elif self.train and train is not False:
            tidy.frame(
                [row for run, how in cells for row in tidy.rows_of(run, **how)]
            )  # fail early, if at all
            named = {
                (run.corpus, run.protocol) for run in runs if isinstance(run.corpus, str) and not run.done
            }
            for name, protocol in named:
                if self.accept_terms and not available(name, protocol):
                    load_corpus(name, protocol=protocol, accept_terms=True)
            finish_all(runs, self.workers, self.slurm)
        return tidy.frame([row for run, how in cells for row in tidy.rows_of(run, **how)])

    def recorded(self, system: str, *, search: bool = False) -> pd.DataFrame:
        """Return the scores of every record of `system` on this study's corpora, whatever its settings."""
        corpora = [*self.corpora, *self._corpora("segmentation")]
        data = [describe(self._source(corpus)).fingerprint for corpus in corpora]
        folder = self.folder / ("search" if search else "runs")
        found = tidy.of_records(sorted(folder.glob(f"*-{system}-{'?' * 12}.json")))
        return found[(found.system == system) & found.data.isin(data)].reset_index(drop=True)

    def output(self, name: str, *, name_corpus: bool = True) -> Path:
        """Return where a table or figure such as "tables/table4" goes, without its suffix.

        Whatever differs from the profile joins the name, so that it never replaces the profile's own output.
        """
        usual = all(self._corpora(task) == self._usual_corpora(task) for task in self._tasks or ["relations"])
        parts = [] if usual or not name_corpus else [describe(self._source(self.corpus)).name]
        changes = {"seeds": None if self.seeds == self.recipe.seeds else self.seeds, "folds": self.folds}
        changes = {key: value for key, value in changes.items() if value} | dict(
            sorted((self.settings or {}).items())
        )
        exact = "_".join(f"{key}-{_in_a_file_name(value)}" for key, value in changes.items())
        safe = re.sub(r"[^\w.+@-]", "-", exact)[:60]
        parts += [safe if safe == exact else f"{safe}_{hashlib.sha256(exact.encode()).hexdigest()[:6]}"]
        return self.folder / "_".join(filter(None, [name, *parts]))

    @property
    def recipe(self) -> Profile:
        return get_profile(self.profile)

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
        return [describe(self._source(corpus)) for corpus in self.corpora]

    def _corpora(self, task: str) -> list[Any]:
        return self._usual_corpora(task) if self.corpus == "all" else [self.corpus]

    def _usual_corpora(self, task: str) -> list[str]:
        return list(self.recipe.corpora) if task == "relations" else [self.recipe.segmentation_corpus]

    def _source(self, corpus: Any) -> str | Corpus:
        if isinstance(corpus, Corpus) or corpus in NAMES:
            return corpus
        if corpus not in self._read:
            self._read[corpus] = load_corpus(corpus)
        return self._read[corpus]

    def _cells(
        self, system: Any, variants: Mapping[str, Values] | None, grid: Values
    ) -> Iterator[tuple[Run, Values]]:
        """Yield each run of a sweep, with what its rows are to be called."""
        grid = {"system": system} | {name: from_text(value) for name, value in grid.items()}
        axes = {name: list(values) for name, values in grid.items() if _is_axis(name, values)}
        if empty := [name for name, values in axes.items() if not values]:
            raise InputError(f"The list for {empty[0]} is empty. Give it at least one value.")
        if variants is not None and not (
            isinstance(variants, Mapping) and all(isinstance(v, Mapping) for v in variants.values())
        ):
            raise InputError('variants maps names to changes, such as {"One tower": {"towers": "head"}}.')
        for (title, own), point in product((variants or {"": {}}).items(), product(*axes.values())):
            crossed = {
                name: value.item() if isinstance(value, np.generic) else value
                for name, value in zip(axes, point, strict=True)
            }
            changes = grid | crossed | dict(own)
            system, answers = changes.pop("system"), changes.pop("answers", "vote")
            takes = [*_SCOPE, *(settings_of(system) if isinstance(system, str) else [])]
            changes = {
                name: value for name, value in (self.settings or {}).items() if name in takes
            } | changes
            varied = [name for name in crossed if name not in ("system", "corpus", "seed")]
            changed = [name for name in changes if name not in (*crossed, *own, "corpus", "seed")]
            for run in self._runs(system, changes):
                shown = run.config | {"answers": answers}
                words = ", ".join(filter(None, [title, *(phrase(name, shown.get(name)) for name in varied)]))
                named = bool(title) or (bool(varied) and "system" not in axes)
                name = words if title else words[:1].upper() + words[1:]
                yield run, {"answers": answers, "name": name if named else "", "changed": changed}

    def _runs(self, system: Any, changes: Values) -> Iterator[Run]:
        changes, task = dict(changes), task_of(system)
        self._tasks.add(task)
        corpora = [changes.pop("corpus")] if "corpus" in changes else self._corpora(task)
        recipe = changes.get("recipe")
        if recipe in ("larger", "larger-with-types"):  # only some corpora have them
            corpora = [c for c in corpora if isinstance(c, str) and recipe in self.recipe.recipes(c)]
        once = isinstance(system, str) and not SYSTEMS[system].seeded
        once |= self.seeds is None and (system, changes.get("embedding")) in self.recipe.one_seed
        seeds = (
            [changes.pop("seed")]
            if "seed" in changes
            else range(1 if once else self.seeds or self.recipe.seeds)
        )
        folds = changes.pop("folds", self.folds)
        parts = [{"folds": folds, "fold": fold} for fold in range(folds)] if folds else [{}]
        for corpus, seed, part in product(corpora, seeds, parts):
            where = {"results": self.results, "device": self.device, "seed": seed}
            yield make_run(self._source(corpus), self.profile, system, **where | part | changes)


def _is_axis(name: str, value: Any) -> bool:
    """A tuple is one value. So is a list of kernel sizes, since YAML has no tuples."""
    if name == "kernels" and isinstance(value, list):
        return not all(isinstance(size, int) for size in value)
    return isinstance(value, list | range | np.ndarray)


def _in_a_file_name(value: Any) -> str:
    if isinstance(value, str | Path):
        return short(portable(absolute(value)) if "/" in str(value) else str(value))
    return OwnCode(value) if callable(value) else spelt(value)
