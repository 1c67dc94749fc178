"""Every neural model saves and loads, with its card, from a folder or from a stand-in for the hub."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pandas as pd
import pytest

import dmon_kit as dk
from dmon_kit.experiments.catalogue import settings_of

BASELINES = ["ampere", "bert-trans", "resarg", "resattarg", "transformed", "tsp-plba"]


@pytest.mark.parametrize("system", [*BASELINES, "baseline+error", "dmon-plus-ensemble"])
def test_a_saved_model_gives_the_answers_of_its_record(system, tiny, sample, tmp_path):
    settings = {name: value for name, value in (tiny | {"epochs": 1}).items() if name in settings_of(system)}
    run = dk.train("sample", "demo", system=system, limit=4, **settings)
    run.model.save(tmp_path / "model")
    shutil.rmtree(run.folder)
    model, docs = dk.load(tmp_path / "model"), sample.splits["test"][:4]
    found = list(model.predict_many(doc.without_answers() for doc in docs))
    if run.task == "segmentation":
        answers = {doc.id: [[unit.start, unit.end] for unit in doc.units] for doc in found}
    else:
        answers = {doc.id: [[k.source, k.target, k.label] for k in doc.links] for doc in found}
        assert dk.mine(docs[0].text, model=tmp_path / "model").units
    assert answers == run.record.predictions["test"]
    card = (tmp_path / "model/README.md").read_text()
    assert f"| `test` | {run.metrics['test']['macro_f1']:.1f} |" in card
    assert "the corpus `sample` (MIT)" in card


@pytest.mark.parametrize("system", BASELINES)
def test_a_loaded_baseline_has_the_probabilities_of_the_trained_one(system, tiny, sample, tmp_path):
    (run,) = dk.Study(settings=tiny | {"epochs": 1}).runs(system)
    trained, doc = run.build(run, sample.labels), sample.splits["test"][0]
    trained.fit(sample.splits["train"][:4], sample.splits["dev"][:2], 0)
    trained.save(tmp_path / "model")
    assert (dk.load(tmp_path / "model").probabilities(doc)[0] == trained.probabilities(doc)[0]).all()


def test_an_edited_card_stays_and_the_model_still_opens(tiny_run, tmp_path):
    for _ in range(2):
        tiny_run.model.save(tmp_path / "model", overwrite=True)
    (tmp_path / "model/README.md").write_text("Mine.")
    dk.load(tmp_path / "model").save(tmp_path / "model", overwrite=True)
    assert (tmp_path / "model/README.md").read_text() == "Mine."


def test_a_series_and_a_frame_are_mined_like_a_list(tiny_run):
    frame = pd.DataFrame({"text": ["Cars should go. They are loud.", "Plant trees. They give shade."]})
    graphs = [
        [(doc.text, doc.links) for doc in dk.mine(texts, model=tiny_run.model)]
        for texts in (list(frame.text), frame.text, frame, iter(frame.text))
    ]
    assert graphs[1:] == [graphs[0]] * 3


def test_a_name_that_is_no_folder_is_fetched_from_the_hub(tiny_run, tmp_path):
    folder, commit = tiny_run.model_folder, "a" * 40
    files = {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
    tree = [
        {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
        for name, data in files.items()
    ]
    about = {"id": "someone/model", "sha": commit, "siblings": [{"rfilename": name} for name in files]}

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            body = (
                files.get(self.path.split("/", 5)[-1])
                or json.dumps(tree if "/tree/" in self.path else about).encode()
            )
            self.send_response(200 if "someone/model" in self.path else 404)
            for name, value in {
                "Content-Length": len(body),
                "ETag": hashlib.sha1(body).hexdigest(),
                "X-Repo-Commit": commit,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "NO_PROXY": "*",
        }
        code = "import dmon_kit as dk; print(dk.load('someone/model').labels); dk.load('someone/other')"
        done = subprocess.run(
            [sys.executable, "-c", code], env=env, cwd=tmp_path, capture_output=True, text=True
        )
        server.shutdown()
    assert done.stdout.strip() == str(tiny_run.model.labels), done.stderr
    assert "someone/other is not a saved model here" in done.stderr
