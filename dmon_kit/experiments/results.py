"""Runs and records as a tidy DataFrame, with a row for each run and split."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dmon_kit.common.errors import InputError
from dmon_kit.common.progress import say
from dmon_kit.common.settings import Values
from dmon_kit.data.corpora import NAMES, Description, describe
from dmon_kit.experiments import published
from dmon_kit.experiments.catalogue import SYSTEMS
from dmon_kit.experiments.labels import Level, label, phrase, spelt
from dmon_kit.experiments.profiles import get_profile
from dmon_kit.experiments.records import Record, Summary, read_record, read_summary
from dmon_kit.experiments.runs import Run, check_results_exist, results_folder

FIRST = ["run", "system", "variant", "corpus", "split", "test_set", "seed", "macro_f1"]
LAST = ["answers", "name", "changed", "task", "profile", "data", "setup", "size", "cropped", "precision_used"]
LAST += ["record", "seconds"]

# What the tables of this process have listed, so that an id is enough to open a run.
LISTED: dict[str, Run | Path] = {}


def results(profile: str = "cpu", *, results: str | Path | None = None, search: bool = False) -> pd.DataFrame:
    """Return the scores of every record of a profile, or with `search` those of its trials.

    Group by `variant`: it tells an ablation from its system, which `system` does not.
    """
    check_results_exist(results)
    folder = results_folder(results) / get_profile(profile).name / ("search" if search else "runs")
    if not (paths := sorted(folder.glob("*.json"))):
        say(f"There are no records in {folder}.")
    return of_records(paths)


def of_records(paths: Iterable[Path]) -> pd.DataFrame:
    rows: list[Values] = []
    for path in paths:
        record = read_summary(path)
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
    record = read_summary(run.path) if run.path.exists() else run.blank_record()
    record = record.model_copy(update={"asked": run.asked})  # the profile may have changed since it was made
    tests = ["test"] if run.folds else [] if run.search else run.data.test_splits
    with_dev = not tests or getattr(SYSTEMS.get(run.system), "scores_dev", True)
    splits = list(record.metrics) or (["dev", *tests] if with_dev else tests)
    settings = {key: value for part in reversed([run, *run.needs]) for key, value in part.config.items()}
    changed = [key for key in changed if key in settings]
    name = name.replace("{encoder}", str(run.config.get("encoder"))) or label(record, changed) + _whose(
        answers
    )
    words = {"name": name, "changed": "; ".join(phrase(key, settings[key]) for key in changed)}
    return [row | words for row in _rows(record, run.path, run.data, splits, answers)]


def frame(rows: list[Values]) -> pd.DataFrame:
    """Put rows together. A cell is missing only where its score or setting does not exist for that run."""
    if not rows:  # with these types, it changes no column of a table that it is joined to
        numbers = dict.fromkeys(["macro_f1", "size", "cropped", "seconds"], float) | {"seed": int}
        return pd.DataFrame({name: pd.Series(dtype=numbers.get(name, str)) for name in FIRST + LAST})
    middle = dict.fromkeys(name for row in rows for name in row)
    names = dict.fromkeys([*FIRST, *(name for name in middle if name not in LAST), *LAST])
    return _told_apart(
        pd.DataFrame({name: _column([row.get(name, np.nan) for row in rows]) for name in names})
    )


def reported(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that a table or a comparison reports, once each: the test splits', or else dev's."""
    if not isinstance(scores, pd.DataFrame) or (
        lacking := [name for name in FIRST + LAST if name not in scores]
    ):
        what = f"lacks the column {lacking[0]!r}" if isinstance(scores, pd.DataFrame) else "is no DataFrame"
        raise InputError(f"This {what}. Select whole rows of what Study.sweep or dk.results returns.")
    tests = scores[scores.split != "dev"]
    rows = tests if len(tests) else scores
    rows = _told_apart(rows.drop_duplicates(["run", "record", "answers", "split"]).reset_index(drop=True))
    recorded = rows.dropna(subset="record")
    one_score = [name for name in ("profile", "variant", "test_set", "seed", "fold") if name in rows]
    if len(twice := recorded[recorded.duplicated(one_score, keep=False)]):
        row = twice.iloc[0]
        paths = twice.record[
            (twice.variant == row.variant) & (twice.seed == row.seed) & (twice.test_set == row.test_set)
        ]
        raise InputError(
            f"Seed {row.seed} of {row.variant} has several records for {row.test_set}, which would count as "
            f"several seeds: {' and '.join(paths)}. Select the rows of one, by the column `record`."
        )
    return rows


