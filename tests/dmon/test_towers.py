"""The towers, the loss and the voter against the paper's equations."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import dmon_kit as dk
from dmon_kit.dmon.model import Tower

KERNELS = (7, 5, 5, 3, 1)
D, LABELS = 32, 3  # wide enough that no path through the ReLUs is dead


def tower(columns, kernels=KERNELS):
    torch.manual_seed(0)
    return Tower(D, LABELS, kernels, columns=columns).double()


def alone(tower, H):
    return tower(H[None], torch.ones(1, len(H), len(H), dtype=torch.bool))[0]


def convolve(layer, h):
    """A convolution over the cells h (m, d), one cell and one tap at a time."""
    reach = layer.kernel_size[0] // 2
    return torch.stack(
        [
            layer.bias
            + sum(layer.weight[:, :, k - t + reach] @ h[k] for k in range(len(h)) if abs(k - t) <= reach)
            for t in range(len(h))
        ]
    )


def literal(tower, h):
    f = tower.context.f
    s1, p1 = convolve(f[0], h).relu(), convolve(f[1], h).relu()
    s2, p2 = convolve(f[2], torch.cat([s1, p1], 1)).relu(), convolve(f[3], torch.cat([s1, p1], 1)).relu()
    return tower.classifier(convolve(f[4], torch.cat([s2, p2], 1)) + h)


@pytest.mark.parametrize("n", [1, 2, 9])
def test_towers_equal_a_literal_reading_of_the_equations(n):
    head, tail = tower(columns=False), tower(columns=True)
    H = torch.randn(n, n, D).double()
    for k in range(n):
        torch.testing.assert_close(alone(head, H)[k], literal(head, H[k]))
        torch.testing.assert_close(alone(tail, H)[:, k], literal(tail, H[:, k]))


@pytest.mark.parametrize(("kernels", "reach"), [(KERNELS, 5), ((1, 1, 1, 1, 1), 0)])
@settings(max_examples=25)
@given(i=st.integers(0, 12), j=st.integers(0, 12))
def test_a_cell_moves_head_logits_in_its_row_and_tail_logits_in_its_column(kernels, reach, i, j):
    head, tail = tower(False, kernels), tower(True, kernels)
    H = torch.randn(13, 13, D).double()
    changed = H.clone()
    changed[i, j] += 10

    def moved(tower):
        return {
            *map(tuple, ((alone(tower, changed) - alone(tower, H)).abs().sum(-1) > 1e-12).nonzero().tolist())
        }

    assert moved(head) == {(i, k) for k in range(13) if abs(k - j) <= reach}
    assert moved(tail) == {(k, j) for k in range(13) if abs(k - i) <= reach}


def test_a_long_document_is_read_in_parts_with_the_same_result():
    head, H = tower(columns=False), torch.randn(150, 150, D).double()
    torch.testing.assert_close(alone(head, H)[149], literal(head, H[149]))


def test_the_loss_halves_each_towers_mean_and_ignores_padding(tiny_run):
    torch.manual_seed(0)
    logits = {"head": torch.randn(2, 4, 4, 3), "tail": torch.randn(2, 4, 4, 3)}
    gold, mask = torch.randint(3, (2, 4, 4)), torch.ones(2, 4, 4, dtype=torch.bool)
    mask[1, 2:], mask[1, :, 2:] = False, False
    expected = sum(
        -0.5 * y[b, i, j].log_softmax(0)[gold[b, i, j]] / m**2 / 2
        for y in logits.values()
        for b, m in enumerate([4, 2])
        for i in range(m)
        for j in range(m)
    )
    torch.testing.assert_close(tiny_run.model.network.loss(logits, gold, mask), expected)


def test_the_voter_compares_margins_not_top_probabilities():
    head, tail = torch.tensor([0.5, 0.45, 0.05]).log(), torch.tensor([0.27, 0.27, 0.46]).log()
    assert dk.vote(head, tail) == 2
    assert dk.vote(tail, head) == 2


def test_a_tie_goes_to_the_head_tower_in_any_shape():
    head = torch.tensor([2.0, 0.0]).expand(2, 3, 2)
    assert dk.vote(head, head.flip(-1)).tolist() == [[0] * 3] * 2
    assert dk.vote(head.flip(-1), head).tolist() == [[1] * 3] * 2


def test_the_voter_refuses_logits_of_two_shapes():
    with pytest.raises(dk.InputError, match="one shape"):
        dk.vote(torch.zeros(2, 3), torch.zeros(3))
