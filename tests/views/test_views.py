"""Tables and figures draw the rows that they are given, and say what those are."""

import json

import pandas as pd
import pytest

import dmon_kit as dk
from dmon_kit.experiments import published
from dmon_kit.views import file_names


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


@pytest.mark.parametrize("view", [dk.views.ablation_table, dk.views.window_figure])
def test_further_seeds_leave_a_view_its_name(committed, view):
    study = cpu(committed, corpus="cdcp")
    usual, more = (study.sweep("dmon", window=[3, 13], every_seed=every) for every in (False, True))
    assert len(more) > len(usual)
    assert view(more).fingerprint == view(usual).fingerprint != view(usual[usual.seed < 2]).fingerprint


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
    scores = cpu(committed, corpus="cdcp", seeds=3).sweep("dmon", window=[3, 13])
    odd = (scores.window == 13) & (scores.seed == 1)
    table = dk.views.ablation_table(scores.assign(precision_used=odd.map({True: "fp32", False: "bf16"})))
    assert "Precision: bf16, fp32." in table.caption
    (note,) = [note for note in table.notes if "fp32" in note]
    assert "Window 13 (1 of 3)" in note
    assert "Window 3" not in note


def test_a_new_window_and_a_fourth_corpus_are_drawn(committed, tiny, sample):
    own = dk.Study(profile="cpu", corpus=dk.Corpus("mine", sample.splits), seeds=1, settings=tiny)
    mine = own.sweep("dmon", window=[7], limit=3)
    scores = pd.concat([cpu(committed).sweep("dmon", window=[3, None]), mine])
    panels = {ax.get_title(): ax for ax in dk.views.window_figure(scores).axes if ax.get_title()}
    assert list(panels) == ["Neoplasm", "Glaucoma", "Mixed", "CDCP", "SciDTB", "mine test"]
    ax = panels["mine test"]
    assert [label.get_text().split()[0] for label in ax.get_xticklabels()] == ["3", "7", "full"]
    assert ax.lines[0].get_xydata().tolist() == [[1, mine.macro_f1[1]]]
    assert list(dk.views.main_tables(scores))[::2] == ["table1", "table3", "table2", "main_mine"]
    assert "mine test" in dk.views.ablation_table(scores).frame


def test_a_main_table_sets_each_published_score_beside_ours(committed):
    scores = cpu(committed).sweep(["always-none", "dmon"])
    ours = scores.query("system == 'dmon' and test_set == 'Glaucoma'").macro_f1.mean()
    table = dk.views.main_tables(scores)["table1"].frame.set_index("System")
    dmon = table.loc["DMON (unit encoder)"]
    assert dmon["Glaucoma"].mean == pytest.approx(ours)
    assert dmon["Glaucoma (published)"].mean == 74.16
    assert dmon["Glaucoma (difference)"].mean == pytest.approx(ours - 74.16)
    assert [str(cell) for cell in table.loc["AMCT-Sci", ["Mixed", "Mixed (published)"]]] == [
        "not run",
        "69.43",
    ]
    assert table.loc["Always none"].filter(like="(").isna().all()


@pytest.mark.parametrize(
    ("system", "changes", "name"),
    [
        ("dmon", {}, ["DMON"]),
        ("dmon", {"window": None}, ["full"]),
        ("dmon", {"shuffle": "rad"}, ["rad"]),
        ("dmon", {"shuffle": "rad", "window": 5}, []),
        ("dmon", {"answers": "tail"}, ["w/o Voter (t)"]),
        ("dmon", {"towers": "tail"}, ["w/o H"]),
        ("pair-classifier", {}, ["w/o H+T"]),
        ("context-classifier", {}, []),
        ("dmon-plus", {}, []),
    ],
)
def test_a_run_stands_only_for_the_published_row_with_its_settings(committed, system, changes, name):
    row = cpu(committed, corpus="cdcp", seeds=1).sweep(system, **changes).iloc[0]
    assert list(published.counterparts(row).name.unique()) == name


def test_every_published_row_has_a_source_a_note_and_a_score():
    figures = published.figures()
    assert figures[["source", "name", "test_set", "note"]].notna().all(axis=None)
    assert figures.select_dtypes("number").notna().any(axis="columns").all()
    assert not figures.duplicated(["source", "name", "setting", "test_set"]).any()


