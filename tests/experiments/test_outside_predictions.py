"""Predictions that were made elsewhere as a system, and what became of each link."""

from dataclasses import replace

import pandas as pd
import pytest

import dmon_kit as dk


def to_the_first(docs):
    rows = [(doc.id, i, 0, "support") for doc in docs for i in range(1, len(doc.units))]
    return pd.DataFrame(rows, columns=["document", "source", "target", "label"])


def test_a_file_a_frame_and_documents_are_each_one_run_with_the_same_score(sample, tmp_path):
    docs, study = sample.splits["test"], dk.Study(seeds=3)
    links = to_the_first(docs)
    links.to_csv(tmp_path / "mine.csv", index=False)
    linked = [
        replace(d.without_answers(), links=[dk.Link(i, 0, "support") for i in range(1, len(d.units))])
        for d in docs
    ]
    scores = study.sweep([dk.Predictions(source) for source in (tmp_path / "mine.csv", links, linked)])
    assert scores.split.tolist() == ["test"] * 3
    assert set(scores.macro_f1) == {dk.score(docs, links)["macro_f1"]}
    assert scores.variant[0].startswith("mine.csv@")
    (found,) = dk.compare(scores[:1], study.sweep("always-none"), score="link_f1").itertuples()
    assert found.difference == pytest.approx(scores.link_f1[0])


def test_an_edited_file_is_another_run_and_the_earlier_one_can_still_be_found(sample, tmp_path):
    links, study = to_the_first(sample.splits["test"]), dk.Study()
    links.to_csv(tmp_path / "mine.csv")
    mine = dk.Predictions(tmp_path / "mine.csv")
    first = study.sweep(mine)
    links[::2].to_csv(tmp_path / "mine.csv")
    assert study.sweep(mine).link_recall[0] < first.link_recall[0]
    assert study.recorded("mine.csv").variant.nunique() == 2


def test_a_wrong_row_is_named(sample, tmp_path):
    to_the_first(sample.splits["test"]).replace({"label": {"support": "backs"}}).to_csv(tmp_path / "mine.csv")
    with pytest.raises(dk.InputError, match=r"mine\.csv.*2.*backs"):
        dk.Study().sweep(dk.Predictions(tmp_path / "mine.csv"))


def test_a_test_set_that_only_shares_documents_with_a_covered_one_is_not_scored(real_corpus):
    links = to_the_first(real_corpus("abstrct").splits["neoplasm"])
    assert dk.Study(corpus="abstrct").sweep(dk.Predictions(links)).split.tolist() == ["neoplasm"]


@pytest.mark.parametrize("folds", [None, 3])
def test_outcomes_add_up_to_the_scores(sample, folds):
    everything = to_the_first(doc for docs in sample.splits.values() for doc in docs)
    scores = dk.Study(folds=folds).sweep([dk.Predictions(everything), "position-only", "always-none"])
    links = dk.outcomes(scores)
    assert set(links.outcome) == {"correct", "wrong label", "missed", "spurious"}
    for row in scores.query("split == 'test'").itertuples():
        own = links[links.run == row.run]
        assert 100 * (own[own.gold != "none"].outcome != "missed").mean() == pytest.approx(row.link_recall)
    (ax, *_) = dk.views.error_figure(links).axes
    near = links.query("distance == 1 and gold != 'none' and variant == @links.variant[0]")
    assert ax.patches[0].get_width() == pytest.approx(100 * (near.outcome == "correct").mean())


def test_the_papers_model_finds_one_distant_link_of_78_on_cdcp(real_corpus, committed):
    real_corpus("cdcp")
    scores = dk.Study(profile="cpu", corpus="cdcp", results=committed, train=False).sweep(
        encoder="pair", seed=0
    )
    distant = dk.outcomes(scores).query("distance >= 3 and gold != 'none'")
    assert distant.outcome.value_counts().to_dict() == {"missed": 77, "correct": 1}
