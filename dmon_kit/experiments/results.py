"""Runs and records as a tidy DataFrame, with a row for each run and split."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dmon_kit.common.errors import InputError
from dmon_kit.data.corpora import NAMES, Description, describe
from dmon_kit.experiments import published
from dmon_kit.experiments.catalogue import SYSTEMS
from dmon_kit.experiments.profiles import Values, get_profile
from dmon_kit.experiments.records import Record, read_record
from dmon_kit.experiments.runs import Run
from dmon_kit.experiments.systems import results_folder
from dmon_kit.experiments.variants import phrase, short, spelt, variant

FIRST = ["run", "system", "variant", "corpus", "split", "test_set", "seed", "macro_f1"]
LAST = [
    "answers",
    "name",
    "changed",
    "profile",
    "data",
    "size",
    "cropped",
    "precision_used",
    "record",
    "seconds",
]

# What the tables of this process have listed, so that an id is enough to open a run.
LISTED: dict[str, Run | Path] = {}


def results(profile: str = "cpu", *, results: str | Path | None = None, search: bool = False) -> pd.DataFrame:
    """Return the scores of every record of a profile, or with `search` those of its trials.

    Group by `variant`: it tells an ablation from its system, which `system` does not.
    """
    folder = results_folder(results) / get_profile(profile).name / ("search" if search else "runs")
    return of_records(sorted(folder.glob("*.json")))


def of_records(paths: Iterable[Path]) -> pd.DataFrame:
    rows: list[Values] = []
    for path in paths:
        record = read_record(path)
        LISTED.setdefault(record.id, path)
        rows += _rows(record, path, _description(record), list(record.metrics))
    return frame(sorted(rows, key=lambda row: (row["system"], row["variant"], row["corpus"], row["seed"])))


def rows_of(run: Run, answers: str = "vote", name: str = "", changed: Iterable[str] = ()) -> list[Values]:
    """Return a run's rows, without scores until it is finished. `changed` names settings for captions."""
    if answers != "vote" and (answers not in ("head", "tail") or run.config.get("towers") != "both"):
        raise InputError(
            f'answers={answers!r} needs a model with both towers, and is "vote", "head" or "tail".'
        )
    LISTED[run.id] = run
    if run.path.exists():
        record = read_record(run.path)
        splits = list(record.metrics)
    else:
        identity = {key: getattr(run, key) for key in ("id", "task", "system", "profile", "config")}
        record = Record(**identity, revision=run.settings.revision, data=run.data.fingerprint)
        tests = ["test"] if run.folds else [] if run.search else run.data.test_splits
        splits = tests if run.system == "llm" and tests else ["dev", *tests]
    changed = [key for key in changed if key in run.config or run.system == "chain"]
    parts = [run.config, *(part.config for part in run.needs)]
    said = [
        phrase(key, next(part[key] for part in parts if key in part))
        for key in changed
        if any(key in part for part in parts)
    ]
    plain = variant(run.system, run.profile, run.config, leave_out=changed) + _whose(answers)
    more = {
        "name": name.replace("{encoder}", str(run.config.get("encoder"))) or plain,
        "changed": "; ".join(said),
    }
    return [row | more for row in _rows(record, run.path, run.data, splits, answers)]


def frame(rows: list[Values]) -> pd.DataFrame:
    """Put rows together. A cell is missing only where its score or setting does not exist for that run."""
    names = dict.fromkeys([*FIRST, *(name for row in rows for name in row if name not in LAST), *LAST])
    table = pd.DataFrame({name: _column([row.get(name, np.nan) for row in rows]) for name in names})
    if rows:  # two corpora, or two states of one file, may share a name
        shared = table.groupby("test_set").data.transform("nunique") > 1
        table.loc[shared, "test_set"] = table.test_set + " @" + table.data.str[:6]
    return table


