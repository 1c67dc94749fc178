"""Whether one system beats another: an interval over documents and seeds, and the verdict on it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.data.metrics import class_f1, f1, macro_f1
from dmon_kit.experiments.records import Record
from dmon_kit.experiments.results import record_of, reported

NEGLIGIBLE = 1.0  # points: a smaller gain counts as "does not help"
RESAMPLES = 2000
COLUMNS = ["test_set", "corpus", "split", "difference", "low", "high", "seeds", "documents", "verdict"]

Counts = dict[str, list[int]]  # each document's confusion matrix, as a record holds it
Scorer = Callable[[np.ndarray], np.ndarray]  # confusion matrices (..., L, L) -> scores (...)


class Side(NamedTuple):
    """What one system answered on one test set."""

    counts: np.ndarray  # (seeds, documents, L, L)
    runs: frozenset[str]
    trained: bool = True  # False for a floor, a language model or an ensemble, whose one run is all there is


class Contrast(NamedTuple):
    """Two systems on the same documents of one test set."""

    corpus: str
    documents: Sequence[str]
    a: Side
    b: Side
    score: Scorer = macro_f1


class Effect(NamedTuple):
    """A difference in mean score, with its 95% interval."""

    difference: float
    low: float
    high: float
    seeds: int
    documents: int
    decidable: bool = True  # False where nothing shows how much the seeds or the documents vary

    def verdict(self, *, helps: bool = True) -> str:
        """Judge the claim "X helps", or with `helps=False` the claim "X does not help"."""
        line = 0.0 if helps else NEGLIGIBLE
        if not self.decidable or self.low <= line <= self.high:
            return "not decided"
        return "supported" if (self.low > line) == helps else "contradicted"


def compare(
    a: pd.DataFrame,
    b: pd.DataFrame,
    *,
    score: str = "macro_f1",
    pooled: bool = False,
    helps: bool = True,
    comparisons: int = 1,
    shared_documents: bool = False,
) -> pd.DataFrame:
    """Return by how much `a` beats `b` in `score` on each test set, the 95% interval, and the verdict.

    Each is a selection of rows that holds one variant, with any number of seeds, and all folds together.
    `pooled` gives one row, the mean over the test sets. The verdict is on "a is better"; with `helps=False`,
    on "a is no better". With several `comparisons`, 95% holds for that many intervals together.
    Both must have been scored on the same documents, unless you ask for their `shared_documents`.
    """
    if comparisons < 1:
        raise InputError(f"comparisons is {comparisons}. Give the number of comparisons made, 1 or more.")
    a, b = reported(a), reported(b)
    places = a[a.test_set.isin(b.test_set)].drop_duplicates("test_set")[COLUMNS[:3]]
    if places.empty:
        have = [", ".join(rows.test_set.unique()) or "no row" for rows in (a, b)]
        raise InputError(f"There is nothing to compare: the first has {have[0]}, and the second {have[1]}.")
    found = contrasts(a, b, score, shared_documents=shared_documents)
    lines = []
    for group in [places] if pooled else [place for _, place in places.groupby("test_set", sort=False)]:
        line = {column: ", ".join(group[column].unique()) for column in group} | {"verdict": "not tested"}
        if group.test_set.isin(found).all():
            result = effect([found[name] for name in group.test_set], comparisons)
            line |= result._asdict() | {"verdict": result.verdict(helps=helps)}
        lines.append(line)
    table = pd.DataFrame(lines, columns=COLUMNS).astype({"seeds": "Int64", "documents": "Int64"})
    claim = f"{a.variant[0]} is {'better' if helps else 'no better'} than {b.variant[0]}"
    table.attrs["caption"] = f"Whether {claim} in {score}, with a {100 - 5 / comparisons:.4g}% interval."
    return table


def contrasts(
    a: pd.DataFrame,
    b: pd.DataFrame,
    score: str = "macro_f1",
    *,
    shared_documents: bool = False,
    same_gold: bool = True,
) -> dict[str, Contrast]:
    """Return a contrast for each test set on which both selections have a finished run.

    Without `same_gold`, the two may have read the same documents under different protocols.
    """
    found = {}
    for name in a.test_set.unique():
        (first, of_a), (second, of_b) = (_finished(rows[rows.test_set == name]) for rows in (a, b))
        if not (first and second):
            continue
        if of_a[0].task != of_b[0].task:
            raise InputError("One system links units and the other finds them, so they cannot be compared.")
        if same_gold and len({record.data for record in of_a + of_b}) > 1:
            raise InputError(f"The rows for {name} come from different documents. Train both on one corpus.")
        docs = _documents(name, {"first": first, "second": second}, shared_documents)
        one, other = (
            Side(stacked(list(seeds.values()), docs), frozenset(r.id for r in own), bool(own[0].curve))
            for seeds, own in ((first, of_a), (second, of_b))
        )
        found[name] = Contrast(of_a[0].data, docs, one, other, _scorer(score, of_a[0]))
    return found


def effect(parts: Sequence[Contrast], comparisons: int = 1) -> Effect:
    """Return the mean difference over `parts`. Its errors are joined by Welch-Satterthwaite."""
    errors: list[tuple[float, int]] = []  # independent variances, each with its degrees of freedom
    difference, documents, decidable = 0.0, 0, True
    for corpus in dict.fromkeys(part.corpus for part in parts):
        own = [part for part in parts if part.corpus == corpus]
        ids = pd.Index(sorted({doc for part in own for doc in part.documents}))  # test sets may share some
        drawn = np.random.default_rng(0).multinomial(len(ids), np.full(len(ids), 1 / len(ids)), RESAMPLES)
        resampled = np.zeros(RESAMPLES)
        trainings: dict[frozenset[str], Any] = defaultdict(float)  # what each seed adds to the difference
        for part in own:
            weights = drawn[:, ids.get_indexer(part.documents)].astype(float)  # (resamples, documents)
            for sign, side in ((1, part.a), (-1, part.b)):
                resampled += sign * part.score(np.tensordot(weights, side.counts, (1, 1))).mean(1)
                trainings[side.runs] += sign * part.score(side.counts.sum(1))
        # A network with only one seed is taken to vary as much as those that it is compared with.
        varied = [seeds for seeds in trainings.values() if np.ptp(seeds) > 0]
        lone = {s.runs for part in own for s in (part.a, part.b) if s.trained and len(s.counts) == 1}
        errors += [(x.var(ddof=1) * (1 / len(x) + len(lone) / len(varied)), len(x) - 1) for x in varied]
        errors.append((resampled.var(), max(len(ids) - 1, 1)))
        difference += sum(seeds.mean() for seeds in trainings.values()) / len(parts)
        documents += len(ids)
        decidable &= len(ids) > 1 and (bool(varied) or not lone)
    variance = sum(error for error, _ in errors)
    freedom = variance**2 / sum(error**2 / degrees for error, degrees in errors) if variance else 1
    margin = float(stdtrit(freedom, 1 - 0.025 / comparisons)) * variance**0.5 / len(parts)
    seeds = min((n for part in parts for side in (part.a, part.b) if (n := len(side.counts)) > 1), default=1)
    return Effect(difference, difference - margin, difference + margin, seeds, documents, decidable)


def stacked(runs: Sequence[Counts], docs: Sequence[str] = ()) -> np.ndarray:
    """Return the confusion counts (runs, documents, L, L) of `docs`, or of all documents."""
    counts = np.array([[run[doc] for doc in docs or runs[0]] for run in runs])
    size = round(counts.shape[-1] ** 0.5)
    return counts.reshape(*counts.shape[:2], size, size)


def _finished(rows: pd.DataFrame) -> tuple[dict[int, Counts], list[Record]]:
    """Return each seed's counts on one test set, with its folds joined, and the records behind them."""
    if len(set(zip(rows.variant, rows.profile, strict=True))) > 1:
        raise InputError(
            f"A selection holds several variants or profiles ({'; '.join(rows.variant.unique()[:3])}). "
            f"Select one, such as scores[scores.variant == {rows.variant.iloc[0]!r}]."
        )
    seeds: dict[int, Counts] = defaultdict(dict)
    records = []
    for row in sorted(rows.itertuples(), key=lambda row: row.seed):
        if pd.notna(row.macro_f1) and (record := record_of(row)).final:
            seeds[row.seed] |= record.towers.get(row.answers, record).counts[row.split]
            records.append(record)
    return seeds, records


