"""All that the explorer knows of experiments: finding a run, its documents and its weights."""

import difflib
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from dmon_kit.common.errors import InputError
from dmon_kit.common.files import find_path, folders_tried
from dmon_kit.data.corpora import NAMES, load_corpus
from dmon_kit.data.corpora.splitting import fold_of
from dmon_kit.data.document import Corpus, Document
from dmon_kit.experiments.labels import label
from dmon_kit.experiments.records import Record
from dmon_kit.experiments.results import LISTED
from dmon_kit.experiments.runs import Run
from dmon_kit.experiments.systems import results_folder


@dataclass(frozen=True)
class FinishedRun:
    record: Record
    run: Run | None = None  # which, unlike a record, may hold a user's own corpus and have weights

    @property
    def title(self) -> str:
        return f"{label(self.record)}, seed {self.record.config['seed']} ({self.record.id})"

    @property
    def fold(self) -> tuple[Any, ...]:
        return self.record.data, self.record.config.get("folds"), self.record.config.get("fold")

    def load_model(self) -> Any:
        """Return the model that gave the record's answers, if its weights are there. Nothing is trained."""
        run = self.run
        return run.model if run and run.model_folder.exists() and run.record == self.record else None

    def load_corpus(self) -> Corpus:
        """Return the corpus that the run was made from. A record holds only its fingerprint, and no text."""
        record, name = self.record, self.record.config["corpus"]
        corpus = self.run.corpus if self.run else None
        if not isinstance(corpus, Corpus):
            corpus = load_corpus(name, protocol=record.config["protocol"]) if name in NAMES else None
        if corpus is None or corpus.fingerprint != record.data:
            raise InputError(
                f"The run {record.id} was made from your own corpus {name!r}, which is not given here or has "
                "changed since. Give it as it was: dk.explore(corpus, run), or dk.outcomes(rows, corpus)."
            )
        return corpus

    def splits(self, corpus: Corpus) -> dict[str, list[Document]]:
        """Return the documents that the run was scored on, after those of a fixed training split."""
        config, pools = self.record.config, corpus.splits
        splits = {"train": pools["train"][: config.get("limit")]}
        if folds := config.get("folds"):  # any document may lie in any split, and the record says in which
            pooled = sorted(chain(*fold_of(pools, folds, 0).values()), key=lambda doc: doc.id)
            splits, pools = {}, dict.fromkeys(self.record.predictions, pooled)
        for split, ids in self.record.predictions.items():
            splits[split] = [doc for doc in pools[split] if doc.id in ids]
        return splits


def find_run(given: Any, results: str | Path | None, *, paths: bool = False) -> FinishedRun | None:
    """Return the run that `given` is, or names by its id or, with `paths`, by its record's path."""
    if isinstance(given, Record):
        return FinishedRun(given)
    if isinstance(given, Run):
        return FinishedRun(given.record, replace(given))  # a copy reads the weights anew, as they were saved
    if paths and isinstance(given, str | Path) and find_path(given).is_file():
        return FinishedRun(Record.read(find_path(given)))
    if not isinstance(given, str) or given in (*NAMES, "ready") or find_path(given).exists():
        return None

    folder = results_folder(results)
    listed = {} if results else LISTED  # the runs that a table of scores has shown
    files = [*folder.glob("*/*/*-*.json"), *(x.path if isinstance(x, Run) else x for x in listed.values())]
    known = {path.stem: path for path in files if path.exists()}
    if given in known:
        run = listed.get(given)
        return FinishedRun(Record.read(known[given]), replace(run) if isinstance(run, Run) else None)
    nearest = ", ".join(difflib.get_close_matches(given, known))
    cure = f"The nearest ids are {nearest}." if nearest else "Take an id from dk.results, or give results=."
    raise InputError(f"{given!r} is no run in {folder}, and no file or folder.{folders_tried(given)} {cure}")
