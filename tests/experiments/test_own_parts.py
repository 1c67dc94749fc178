"""A loss, a voter or a crop of the user's own."""

import pytest
import torch
from torch.nn import functional as F

import dmon_kit as dk


def cross_entropy(logits, gold):
    return F.cross_entropy(logits, gold, reduction="none")


def doubled(logits, gold):
    return 2 * cross_entropy(logits, gold)


def the_papers_crop(n, window):
    return torch.randperm(n)[:window].sort().values


def first_two(n, window):
    return [0, 1]


def tail_decides(head, tail):
    return tail


@pytest.fixture
def train(tiny):
    usual = tiny | {"epochs": 1, "limit": 6, "window": 3, "system": "dmon"}
    return lambda **changes: dk.train("sample", "demo", **usual | changes)


def test_the_papers_own_parts_as_functions_give_the_papers_training(train):
    usual = train()
    same, others = (
        train(loss=cross_entropy, crop=the_papers_crop),
        [train(loss=doubled), train(crop=first_two)],
    )
    losses = [run.record.curve[0]["loss"] for run in (usual, same, *others)]
    assert losses[1] == losses[0] != losses[3]
    assert losses[2] == pytest.approx(2 * losses[0], rel=0.01)
    assert dk.results("demo").variant.str.contains("loss doubled@").sum() == 2
    assert dk.load(same.model_folder).labels == usual.model.labels  # neither is needed to predict


def test_a_voter_decides_and_a_saved_model_asks_for_it(train, sample):
    run = train(voter=tail_decides)
    assert (
        run.record.predictions
        == run.record.towers["tail"].predictions
        != run.record.towers["head"].predictions
    )
    with pytest.raises(dk.InputError, match=r"dk.load\(folder, voter=tail_decides\)"):
        dk.load(run.model_folder)
    doc = sample.splits["test"][0]
    assert dk.load(run.model_folder, voter=tail_decides).predict(doc) == run.model.predict(doc)
    with pytest.raises(dk.InputError, match="Unknown heatmap 'winner'"):
        dk.explore(run).show(left="tail").show(left="winner")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"loss": lambda logits, gold: F.cross_entropy(logits, gold)},
            r"\(cells,\), here \(9,\), .* shape \(\)",
        ),
        ({"loss": lambda logits, gold: logits[:, 0] / 0}, "not finite"),
        ({"voter": lambda head, tail: head.argmax(-1)}, r"here \(4, 4, 3\), .* shape \(4, 4\)"),
        ({"crop": lambda n, window: torch.arange(1, n + 1)}, r"indices \(m,\) from 0 to"),
        ({"loss": "focal"}, "takes a function"),
        ({"loss": "focal@12345678"}, "only a name"),
        ({"voter": tail_decides, "towers": "head"}, "needs both towers"),
    ],
)
def test_a_wrong_part_stops_the_first_step(train, capsys, changes, message):
    with pytest.raises(dk.InputError, match=message):
        train(**changes)
    assert "epoch" not in capsys.readouterr().out
