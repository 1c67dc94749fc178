"""The benchmark's yardstick computes what the kit computes. No test here depends on a time."""

import json
import shutil
from dataclasses import replace
from functools import partial

import pytest
import torch

import dmon_kit as dk
from dmon_kit.cli.benchmark import accuracy, plain, speed, suite, workloads
from dmon_kit.data.metrics import matrix
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.dmon.training import cropped_loss, make_examples
from dmon_kit.training.backbone import int8


def test_the_kit_equals_the_plain_reading_of_the_paper(tiny_backbone, sample):
    docs = sample.splits["dev"][:4]
    model = workloads.untrained(
        RelationSettings(backbone=tiny_backbone, window=None, precision="fp32"), docs, "cpu"
    )
    for doc, predicted in zip(docs, model.predict_many(docs), strict=True):
        torch.testing.assert_close(tuple(model.logits(doc).values()), plain.logits(model, doc))
        assert (
            matrix(predicted, model.labels).tolist()
            == torch.tensor(plain.predict(model, doc)).fill_diagonal_(0).tolist()
        )

    weights = [p for name, p in model.network.named_parameters() if "pooler" not in name]
    slow = torch.autograd.grad(sum(plain.loss(model, doc) for doc in docs) / len(docs), weights)
    cropped_loss(model, make_examples(model, docs)).backward()
    torch.testing.assert_close([weight.grad for weight in weights], slow)


@pytest.mark.skipif(not int8.available(torch.device("cpu")), reason="needs an x86 processor")
def test_int8_is_scored_on_dev_for_the_saved_models_of_named_corpora(tiny_backbone, sample, results):
    small = {"backbone": tiny_backbone, "frozen_layers": 0, "epochs": 1, "limit": 6}
    run = dk.train("sample", "demo", **small)
    shutil.rmtree(results / "demo" / "models" / dk.train("sample", "demo", seed=1, **small).record.id)
    dk.train(replace(sample, splits=sample.splits | {"train": sample.splits["train"][1:]}), "demo", **small)

    dev = sample.splits["dev"]
    rounded = dk.load(results / "demo" / "models" / run.record.id, int8=True)
    scores = {
        name: round(dk.score(dev, model.predict_many(dev))["macro_f1"], 2)
        for name, model in {"fp32": run.model, "int8": rounded}.items()
    }
    about = {"corpus": "sample", "backbone": run.record.config["backbone"], "encoder": "document", "seed": 0}
    assert accuracy.int8_scores(results / "demo") == {run.record.id: about | scores}


@pytest.mark.slow
def test_the_benchmark_writes_its_file(tiny_backbone, results, monkeypatch):
    monkeypatch.setattr(suite, "SIZES", {"document": (10, 30)})
    monkeypatch.setattr(workloads, "program", lambda code: partial(exec, code, {}))
    monkeypatch.setattr(workloads, "mine", lambda texts: partial(dk.mine, texts[:20]))
    for module in (suite, speed):  # saves 30 start-ups
        monkeypatch.setattr(module, "in_own_process", lambda function, *arguments: function(*arguments))
    monkeypatch.setattr(speed, "SIDES", (256,))
    suite.benchmark("sample", tiny_backbone, 2, 1, None, overwrite=False)
    found = json.loads((results / "benchmark.json").read_text())
    assert found["speedup"].keys() >= {"pair_train", "pair_predict", "document_train", "document_predict"}
    times = found["times"]
    epoch = times["document_train"]["seconds"] + times["document_prepare"]["seconds"] / 5
    ratio = times["plain_train"]["seconds"] / epoch
    assert found["speedup"]["document_train"] == pytest.approx(ratio, rel=0.01, abs=0.01)
    assert ("pair_predict_int8" in times) == int8.available(torch.device("cpu"))
    assert 2.5 < times["plain_train"]["gflop"] / times["plain_predict"]["gflop"] < 3.5  # forward and backward
    row = times["pair_train"]
    assert row["share_of_peak"] == pytest.approx(
        row["gflop"] / row["seconds"] / found["speed"]["peak_gflops"], abs=0.01
    )
    assert list(found["reading"]) == ["72", "720"]
    assert (results / "benchmark.png").exists()
    assert found["ready"]["documents_a_second"] > 0
    suite.update(["redraw"], 1, None)
    assert json.loads((results / "benchmark.json").read_text()) == found
