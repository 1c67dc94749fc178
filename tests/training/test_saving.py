"""Saving a model changes the kit's own files in a folder, all of them or none, and no others."""

import os
import shutil
from pathlib import Path

import pytest
import torch

import dmon_kit as dk
from dmon_kit.dmon.predictor import RelationModel
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.training import saving
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.hardware import has_native_bf16


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("holds_a_model", [True, False])
def test_overwriting_keeps_the_users_files(holds_a_model, tiny_run, sample, tmp_path):
    folder = tmp_path / "model"
    if holds_a_model:
        tiny_run.model.save(folder)
    mine = {".git/HEAD": b"ref: main", "NOTES.md": b"Mine.", "backbone/why.txt": b"Also mine."}
    for name, text in mine.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)
    tiny_run.model.save(folder, overwrite=True)
    assert mine.items() <= contents(folder).items()
    (folder / "NOTES.md").write_text("Edited, which does not damage the model.")
    doc = sample.splits["dev"][0]
    assert dk.load(folder).predict(doc) == tiny_run.model.predict(doc)


def test_a_model_is_replaced_only_when_asked(tiny_run, tmp_path):
    tiny_run.model.save(tmp_path / "model")
    with pytest.raises(dk.InputError, match="overwrite=True"):
        tiny_run.model.save(tmp_path / "model")


def test_overwriting_deletes_what_only_the_earlier_model_had(tiny_run, tmp_path):
    tiny_run.model.save(tmp_path / "model")
    (tmp_path / "model/backbone/added_tokens.json").write_text("{}")
    saving.write_config(tmp_path / "model", tiny_run.model.config)
    tiny_run.model.save(tmp_path / "model", overwrite=True)
    assert not (tmp_path / "model/backbone/added_tokens.json").exists()


def test_another_librarys_model_is_never_replaced(tiny_run, tiny_backbone, tmp_path):
    folder = Path(shutil.copytree(tiny_backbone, tmp_path / "bert"))
    before = contents(folder)
    with pytest.raises(dk.InputError, match="not a saved model"):
        tiny_run.model.save(folder, overwrite=True)
    assert contents(folder) == before


@pytest.mark.parametrize("moves", [0, 3, 7])
def test_an_interrupted_save_leaves_the_earlier_model(moves, tiny_run, tmp_path, monkeypatch):
    folder, model, replace, calls = tmp_path / "model", tiny_run.model, Path.replace, []
    model.save(folder)
    before = contents(folder)

    def interrupted(source, target):
        calls.append(source)
        replace(source, target)
        if len(calls) == moves + 1:
            raise KeyboardInterrupt

    model.threshold = 0.123
    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.save(folder, overwrite=True)
    assert contents(folder) == before


@pytest.mark.skipif(os.name == "nt", reason="Windows has no umask")
@pytest.mark.parametrize("umask", [0o002, 0o077])
def test_saved_files_follow_the_umask(umask, tiny_run, tmp_path):
    usual = os.umask(umask)
    try:
        tiny_run.model.save(tmp_path / "model")
    finally:
        os.umask(usual)
    for path in [tmp_path / "model", *(tmp_path / "model").rglob("*")]:
        assert path.stat().st_mode & 0o777 == (0o777 if path.is_dir() else 0o666) & ~umask


@pytest.mark.skipif(not has_native_bf16(), reason="needs a processor with bf16")
def test_a_model_predicts_in_bf16_before_and_after_saving_and_an_earlier_one_in_fp32(tiny, sample, tmp_path):
    settings, docs = RelationSettings(**tiny | {"precision": "auto"}), sample.splits["dev"][:3]
    model = RelationModel(Backbone.pretrained(settings), sample.labels, settings)
    model.save(tmp_path / "model")
    rounded = model.logits(docs[0])
    torch.testing.assert_close(dk.load(tmp_path / "model").logits(docs[0]), rounded, atol=0, rtol=0)
    torch.testing.assert_close(model.scores_of(model.prepare(docs))[0].towers, rounded, atol=1e-5, rtol=0)

    saving.write_config(tmp_path / "model", model.config)  # as version 0.2 wrote it
    model.network.backbone.precision = "fp32"
    exact = model.logits(docs[0])
    torch.testing.assert_close(dk.load(tmp_path / "model").logits(docs[0]), exact, atol=0, rtol=0)
    assert 0 < (exact["head"] - rounded["head"]).abs().max() < 0.01
