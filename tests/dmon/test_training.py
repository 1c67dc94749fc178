import json
import shutil
from dataclasses import replace

import pytest
import torch

import dmon_kit as dk
from dmon_kit.dmon.predictor import RelationModel
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.dmon.training import cropped_loss, make_examples, train_relations
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.hardware import find_device, resolve_precision
from dmon_kit.training.loop import fit, schedule
from dmon_kit.training.saving import write_config


def corpus_of(docs):
    return dk.Corpus("few", {"train": docs, "dev": docs, "test": docs})


@pytest.mark.parametrize("encoder", ["pair", "unit", "document"])
def test_the_model_overfits_three_documents(tiny, sample, encoder):
    docs = [doc for doc in sample.splits["train"] if len(doc.units) <= 5][:3]
    settings = RelationSettings(
        **tiny | {"epochs": 60, "width": 32}, encoder=encoder, learning_rate=4e-3, clip=1.0
    )
    model, history = train_relations(docs, docs, corpus_of(docs).labels, settings)
    assert dk.score(docs, model.predict_many(docs))["macro_f1"] == 100
    assert history["curve"][-1]["loss"] < history["curve"][0]["loss"] / 5


@pytest.mark.parametrize(
    ("towers", "names"),
    [("both", ["head", "tail"]), ("head", ["head"]), ("tail", ["tail"]), ("none", ["cell"])],
)
def test_training_takes_documents_with_no_unit_one_unit_or_no_link(tiny, sample, towers, names):
    doc = sample.splits["train"][0]
    odd = [replace(doc, id=f"first-{n}", units=doc.units[:n], links=[]) for n in (0, 1, 3)]
    run = dk.train(corpus_of([doc, *odd]), "demo", system="dmon", towers=towers, batch_size=2, **tiny)
    assert list(run.model.logits(doc)) == names
    assert run.record.predictions["test"]["first-0"] == run.record.predictions["test"]["first-1"] == []


def test_a_corpus_without_links_is_refused(tiny, sample):
    with pytest.raises(dk.InputError, match="no link to learn from"):
        dk.train(corpus_of([replace(sample.splits["dev"][0], links=[])]), "demo", **tiny)


def test_the_best_epoch_on_dev_is_kept_and_patience_stops_the_run():
    network, scores, seen = torch.nn.Linear(1, 1), iter([10.0, 30.0, 20.0, 25.0, 99.0]), []

    def evaluate():
        seen.append(network.bias.item())
        return 0.0, next(scores)

    settings = RelationSettings(epochs=5, patience=2, learning_rate=0.1, precision="fp32")
    history = fit(network, [0], lambda _: network(torch.ones(1)).sum(), evaluate, settings)
    assert (history["found"]["best_epoch"], len(set(seen))) == (2, 4)
    assert network.bias.item() == seen[1]


def test_the_rate_rises_then_falls_in_a_line():
    assert [schedule(step, 4, 0.0) for step in range(4)] == [1, 0.75, 0.5, 0.25]
    assert [schedule(step, 5, 0.2) for step in range(5)] == [0.5, 1, 0.75, 0.5, 0.25]


def test_training_takes_subnormals_for_zero_and_leaves_the_callers_arithmetic_alone():
    if not torch.set_flush_denormal(False):
        pytest.skip("this processor cannot flush subnormals")
    network, seen = torch.nn.Linear(1, 1), []

    def subnormal():
        return (torch.tensor(1e-30) * 1e-10).item()

    def loss(batch):
        seen.append(subnormal())
        return network(torch.ones(1)).sum()

    fit(network, [0], loss, lambda: (0.0, 0.0), RelationSettings(epochs=1, precision="fp32"))
    assert seen == [0]
    assert subnormal() > 0


def test_bf16_computes_nearly_the_same_loss(tiny, sample):
    settings = RelationSettings(**tiny | {"frozen_layers": 1}, encoder="document", window=None)
    model = RelationModel(Backbone.pretrained(settings), sample.labels, settings)
    batch = make_examples(model, sample.splits["dev"][:2])
    with torch.autocast("cpu", torch.bfloat16):
        rounded = cropped_loss(model, batch)
    rounded.backward()
    assert rounded.item() == pytest.approx(cropped_loss(model, batch).item(), rel=0.02)


