"""A relative path counts from the notebook's folder, and from where `dmon lab` was started."""

import re

import pytest

import dmon_kit as dk

OPENERS = {
    "read": (dk.read, "texts.jsonl"),
    "load_corpus": (dk.load_corpus, "texts.jsonl"),
    "Study": (lambda path: dk.Study(corpus=path).describe(), "texts.jsonl"),
    "load": (dk.load, "model"),
    "explore": (lambda path: dk.explore(dk.load_corpus("sample"), path), "model"),
}


@pytest.mark.parametrize("name", OPENERS)
@pytest.mark.parametrize("place", [".", "ideas"])
def test_a_path_is_found_from_either_folder(name, place, sample, tiny_run, tmp_path, monkeypatch):
    opener, path = OPENERS[name]
    (tmp_path / "ideas").mkdir()
    monkeypatch.chdir(tmp_path / "ideas")
    monkeypatch.setenv("DMON_LAB_FOLDER", str(tmp_path))
    with pytest.raises(dk.InputError, match=re.escape(f"in {tmp_path / 'ideas'} and in {tmp_path}.")):
        opener(path)
    dk.write(sample.splits["train"], tmp_path / place / "texts.jsonl")
    tiny_run.model.save(tmp_path / place / "model")
    assert opener(path)


def test_the_notebooks_own_folder_comes_first(tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    (tmp_path / "a.txt").write_text("Outer.")
    assert dk.read("a.txt")[0].text == "Outer."
    (tmp_path / "notebooks/a.txt").write_text("Inner.")
    assert dk.read("a.txt")[0].text == "Inner."