def record_of(row: Any) -> Record:
    """Return the record behind a row of scores."""
    if pd.isna(row.record):
        raise InputError(f"There is no record {row.run}, and training is off. Set train to True.")
    return read_record(Path(row.record))


def _told_apart(table: pd.DataFrame) -> pd.DataFrame:
    """Add to a name that different things share: two states of a corpus, or of a profile that was edited."""
    if table.empty:
        return table
    if (shared := table.groupby("test_set").data.transform("nunique") > 1).any():
        table.loc[shared, "test_set"] = table.test_set + " @" + table.data.str[:6]
    same_name = ["profile", "variant", "test_set"]
    for _, rows in table[table.groupby(same_name).setup.transform("nunique") > 1].groupby(same_name):
        setups = list(map(json.loads, rows.setup))
        names = dict.fromkeys(name for setup in setups for name in setup)
        differing = [
            name for name in names if any(setup.get(name) != setups[0].get(name) for setup in setups)
        ]
        words = ["".join(f", {phrase(name, setup.get(name))}" for name in differing) for setup in setups]
        table.loc[rows.index, "variant"] = rows.variant + words
    return table


def _column(values: list[Any]) -> pd.Series:
    if None in values and any(isinstance(value, int | float) and value == value for value in values):
        return pd.Series([v if v != v or isinstance(v, str) else Level(v) for v in values], dtype=object)
    texts = [spelt(value) if value is None or isinstance(value, list) else value for value in values]
    return pd.Series(texts)


def _rows(
    record: Summary, path: Path, data: Description | None, splits: list[str], answers: str = "vote"
) -> Iterator[Values]:
    config, system = record.config, None if "code" in record.config else SYSTEMS.get(record.system)
    variant = label(record) + _whose(answers)
    if system and record.revision != system.settings_class.revision:
        variant += f", revision {record.revision}"
    alone = answers != "vote" and record.metrics
    metrics = read_record(path).towers[answers].metrics if alone else record.metrics
    about = system.columns(config) if system else dict(config)
    about |= {"run": record.id, "system": record.system, "variant": variant, "name": variant, "changed": ""}
    about |= {"answers": answers, "task": record.task, "profile": record.profile, "data": record.data}
    about["setup"] = json.dumps(_setup(config), sort_keys=True)
    about |= {"record": str(path), "seconds": record.seconds} if metrics else {}
    if "precision" in record.environment:
        about["precision_used"] = record.environment["precision"]
    if data and system and "window" in config:
        about["cropped"] = 100 * np.mean(np.array(data.sizes["train"]) > (config["window"] or np.inf))
    for split in splits:
        place: Values = {"split": split, "test_set": _test_set(record, split, path.parent.name == "search")}
        if data and split in data.sizes and "folds" not in config:
            place["size"] = len(data.sizes[split])
        scores = metrics.get(split, {})
        yield scores | about | place | scores  # the scores come first, and no setting takes the place of one


def _setup(config: Values) -> Values:
    """Return what the seeds and folds of one variant have in common. A chain holds its parts' settings."""
    parts = {
        f"{role} {k}": v
        for role, part in config.items()
        if isinstance(part, dict)
        for k, v in _setup(part).items()
    }
    flat = {
        name: value for name, value in config.items() if value is not None and not isinstance(value, dict)
    }
    return {name: value for name, value in flat.items() if name not in ("seed", "fold", "trials")} | parts


def _whose(answers: str) -> str:
    return "" if answers == "vote" else f", {phrase('answers', answers)}"


def _description(record: Summary) -> Description | None:
    """Return the counts of a record's corpus, if it is a named one and not a user's of the same name."""
    name = record.config["corpus"]
    data = describe(name, record.config["protocol"]) if name in NAMES else None
    return data if data and data.fingerprint == record.data else None


def _test_set(record: Summary, split: str, trial: bool) -> str:
    """Only the paper's own documents and protocol get the paper's name, and with it its published scores."""
    corpus, protocol, folds = record.config["corpus"], record.config["protocol"], record.config.get("folds")
    details = [f"{folds} folds of train and dev" if trial else f"{folds} folds"] if folds else []
    if protocol != "paper":
        details.append(protocol)
    if corpus in NAMES and not _description(record):
        details.append("your own")
    if details:
        return f"{corpus} {split} ({', '.join(details)})"
    return published.TEST_SETS.get((corpus, split), f"{corpus} {split}")
