"""Sweeps, and the DataFrame that they and `dk.results` return."""

import pickle

import pandas as pd
import pytest
import seaborn as sns
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import dmon_kit as dk
from dmon_kit.data.corpora.splitting import fold_of
from dmon_kit.experiments.records import Record


@pytest.fixture(scope="module")
def cdcp(committed):
    return dk.Study(profile="cpu", corpus="cdcp", results=committed, train=False)


def test_lists_are_crossed_and_single_values_fixed(tiny, capsys):
    study = dk.Study(settings=tiny | {"epochs": 1, "limit": 3}, seeds=2)
    scores = study.sweep("dmon", window=[2, 3], towers=["head"], kernels=[3, 3, 1, 1, 1])
    assert scores[["window", "seed", "split"]].to_numpy().tolist() == [
        [window, seed, split] for window in (2, 3) for seed in (0, 1) for split in ("dev", "test")
    ]
    assert (set(scores.kernels), scores.run.nunique()) == ({"3-3-1-1-1"}, 4)
    assert scores.macro_f1[1] == Record.read(scores.record[1]).metrics["test"]["macro_f1"]
    capsys.readouterr()
    pd.testing.assert_frame_equal(
        scores, study.sweep("dmon", window=[2, 3], towers=["head"], kernels=(3, 3, 1, 1, 1))
    )
    assert capsys.readouterr().out == ""


def test_a_setting_of_none_survives_groupby_and_seaborn(cdcp):
    scores = cdcp.sweep("dmon", window=[13, 3, None, 5]).query("split == 'test'")
    means = scores.groupby("window").macro_f1.mean()
    assert list(map(str, means.index)) == ["3", "5", "13", "none"]
    assert [len(scores[chosen]) for chosen in (scores.window == 13, scores.window == "none")] == [3, 3]
    ax = sns.lineplot(scores, x="window", y="macro_f1", errorbar=None, ax=Figure().subplots())
    assert sorted(ax.lines[0].get_ydata()) == pytest.approx(sorted(means))
    assert pickle.loads(pickle.dumps(scores)).equals(scores)
    assert set(cdcp.sweep("dmon", shuffle=[None, "ord"]).groupby("shuffle").groups) == {"none", "ord"}


def test_arithmetic_on_a_setting_is_right_or_an_error(cdcp):
    scores = pd.concat([cdcp.sweep("dmon", window=[3, None], seed=0), cdcp.sweep("dmon", window=[5], seed=0)])
    windows = scores.query("split == 'test'").window
    numbers = windows[windows != "none"]
    assert [(numbers * 2).tolist(), (1 + numbers).tolist(), numbers.sum()] == [[6, 10], [4, 6], 8]
    assert (windows > 4).tolist() == [False, True, True]
    with pytest.raises(TypeError):
        windows * 2


def test_two_records_of_one_seed_never_count_as_two_seeds(tmp_path):
    twice = pd.concat(dk.Study(results=tmp_path / name).sweep("always-none") for name in "ab")
    with pytest.raises(dk.InputError, match="Seed 0 of Always none has several records"):
        dk.views.ablation_table(twice)


def test_nothing_is_empty_without_a_word(tmp_path, caplog, capsys):
    for read in (dk.results, lambda **where: dk.Study(train=False, **where)):
        with pytest.raises(dk.InputError, match=r"no results folder .*reslts"):
            read(results=tmp_path / "reslts")
    assert dk.results("paper", results=tmp_path).empty
    assert "no records in" in capsys.readouterr().out
    assert dk.Study(train=False).sweep("dmon-plus", recipe="larger").empty
    assert "The demo profile has no recipe 'larger'" in caplog.text


def test_further_sweeps_follow_the_profile_the_corpus_and_the_systems(committed):
    def variants(systems=None, **parameters):
        study = dk.Study(train=False, results=committed, **{"profile": "cpu"} | parameters)
        return {(row.corpus, row.variant) for row in study.further("main", systems).itertuples()}

    pair = "DMON (pair encoder)"
    assert variants(["dmon"], corpus="cdcp") == {("cdcp", pair), ("cdcp", f"{pair}, base-size recipe")}
    assert ("cdcp", "dmon-plus-ensemble (3 members), larger-with-types recipe") in variants(["dmon-plus"])
    assert variants(["dmon"], corpus="sample") == variants(profile="demo") == set()


