"""Whether one system beats another: an interval over documents and seeds, and the verdict on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from dmon_kit.common.errors import InputError
from dmon_kit.data.metrics import macro_f1
from dmon_kit.experiments.catalogue import SYSTEMS
from dmon_kit.experiments.results import record_of, reported

NEGLIGIBLE = 1.0  # points of macro-F1: a smaller gain counts as "does not help"
RESAMPLES = 2000
COLUMNS = ["test_set", "corpus", "split", "difference", "low", "high", "seeds", "documents", "verdict"]

Counts = dict[str, list[int]]  # each document's confusion matrix, as a record holds it


def compare(a: pd.DataFrame, b: pd.DataFrame, *, helps: bool = True, comparisons: int = 1) -> pd.DataFrame:
    """Return by how much macro-F1 `a` beats `b` on each test set, the 95% interval, and the verdict.

    Each is a selection of rows that holds one variant. They are compared on the seeds and documents that both
    have, with all folds together. The verdict is on "a is better"; with `helps=False`, on "a is no better".
    With several `comparisons`, the intervals widen so that 95% holds for that many together.
    """
    if comparisons < 1:
        raise InputError(f"comparisons is {comparisons}. Give the number of comparisons made, 1 or more.")
    a, b = reported(a), reported(b)
    if not set(a.test_set) & set(b.test_set):
        have = [", ".join(rows.test_set.unique()) or "no row" for rows in (a, b)]
        raise InputError(f"There is nothing to compare: the first has {have[0]}, and the second {have[1]}.")
    lines = []
    for name, first in a.groupby("test_set", sort=False):
        if len(second := b[b.test_set == name]):
            if pd.concat([first.data, second.data]).nunique() > 1:
                raise InputError(
                    f"The rows for {name} come from different documents. Train both on one corpus."
                )
            line = {"test_set": name, "corpus": first.corpus.iloc[0], "split": first.split.iloc[0]}
            lines.append(line | _compared(first, second, helps, comparisons))
    return pd.DataFrame(lines, columns=COLUMNS).astype({"seeds": "Int64", "documents": "Int64"})


def _compared(first: pd.DataFrame, second: pd.DataFrame, helps: bool, comparisons: int) -> dict[str, object]:
    sides = [_by_seed(first), _by_seed(second)]
    for k, rows in enumerate([first, second]):
        # The one run of a floor, a language model or an ensemble stands against each of the other's seeds.
        named = SYSTEMS.get(rows.system.iloc[0])
        if named and not named.seeded and len(sides[k]) == 1:
            sides[k] = dict.fromkeys(sides[1 - k], *sides[k].values())
    seeds = sorted(sides[0].keys() & sides[1].keys())
    docs = sorted(set.intersection(*(set(side[seed]) for side in sides for seed in seeds))) if seeds else []
    if not docs:
        return {"verdict": "not tested"}
    with_x, without_x = (stacked([side[seed] for seed in seeds], docs) for side in sides)
    if with_x.shape != without_x.shape or (with_x.sum(-1) != without_x.sum(-1)).any():
        raise InputError("One system links units and the other finds them, so they cannot be compared.")
    found = effect(with_x, without_x, comparisons=comparisons)
    interval = {"difference": found.mean, "low": found.low, "high": found.high}
    return interval | {"seeds": found.seeds, "documents": len(docs), "verdict": found.verdict(helps=helps)}


def _by_seed(rows: pd.DataFrame) -> dict[int, Counts]:
    if (
        len(names := rows.variant.unique()) > 1
        or rows.duplicated([c for c in ("seed", "fold") if c in rows]).any()
    ):
        raise InputError(
            f"A selection holds several variants or profiles ({'; '.join(names[:3])}). Select one, "
            f"such as scores[scores.variant == {names[0]!r}]."
        )
    found: dict[int, Counts] = {}
    for row in rows.dropna(subset="macro_f1").itertuples():
        record = record_of(row)
        if record.final:
            found.setdefault(row.seed, {}).update(record.towers.get(row.answers, record).counts[row.split])
    return found


@dataclass(frozen=True)
class Effect:
    """A difference in mean macro-F1, with its 95% interval."""

    mean: float
    low: float
    high: float
    seeds: int

    def verdict(self, *, helps: bool) -> str:
        """Judge the claim "X helps", or with `helps=False` the claim "X does not help"."""
        line = 0.0 if helps else NEGLIGIBLE
        if self.seeds < 2 or self.low <= line <= self.high:
            return "not decided"
        return "supported" if (self.low > line) == helps else "contradicted"


def stacked(runs: Sequence[Counts], docs: Sequence[str] = ()) -> np.ndarray:
    """Return the confusion counts (runs, documents, L, L) of `docs`, or of all documents."""
    counts = np.array([[run[doc] for doc in docs or runs[0]] for run in runs])
    size = round(counts.shape[-1] ** 0.5)
    return counts.reshape(*counts.shape[:2], size, size)


def effect(
    with_x: np.ndarray, without_x: np.ndarray, resamples: int = RESAMPLES, comparisons: int = 1
) -> Effect:
    """Compare two systems' counts (seeds, documents, L, L), on the same documents and seeds.

    The documents' part of the error comes from a paired bootstrap. A bootstrap over a few seeds would be too
    narrow, so their part is Student's t interval, and the two add as independent errors do.
    """
    seeds, documents = with_x.shape[:2]
    drawn = _draws(documents, resamples)
    first, second = (macro_f1(np.tensordot(drawn, x, (1, 1))) for x in (with_x, without_x))
    by_seed = macro_f1(with_x.sum(1)) - macro_f1(without_x.sum(1))
    level, mean = 1 - 0.025 / comparisons, float(by_seed.mean())
    over_documents = stdtrit(max(documents - 1, 1), level) * (first - second).mean(1).std()
    over_seeds = stdtrit(seeds - 1, level) * by_seed.std(ddof=1) / seeds**0.5 if seeds > 1 else 0
    margin = float(np.hypot(over_documents, over_seeds))
    return Effect(mean, mean - margin, mean + margin, seeds)


@lru_cache(maxsize=16)
def _draws(documents: int, resamples: int) -> np.ndarray:
    """Return how often each resample takes each document."""
    shares = np.full(documents, 1 / documents)
    return np.random.default_rng(0).multinomial(documents, shares, resamples).astype(float)
