"""A job is a run that may not have happened yet: its settings give its id, and its id finds its record."""

import hashlib
import json
import re
import shutil
import time
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from filelock import FileLock, Timeout

from dmon_kit.corpora import Description, describe, load_corpus
from dmon_kit.document import Corpus
from dmon_kit.errors import InputError
from dmon_kit.experiments.records import Record, environment
from dmon_kit.progress import say
from dmon_kit.settings import Settings

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True, kw_only=True)
class Job(Generic[S]):
    """Subclasses name their `task` and say how to `execute`, importing torch only then."""

    task: ClassVar[str]

    system: str
    settings: S
    corpus: str | Corpus  # a name, a path, or the documents themselves
    profile: str
    results: Path  # the profile's own folder, such as results/cpu
    protocol: str = "paper"
    limit: int | None = None  # keep the first documents of each split only: a smoke test, not a result
    search: bool = False  # score dev only, and keep the record apart

    def execute(self, corpus: Corpus, device: str | None) -> tuple[dict[str, Any], Any]:
        """Do the work. Return the record's fields that come of it, and the model or None."""
        raise NotImplementedError

    @cached_property
    def data(self) -> Description:
        return description(self.corpus, self.protocol)

    @cached_property
    def config(self) -> dict[str, Any]:
        """The inputs, with a local file or folder given by its name and content instead of its path."""
        settings = {name: _portable(value) for name, value in self.settings.model_dump(mode="json").items()}
        limit = {"limit": self.limit} if self.limit else {}
        return {"corpus": self.data.name, "protocol": self.protocol, **limit, **settings}

    @cached_property
    def id(self) -> str:
        given = {name: value for name, value in self.config.items() if value is not None}
        inputs = [self.task, self.system, self.settings.revision, self.data.fingerprint, self.search, given]
        digest = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
        return re.sub(r"[^\w+-]", "_", f"{self.data.name[:40]}-{self.system}-{digest[:12]}")

    @property
    def path(self) -> Path:
        return self.results / ("search" if self.search else "runs") / f"{self.id}.json"

    @property
    def model_folder(self) -> Path:
        return self.results / "models" / self.id

    @property
    def checkpoint(self) -> Path:
        return self.results / "work" / self.id / "checkpoint.safetensors"

    def record(self) -> Record | None:
        """Return the finished run, if there is one."""
        return _read(self.path, self.path.stat().st_mtime_ns) if self.path.exists() else None

    def run(self, *, keep_model: bool = False, device: str | None = None) -> Record:
        """Return the record, doing or resuming the work only if it, or a model asked for, is missing."""

        def finished() -> bool:
            return self.path.exists() and (not keep_model or self.model_folder.exists())

        if not finished():
            with self._lock():
                if not finished():  # unless another process did it meanwhile
                    self._work(keep_model, device)
        return Record.read(self.path)

    def busy(self) -> bool:
        """Whether another process is at work on this job."""
        try:
            with FileLock(self._lock_file(), timeout=0):
                return False
        except Timeout:
            return True

    def _lock(self) -> FileLock:
        if self.busy():
            say(f"Waiting for {self.id}, which another process is running.")
        return FileLock(self._lock_file())

    def _lock_file(self) -> Path:
        return self.results / "work" / f"{self.id}.lock"

    def _work(self, keep_model: bool, device: str | None) -> None:
        started = time.monotonic()
        corpus = self._load_corpus()
        say(f"Running {self.id}")
        fields, model = self.execute(corpus, device)
        if keep_model:
            model.save(self.model_folder, overwrite=True)
        if not self.path.exists():  # a record is never rewritten
            fields["seconds"] = round(fields.get("seconds", 0) + time.monotonic() - started, 1)
            fields["environment"] = environment() | fields.get("environment", {})
            identity = {name: getattr(self, name) for name in ("id", "task", "system", "profile", "config")}
            Record(**identity, revision=self.settings.revision, data=self.data.fingerprint, **fields).write(
                self.path
            )
        shutil.rmtree(self.checkpoint.parent, ignore_errors=True)

    def _load_corpus(self) -> Corpus:
        corpus = (
            self.corpus
            if isinstance(self.corpus, Corpus)
            else load_corpus(self.corpus, protocol=self.protocol)
        )
        if corpus.fingerprint != self.data.fingerprint:
            raise InputError(
                f"The corpus {corpus.name!r} has changed since this run was asked for. Ask again."
            )
        names = [name for name in corpus.splits if not (self.search and name in corpus.test_splits)]
        return replace(corpus, splits={name: corpus.splits[name][: self.limit] for name in names})


@lru_cache(maxsize=1024)
def _read(path: Path, _modified: int) -> Record:
    """Many cells of a table ask for the same record."""
    return Record.read(path)


def description(corpus: str | Path | Corpus, protocol: str = "paper") -> Description:
    return Description.of(corpus) if isinstance(corpus, Corpus) else describe(corpus, protocol)


def _portable(value: Any) -> Any:
    """A setting names a local file or folder when it is an absolute path: see `absolute`."""
    if not isinstance(value, str) or len(value) > 1000 or not Path(value).is_absolute():
        return value
    path, digest = Path(value), hashlib.sha256()
    for file in (
        sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else filter(Path.is_file, [path])
    ):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return f"{path.name}@{digest.hexdigest()[:8]}"


def absolute(name_or_path: str | Path) -> str:
    """Return a local model's absolute path, and a hub name as it is."""
    path = Path(name_or_path).expanduser()
    return str(path.resolve()) if path.exists() else str(name_or_path)
