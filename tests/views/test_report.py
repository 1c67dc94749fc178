"""The verdict on each claim, and the report that is made of them."""

import json
import re
import shutil
from pathlib import Path

import pytest

import dmon_kit as dk
from dmon_kit.experiments import claims
from dmon_kit.experiments.statistics import Effect

ROBERTA = "FacebookAI/roberta-base"
VOTER = "The voter beats the head tower"


def record(study, like, flaw=0, **changes):
    """Store a copy of the finished run `like` as the run with `changes`, with `flaw` fewer points on dev."""
    (new,) = set(study.sweep(train=False, **changes).run)
    fields = json.loads(Path(like.record).read_text())
    config = {k: v for k, v in changes.items() if k not in ("system", "search")}
    fields |= {"id": new, "config": fields["config"] | config}
    fields["metrics"]["dev"]["macro_f1"] -= flaw
    path = study.folder / ("search" if changes.get("search") else "runs") / f"{new}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(fields))


@pytest.fixture
def cdcp(committed, results, monkeypatch):
    """A study of two claims, with three seeds of DMON and of the model without towers on CDCP."""
    two = {name: claims.DATA["claims"]["The parts of DMON"][name] for name in ("The towers help", VOTER)}
    monkeypatch.setitem(claims.DATA, "claims", {"The parts of DMON": two})
    (results / "cpu/runs").mkdir(parents=True)
    source = dk.Study(profile="cpu", corpus="cdcp", seeds=3, results=committed, train=False)
    for path in set(source.sweep(["dmon", "pair-classifier"]).record):
        shutil.copy(path, results / "cpu/runs")
    return dk.Study(profile="cpu", corpus="cdcp", train=False)


def verdicts(study):
    return dk.views.judge_claims(study).dropna(subset="verdict").set_index("claim")


@pytest.mark.parametrize(
    ("low", "high", "published", "helps", "expected"),
    [
        (1, 6, 5, True, "reproduced"),
        (6, 9, 5, True, "reproduced, larger"),
        (1, 4, 5, True, "smaller than published"),
        (-1, 4, 5, True, "not reproduced"),
        (-3, -1, 5, True, "not reproduced, reversed"),
        (-1, 6, 5, True, "not decided"),
        (-3, 0.9, -4, False, "reproduced"),
        (1.1, 3, -4, False, "not reproduced"),
        (0.5, 3, -4, False, "not decided"),
        (1, 4, float("nan"), True, "supported"),
    ],
)
def test_the_rule_for_verdicts(low, high, published, helps, expected):
    assert claims.verdict(Effect((low + high) / 2, low, high, 3, 100), published, helps=helps) == expected


def test_a_claim_has_one_effect_beside_the_published_one(cdcp):
    towers = verdicts(cdcp).loc["The towers help"]
    (found,) = dk.compare(cdcp.sweep("dmon"), cdcp.sweep("pair-classifier")).itertuples()
    assert (towers.difference, towers.low, towers.high) == pytest.approx(found[4:7])
    assert towers.published == pytest.approx(68.14 - 56.24)
    assert towers.verdict == claims.verdict(Effect(*found[4:9]), towers.published) != "not tested"


@pytest.mark.parametrize(("flaw", "tested"), [(-10, False), (10, True)])
def test_a_side_that_gains_from_longer_training_is_unfair(cdcp, flaw, tested):
    like = cdcp.sweep("pair-classifier").iloc[0]
    record(cdcp, like, flaw, system="pair-classifier", seed=0, epochs=50, search=True)
    found = verdicts(cdcp)
    assert (found.verdict["The towers help"] != "not tested") == tested
    assert ("to 50 epochs" in dk.views.write_report(cdcp)) != tested
    assert found.verdict[VOTER] != "not tested"


def test_an_opponent_far_below_its_published_score_is_unfair(cdcp):
    for path in set(cdcp.sweep("pair-classifier").record.dropna()):
        fields = json.loads(Path(path).read_text())
        counts = fields["counts"]["test"]
        fields["counts"]["test"] = {doc: [0, a + b, 0, c + d] for doc, (a, b, c, d) in counts.items()}
        Path(path).write_text(json.dumps(fields))
    towers = verdicts(cdcp).loc["The towers help"]
    assert towers.verdict == "not tested" and "below its paper" in towers.reasons[0]


def test_an_untested_claim_gives_the_reason_of_each_model(cdcp):
    runs = cdcp.sweep("dmon").query("split == 'test'").dropna(subset="record")
    for _, run in runs.iterrows():
        record(cdcp, run, seed=run.seed, epochs=7, encoder="pair", backbone=ROBERTA)
    record(cdcp, runs.iloc[0], flaw=-10, seed=0, epochs=50, search=True)
    assert verdicts(cdcp).reasons[VOTER] == []  # RoBERTa is fair, whatever MiniLM is

    record(cdcp, runs.iloc[0], flaw=-10, seed=0, epochs=40, encoder="pair", backbone=ROBERTA, search=True)
    first, second = verdicts(cdcp).reasons[VOTER]
    assert "from 7 to 40 epochs" in first and "from 5 to 50 epochs" in second


