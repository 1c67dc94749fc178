"""The interval keeps its promise, and `dk.compare` sets side by side only what can be compared."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import dmon_kit as dk
from dmon_kit.data.metrics import macro_f1
from dmon_kit.experiments import statistics
from dmon_kit.experiments.statistics import Contrast, Effect, Side, contrasts, effect

IDS = [f"doc {k}" for k in range(60)]


@pytest.fixture
def few_resamples(monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 100)


@pytest.fixture(scope="module")
def abstrct(committed):
    return dk.Study(profile="cpu", corpus="abstrct", seeds=3, results=committed, train=False)


def simulate(random, name, links, recall, seeds=3, noise=0.02):
    """A system that finds `recall` of each document's links, more or less with each seed."""
    found = random.binomial(links, np.clip(recall + random.normal(0, noise, (seeds, 1)), 0, 1))
    spurious = random.poisson(1, found.shape)
    counts = np.stack([40 - spurious, spurious, links - found, found], -1).reshape(seeds, -1, 2, 2)
    return Side(counts, frozenset([name]))


def trials(gain, count, seeds=(3, 3), noise=0.02, corpora=1, comparisons=1):
    random = np.random.default_rng(0)
    for _ in range(count):
        parts = []
        for corpus in range(corpora):
            links = random.poisson(4, len(IDS))
            a = simulate(random, "a", links, 0.6 + gain, seeds[0], noise)
            parts.append(Contrast(str(corpus), IDS, a, simulate(random, "b", links, 0.6, seeds[1], noise)))
        yield effect(parts, comparisons)


@pytest.mark.parametrize(("seeds", "corpora"), [((3, 3), 1), ((10, 10), 1), ((3, 3), 3), ((1, 3), 1)])
def test_two_groups_of_seeds_of_one_setting_get_a_signal_in_about_5_percent(few_resamples, seeds, corpora):
    """The seeds' noise dominates here. With 600 trials, chance alone moves the share by up to 2 points."""
    found = trials(0, 600, seeds, noise=0.15, corpora=corpora)
    assert 0.02 <= np.mean([one.verdict() != "not decided" for one in found]) <= 0.07


def test_five_comparisons_together_err_in_5_percent_at_most(few_resamples):
    wrong = [one.verdict() != "not decided" for one in trials(0, 1000, noise=0.05, comparisons=5)]
    assert np.reshape(wrong, (-1, 5)).any(1).mean() <= 0.05


def test_real_runs_of_one_training_seldom_differ(abstrct, few_resamples):
    """Window 13 crops 4 of AbstRCT's 350 training documents, so these nine runs are nearly one setting."""
    each = [abstrct.sweep(**changes).query("split != 'dev'") for changes in ({}, {"window": None})]
    each.append(abstrct.sweep(shuffle="rad").query("split != 'dev'"))
    by_test_set = list(zip(*(contrasts(rows, rows).values() for rows in each), strict=True))
    signals = []
    for drawn in np.random.default_rng(0).choice(list(permutations(range(9), 6)), 300):
        parts = []
        for own in by_test_set:
            runs = np.concatenate([part.a.counts for part in own])
            a, b = Side(runs[drawn[:3]], frozenset("a")), Side(runs[drawn[3:]], frozenset("b"))
            parts.append(own[0]._replace(a=a, b=b))
        signals.append(effect(parts).verdict() != "not decided")
    assert np.mean(signals) <= 0.05


def test_a_planted_effect_is_found_and_covered(few_resamples):
    better, worse = (macro_f1(np.array([[39, 1], [4 - 4 * r, 4 * r]])) for r in (0.75, 0.6))
    found = list(trials(0.15, 200))
    assert np.mean([one.verdict() == "supported" for one in found]) > 0.8
    assert np.mean([one.low <= better - worse <= one.high for one in found]) >= 0.95


def test_a_test_set_given_twice_is_no_more_evidence():
    random = np.random.default_rng(0)
    part = Contrast("c", IDS, *(simulate(random, name, np.full(60, 4), 0.5) for name in "ab"))
    assert effect([part, part]) == pytest.approx(effect([part]))
    assert effect([part._replace(b=part.a)])[:3] == (0, 0, 0)


