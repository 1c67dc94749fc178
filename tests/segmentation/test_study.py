"""The runs, records, tables and figure of the segmentation study."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import dmon_kit as dk
from dmon_kit.experiments import segmentation as runs
from dmon_kit.experiments.segmentation import SegmentationStudy, first_job
from dmon_kit.experiments.statistics import macro_f1, stacked
from dmon_kit.experiments.study import Study, jobs_of
from dmon_kit.notebook import start
from dmon_kit.segmentation.words import with_units
from dmon_kit.views import segmentation as views
from dmon_kit.views.table import NOT_RUN, Score


@pytest.fixture(scope="module")
def study(tmp_path_factory, tiny):
    """The `cpu` profile's procedure, with its search, on the sample and a tiny encoder."""
    folder = str(tmp_path_factory.mktemp("study"))
    return SegmentationStudy(
        profile="cpu", corpus="sample", seeds=1, settings=tiny | {"epochs": 1}, results=folder
    )


def test_a_tagger_takes_the_rate_that_was_best_on_dev(study):
    job = first_job(runs.tagger_rows(study)["bilstm", "bert-input"])
    record = job.run()
    trials = [trial.record() for trial in job.trials]
    assert [list(trial.metrics) for trial in trials] == [["dev"]] * 3
    best = max(trials, key=lambda trial: (trial.metrics["dev"]["macro_f1"], -trial.curve[0]["dev_loss"]))
    assert record.found["learning_rate"] == best.config["learning_rate"]
    assert record.curve[0]["dev_loss"] == best.curve[0]["dev_loss"]
    assert record.config["learning_rate"] is None
    assert macro_f1(stacked([record], "test").sum((0, 1))) == pytest.approx(
        record.metrics["test"]["macro_f1"]
    )


def test_a_tagger_is_busy_while_one_of_its_trials_is(study):
    job = first_job(runs.tagger_rows(study)["baseline", "bert-input"])
    with job.trials[1]._lock():
        assert job.busy()
    assert not job.busy()


@pytest.mark.slow
def test_the_chain_scores_what_mine_finds(study, sample):
    from dmon_kit.pipeline import load, mine
    from dmon_kit.segmentation.scores import link_f1

    chosen = study.settings | {"learning_rate": 1e-2, "backbone_learning_rate": 3e-3, "epochs": 3}
    eager = study.model_copy(update={"settings": chosen})
    job = first_job(runs.chain_row(eager))
    job.segmenter.run(keep_model=True)
    scores, gold = job.run().metrics["test"], sample.splits["test"]
    segmenter, model = load(job.segmenter.model_folder), load(job.linker.model_folder)
    assert scores["link_f1"] == link_f1(gold, [mine(doc.text, segmenter, model=model) for doc in gold]) > 0
    assert scores["link_f1_gold_units"] == pytest.approx(job.linker.record().metrics["test"]["link_f1"])
    assert views.chain_table(eager).rows[0]["Link F1, raw text"] == Score(scores["link_f1"])


@pytest.mark.slow
def test_every_row_runs_and_fills_its_cells(study, tmp_path):
    fixed = study.model_copy(update={"settings": study.settings | {"learning_rate": 1e-2}})
    assert runs.search_rows(fixed) == []
    fixed.run(runs.rows(fixed))
    table = views.segmentation_table(fixed)
    assert {line["Embedding"] for line in table.rows if line["Macro-F1"] == NOT_RUN} == {"GloVe", "Flair"}
    assert sum(isinstance(line["Macro-F1"], Score) for line in table.rows) == 14
    assert "Published weighted F1" not in table.columns  # the paper did not use this corpus
    plot = views.loss_curves(fixed).save(tmp_path / "loss")
    assert [len(ax.lines) for ax in plot.axes] == [0, 2, 2, 0]


def test_the_cpu_profile_plans_ten_cells_and_never_calls_input_vectors_glove():
    study = Study(profile="cpu")
    taggers = [job for job in jobs_of(runs.rows(study)) if job.system in runs.ARCHITECTURES]
    assert len([job for job in taggers if job.search]) == 10 * 3
    assert len([job for job in taggers if not job.search]) == 9 * 3 + 1

    lines = {(line["System"], line["Embedding"]): line for line in views.segmentation_table(study).rows}
    assert lines["baseline", "GloVe"]["Published weighted F1"].mean == 86
    assert lines["baseline", "BERT"]["Published weighted F1"].mean == 83
    assert "Published weighted F1" not in lines["baseline", "BERT input vectors"]
    assert {line["Weighted F1"] for line in lines.values()} == {NOT_RUN}


@pytest.mark.parametrize(
    ("profile", "static", "counts"), [("cpu", "bert-input", (6, 5)), ("paper", "glove", (9, 10))]
)
def test_each_comparison_differs_in_one_thing(profile, static, counts):
    attention = contextual = 0
    for claim, *pair in runs.comparisons(Study(profile=profile)):
        with_x, without_x = (first_job(row).settings for row in pair)
        if claim.startswith("Attention"):
            attention += 1
            assert with_x.architecture.startswith(f"{without_x.architecture}+")
            assert with_x.embedding == without_x.embedding
        else:
            contextual += 1
            assert with_x.architecture == without_x.architecture
            assert with_x.embedding != without_x.embedding == static
    assert (attention, contextual) == counts


def test_tagging_all_of_essays_inside_gives_the_papers_low_score_once_padding_counts(real_corpus):
    real_corpus("essays")
    study = SegmentationStudy(profile="cpu")
    study.run([runs.untrained_rows(study)["all-inside"]])
    floor, *cells = views.low_cells_table(study).rows
    assert np.round([floor["Weighted F1"].mean, floor["With padding"].mean], 1).tolist() == [49.7, 66.6]
    assert sum("Published weighted F1" in line for line in cells) == 5


def test_parameters_are_checked():
    assert start(SegmentationStudy, embeddings="glove, bert").embeddings == ("glove", "bert")
    with pytest.raises(dk.InputError, match="embeddings"):
        start(SegmentationStudy, embeddings="word2vec")
    with pytest.raises(dk.InputError, match="Did you mean 'epochs'"):
        start(SegmentationStudy, settings={"epoch": 1})


def test_a_corpus_that_cannot_be_tagged_fails_before_training(sample, tiny):
    bare = {split: [with_units(doc, []) for doc in docs] for split, docs in sample.splits.items()}
    with pytest.raises(dk.InputError, match="marks no unit in a 'train' split"):
        dk.train(dk.Corpus("bare", bare), "demo", system="segmenter", **tiny)
    nested = sample.splits | {"test": [with_units(sample.splits["test"][0], [(0, 20), (5, 9)])]}
    with pytest.raises(dk.InputError, match="overlap"):
        dk.train(replace(sample, splits=nested), "demo", system="segmenter", **tiny)


@pytest.mark.slow
def test_drawing_from_records_imports_no_torch():
    code = (
        "import sys; from dmon_kit.views import segmentation as v; s = v.Study(profile='cpu', train=False);"
        "v.segmentation_table(s), v.low_cells_table(s), v.chain_table(s), v.loss_curves(s);"
        "print('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