def test_the_class_tables_score_types_where_a_system_predicts_them(committed):
    scores = cpu(committed).sweep(["dmon", "dmon-plus"])
    tables, plus = dk.views.main_tables(scores), scores[scores.system == "dmon-plus"].groupby("test_set")
    glaucoma = tables["table1_classes"].frame.set_index(["Test set", "System"]).loc["Glaucoma"]
    assert pd.isna(glaucoma.loc["DMON (unit encoder)", "Type F1"])
    assert glaucoma.loc["DMON (unit encoder)", "attack F1 (published)"].mean == 53.41
    assert glaucoma.loc["dmon-plus", "Type F1"].mean == pytest.approx(plus.type_f1_merged.mean()["Glaucoma"])
    cdcp = tables["table3_classes"].frame.set_index("System")
    assert cdcp.loc["dmon-plus", "Type F1"].mean == pytest.approx(plus.type_f1.mean()["CDCP"])
    assert "Type F1" not in tables["table2_classes"].frame  # SciDTB has none


def test_a_corpus_of_trees_has_its_central_claims_scored(committed):
    scores = cpu(committed).sweep("dmon-plus", corpus="microtexts", folds=5)
    found = dk.views.main_tables(scores)["main_microtexts_classes"].frame["Central claim"][0]
    assert found.mean == pytest.approx(scores.query("split == 'test'").central_claim.mean())


def test_the_loss_figure_says_how_its_curves_compare_with_the_papers(committed):
    def caption(scores):
        return " ".join(dk.views.loss_curves(scores).texts[-1].get_text().split())

    scores = cpu(committed).sweep("baseline", embedding=["bert-input", "bert"])
    assert "Our curves show the reverse" in caption(scores)
    swapped = scores.embedding.map({"bert": "bert-input", "bert-input": "bert"})
    assert "Our curves agree:" in caption(scores.assign(embedding=swapped))
    assert "Figure 2" not in caption(scores[scores.embedding == "bert"])


def test_a_selection_of_no_rows_is_an_error(committed):
    with pytest.raises(dk.InputError, match="no rows"):
        dk.views.loss_curves(cpu(committed).sweep("sentences").query("seed == 7"))


def saved(scores, stem):
    """Save a table, and return the name of the file that holds it."""
    table = dk.views.ablation_table(scores).save(stem)
    (path,) = [path for path in stem.parent.glob("*.tex") if path.read_text("utf-8") == table.latex()]
    return path.stem


@pytest.fixture
def kits_rows(committed, tmp_path, monkeypatch):
    """The rows that "table6" is reserved for here. In an empty folder the notebook draws one seed of them."""
    scores = cpu(committed, corpus="cdcp", seeds=2).sweep("dmon", shuffle=[None, "ord"])
    fingerprints = [dk.views.ablation_table(rows).fingerprint for rows in (scores.query("seed == 0"), scores)]
    (tmp_path / "names.json").write_text(json.dumps({"cpu": {"tables/table6": fingerprints}}))
    monkeypatch.setattr(file_names, "RESERVED", tmp_path / "names.json")
    return scores


def test_only_the_kits_rows_get_the_papers_name(kits_rows, results, capsys):
    stem = results / "cpu/tables/table6"
    fewer = saved(kits_rows[kits_rows.shuffle == "ord"], stem)
    assert fewer in capsys.readouterr().out
    more = saved(pd.concat([kits_rows, cpu(results, corpus="cdcp").sweep("dmon", window=[4])]), stem)
    assert len({"table6", fewer, more}) == 3
    assert saved(pd.concat([kits_rows, kits_rows]), stem) == "table6"  # a cell that was run again
    assert saved(kits_rows[::-1], stem) == "table6"
    assert saved(kits_rows[kits_rows.shuffle == "ord"], stem) == fewer


def test_what_an_empty_folder_draws_never_replaces_the_whole_table(kits_rows, results):
    stem, part = results / "cpu/tables/table6", kits_rows.query("seed == 0")
    assert [saved(rows, stem) == "table6" for rows in (part, kits_rows, part)] == [True, True, False]


def test_a_name_of_the_users_own_is_always_replaced(kits_rows, results):
    for stem in (results / "cpu/tables/mine", results / "article/table6"):
        assert {saved(rows, stem) for rows in (kits_rows, kits_rows.query("seed == 1"))} == {stem.name}


def test_two_grids_with_one_changed_setting_keep_a_figure_each(results):
    results.mkdir()
    study = cpu(results, corpus="cdcp", settings={"epochs": 1})
    for windows in ([3, 13], [3, 7], [3, 13]):
        dk.views.window_figure(study.sweep("dmon", window=windows)).save(study.output("figures/figure5"))
    names = sorted(path.stem for path in results.glob("cpu/figures/*.png"))
    assert (names[0], len(names)) == ("figure5_cdcp_epochs-1", 2)
