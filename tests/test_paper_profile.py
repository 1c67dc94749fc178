"""The `paper` profile, offline, with tiny stand-ins under the real names of its models and vectors."""

import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import dmon_kit as dk
from dmon_kit.cli.notebook_files import NOTEBOOKS
from dmon_kit.common.settings import MINILM

ENCODERS = [
    "michiyasunaga/LinkBERT-base",
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "allenai/scibert_scivocab_uncased",
]
BASELINES = ["resarg", "resattarg", "resattarg-ensemble", "tsp-plba", "bert-trans", "ampere", "transformed"]
FLAIR = {
    "__init__.py": "",
    "data.py": """
class Token(dict):
    def get_embedding(self, names):
        return self[names[0]]

def Sentence(words):
    return [Token(text=word) for word in words]
""",
    "embeddings.py": """
import torch

class FlairEmbeddings:
    def __init__(self, name):
        self.name = name

    def embed(self, sentences):
        for token in (token for sentence in sentences for token in sentence):
            token[self.name] = torch.full([4], 1 / len(token["text"]))
""",
}


@pytest.fixture(scope="module")
def few(sample):
    short = sorted(sample.splits["train"], key=lambda doc: len(doc.text))
    return dk.Corpus("few", {"train": short[:3], "dev": short[3:4], "test": short[4:6]})


def glove(docs, width):
    words = sorted({word for doc in docs for word in doc.text.lower().split()})
    rows = np.random.default_rng(0).normal(size=(len(words), width)).round(2)
    return "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, rows, strict=True))


def save_language_model(folder, docs):
    import transformers
    from tokenizers import ByteLevelBPETokenizer

    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator([doc.text for doc in docs], 2000, special_tokens=["<|endoftext|>"])
    pieces.save(str(folder / "tokenizer.json"))
    tokenizer = transformers.Qwen2TokenizerFast.from_pretrained(folder)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "vocab_size": len(tokenizer)}
    config = transformers.Qwen2Config(num_attention_heads=1, num_key_value_heads=1, **sizes)
    transformers.Qwen2ForCausalLM(config).save_pretrained(folder)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory, tiny_backbone, sample):
    """The environment of a process that finds them in its Hugging Face cache, and has no connection."""
    folder, docs = tmp_path_factory.mktemp("stand-ins"), sample.splits["train"]

    def snapshot(name):
        repository, commit = folder / "hub" / f"models--{name.replace('/', '--')}", "0" * 40
        (repository / "snapshots" / commit).mkdir(parents=True)
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text(commit)
        return repository / "snapshots" / commit

    for name in [*ENCODERS, MINILM]:  # the tour shows its first steps on MiniLM in any profile
        shutil.copytree(tiny_backbone, snapshot(name), dirs_exist_ok=True)
    save_language_model(snapshot("Qwen/Qwen2.5-7B-Instruct"), docs)
    vectors = snapshot("stanfordnlp/glove")
    with zipfile.ZipFile(vectors / "glove.6B.zip", "w") as archive:
        for width in (100, 300):
            archive.writestr(f"glove.6B.{width}d.txt", glove(docs, width // 50))
    with zipfile.ZipFile(vectors / "glove.840B.300d.zip", "w") as archive:
        archive.writestr("glove.840B.300d.txt", glove(docs, 6))
    (folder / "flair").mkdir()
    for name, code in FLAIR.items():
        (folder / "flair" / name).write_text(code)
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    return {"HF_HUB_CACHE": str(folder / "hub"), "HF_HUB_OFFLINE": "1", "PYTHONPATH": path}


@pytest.mark.slow
def test_every_notebook_runs_and_every_baseline_trains(stand_ins, few, tmp_path, results):
    def python(*arguments):
        command, environment = [sys.executable, *arguments], os.environ | stand_ins
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-3000:]

    dk.write([doc for docs in few.splits.values() for doc in docs], tmp_path / "few.jsonl")
    study = "dk.Study(profile='paper', corpus='few.jsonl', seeds=1, settings={'epochs': 1})"
    python("-c", f"import dmon_kit as dk; {study}.sweep({BASELINES})")  # 03 lists them for named corpora only
    notebooks = sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb"))
    options = ["--profile=paper", "--corpus=few.jsonl", "--seeds=1", "--set=epochs=1"]
    python("-m", "dmon_kit.cli", "reproduce", *notebooks, *options)

    assert sorted(path.stem for path in results.glob("paper/notebooks/*.ipynb")) == notebooks
    scores = dk.results("paper")
    assert {"dmon", "dmon-plus-ensemble", "llm", "chain", "baseline+error", *BASELINES} <= set(scores.system)
    assert set(scores.backbone.dropna()) >= set(ENCODERS)
    assert set(scores.embedding.dropna()) == {"glove", "bert", "flair"}
    table = next(results.glob("paper/tables/table4_few_*.md")).read_text("utf-8")
    assert "DMON (pair encoder)" in table
    assert "not run" not in table
    assert list(results.glob("paper/REPORT_few_*.md"))


@pytest.mark.parametrize("system", ["resattarg", "bilstm"])
def test_a_glove_file_needs_no_width(few, tmp_path, system):
    (tmp_path / "glove.txt").write_text(glove(few.splits["train"], 6), "utf-8")
    small = {"glove": str(tmp_path / "glove.txt"), "glove_width": None, "epochs": 1, "learning_rate": 1e-2}
    assert len(dk.train(few, "paper", system=system, **small).record.curve) == 1


def test_a_missing_flair_stops_a_sweep_before_its_first_run(few, tmp_path, results, monkeypatch):
    for module in ("flair", "flair.embeddings"):
        monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / "glove.txt").write_text(glove(few.splits["train"], 6), "utf-8")
    study = dk.Study(profile="paper", corpus=few, settings={"glove": str(tmp_path / "glove.txt")})
    with pytest.raises(dk.InputError, match=r"pip install .*\[flair\]"):
        study.sweep("bilstm", embedding=["glove", "flair"])
    assert not list(results.rglob("*.json"))
