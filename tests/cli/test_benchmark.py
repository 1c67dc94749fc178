"""The benchmark's yardstick computes what the kit computes. No test here depends on a time."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch

import dmon_kit as dk
from dmon_kit.cli.benchmark import plain, speed, suite, timing, workloads
from dmon_kit.data.metrics import matrix
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.dmon.training import cropped_loss, make_examples
from dmon_kit.training import kernels
from dmon_kit.training.backbone import int8
from dmon_kit.views.benchmark import tables


@pytest.mark.parametrize("onednn", [False, True])
def test_the_kit_equals_the_plain_reading_of_the_paper(tiny_backbone, sample, monkeypatch, onednn):
    monkeypatch.setattr(kernels, "onednn_is_faster", lambda: onednn and torch.backends.mkldnn.is_available())
    monkeypatch.setattr(kernels, "SMALL_PRODUCT", 0)
    docs = sample.splits["dev"][:4]
    settings = RelationSettings(backbone=tiny_backbone, window=None, precision="fp32")
    model = workloads.untrained(settings, docs, "cpu")
    yardstick = plain.with_torch_layers(workloads.untrained(settings, docs, "cpu"))
    assert kernels.__name__ not in {type(module).__module__ for module in yardstick.network.modules()}
    for doc, predicted in zip(docs, model.predict_many(docs), strict=True):
        torch.testing.assert_close(tuple(model.logits(doc).values()), plain.logits(yardstick, doc))
        labels = torch.tensor(plain.predict(yardstick, doc)).fill_diagonal_(0)
        assert matrix(predicted, model.labels).tolist() == labels.tolist()

    (sum(plain.loss(yardstick, doc) for doc in docs) / len(docs)).backward()
    cropped_loss(model, make_examples(model, docs)).backward()
    torch.testing.assert_close(*([p.grad for p in one.network.parameters()] for one in (model, yardstick)))


@pytest.mark.skipif(not int8.available(torch.device("cpu")), reason="needs an x86 processor")
def test_each_precision_is_scored_on_dev_for_the_saved_models_of_named_corpora(tiny, sample, results):
    small = tiny | {"epochs": 1, "limit": 6}
    run = dk.train("sample", "cpu", **small)
    shutil.rmtree(dk.train("sample", "cpu", seed=1, **small).model_folder)
    dk.train(replace(sample, splits=sample.splits | {"train": sample.splits["train"][1:]}), "cpu", **small)

    found = suite.Benchmark(results, "sample", None, 1, 1).run(["accuracy"])["dev_scores"]
    assert list(found) == [run.id]
    dev = sample.splits["dev"]
    for name, model in {"fp32": run.model, "int8": dk.load(run.model_folder, int8=True)}.items():
        assert found[run.id][name] == round(dk.score(dev, model.predict_many(dev))["macro_f1"], 2)


@pytest.mark.parametrize("format", [1, 2])
def test_a_file_of_an_earlier_format_keeps_its_format_and_figures(format, results):
    times = {"seconds": 2.5, "repeats": [2.5], "peak_mb": 900}
    earlier = {
        "format": format,
        "hardware": {"processor": "Some processor", "threads": 1},
        "method": {"backbone": "some-bert"},
        "times": {"plain_train": times, "pair_prepare": times, "pair_train": times | {"speedup": 3.25}},
        "int8_dev": {"run": {"corpus": "cdcp", "encoder": "pair", "fp32": 66.52, "int8": 65.89}},
        "scaling": {"pair": {"10": times, "30": times}},
    }
    results.mkdir()
    (results / "benchmark.json").write_text(json.dumps(earlier))
    assert suite.Benchmark(results, "sample", None, 1, 1).run(["redraw"]) == earlier
    assert "65.89" in tables(earlier)["accuracy"]
    assert (results / "benchmark.png").exists()


def test_the_manual_shows_the_committed_figures(committed):
    page = (committed.parent / "docs/performance.md").read_text("utf-8")
    for table in tables(json.loads((committed / "benchmark.json").read_bytes())).values():
        assert table in page


def test_a_folder_that_is_no_checkout_is_refused(results, tmp_path):
    with pytest.raises(dk.InputError, match="another checkout"):
        suite.Benchmark(results, "sample", None, 1, 1, tmp_path).run()


@pytest.mark.slow
def test_the_benchmark_writes_its_file(tiny_backbone, results, monkeypatch):
    def in_this_process(repeats, set_up, *arguments, count=False):  # saves 40 start-ups
        return timing._measure(repeats, set_up, arguments, count)

    monkeypatch.setattr(suite, "UNITS", {"document": (10, 30)})
    monkeypatch.setattr(workloads, "program", lambda code: partial(exec, code, {}))
    monkeypatch.setattr(workloads, "mine", lambda texts: partial(dk.mine, texts[:20]))
    for module in (suite, speed):
        monkeypatch.setattr(module, "timed", in_this_process)
    monkeypatch.setattr(speed, "SIDES", (256,))
    benchmark = suite.Benchmark(results, "sample", tiny_backbone, 2, 1, Path(dk.__file__).parents[1])
    benchmark.run()
    found = json.loads((results / "benchmark.json").read_text())
    assert found["speedup"].keys() >= {"pair_train", "pair_predict", "document_train", "document_predict"}
    times = found["times"]
    epoch = times["document_train"]["seconds"] + times["document_train"]["preparing"]
    assert found["speedup"]["document_train"] == round(times["plain_train"]["seconds"] / epoch, 2)
    assert ("pair_predict_int8" in times) == int8.available(torch.device("cpu"))
    assert 2.5 < times["plain_train"]["gflop"] / times["plain_predict"]["gflop"] < 3.5  # forward and backward
    row = times["pair_train"]
    share = row["gflop"] / row["seconds"] / found["speed"]["peak_gflops"]
    assert row["share_of_peak"] == pytest.approx(share, abs=0.01)
    assert list(found["reading"]) == ["72", "720"]
    assert list(tables(found)) == ["against", "speed", "sizes", "ready", "redraw"]
    assert (results / "benchmark.png").exists()
    assert benchmark.run(["redraw"]) == found
