from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score, precision_score, recall_score

import dmon_kit as dk
from dmon_kit.data.metrics import confusion, macro_f1

LABELS = ["none", "attack", "support"]


def document(name, cells, rooted=False):
    units = [
        dk.Unit(5 * k, 5 * k + 4, "ROOT", "ROOT" if rooted and not k else None) for k in range(len(cells))
    ]
    links = [
        dk.Link(i, j, str(cells[i][j]))
        for i, j in np.ndindex(len(cells), len(cells))
        if cells[i][j] != "none"
    ]
    return dk.Document(str(name), "ROOT " * len(cells), units, links)


@settings(max_examples=30)
@given(
    sizes=st.lists(st.integers(2, 6), min_size=1, max_size=4), seed=st.integers(0, 999), rooted=st.booleans()
)
def test_scores_equal_scikit_learns(sizes, seed, rooted):
    random = np.random.default_rng(seed)
    sides = [[np.where(np.eye(n), "none", random.choice(LABELS, (n, n))) for n in sizes] for _ in range(2)]
    gold, predicted = ([document(k, cells, rooted) for k, cells in enumerate(side)] for side in sides)
    y, guess = (np.concatenate([cells.ravel() for cells in side]) for side in sides)
    scores = dk.score(gold, reversed(predicted), labels=LABELS[1:])

    assert scores["link_f1"] == pytest.approx(100 * f1_score(y != "none", guess != "none", zero_division=0))
    for name, measure in (("link_precision", precision_score), ("link_recall", recall_score)):
        assert scores[name] == pytest.approx(100 * measure(y != "none", guess != "none", zero_division=0))
    assert scores["full_f1" if rooted else "macro_f1"] == pytest.approx(
        100 * f1_score(y, guess, average="macro")
    )
    if rooted:
        y, guess = y != "none", guess != "none"
    assert scores["macro_f1"] == pytest.approx(100 * f1_score(y, guess, average="macro"))
    off = np.concatenate([~np.eye(n, dtype=bool).ravel() for n in sizes])
    expected = f1_score(y[off], guess[off], labels=np.union1d(y, guess), average="macro", zero_division=0)
    assert scores["macro_f1_off_diagonal"] == pytest.approx(100 * expected)
    counts = sum(confusion(*pair, LABELS) for pair in zip(gold, predicted, strict=True))
    assert macro_f1(counts) == pytest.approx(scores["macro_f1"])


def test_attachment_needs_the_one_right_target():
    empty = document("d", [["none"] * 5] * 5, rooted=True)
    gold = [dk.Link(1, 0, "ROOT"), dk.Link(2, 1, "a"), dk.Link(3, 1, "a"), dk.Link(4, 1, "a")]
    guess = [dk.Link(1, 0, "ROOT"), dk.Link(2, 1, "b"), dk.Link(3, 1, "a"), dk.Link(3, 2, "a")]
    scores = dk.score([replace(empty, links=gold)], [replace(empty, links=guess)], labels=["b"])
    assert (scores["uas"], scores["las"]) == (50, 25)


def test_predictions_must_match_the_gold_documents(sample):
    docs = sample.splits["test"]
    for predicted, message in [
        (docs[1:], "has no prediction"),
        ([*docs, sample.splits["dev"][0]], "is not among the gold"),
        ([*docs, replace(docs[0], links=[])], "twice"),
        ([replace(docs[0], units=docs[0].units[1:], links=[]), *docs[1:]], "other units"),
    ]:
        with pytest.raises(dk.InputError, match=message):
            dk.score(docs, predicted)


@pytest.mark.parametrize(
    ("name", "split", "floor"),
    [
        ("abstrct", "neoplasm", 31.9),
        ("abstrct", "glaucoma", 31.7),
        ("abstrct", "mixed", 31.9),
        ("cdcp", "test", 49.3),
        ("scidtb", "test", 48.6),
    ],
)
def test_always_none_on_the_real_corpora(real_corpus, name, split, floor):
    docs = real_corpus(name).splits[split]
    assert round(dk.score(docs, [replace(doc, links=[]) for doc in docs])["macro_f1"], 1) == floor
