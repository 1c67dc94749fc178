from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dmon_kit.common.settings import THRESHOLDS
from dmon_kit.dmon import decoding


def probabilities(n, seed):
    return np.random.default_rng(seed).dirichlet([1.0, 0.5, 0.5], (n, n))


def acyclic(cells):
    return nx.is_directed_acyclic_graph(nx.DiGraph(list(cells)))


@settings(max_examples=50)
@given(n=st.integers(1, 5), seed=st.integers(0, 9999))
def test_the_tree_is_the_likeliest_of_all_trees(n, seed):
    p = probabilities(n, seed)
    trees = [list(enumerate(heads, 1)) for heads in product(range(n), repeat=n - 1)]

    def likelihood(cells):
        return np.prod(
            [1 - p[cell][0] if cell in cells else p[cell][0] for cell in product(range(n), repeat=2)]
        )

    found = decoding.tree(p)
    assert found in trees
    assert acyclic(found)
    assert likelihood(found) == pytest.approx(max(map(likelihood, filter(acyclic, trees))), rel=1e-9, abs=0)


@given(n=st.integers(1, 8), seed=st.integers(0, 9999), threshold=st.sampled_from(THRESHOLDS))
def test_a_link_is_left_out_only_when_surer_ones_close_a_cycle_with_it(n, seed, threshold):
    p = probabilities(n, seed)
    found = decoding.acyclic(p, threshold)
    for cell in product(range(n), repeat=2):
        surer = [other for other in found if p[other][0] < p[cell][0]]
        assert (cell in found) == (1 - p[cell][0] > threshold and acyclic([*surer, cell]))


def test_the_papers_decoding_allows_cycles_but_not_the_diagonal():
    assert decoding.likeliest(np.tile([0.1, 0.9], (2, 2, 1))) == [(0, 1), (1, 0)]


@settings(max_examples=60)
@given(n=st.integers(1, 5), seed=st.integers(0, 9999), threshold=st.sampled_from([0, 0.3, 0.5, 0.7]))
def test_the_forest_is_the_best_of_all_forests_and_at_no_threshold_a_tree(n, seed, threshold):
    p = probabilities(n, seed)
    graphs = ([(i, j) for i, j in enumerate(heads) if i != j] for heads in product(range(n), repeat=n))
    forests = [cells for cells in graphs if (threshold or len(cells) == n - 1) and acyclic(cells)]

    def gain(cells):
        least = threshold / (1 - threshold) if threshold else 1
        return sum(np.log((1 - p[cell][0]) / p[cell][0] / least) for cell in cells)

    found = decoding.forest(p, threshold)
    assert found in forests
    assert gain(found) == pytest.approx(max(map(gain, forests)))
