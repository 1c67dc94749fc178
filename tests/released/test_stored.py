"""What the released versions stored still opens. The files here are their own."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest

import dmon_kit as dk
from dmon_kit.cli.notebook_files import NOTEBOOKS
from dmon_kit.cli.plan import needed_runs
from dmon_kit.experiments.records import Record, Summary

HERE = Path(__file__).parent
RECORDS = json.loads((HERE / "records.json").read_text())
EXPECTED = json.loads((HERE / "models/expected.json").read_text())


def test_every_released_record_is_still_there_and_opens_as_it_was_released(committed, tmp_path):
    """Without the line that format 2 adds, each committed record is the released file, byte for byte."""
    paths = {path.stem: path for path in committed.glob("cpu/*/*.json")}
    for name, digest in RECORDS.items():
        text = paths[name].read_text("utf-8")
        released = re.sub(r'(?m)^"asked": .*\n', "", text).replace('"format": 2,', '"format": 1,', 1)
        assert hashlib.sha256(released.encode()).hexdigest()[:12] == digest, name
        (tmp_path / name).write_text(released, "utf-8")
        assert Summary.read(tmp_path / name) == Summary.read(paths[name])
    assert Record.read(tmp_path / name).model_dump(exclude_unset=True) == json.loads(text)


def test_the_notebooks_find_a_committed_record_for_every_run_that_they_ask_for(committed):
    study = dk.Study(profile="cpu", results=committed)
    runs, unplanned = zip(*(needed_runs(path, study) for path in NOTEBOOKS.glob("*.ipynb")), strict=True)
    assert not any(unplanned)
    assert len({run.id for each in runs for run in each}) > 400
    assert [run.id for each in runs for run in each if not run.done] == []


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