def _documents(test_set: str, sides: dict[str, dict[int, Counts]], shared: bool) -> list[str]:
    """Return the documents that every seed was scored on. Unless `shared`, no seed may have others."""
    scored = {f"seed {k} of the {name}": set(side[k]) for name, side in sides.items() for k in side}
    common, every = set.intersection(*scored.values()), set.union(*scored.values())
    for run, own in scored.items():
        if own != every and not (shared and common):
            raise InputError(
                f"The two sides were scored on different documents of {test_set}: {run} lacks "
                f"{len(every - own)} of {len(every)}, such as {min(every - own)!r}. Use the same `limit` or "
                "`documents`, and finish every fold. Or compare those that all have: shared_documents=True."
            )
    return sorted(common)


def _scorer(name: str, record: Record) -> Scorer:
    """Only a score that follows from the documents' confusion matrices can be resampled."""
    scorers: dict[str, Scorer] = {"macro_f1": macro_f1}
    if record.task == "relations":  # class 0 is "none", and any other is a link
        links = np.s_[..., 1:, 1:], np.s_[..., 1:, :], np.s_[..., :, 1:]  # right, gold, predicted
        scorers["link_f1"] = lambda c: f1(*(c[cells].sum((-2, -1)) for cells in links))
    else:
        scorers["weighted_f1"] = lambda c: (class_f1(c) * c.sum(-1)).sum(-1) / c.sum((-2, -1)).clip(1)
    if name in (classes := [f"f1_{label}" for label in record.labels]):
        return lambda counts: class_f1(counts)[..., classes.index(name)]
    if name not in scorers:
        raise unknown("score to compare", name, [*scorers, *classes])
    return scorers[name]
