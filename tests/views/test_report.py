"""From many comparisons to one verdict, and what the report says of the published figures."""

import shutil

import pandas as pd
import pytest

import dmon_kit as dk
from dmon_kit.experiments import claims, published

NAMES = {"+": "supported", "-": "contradicted", "?": "not decided", " ": "not tested"}


@pytest.mark.parametrize(
    ("alone", "together", "expected"),
    [
        ("+++", "+??", "supported in 3 of 3"),
        ("++?", "+??", "supported in 1 of 3"),
        ("-??", "???", "not decided in 3 of 3"),
        ("+-?", "+-?", "supported in 1 and contradicted in 1 of 3"),
        ("+  ", "+  ", "supported in 1 of 1; 2 more not tested"),
        ("   ", "   ", "not tested"),
    ],
)
def test_a_claim_counts_only_what_holds_among_its_comparisons(alone, together, expected):
    lines = pd.DataFrame({"verdict": map(NAMES.get, alone), "joint": map(NAMES.get, together)})
    assert claims.overall(lines) == expected


def test_published_leads_come_from_the_right_columns():
    assert published.macro_f1("RESATTARG").to_dict() == {
        "Neoplasm": 70.92,
        "Glaucoma": 68.40,
        "Mixed": 67.66,
        "SciDTB": 73.64,
        "CDCP": 64.40,
    }
    assert published.macro_f1("TSP-PLBA").empty


def test_the_report_opens_with_the_verdicts_and_names_a_baseline_that_wins(committed, results):
    shutil.copytree(committed / "cpu/runs", results / "cpu/runs", ignore=shutil.ignore_patterns("[acem]*"))
    opening, _, rest = dk.views.write_report(dk.Study(profile="cpu", corpus="scidtb")).partition("\n## ")
    assert "| The towers help | supported in 1 of 1 | unit encoder on all-MiniLM-L6-v2 |" in opening
    assert "A baseline wins: the biaffine scorer is ahead of DMON" in opening
    (towers,) = [part for part in rest.split("### ") if part.startswith("The towers help\n")]
    assert "With the unit encoder" in towers and "With the pair encoder" in towers
    assert "| in the usual set-up | SciDTB | 0.67 |" in rest


def test_answering_without_reading_scores_as_such_answers_do(real_corpus):
    docs = real_corpus("abstrct").splits["neoplasm"]

    def linked(doc):
        cells = [(i, j) for i in range(len(doc.units)) for j in range(len(doc.units)) if i != j]
        return dk.Document(doc.id, doc.text, doc.units, [dk.Link(*cell, "support") for cell in cells])

    table = dk.views.blind_answers_table().frame.set_index("Way of answering").Neoplasm
    found = dk.score(docs, map(linked, docs))["macro_f1"]
    assert table["Every pair linked, with the commonest label"].mean == pytest.approx(found)


def test_a_setting_that_only_the_pair_encoder_takes_leaves_out_the_other_models():
    report = dk.views.write_report(dk.Study(profile="paper", corpus="cdcp", settings={"pooling": "pooler"}))
    assert "DMON beats BERT-Trans" in report
    assert "biaffine" not in report
