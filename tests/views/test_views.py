"""Tables and figures draw the rows that they are given, and say what those are."""

import pandas as pd
import pytest

import dmon_kit as dk
from dmon_kit.views.captions import precision_notes


def cpu(committed, **parameters):
    return dk.Study(profile="cpu", results=committed, train=False, **parameters)


@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        ({}, "figure5"),
        ({"seeds": 3, "workers": 2}, "figure5"),
        ({"seeds": 1}, "figure5_seeds-1"),
        ({"settings": {"epochs": 1}}, "figure5_epochs-1"),
        ({"corpus": "cdcp", "settings": "{width: 8, clip: null}"}, "figure5_cdcp_clip-none_width-8"),
    ],
)
def test_changed_parameters_never_replace_the_profiles_own_output(committed, parameters, name):
    assert cpu(committed, **parameters).output("figures/figure5") == committed / "cpu/figures" / name


def test_changed_settings_and_seeds_stand_in_the_caption(committed):
    changed = cpu(committed, settings={"epochs": 1}).sweep("dmon", window=[3, 13])
    assert "Changed settings: epochs 1." in dk.views.ablation_table(changed).caption
    assert "epochs 1" in " ".join(dk.views.window_figure(changed).texts[-1].get_text().split())
    assert "Seeds: 1." in dk.views.ablation_table(cpu(committed, seeds=1).sweep("dmon")).caption


def test_a_row_says_what_the_caption_cannot(committed):
    usual, changed = (cpu(committed, settings=one).sweep("dmon", window=[3]) for one in (None, {"epochs": 1}))
    table = dk.views.ablation_table(pd.concat([usual, changed]))
    assert "epochs" not in table.caption
    assert ["epochs 1" in name for name in table.frame.Model] == [False, True]


def test_a_table_names_the_runs_that_took_another_precision(committed):
    scores = cpu(committed).sweep("dmon")
    assert (set(scores.precision), set(scores.precision_used)) == ({"auto"}, {"bf16", "fp32"})
    table = dk.views.ablation_table(scores)
    assert "Precision: bf16, fp32." in table.caption
    assert any(note.startswith("Training ran in") for note in table.notes)


def test_the_note_on_precision_names_seeds_only_where_they_differ():
    precisions = {"A": ["bf16"] * 3, "B": ["fp32", "bf16", "fp32"], "C": ["fp32"] * 2, "D": ["bf16"] * 3}
    rows = pd.DataFrame(
        {"run": f"{label}{seed}", "label": label, "corpus": "cdcp", "seed": seed, "precision_used": used}
        for label, each in precisions.items()
        for seed, used in enumerate(each)
    )
    assert precision_notes(rows) == ["Training ran in bf16, but in fp32 for these: B, seeds 0 and 2; C."]


def test_a_new_window_and_a_fourth_corpus_are_drawn(committed, tiny, sample):
    own = dk.Study(profile="cpu", corpus=dk.Corpus("mine", sample.splits), seeds=1, settings=tiny)
    mine = own.sweep("dmon", window=[7], limit=3)
    scores = pd.concat([cpu(committed).sweep("dmon", window=[3, None]), mine])
    panels = {ax.get_title(): ax for ax in dk.views.window_figure(scores).axes if ax.get_title()}
    assert list(panels) == ["Neoplasm", "Glaucoma", "Mixed", "CDCP", "SciDTB", "mine test"]
    ax = panels["mine test"]
    assert [label.get_text().split()[0] for label in ax.get_xticklabels()] == ["3", "7", "full"]
    assert ax.lines[0].get_xydata().tolist() == [[1, mine.macro_f1[1]]]
    assert list(dk.views.main_tables(scores)) == ["table1", "table3", "table2", "main_mine"]
    assert "mine test" in dk.views.ablation_table(scores).frame


def test_the_main_tables_score_types_where_a_system_predicts_them(committed):
    scores = cpu(committed).sweep(["dmon", "dmon-plus"])
    tables, plus = dk.views.main_tables(scores), scores[scores.system == "dmon-plus"].groupby("test_set")
    without, abstrct = tables["table1"].frame["Glaucoma type F1"][:2]
    assert pd.isna(without)
    assert abstrct.mean == pytest.approx(plus.type_f1_merged.mean()["Glaucoma"])
    assert tables["table3"].frame["type F1"][1].mean == pytest.approx(plus.type_f1.mean()["CDCP"])
    assert "type F1" not in tables["table2"].frame  # SciDTB has none


def test_a_corpus_of_trees_has_its_central_claims_scored(committed):
    scores = cpu(committed).sweep("dmon-plus", corpus="microtexts", folds=5)
    found = dk.views.main_tables(scores)["main_microtexts"].frame["central claim"][0]
    assert found.mean == pytest.approx(scores.query("split == 'test'").central_claim.mean())