@pytest.mark.parametrize(
    ("low", "high", "decidable", "helps", "does_not_help"),
    [
        (1.5, 3.0, True, "supported", "contradicted"),
        (0.2, 0.8, True, "supported", "supported"),
        (-0.5, 0.5, True, "not decided", "supported"),
        (-0.5, 2.0, True, "not decided", "not decided"),
        (-3.0, -1.0, True, "contradicted", "supported"),
        (1.5, 3.0, False, "not decided", "not decided"),
    ],
)
def test_verdicts(low, high, decidable, helps, does_not_help):
    found = Effect((low + high) / 2, low, high, 3, 100, decidable)
    assert (found.verdict(helps=True), found.verdict(helps=False)) == (helps, does_not_help)


@pytest.mark.parametrize("score", ["macro_f1", "link_f1", "f1_attack", "f1_none"])
def test_the_difference_is_that_of_the_recorded_scores(abstrct, score):
    a, b = abstrct.sweep("dmon"), abstrct.sweep("biaffine")
    means = [rows.query("split != 'dev'").groupby("test_set", sort=False)[score].mean() for rows in (a, b)]
    assert dk.compare(a, b, score=score).difference.tolist() == pytest.approx(list(means[0] - means[1]))
    (pooled,) = dk.compare(a, b, score=score, pooled=True).itertuples()
    assert pooled.difference == pytest.approx((means[0] - means[1]).mean())
    assert pooled.documents == 300 - 31  # mixed shares that many with the other two


def test_segmenters_are_compared_by_their_own_scores(committed):
    study = dk.Study(profile="cpu", results=committed, train=False)
    a, b = (study.sweep(name).query("split == 'test'") for name in ("segmenter", "all-inside"))
    (found,) = dk.compare(a, b, score="weighted_f1").itertuples()
    assert found.difference == pytest.approx(a.weighted_f1.mean() - b.weighted_f1.mean())
    with pytest.raises(dk.InputError, match=r"link_f1.*macro_f1"):
        dk.compare(a, b, score="link_f1")


def test_one_run_stands_against_each_of_the_other_sides_seeds(abstrct):
    dmon, other = (abstrct.sweep(name, epochs=5) for name in ("dmon", "pair-classifier"))
    one = dmon[dmon.seed == 1]
    (found,) = dk.compare(one, other, pooled=True).itertuples()
    means = [rows.query("split != 'dev'").macro_f1.mean() for rows in (one, other)]
    assert (found.difference, found.seeds, found.verdict) == (
        pytest.approx(means[0] - means[1]),
        3,
        "supported",
    )
    assert set(dk.compare(one, other[other.seed == 0]).verdict) == {"not decided"}


def test_sides_that_were_scored_on_different_documents_are_refused():
    study = dk.Study()
    whole, few = study.sweep("position-only"), study.sweep("always-none", limit=3)
    with pytest.raises(dk.InputError, match=r"seed 0 of the second lacks 9 of 12.*`limit`"):
        dk.compare(whole, few)
    assert dk.compare(whole, few, shared_documents=True).documents.tolist() == [3]


def test_a_missing_fold_is_refused():
    a, b = (dk.Study(folds=3).sweep(name) for name in ("always-none", "position-only"))
    for lacking in (a[a.fold != 1], a.assign(macro_f1=a.macro_f1.where(a.fold != 1))):
        with pytest.raises(dk.InputError, match=r"different documents.*every fold"):
            dk.compare(lacking, b)


def test_a_comparison_and_a_sweep_become_tables(abstrct):
    dmon, floor = abstrct.sweep("dmon"), abstrct.sweep("always-none")
    found = dk.compare(dmon, floor, score="link_f1")
    table = dk.views.comparison_table(found)
    assert f"| Neoplasm | {found.difference[0]:.1f} | {found.low[0]:.1f} |" in table.markdown()
    assert r"is better than Always none in link\_f1" in table.latex()
    assert "Always none" in dk.views.ablation_table(pd.concat([dmon, floor])).latex()
