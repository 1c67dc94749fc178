"""What version 0.1 stored still opens. The files here are its own."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import dmon_kit as dk
from dmon_kit.cli.plan import needed_runs
from dmon_kit.cli.reproduce import NOTEBOOKS

HERE = Path(__file__).parent
RECORDS = json.loads((HERE / "records.json").read_text())
EXPECTED = json.loads((HERE / "models/expected.json").read_text())


def test_every_record_is_as_it_was(committed):
    paths = {path.stem: path for path in committed.glob("cpu/*/*.json")}
    digests = {
        name: hashlib.sha256(paths[name].read_text("utf-8").encode()).hexdigest()[:12] for name in RECORDS
    }
    assert digests == RECORDS


def test_the_notebooks_ask_for_the_records_by_their_old_ids(committed):
    study = dk.Study(profile="cpu", results=committed)
    asked = {run.id for path in NOTEBOOKS.glob("*.ipynb") for _, run in needed_runs(path, study)}
    asked |= set(study.sweep(["dmon-plus", "chain"], recipe="links-only", train=False).run)
    asked |= set(study.sweep("dmon-plus", corpus="essays", recipe="links-only", train=False).run)
    runs = {path.stem for path in committed.glob("cpu/runs/*.json")} & RECORDS.keys()
    assert sorted(runs - asked) == []


@pytest.mark.parametrize("kind", EXPECTED)
def test_a_saved_model_answers_as_it_did(kind, sample):
    model, doc = dk.load(HERE / "models" / kind, device="cpu"), sample.splits["train"][0]
    if kind == "segmenter":
        assert [[unit.start, unit.end] for unit in model.predict(doc.text).units] == EXPECTED[kind]
    else:
        logits = [value for y in model.logits(doc).values() for value in y[1, 0].tolist()]
        assert logits == pytest.approx(EXPECTED[kind], abs=2e-4)


@pytest.mark.parametrize(
    ("prompt", "name", "score"),
    [("document", "sample-llm-022b84e440a8", 44.835), ("pair", "sample-llm-4e1586808edc", 12.364)],
)
def test_cached_replies_are_not_asked_for_again(results, prompt, name, score):
    (results / "demo/work").mkdir(parents=True)
    shutil.copy(next(HERE.glob("replies-*.sqlite")), results / "demo/work")
    service = dk.Service(base_url="http://127.0.0.1:9/v1", max_requests=0)  # the cap lets nothing out
    run = dk.train("sample", "demo", system="llm", model="m", service=service, prompt=prompt, documents=1)
    assert (run.id, run.metrics["test"]["macro_f1"]) == (name, pytest.approx(score, abs=1e-3))


def test_the_manuals_encoder_trains(tiny):
    from torch import nn

    from dmon_kit.dmon.encoders import UnitEncoder

    class Difference(nn.Linear):
        def forward(self, units, rows, cols):
            return super().forward(units[rows] - units[cols])

    class DifferenceEncoder(UnitEncoder):
        def combiner(self, d, width):
            return Difference(d, width)

    run = dk.train("sample", "demo", system="dmon", encoder=DifferenceEncoder, limit=2, **tiny)
    assert isinstance(run.model.network.encoder.combine, Difference)