@pytest.mark.parametrize(("seeds", "expected"), [(None, [10, 3]), (3, [10, 3]), (2, [2, 2]), (4, [4, 4])])
def test_every_seed_adds_the_recorded_ones_unless_another_number_is_set(committed, seeds, expected):
    study = dk.Study(profile="cpu", corpus="cdcp", seeds=seeds, results=committed, train=False)
    scores = study.sweep("dmon", window=[13, 3], every_seed=True).query("split == 'test'")
    assert scores.groupby("name", sort=False).size().tolist() == expected
    assert set(study.sweep("dmon", seed=1, every_seed=True).seed) == {1}


def test_mayers_pair_classifiers_have_their_own_settings():
    rows = dk.Study(profile="paper", corpus="abstrct", train=False).further("main", ["pair-classifier"])
    own = rows[["pooling", "window", "epochs", "weight_decay", "clip"]].drop_duplicates()
    assert (rows.backbone.nunique(), own.to_numpy().tolist()) == (3, [["pooler", "none", 3, 0.0, 1.0]])


def test_what_is_missing_stops_a_sweep_before_its_first_run(tiny, results, tmp_path):
    study = dk.Study(settings={"backbone": tiny["backbone"], "glove": str(tmp_path / "no-glove.txt")})
    with pytest.raises(dk.InputError, match="no GloVe file"):
        study.sweep("bilstm", embedding=["bert-input", "glove"])
    with pytest.raises(dk.InputError, match="is not a model folder"):
        study.sweep("dmon", backbone=[tiny["backbone"], str(tmp_path / "no-model")])
    assert not list(results.rglob("*.json"))


def test_a_value_of_the_table_goes_back_into_a_sweep(cdcp):
    scores = cdcp.sweep("dmon", window=[5, None])
    assert cdcp.sweep("dmon", window=list(scores.window.unique())).run.equals(scores.run)


def test_no_two_settings_share_a_variant(committed, cdcp):
    scores = dk.results("cpu", results=committed)
    assert scores.run.nunique() == len(list(committed.glob("cpu/runs/*.json")))
    assert not scores.duplicated(["variant", "test_set", "seed", "fold"]).any()
    plain = scores.query("variant == 'DMON (unit encoder)' and corpus == 'cdcp'")
    assert set(plain.run) == set(cdcp.sweep("dmon", seed=list(range(plain.seed.max() + 1))).run)


def test_tables_share_their_runs(cdcp):
    same = [cdcp.sweep("dmon", **changes) for changes in ({}, {"window": 13}, {"answers": "head"})]
    assert pd.concat(same).run.nunique() == 3
    assert not same[0].macro_f1.equals(same[2].macro_f1)


def test_compare_gives_the_difference_its_interval_and_a_verdict(cdcp):
    dmon, none, small = cdcp.sweep("dmon"), cdcp.sweep("always-none"), cdcp.sweep("pair-classifier")
    (found,) = dk.compare(dmon, small).itertuples()
    means = [rows.query("split == 'test'").macro_f1.mean() for rows in (dmon, small)]
    assert found.difference == pytest.approx(means[0] - means[1])
    assert 0 < found.low < found.difference < found.high
    assert (found.seeds, found.documents, found.verdict) == (3, 150, "supported")
    assert dk.compare(dmon, small, comparisons=5).low[0] < found.low
    assert dk.compare(none, dmon).verdict.tolist() == ["contradicted"]
    assert dk.compare(dmon, cdcp.sweep("dmon", window=4)).verdict.tolist() == ["not tested"]
    with pytest.raises(dk.InputError, match="several variants"):
        dk.compare(pd.concat([dmon, small]), none)
    with pytest.raises(dk.InputError, match="lacks the column"):
        dk.compare(dmon[["macro_f1"]], none)


def test_the_larger_recipe_runs_only_where_a_profile_has_one_and_yields_to_the_users_settings():
    def larger(**parameters):
        return dk.Study(train=False, **parameters).sweep("dmon-plus", recipe="larger")

    assert list(larger(profile="cpu").corpus.unique()) == ["abstrct", "cdcp", "scidtb"]
    row = larger(profile="cpu", corpus="cdcp", settings={"frozen_layers": 11}).iloc[0]
    assert (row.backbone, row.frozen_layers) == ("FacebookAI/roberta-base", 11)
    assert larger(profile="demo").empty
    assert larger(profile="cpu", corpus="sample").empty


