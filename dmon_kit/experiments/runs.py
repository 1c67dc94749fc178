"""A run is one system, corpus, seed and settings. Those give its id, and its id finds its record."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from pydantic import model_validator

from dmon_kit.common.errors import InputError
from dmon_kit.common.files import find_path, folders_tried, staged
from dmon_kit.common.hashing import digest_of_path
from dmon_kit.common.own_code import OwnCode
from dmon_kit.common.progress import say
from dmon_kit.common.settings import Count, Parameters, Settings, Values, Whole
from dmon_kit.data.corpora import Description, describe, load_corpus
from dmon_kit.data.corpora.splitting import fold_of
from dmon_kit.data.document import Corpus
from dmon_kit.experiments.cards import model_card
from dmon_kit.experiments.records import Record, environment, read_record, read_summary
from dmon_kit.experiments.scoring import copied, fit_and_score
from dmon_kit.experiments.watching import up_to_date, watching
from dmon_kit.training.saving import Savable
from dmon_kit.training.system import BuiltIn, System, Task


class Scope(Parameters):
    """Which documents of its corpus a run uses. Every system takes these beside its own settings."""

    protocol: str = "paper"
    limit: Count | None = None
    search: bool = False
    folds: Count | None = None
    fold: Whole | None = None

    @model_validator(mode="after")
    def _one_of_the_folds(self) -> Self:
        if (self.folds or self.fold is not None) and (
            self.folds == 1 or self.fold not in range(self.folds or 0)
        ):
            raise ValueError(
                "One run takes folds=2 or more, and a fold below that. Study(folds=k) runs them all"
            )
        return self


@dataclass(kw_only=True, repr=False, eq=False)
class Run:
    """A run, finished or not. A finished one has its `metrics` by split, its `record` and its `model`."""

    system: str
    task: Task
    build: Callable[["Run", list[str]], System]  # makes the system for a corpus's labels
    settings: Settings
    corpus: str | Corpus  # a name, or the documents themselves
    profile: str
    folder: Path  # the profile's own, such as results/cpu
    protocol: str = "paper"
    limit: int | None = None  # keep the first documents of each split only: a smoke test, not a result
    search: bool = False  # read no test split, and keep the record with the other trials
    folds: int | None = None
    fold: int | None = None
    device: str | None = None
    keep_model: bool = False
    needs: tuple["Run", ...] = ()  # runs that this one builds on
    inputs: Values = field(default_factory=dict)  # what else determines the result
    asked: Values = field(default_factory=dict)  # the recipe and the changes to the profile

    def __post_init__(self) -> None:
        """The run keeps the documents as they are now, whatever the user does to their lists later."""
        if isinstance(self.corpus, Corpus):
            splits = {name: list(map(copied, docs)) for name, docs in self.corpus.splits.items()}
            self.corpus = replace(self.corpus, splits=splits)

    @cached_property
    def data(self) -> Description:
        return describe(self.corpus, self.protocol)

    @cached_property
    def config(self) -> Values:
        """The inputs, with a local file or folder given by its name and content instead of its path."""
        return self._config_now()

    @property
    def own_code(self) -> list[OwnCode]:
        values = [*self.inputs.values(), *dict(self.settings).values()]
        return [value for value in values if isinstance(value, OwnCode)]

    @cached_property
    def id(self) -> str:
        given = {name: value for name, value in self.config.items() if value is not None}
        inputs = [self.task, self.system, self.settings.revision, self.data.fingerprint, self.search, given]
        digest = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
        return re.sub(r"[^\w+-]", "_", f"{self.data.name[:40]}-{self.system}-{digest[:12]}")

    @property
    def path(self) -> Path:
        return self.folder / ("search" if self.search else "runs") / f"{self.id}.json"

    @property
    def model_folder(self) -> Path:
        return self.folder / "models" / self.id

    @property
    def checkpoint(self) -> Path:
        return self.folder / "work" / self.id / "checkpoint.safetensors"

    @property
    def done(self) -> bool:
        return self.path.exists() and read_summary(self.path).final

    @property
    def busy(self) -> bool:
        """Whether another process is at work on this run, or on one that it needs."""
        try:
            with self.lock(timeout=0):
                return any(run.busy for run in self.needs)
        except Timeout:
            return True

    def lock(self, timeout: float = -1) -> FileLock:
        return FileLock(self.folder / "work" / f"{self.id}.lock", timeout=timeout)

    def finish(self) -> "Run":
        """Do or resume the work, unless there is a record of it."""
        self._work_unless(lambda: self.done)
        if not self.done:
            say(
                f"{self.id} is not final, since too many replies failed. Run again to ask for the missing "
                "ones; if they were cut off, raise reply_tokens."
            )
        return self

    def check_unchanged(self) -> None:
        """Refuse to go on under this id with code or files that are no longer those that gave it."""
        changed = [name for name, value in self._config_now().items() if value != self.config[name]]
        changed += [
            code
            for code in self.own_code
            if code.edited or up_to_date(code, self.folder, strict=False) != code
        ]
        if changed:
            raise InputError(
                f"{changed[0]} has changed since the run {self.id} was asked for, so its model would not be "
                "that run's. Undo the change, or call dk.train again, which gives a new run."
            )

    @cached_property
    def record(self) -> Record:
        """The record of the model at hand, which a second training may have made."""
        own = self.model_folder / "record.json"
        return read_record(own if own.exists() else self.path)

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        return self.record.metrics

    @cached_property
    def model(self) -> Any:
        """The model of the best epoch. Without its weights it is trained again, and `metrics` follows it."""
        if self.own_code or not self.model_folder.exists():
            self.check_unchanged()
        if not self.model_folder.exists():
            before = repr(self.finish())
            say(f"The record {self.id} came without weights, so the model is trained again.")
            self.keep_model = True
            self._work_unless(self.model_folder.exists)
            if repr(self) != before:
                say(f"This run's metrics are now the new model's: {self!r}. Tables keep {before}.")
        if "model" in vars(self):  # one that cannot be saved
            return vars(self)["model"]
        from dmon_kit.ready.loading import load

        own: dict[str, Any] = {
            name: code
            for run in (self, *self.needs)
            for name, code in run.settings
            if isinstance(code, OwnCode) and name in ("tower", "encoder", "voter")
        }
        return load(self.model_folder, device=self.device, **own)

    def blank_record(self, **fields: Any) -> Record:
        """Return a record that says what this run is, and has only the given results."""
        identity = {
            name: getattr(self, name) for name in ("id", "task", "system", "profile", "config", "asked")
        }
        return Record(**identity, revision=self.settings.revision, data=self.data.fingerprint, **fields)

    def load_corpus(self) -> Corpus:
        """Return the splits that this run learns from and is scored on."""
        corpus = self.corpus
        if isinstance(corpus, str):
            corpus = load_corpus(corpus, protocol=self.protocol)
        splits = {
            name: docs for name, docs in corpus.splits.items() if name in ("train", "dev") or not self.search
        }
        if self.folds:
            splits = fold_of(splits, self.folds, self.fold or 0)
        return replace(corpus, splits={name: docs[: self.limit] for name, docs in splits.items()})

    def _config_now(self) -> Values:
        part = {name: getattr(self, name) for name in ("limit", "folds", "fold")}
        values = self.settings.model_dump(mode="json") | self.inputs
        return {
            "corpus": self.data.name,
            "protocol": self.protocol,
            **{name: value for name, value in part.items() if value is not None},
            **{name: portable(value) for name, value in values.items()},
        }

    def _work_unless(self, finished: Callable[[], bool]) -> None:
        if finished():
            return
        for run in self.needs:
            run.finish()
        if self.busy:
            say(f"Waiting for {self.id}, which another process is running.")
        with self.lock():
            if not finished():  # unless another process did it meanwhile
                self._work()

    def _work(self) -> None:
        self.check_unchanged()
        started, corpus = time.monotonic(), self.load_corpus()
        say(f"Running {self.id}")
        for code in self.own_code:
            if code.why_again:
                say(f"The earlier records of {code.partition('@')[0]} are not reused: {code.why_again}.")
        with watching(self.own_code, self.folder):
            system = self.build(self, corpus.labels)
            fields = fit_and_score(system, corpus, self.task, self.settings.seed)
        fields["seconds"] = round(fields.get("seconds", 0) + time.monotonic() - started, 1)
        fields["environment"] = environment() | fields.get("environment", {})
        self.record = self.blank_record(**fields)

        model = system.model if isinstance(system, BuiltIn) else system
        if self.keep_model and isinstance(model, Savable):
            model.card = model_card(self.record)
            with staged(self.model_folder, overwrite=True) as draft:
                model.save(draft)
                self.record.write(draft / "record.json")
        elif self.keep_model:
            self.model = model
        if not self.done:  # a final record is never rewritten
            self.record.write(self.path)
        shutil.rmtree(self.checkpoint.parent, ignore_errors=True)

    def __repr__(self) -> str:
        if not self.path.exists():
            return f"<Run {self.id}, not finished>"
        scores = ", ".join(f"{split} {values['macro_f1']:.1f}" for split, values in self.metrics.items())
        return f"<Run {self.id}, macro-F1: {scores}>"


def portable(value: Any) -> Any:
    """Return an absolute path, which names a local model or file, as `name@hash`, and all else as it is."""
    if not isinstance(value, str) or len(value) > 1000 or not Path(value).is_absolute():
        return value
    path = Path(value)
    a_model = (path / "config.json").exists()  # what lies in its subfolders is unused, or listed in that file
    files = sorted(filter(Path.is_file, path.glob("*" if a_model else "**/*") if path.is_dir() else [path]))
    digests = b"".join(bytes.fromhex(digest_of_path(file)) for file in files)
    return f"{path.name}@{hashlib.sha256(digests).hexdigest()[:8]}"


def results_folder(given: str | Path | None = None) -> Path:
    """Return `given`, else `$DMON_RESULTS`, else `results` in the working folder, or beside `notebooks`."""
    if chosen := given or os.environ.get("DMON_RESULTS"):
        return find_path(chosen).resolve()
    here = Path.cwd()
    return here.parent / "results" if here.name == "notebooks" else find_path("results").absolute()


def check_results_exist(given: str | Path | None) -> None:
    """Refuse to read from a folder that the user has named and that is not there."""
    if given and not find_path(given).is_dir():
        raise InputError(f"There is no results folder {given}.{folders_tried(given)} Check the name.")
