"""Whether one system beats another: a paired bootstrap over documents and seeds, and the verdict on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dmon_kit.experiments.records import Scored

NEGLIGIBLE = 1.0  # points of macro-F1: a smaller gain counts as "does not help"
RESAMPLES = 2000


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


def macro_f1(counts: np.ndarray) -> np.ndarray:
    """Map confusion matrices (..., L, L) to macro-F1 (...), over the labels that occur in each."""
    totals = counts.sum(-1) + counts.sum(-2)
    f1 = 200 * np.diagonal(counts, axis1=-2, axis2=-1) / np.maximum(totals, 1)
    return f1.sum(-1) / np.maximum((totals > 0).sum(-1), 1)


def stacked(runs: Sequence[Scored], split: str, docs: Sequence[str] = ()) -> np.ndarray:
    """Return the confusion counts (runs, documents, L, L) of `docs`, or of the whole split."""
    counts = np.array([[run.counts[split][doc] for doc in docs or runs[0].counts[split]] for run in runs])
    size = round(counts.shape[-1] ** 0.5)
    return counts.reshape(*counts.shape[:2], size, size)


def effect(with_x: np.ndarray, without_x: np.ndarray, resamples: int = RESAMPLES) -> Effect:
    """Compare two systems' counts (seeds, documents, L, L), drawing the same documents and seeds for both."""
    seeds, documents = with_x.shape[:2]
    random = np.random.default_rng(0)
    drawn = random.multinomial(
        documents, np.full(documents, 1 / documents), resamples
    )  # (resamples, documents)
    first, second = (macro_f1(np.tensordot(drawn, counts, (1, 1))) for counts in (with_x, without_x))
    differences = np.take_along_axis(first - second, random.integers(seeds, size=(resamples, seeds)), 1).mean(
        1
    )
    low, high = np.percentile(differences, [2.5, 97.5])
    observed = (macro_f1(with_x.sum(1)) - macro_f1(without_x.sum(1))).mean()
    return Effect(float(observed), float(low), float(high), seeds)
