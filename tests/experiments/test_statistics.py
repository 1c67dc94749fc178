import numpy as np
import pytest

from dmon_kit.experiments.statistics import Effect, effect
from dmon_kit.metrics import macro_f1


def simulate(random, links, recall, seed_noise=0.02):
    """Counts (3 seeds, documents, 2, 2) of a system that finds `recall` of each document's links."""
    found = random.binomial(links, recall + random.normal(0, seed_noise, (3, 1)))
    spurious = random.poisson(1, found.shape)
    return np.stack([40 - spurious, spurious, links - found, found], -1).reshape(3, -1, 2, 2)


def trials(gain, count=200):
    random = np.random.default_rng(0)
    for _ in range(count):
        links = random.poisson(4, 100)
        yield effect(simulate(random, links, 0.6 + gain), simulate(random, links, 0.6), resamples=400)


def test_no_effect_is_seldom_called_one():
    assert np.mean([found.verdict(helps=True) != "not decided" for found in trials(0)]) < 0.08


def test_a_known_effect_is_found_and_covered():
    expected = macro_f1(np.array([[39, 1], [4 * 0.25, 4 * 0.75]])) - macro_f1(
        np.array([[39, 1], [4 * 0.4, 4 * 0.6]])
    )
    found = list(trials(0.15))
    assert np.mean([one.verdict(helps=True) == "supported" for one in found]) > 0.95
    assert np.mean([one.low <= expected <= one.high for one in found]) > 0.9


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