def test_further_seeds_and_the_papers_size_are_taken_up(cdcp):
    runs = [row for _, row in cdcp.sweep("dmon").query("split == 'test'").dropna(subset="record").iterrows()]
    record(cdcp, runs[0], seed=11)
    assert verdicts(cdcp).seeds[VOTER] == 4
    usual = dk.Study(profile="cpu", corpus="cdcp", seeds=3, train=False)  # it writes the same REPORT.md
    assert verdicts(usual).seeds[VOTER] == 4

    larger = {"encoder": "pair", "backbone": ROBERTA}
    record(cdcp, runs[0], seed=0, epochs=7, **larger)
    assert "MiniLM" in verdicts(cdcp).model[VOTER]  # one seed does not displace four
    for seed in (1, 2):
        record(cdcp, runs[seed], seed=seed, epochs=7, **larger)
    record(cdcp, runs[0], flaw=20, seed=0, epochs=2, **larger)
    record(cdcp, runs[0], flaw=-20, seed=0, epochs=7, shuffle="ord", **larger)
    found = verdicts(cdcp)
    assert (found.model[VOTER], found.seeds[VOTER]) == ("pair encoder on roberta-base", 3)
    assert "MiniLM" in found.model["The towers help"]


def test_the_committed_report_is_short_and_its_answer_agrees_with_its_rows(committed):
    report = (committed / "cpu/REPORT.md").read_text("utf-8")
    assert len(report.split()) <= 1500
    _, answer, picture, *_ = report.split("\n\n")
    assert picture.endswith("(figures/claims.png)") and len(re.findall(r"\.(?:\s|$)", answer)) == 3
    rows = [line.split("|") for line in report.partition("## The kit's own")[0].splitlines()]
    given = [row[4].strip() for row in rows if len(row) > 4 and not row[4].startswith((" Verdict", ":"))]
    assert f"papers' {len(given)} claims" in answer
    for words, said in {"reproduced": "hold", "not reproduced": "fail", "not tested": "not tested"}.items():
        count = sum(verdict.startswith(words) for verdict in given)
        assert not count or f"{count} {said}" in answer
    for link in re.findall(r"\]\((.+?)\)", report):
        assert (committed / "cpu" / link).is_file()


def test_the_gap_climbs_from_our_score_to_the_published_one(committed):
    study = dk.Study(profile="cpu", corpus="abstrct", results=committed, train=False)
    scores = study.further("gap")
    steps = dk.views.gap_steps(scores).set_index("step")
    means = scores[scores.split != "dev"].groupby("name").macro_f1.mean()
    assert list(steps.index) == [*scores.name.unique(), "Unexplained", "Published"]
    for name in steps.index[steps.kind.isin(["ours", "model"])]:
        assert steps.score[name] == pytest.approx(means[name])
    links = "The authors' missing links"
    assert steps.gain[links] == pytest.approx(means[links] - steps.score.iloc[0])
    assert steps.gain["Epoch chosen on test"] >= 0
    assert steps.score.iloc[0] + steps.gain.sum() == pytest.approx((76.30 + 74.16 + 74.07) / 3)


def test_there_is_no_gap_without_records(committed):
    unrun = dk.Study(profile="cpu", corpus="cdcp", results=committed, train=False, settings={"limit": 2})
    for study in (unrun, dk.Study(profile="demo", train=False)):
        assert dk.views.gap_steps(study.further("gap")).empty
        assert dk.views.gap_figure(study.further("gap")).render("png")


def test_without_records_every_claim_is_not_tested_but_has_its_published_effect(results):
    study = dk.Study(profile="paper", corpus="cdcp", settings={"pooling": "pooler"})
    findings = dk.views.judge_claims(study)
    assert set(findings.verdict) == {"not tested"} and findings.claim.is_unique
    assert findings.set_index("claim").published["DMON beats AMPERE++"] == pytest.approx(5.04)
    report = dk.views.write_report(study, findings)
    assert "decide none" in report and "pooling pooler" in report and "nan" not in report.split()
    assert all((results / "paper" / link).is_file() for link in re.findall(r"\]\((.+?)\)", report))


def test_answering_without_reading_scores_as_such_answers_do(real_corpus):
    docs = real_corpus("abstrct").splits["neoplasm"]

    def linked(doc):
        cells = [(i, j) for i in range(len(doc.units)) for j in range(len(doc.units)) if i != j]
        return dk.Document(doc.id, doc.text, doc.units, [dk.Link(*cell, "support") for cell in cells])

    table = dk.views.blind_answers_table().frame.set_index("Way of answering").Neoplasm
    found = dk.score(docs, map(linked, docs))["macro_f1"]
    assert table["Every pair linked, with the commonest label"].mean == pytest.approx(found)
