import pytest

import dmon_kit as dk

START = dict.fromkeys(["types", "structure", "threshold", "layout"]) | {"margin": 8}


def test_a_trial_is_compared_with_the_start_on_the_seeds_that_both_have(tiny):
    start = START | tiny | {"epochs": 1, "learning_rate": 1e-2}

    def trial(**changes):
        return dk.train("sample", "demo", search=True, **start | changes)

    first, changed, other = trial(), trial(layout=True), trial(layout=True, seed=1)
    for run in (changed, other):
        run.record.config["removed"] = 2
        run.record.write(run.path)

    a, b, c = (run.metrics["dev"]["macro_f1"] for run in (first, changed, other))
    trials = dk.Study().recorded("dmon-plus", search=True)
    table = dk.views.search_table(trials).frame
    assert table[["Change", "Runs"]].to_numpy().tolist() == [["none", 1], ["layout=True, removed=2", 2]]
    assert table["Macro-F1"][1].mean == pytest.approx((b + c) / 2)
    assert table["Macro-F1 gain"][1].mean == pytest.approx(b - a)
    assert a != b != c
    elsewhere = dk.Study(corpus="cdcp").recorded("dmon-plus", search=True)
    assert dk.views.search_table(elsewhere).frame.empty


def test_a_trial_on_folds_is_compared_with_the_one_that_it_adds_to(tiny):
    start = START | tiny | {"epochs": 1, "learning_rate": 1e-2}
    study = dk.Study(folds=2, settings=start | {"search": True, "limit": 6})
    variants = {"a": {}, "b": {"types": True}, "c": {"types": True, "threshold": 0.05}}
    means = (
        study.sweep("dmon-plus", variants=variants).query("split == 'test'").groupby("name").link_f1.mean()
    )
    trials = study.recorded("dmon-plus", search=True)
    assert set(trials.query("split == 'test'").test_set) == {"sample test (2 folds of train and dev)"}
    table = dk.views.folds_table(trials).frame
    assert table[["Change", "On top of", "Runs"]].to_numpy().tolist() == [
        ["none", "", 2],
        ["types=True", "", 2],
        ["threshold=0.05", "types=True", 2],
    ]
    assert table["Link F1 gain"][2].mean == pytest.approx(means.c - means.b)
    assert means.c != means.b
    assert dk.views.search_table(trials).frame.empty
