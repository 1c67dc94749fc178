from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import dmon_kit as dk

draws = given(n=st.integers(1, 20), window=st.integers(1, 15), seed=st.integers(0, 999))


def crop(n, window, seed=0, shuffle=None):
    return dk.crop(n, window, generator=torch.Generator().manual_seed(seed), shuffle=shuffle)


@pytest.mark.parametrize("shuffle", [None, "ord"])
@draws
def test_a_crop_holds_all_pairs_of_distinct_units(shuffle, n, window, seed):
    rows, cols = crop(n, window, seed, shuffle)
    units = rows[:, 0].tolist()
    assert len(set(units) & set(range(n))) == len(units) == min(n, window)
    assert rows.tolist() == [[i] * len(units) for i in units]
    assert cols.tolist() == [units] * len(units)
    assert shuffle or units == sorted(units)


@pytest.mark.parametrize("shuffle", ["rad", "ord+rad"])
@draws
def test_rad_draws_distinct_cells(shuffle, n, window, seed):
    rows, cols = crop(n, window, seed, shuffle)
    cells = (rows * n + cols).flatten().tolist()
    assert len(set(cells) & set(range(n * n))) == len(cells) == min(n, window) ** 2
    assert shuffle == "ord+rad" or cells == sorted(cells)


@pytest.mark.parametrize(
    ("shuffle", "kept"), [(None, True), ("rad", True), ("ord", False), ("ord+rad", False)]
)
@pytest.mark.parametrize("window", [8, 13, None])
def test_only_ord_changes_a_document_that_fits(shuffle, kept, window):
    H = torch.arange(64).view(8, 8)
    assert torch.equal(H[crop(8, window, shuffle=shuffle)], H) == kept


def test_rad_breaks_the_alignment_of_a_longer_document():
    rows, _ = crop(12, 5, shuffle="rad")
    assert (rows != rows[:, :1]).any()


def test_every_subset_is_as_likely():
    counts = Counter(tuple(crop(5, 2, seed)[1][0].tolist()) for seed in range(2000))
    assert len(counts) == 10
    assert all(150 < count < 250 for count in counts.values())


@pytest.mark.parametrize("shuffle", [None, "ord", "rad", "ord+rad"])
def test_no_units_give_an_empty_crop(shuffle):
    assert [index.shape for index in crop(0, 13, shuffle=shuffle)] == [(0, 0), (0, 0)]


def test_bad_arguments_are_named():
    with pytest.raises(dk.InputError, match="Choose from: ord, rad"):
        crop(5, 3, shuffle="random")
    with pytest.raises(dk.InputError, match="window of 0"):
        crop(5, 0)
