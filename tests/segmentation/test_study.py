"""The runs, records, tables and figure of the segmentation study."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dmon_kit as dk
from dmon_kit.cli.notebook_files import NOTEBOOKS
from dmon_kit.cli.plan import needed_runs
from dmon_kit.data.metrics import macro_f1
from dmon_kit.data.sentences import SentenceSplitter
from dmon_kit.data.words import find_words, with_units
from dmon_kit.experiments.records import Record
from dmon_kit.experiments.statistics import stacked
from dmon_kit.experiments.systems import make_run
from dmon_kit.segmentation.scores import score_arguments
from dmon_kit.segmentation.settings import SOURCES
from dmon_kit.segmentation.systems import ARCHITECTURES
from dmon_kit.views.table import NOT_RUN, Score


@pytest.fixture
def tagger(tiny):
    """The `cpu` profile's procedure, with its search, on the sample and a tiny encoder."""
    return make_run("sample", "cpu", "bilstm", backbone=tiny["backbone"], width=16, epochs=1)


def test_a_tagger_takes_the_rate_that_was_best_on_dev(tagger):
    record = tagger.finish().record
    trials = [trial.record for trial in tagger.needs]
    assert [list(trial.metrics) for trial in trials] == [["dev"]] * 3
    best = max(trials, key=lambda trial: (trial.metrics["dev"]["macro_f1"], -trial.curve[0]["dev_loss"]))
    assert record.found["learning_rate"] == best.config["learning_rate"]
    assert record.curve[0]["dev_loss"] == best.curve[0]["dev_loss"]
    assert record.config["learning_rate"] is None
    counts = stacked([record.counts["test"]]).sum((0, 1))
    assert macro_f1(counts) == pytest.approx(record.metrics["test"]["macro_f1"])


def test_a_tagger_is_busy_while_one_of_its_trials_is(tagger):
    with tagger.needs[1].lock():
        assert tagger.busy
    assert not tagger.busy


@pytest.mark.slow
def test_the_chain_scores_what_mine_finds(tiny, sample):
    eager = tiny | {"learning_rate": 1e-2, "backbone_learning_rate": 3e-3, "epochs": 3}
    segmenter, linker = (dk.train("sample", system=name, **eager) for name in ("segmenter", "dmon-plus"))
    scores = dk.Study(profile="cpu", corpus="sample", seeds=1, settings=eager).sweep("chain")
    found, gold = scores.set_index("split").loc["test"], sample.splits["test"]
    mined = [dk.mine(doc.text, segmenter.model, model=linker.model) for doc in gold]
    assert found.link_f1 == score_arguments(gold, mined)["link_f1"] > 0
    assert found.link_f1_gold_units == pytest.approx(linker.metrics["test"]["link_f1"])
    assert dk.views.chain_table(scores).frame["Link F1, raw text"].tolist() == [Score(found.link_f1)]

    rounding = dk.train("sample", system="chain", whole_sentences=True, **eager).model
    sentences = {unit.text for doc in gold for unit in SentenceSplitter().predict(doc).units}
    assert set() < {unit.text for doc in gold for unit in rounding.predict(doc.text).units} <= sentences
    assert not {unit.text for doc in mined for unit in doc.units} <= sentences


@pytest.mark.slow
def test_every_row_runs_and_fills_its_cells(tiny, tmp_path):
    study = dk.Study(
        profile="cpu", corpus="sample", seeds=1, settings=tiny | {"epochs": 1, "learning_rate": 1e-2}
    )
    study.sweep(list(ARCHITECTURES), embedding=study.embeddings)
    assert dk.results("cpu", search=True).empty
    taggers = study.sweep(list(ARCHITECTURES), embedding=list(SOURCES), train=False)
    others = study.sweep(["all-inside", "most-frequent-tag", "sentences", "segmenter"])
    table = dk.views.segmentation_table(pd.concat([taggers, others])).frame
    assert [type(cell) for cell in table["Macro-F1"]] == [Score] * (3 * 5 + 4)
    assert "Weighted F1 (published)" not in table  # the paper did not use this corpus
    plot = dk.views.loss_curves(taggers[taggers.system == "baseline"]).save(tmp_path / "loss")
    assert [len(ax.lines) for ax in plot.axes] == [2, 2, 2]


def test_the_cpu_profile_plans_fifteen_cells():
    planned = needed_runs(NOTEBOOKS / "08_segmentation.ipynb", dk.Study(profile="cpu"))
    taggers = {run.id: run.search for run in planned[0] if run.system in ARCHITECTURES}
    assert np.bincount(list(taggers.values())).tolist() == [15 * 3, 15 * 3]


def test_a_stand_in_fills_its_originals_cells_and_says_so(committed):
    scores = dk.Study(profile="cpu", train=False, results=committed).sweep(
        "baseline", embedding=list(SOURCES)
    )
    table = dk.views.segmentation_table(scores)
    assert table.frame["Weighted F1 (published)"].tolist() == [Score(f1, digits=0) for f1 in (86, 83, 87)]
    assert NOT_RUN not in set(table.frame["Macro-F1"])
    assert "GloVe" in " ".join(table.notes)
    unrun = dk.views.segmentation_table(
        dk.Study(profile="paper", train=False).sweep("baseline", embedding=list(SOURCES))
    )
    assert [name.split()[-1] for name in unrun.frame.System] == ["glove", "bert", "flair"]
    assert set(unrun.frame["Macro-F1"]) == {NOT_RUN}


def test_tagging_all_of_essays_inside_gives_the_papers_low_score_once_padding_counts(real_corpus):
    real_corpus("essays")
    floor = dk.views.low_cells_table(dk.Study(profile="cpu").sweep("all-inside")).frame.iloc[0]
    assert np.round([floor["Weighted F1"].mean, floor["With padding"].mean], 1).tolist() == [49.7, 66.6]


def test_a_perfect_segmenter_scores_100_where_no_word_is_outside(sample):
    def halved(doc):
        words = find_words(doc.text)
        return with_units(doc, [(words[0][0], words[2][1]), (words[3][0], words[-1][1])])

    class Halves:
        task = "segmentation"

        def fit(self, train, dev, seed):
            pass

        def predict(self, doc):
            return halved(doc)

    corpus = dk.Corpus("halves", {split: list(map(halved, docs)) for split, docs in sample.splits.items()})
    run = dk.train(corpus, "demo", system=Halves())
    assert run.metrics["test"]["macro_f1"] == 100

    run.record.metrics["test"]["macro_f1"] = 200 / 3  # as version 0.1 stored it
    run.record.format = 1
    run.record.write(run.path)
    assert Record.read(run.path).metrics["test"]["macro_f1"] == 100


def test_a_corpus_that_cannot_be_tagged_fails_before_training(sample, tiny):
    bare = {split: [with_units(doc, []) for doc in docs] for split, docs in sample.splits.items()}
    with pytest.raises(dk.InputError, match="marks no unit in a 'train' split"):
        dk.train(dk.Corpus("bare", bare), "demo", system="segmenter", **tiny)
    nested = sample.splits | {"test": [with_units(sample.splits["test"][0], [(0, 20), (5, 9)])]}
    with pytest.raises(dk.InputError, match="overlap"):
        dk.train(replace(sample, splits=nested), "demo", system="segmenter", **tiny)