def reported(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that a table or a comparison reports, once each: the test splits', or else dev's."""
    if not isinstance(scores, pd.DataFrame) or (
        lacking := [name for name in FIRST + LAST if name not in scores]
    ):
        what = f"lacks the column {lacking[0]!r}" if isinstance(scores, pd.DataFrame) else "is no DataFrame"
        raise InputError(f"This {what}. Select whole rows of what Study.sweep or dk.results returns.")
    tests = scores[scores.split != "dev"]
    rows = tests if len(tests) else scores
    return rows.drop_duplicates(["run", "record", "answers", "split"]).reset_index(drop=True)


def record_of(row: Any) -> Record:
    """Return the record behind a row of scores."""
    if pd.isna(row.record):
        raise InputError(f"There is no record {row.run}, and training is off. Set train to True.")
    return read_record(Path(row.record))


class Level(str):
    """A value in a column that holds both numbers and None, such as `window`.

    seaborn and `groupby` drop a None, and seaborn cannot draw numbers beside text. So each value is text,
    but it still equals its number and sorts as that: `scores.window == 13` selects what it should.
    """

    value: Any

    def __new__(cls, value: Any) -> Self:
        self = super().__new__(cls, spelt(value))
        self.value = value
        return self

    def __getnewargs__(self) -> tuple[Any]:
        return (self.value,)

    def __eq__(self, other: object) -> bool:
        return str.__eq__(self, other) is True or self.value == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash("none" if self.value is None else self.value)

    def __lt__(self, other: Any) -> bool:
        return _rank(self) < _rank(other)

    def __gt__(self, other: Any) -> bool:
        return _rank(self) > _rank(other)

    def __le__(self, other: Any) -> bool:
        return _rank(self) <= _rank(other)

    def __ge__(self, other: Any) -> bool:
        return _rank(self) >= _rank(other)


def _rank(value: Any) -> float:
    value = getattr(value, "value", value)
    return np.inf if value is None or isinstance(value, str) else value


def _column(values: list[Any]) -> pd.Series:
    if any(value is None for value in values) and any(isinstance(v, int | float) and v == v for v in values):
        return pd.Series(
            [value if value != value or isinstance(value, str) else Level(value) for value in values],
            dtype=object,
        )
    return pd.Series(
        [spelt(v) if v is None or isinstance(v, list) else v for v in values],
        dtype=None if values else object,
    )


def _rows(
    record: Record, path: Path, data: Description | None, splits: list[str], answers: str = "vote"
) -> Iterator[Values]:
    config, named = record.config, None if "code" in record.config else SYSTEMS.get(record.system)
    name = variant(record.system, record.profile, config) + _whose(answers)
    if named and record.revision != named.settings.revision:
        name += f", revision {record.revision}"
    fields = named.settings.model_fields if named else {}
    settings = {key: None for key, field in fields.items() if not field.exclude} | config
    for role in ("segmenter", "linker") if record.system == "chain" else ():
        encoder = f", {config[role]['encoder']} encoder" if "encoder" in config[role] else ""
        settings[role] = short(config[role]["backbone"]) + encoder
    if "trials" in settings:
        settings["trials"] = len(config["trials"])
    metrics = record.towers.get(answers, record).metrics
    about = {"run": record.id, "system": record.system, "variant": name, "name": name, "changed": ""}
    about |= {"answers": answers, "profile": record.profile, "data": record.data}
    facts: Values = {"record": str(path), "seconds": record.seconds} if metrics else {}
    if "precision" in record.environment:
        facts["precision_used"] = record.environment["precision"]
    if data and "window" in config and named:
        facts["cropped"] = 100 * np.mean(np.array(data.sizes["train"]) > (config["window"] or np.inf))
    for split in splits:
        place = {"split": split, "test_set": _test_set(record, split, trial=path.parent.name == "search")}
        size = (
            {"size": len(data.sizes[split])} if data and split in data.sizes and "folds" not in config else {}
        )
        yield metrics.get(split, {}) | settings | about | facts | place | size


def _whose(answers: str) -> str:
    return "" if answers == "vote" else f", {phrase('answers', answers)}"


def _description(record: Record) -> Description | None:
    """Return the counts of a record's corpus, if it is a named one and not a user's of the same name."""
    name = record.config["corpus"]
    data = describe(name, record.config["protocol"]) if name in NAMES else None
    return data if data and data.fingerprint == record.data else None


def _test_set(record: Record, split: str, *, trial: bool) -> str:
    """Only the paper's own documents and protocol get the paper's name, and with it its published scores."""
    corpus, protocol, folds = record.config["corpus"], record.config["protocol"], record.config.get("folds")
    details = [f"{folds} folds" + " of train and dev" * trial] * bool(folds)
    details += [protocol] * (protocol != "paper")
    if corpus in NAMES and not _description(record):
        details.append("your own")
    if details:
        return f"{corpus} {split} ({', '.join(details)})"
    return published.TEST_SETS.get((corpus, split), f"{corpus} {split}")
