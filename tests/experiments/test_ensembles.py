"""Ensembles as systems, whose members are runs."""

from types import SimpleNamespace

import dmon_kit as dk
from dmon_kit.experiments.ensembles import EnsembleSettings, Voted
from dmon_kit.experiments.systems import make_run


def test_the_ensemble_averages_the_very_runs_of_its_members_row(tiny, sample, capsys):
    study = dk.Study(seeds=None, settings=tiny | {"members": 2, "limit": 4})
    scores = study.sweep(["dmon-plus", "dmon-plus-ensemble"])
    assert "trained again" not in "".join(capsys.readouterr())
    row = scores.query("system == 'dmon-plus-ensemble' and split == 'test'").iloc[0]
    assert row["name"] == "dmon-plus-ensemble (2 members)"
    members = [dk.train("sample", "demo", seed, limit=4, **tiny) for seed in (0, 1)]
    assert members[0].id == scores.run[0]
    by_hand, docs = dk.Ensemble(run.model for run in members), sample.splits["test"][:4]
    if not members[0].config["threshold"]:
        by_hand.tune(sample.splits["dev"][:4])
    assert dk.score(docs, by_hand.predict_many(docs))["macro_f1"] == row.macro_f1


def test_two_seeds_of_an_ensemble_share_no_member():
    runs = [make_run("cdcp", "cpu", "resattarg-ensemble", seed=seed) for seed in (0, 1)]
    assert [member.settings.seed for run in runs for member in run.needs] == list(range(20))
    assert make_run("cdcp", "cpu", "resattarg-ensemble", epochs=7).id != runs[0].id


def test_a_vote_takes_the_commonest_answer_and_none_in_a_tie():
    def member(links, types):
        record = SimpleNamespace(predictions={"test": {"d": links}}, types={"test": {"d": list(types)}})
        return SimpleNamespace(record=record)

    members = [
        member([[0, 1, "support"], [1, 0, "attack"]], "pc"),
        member([[0, 1, "support"], [1, 0, "attack"]], "pc"),
        member([[0, 1, "attack"]], "cc"),
        member([], "pp"),
    ]
    doc = dk.Document("d", "a b", [dk.Unit(0, 1, "a"), dk.Unit(2, 3, "b")], attributes={"split": "test"})
    voted = Voted(EnsembleSettings(), [], run=SimpleNamespace(needs=members)).predict(doc)
    assert voted.links == [dk.Link(0, 1, "support", 0.5)]
    assert [unit.label for unit in voted.units] == ["p", "c"]
