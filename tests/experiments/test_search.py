import pytest

import dmon_kit as dk
from dmon_kit.experiments import search
from dmon_kit.experiments.study import Study
from dmon_kit.views.search import search_table


def test_a_trial_is_compared_with_the_start_on_the_seeds_that_both_have(tiny, results, monkeypatch):
    start = search.START.model_copy(update=tiny | {"epochs": 1, "learning_rate": 1e-2})

    def trial(**changes):
        return dk.train("sample", "demo", search=True, **start.model_dump() | changes).record

    first, changed, other = trial(), trial(layout=True), trial(layout=True, seed=1)
    changed.config["removed"] = other.config["removed"] = 2
    for record in (changed, other):
        record.write(results / "demo/search" / f"{record.id}.json")
    monkeypatch.setattr(search, "START", start.model_copy(update={"backbone": first.config["backbone"]}))

    a, b, c = (record.metrics["dev"]["macro_f1"] for record in (first, changed, other))
    rows = search_table(Study()).rows
    assert [(row["Change"], row["Runs"]) for row in rows] == [("none", 1), ("layout=True, removed=2", 2)]
    assert rows[1]["sample"].mean == pytest.approx((b + c) / 2)
    assert rows[1]["Mean gain"].mean == pytest.approx(b - a)
    assert a != b != c
    assert search_table(Study(profile="demo", corpus="cdcp")).rows[0]["Runs"] == 0
