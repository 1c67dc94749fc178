"""Fixtures for all tests: the sample, real corpora where present, and a real but tiny BERT."""

import os
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import dmon_kit as dk
from dmon_kit.data import corpora

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side, one to a core

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The wheel's demo takes as long as all other slow tests together, so one worker starts on it at once."""
    items.sort(key=lambda item: item.name != "test_the_wheel_runs_the_demo")


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    """Keep every test out of the repository's own results."""
    monkeypatch.setenv("DMON_RESULTS", str(tmp_path / "results"))
    return tmp_path / "results"


@pytest.fixture(scope="session")
def sample():
    return dk.load_corpus("sample")


@pytest.fixture(scope="session")
def real_corpus():
    def load(name, **options):
        if not corpora.available(name):
            pytest.skip(f"{name} is not in DMON_DATA or the cache")
        return dk.load_corpus(name, **options)

    return load


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory, sample):
    """The folder of an untrained two-layer BERT of width 32 that knows the sample's words."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizerFast

    folder = tmp_path_factory.mktemp("backbone") / "tiny-bert"
    text = " ".join(doc.text for docs in sample.splits.values() for doc in docs).lower()
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(re.findall(r"\w+|[^\w\s]", text)))]
    (folder.parent / "vocab.txt").write_text("\n".join(words), "utf-8")
    BertTokenizerFast.from_pretrained(folder.parent).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny(tiny_backbone):
    """Settings for `dk.train` that take about a second on the sample."""
    return {"backbone": tiny_backbone, "frozen_layers": 0, "width": 16, "epochs": 2, "precision": "fp32"}


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, tiny):
    """A finished run of DMON on the sample, with `.record` and `.model`."""
    folder = tmp_path_factory.mktemp("results")
    return dk.train(
        "sample", "demo", system="dmon", results=folder, **tiny | {"epochs": 4, "learning_rate": 5e-3}
    )


@pytest.fixture(scope="session")
def committed():
    """The repository's own results folder, for reading only."""
    return Path(__file__).parents[1] / "results"