@pytest.mark.parametrize(
    ("recipe", "corpus", "types"),
    [
        ("larger", "cdcp", "none"),
        ("larger-with-types", "cdcp", True),
        ("larger-with-types", "essays", True),
        ("recommended", "cdcp", True),
    ],
)
def test_recipes_on_one_backbone_are_told_apart(recipe, corpus, types):
    study = dk.Study(profile="cpu", train=False)
    row = study.sweep("dmon-plus", recipe=recipe, corpus=corpus).iloc[0]
    assert (row.variant, row.backbone) == (f"dmon-plus, {recipe} recipe", "FacebookAI/roberta-base")
    assert row.types == types


def test_the_recommended_recipe_trains_on_a_corpus_of_ones_own(sample, tiny_backbone, tmp_path):
    dk.write(sample, tmp_path / "mine.jsonl")
    run = dk.train(
        tmp_path / "mine.jsonl",
        "cpu",
        recipe="recommended",
        backbone=tiny_backbone,
        frozen_layers=1,
        epochs=1,
    )
    assert run.config["backbone_learning_rate"] == 5e-5
    assert {"link_f1", "type_f1"} <= set(run.metrics["test"])


@pytest.mark.parametrize(
    ("parameters", "grid", "message"),
    [
        ({"settings": {"epoch": 1}}, {}, "Did you mean 'epochs'"),
        ({"folds": 1}, {}, "folds = 1"),
        ({}, {"windw": [3]}, "Did you mean 'window'"),
        ({}, {"system": "dmon-plus", "recipe": "largr"}, "Did you mean 'larger'"),
        ({}, {"recipe": "links-only"}, "no recipe 'links-only' for dmon"),
        ({}, {"system": "ampere", "start": "ready"}, "Unknown setting 'start'"),
        ({}, {"window": []}, "is empty"),
        ({}, {"window": [3, 0]}, "window = 0"),
        ({}, {"system": "bilstm", "embedding": "word2vec"}, "Unknown embedding"),
        ({}, {"towers": "head", "answers": "tail"}, "needs a model with both towers"),
    ],
)
def test_a_wrong_grid_stops_before_any_training(parameters, grid, message, results):
    with pytest.raises(dk.InputError, match=message):
        dk.Study(**parameters).sweep(**grid)
    assert not results.exists()


@given(folds=st.integers(2, 9))
def test_each_document_is_tested_in_one_fold_and_trains_only_the_others(sample, folds):
    names = sorted(doc.id for docs in sample.splits.values() for doc in docs)
    parts = [fold_of(sample.splits, folds, fold) for fold in range(folds)]
    assert sorted(doc.id for part in parts for doc in part["test"]) == names
    for part in parts:
        assert sorted(doc.id for docs in part.values() for doc in docs) == names


def test_copies_of_a_text_stay_in_one_split_of_a_fold(sample):
    docs = sample.splits["train"]
    twice = {"train": docs, "test": [dk.Document(f"{doc.id}-again", f"{doc.text} ") for doc in docs]}
    for part in fold_of(twice, 3, 0).values():
        assert len(part) == 2 * len({doc.text.strip() for doc in part})


def test_folds_cross_validate_any_system(tiny, sample):
    study = dk.Study(folds=3, seeds=2, settings=tiny | {"epochs": 1, "limit": 30})
    dmon, floor = study.sweep("dmon"), study.sweep("always-none")
    assert dmon.query("split == 'test'")[["seed", "fold"]].to_numpy().tolist() == [
        [seed, fold] for seed in (0, 1) for fold in (0, 1, 2)
    ]
    assert dk.compare(dmon, floor).documents.tolist() == [sum(map(len, sample.splits.values()))]
    assert "Folds: 3" in dk.views.ablation_table(dmon).caption
    assert study.output("tables/table4").name.startswith("table4_seeds-2_folds-3")
    assert study.sweep("sentences").fold.unique().tolist() == [0, 1, 2]


def test_a_table_of_folds_says_what_its_spread_is_over():
    scores = dk.Study(folds=2).sweep("always-none")
    assert "means over seeds and folds" in dk.views.ablation_table(scores).markdown()