def test_precision_and_device_follow_the_hardware():
    assert resolve_precision("auto", torch.device("cuda")) == "fp16"
    assert resolve_precision("auto", torch.device("mps")) == "fp32"
    with pytest.raises(dk.InputError, match="needs CUDA"):
        resolve_precision("fp16", torch.device("cpu"))
    with pytest.raises(dk.InputError, match="no device 'tpu'"):
        find_device("tpu")


def test_a_saved_model_needs_no_backbone_and_predicts_what_was_recorded(tiny, sample, tmp_path):
    backbone = shutil.copytree(tiny["backbone"], tmp_path / "gone")
    run = dk.train("sample", "demo", **tiny | {"backbone": backbone})
    run.model.save(tmp_path / "model")
    shutil.rmtree(backbone)
    model, docs = dk.load(tmp_path / "model"), sample.splits["test"]
    assert dk.score(docs, model.predict_many(docs)) == run.metrics["test"]
    assert run.metrics["test"]["link_f1"] > 0
    assert model.threshold == run.record.found["threshold"]
    assert {file.suffix for file in (tmp_path / "model").rglob("*.*")} <= {
        ".json",
        ".md",
        ".safetensors",
        ".txt",
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", '{"format": 2}', "has format 2.*Upgrade"),
        ("config.json", "{", "damaged"),
        ("config.json", '{"model_type": "bert"}', "not a dmon_kit model"),
        ("model.safetensors", "cut", "damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_named(tiny_run, tmp_path, name, content, message):
    tiny_run.model.save(tmp_path / "model")
    (tmp_path / "model" / name).write_text(content)
    with pytest.raises(dk.InputError, match=message):
        dk.load(tmp_path / "model")


def test_loading_runs_no_code_from_the_folder(tiny_run, tmp_path):
    folder = tmp_path / "model"
    tiny_run.model.save(folder)
    (folder / "backbone/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "backbone/config.json").write_text(json.dumps(config))
    write_config(folder, tiny_run.model.config)
    with pytest.raises(dk.InputError, match="damaged"):
        dk.load(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("listed", [True, False], ids=["with checksums", "of version 0.1"])
def test_a_model_without_its_tokeniser_is_refused(tiny_run, tmp_path, listed):
    folder = tmp_path / "model"
    tiny_run.model.save(folder)
    if not listed:
        (folder / "config.json").write_text(json.dumps({"format": 1} | tiny_run.model.config))
    for name in ("tokenizer.json", "vocab.txt"):
        (folder / "backbone" / name).unlink(missing_ok=True)
    with pytest.raises(dk.InputError, match=r"tokenizer\.json is missing|has no tokenizer\.json"):
        dk.load(folder)


def test_one_changed_weight_is_noticed_but_other_line_ends_do_no_harm(tiny_run, sample, tmp_path):
    folder, doc = tmp_path / "model", sample.splits["dev"][0]
    tiny_run.model.save(folder)
    for path in folder.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert dk.load(folder).predict(doc) == tiny_run.model.predict(doc)
    weights = bytearray((folder / "model.safetensors").read_bytes())
    weights[-1] ^= 1
    (folder / "model.safetensors").write_bytes(weights)
    with pytest.raises(dk.InputError, match=r"model\.safetensors has changed"):
        dk.load(folder)


def test_too_long_a_test_document_is_refused_before_the_training(tiny, sample, capsys):
    long = dk.Document("long", "a " * 501, [dk.Unit(2 * k, 2 * k + 1, "a") for k in range(501)])
    with pytest.raises(dk.InputError, match="'long' has 501 units"):
        dk.train(dk.Corpus("own", sample.splits | {"test": [long]}), "demo", **tiny)
    assert "epoch" not in capsys.readouterr().out
