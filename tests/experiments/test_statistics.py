from itertools import permutations

import numpy as np
import pytest

import dmon_kit as dk
from dmon_kit.data.metrics import macro_f1
from dmon_kit.experiments.results import record_of, reported
from dmon_kit.experiments.statistics import Effect, effect, stacked


def simulate(random, links, recall, seed_noise=0.02):
    """Counts (3 seeds, documents, 2, 2) of a system that finds `recall` of each document's links."""
    found = random.binomial(links, np.clip(recall + random.normal(0, seed_noise, (3, 1)), 0, 1))
    spurious = random.poisson(1, found.shape)
    return np.stack([40 - spurious, spurious, links - found, found], -1).reshape(3, -1, 2, 2)


def trials(gain, count=200, seed_noise=0.02, seeds=3, comparisons=1):
    random = np.random.default_rng(0)
    for _ in range(count):
        links = random.poisson(4, 100)
        sides = (simulate(random, links, 0.6 + x, seed_noise)[:seeds] for x in (gain, 0))
        yield effect(*sides, resamples=400, comparisons=comparisons)


@pytest.mark.parametrize("seeds", [2, 3])
@pytest.mark.parametrize("seed_noise", [0, 0.04, 0.15])
def test_no_effect_is_called_one_in_5_percent_at_most(seed_noise, seeds):
    found = trials(0, 500, seed_noise, seeds)
    assert np.mean([one.verdict(helps=True) != "not decided" for one in found]) <= 0.05


def test_five_comparisons_together_err_in_5_percent_at_most():
    wrong = [one.verdict(helps=True) != "not decided" for one in trials(0, 1000, 0.15, comparisons=5)]
    assert np.reshape(wrong, (-1, 5)).any(1).mean() <= 0.05


def test_real_runs_of_one_training_seldom_differ(committed):
    """Window 13 crops 4 of AbstRCT's 350 training documents, so these nine runs are nearly one setting."""
    study = dk.Study(profile="cpu", corpus="abstrct", results=committed, train=False)
    scores = study.sweep(variants={"crop": {}, "full": {"window": None}, "rad": {"shuffle": "rad"}})
    groups, verdicts = list(permutations(range(9), 6)), []
    for split, rows in reported(scores).groupby("split"):
        runs = stacked([record_of(row).counts[split] for row in rows.itertuples()])
        for drawn in np.random.default_rng(0).choice(groups, 200):
            verdicts.append(effect(runs[drawn[:3]], runs[drawn[3:]], resamples=400).verdict(helps=True))
    assert len(verdicts) == 600
    assert verdicts.count("not decided") >= 0.95 * 600


def test_a_known_effect_is_found_and_covered():
    expected = macro_f1(np.array([[39, 1], [4 * 0.25, 4 * 0.75]])) - macro_f1(
        np.array([[39, 1], [4 * 0.4, 4 * 0.6]])
    )
    found = list(trials(0.15))
    assert np.mean([one.verdict(helps=True) == "supported" for one in found]) > 0.6
    assert np.mean([one.low <= expected <= one.high for one in found]) >= 0.95


def test_the_same_answers_differ_by_nothing():
    counts = simulate(np.random.default_rng(0), np.full(20, 4), 0.5)
    assert effect(counts, counts) == Effect(0, 0, 0, 3)


@pytest.mark.parametrize(
    ("low", "high", "seeds", "helps", "does_not_help"),
    [
        (1.5, 3.0, 3, "supported", "contradicted"),
        (0.2, 0.8, 3, "supported", "supported"),
        (-0.5, 0.5, 3, "not decided", "supported"),
        (-0.5, 2.0, 3, "not decided", "not decided"),
        (-3.0, -1.0, 3, "contradicted", "supported"),
        (1.5, 3.0, 1, "not decided", "not decided"),
    ],
)
def test_verdicts(low, high, seeds, helps, does_not_help):
    found = Effect((low + high) / 2, low, high, seeds)
    assert (found.verdict(helps=True), found.verdict(helps=False)) == (helps, does_not_help)
