"""The parts of the benchmark, and the file that they write."""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig

import dmon_kit
from dmon_kit.cli.benchmark import explorer, public_calls, speed, workloads
from dmon_kit.cli.benchmark.timing import timed
from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.files import check_free, write_text
from dmon_kit.common.progress import say
from dmon_kit.common.settings import MINILM
from dmon_kit.data.corpora import NAMES, available, load_corpus
from dmon_kit.data.document import Document
from dmon_kit.data.metrics import score
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.experiments.records import Record, environment
from dmon_kit.experiments.systems import absolute, make_run
from dmon_kit.ready.loading import load
from dmon_kit.training.backbone.hub import fetching
from dmon_kit.views.benchmark import scaling_figure

# In format 1, a prediction without a suffix was in int8. Up to 2, the plain reading padded to 128 tokens.
FORMAT = 3
PARTS = ("against", "speed", "accuracy", "sizes", "ready", "redraw")
UNITS = {"pair": (10, 20), "unit": (10, 30, 100, 300), "document": (10, 30, 100, 300)}  # of one long document
Fields = dict[str, Any]


@dataclass
class Benchmark:
    """Each of the `PARTS` is a method that returns its fields of benchmark.json, with its own hardware."""

    results: Path
    corpus: str
    backbone: str | None
    documents: int
    repeats: int
    other: Path | None = None  # another checkout of the kit

    def run(self, only: Sequence[str] = (), *, overwrite: bool = False) -> Fields:
        """Measure everything, or `only` some parts and keep the rest of the file. Return its new contents."""
        path = self.results / "benchmark.json"
        check_free(path, overwrite=overwrite or bool(only))
        if stray := [name for name in only if name not in PARTS]:
            raise unknown("part", stray[0], PARTS)
        if (self.other or "against" in only) and not Path(self.other or path, "dmon_kit").is_dir():
            raise InputError("Give --against the folder of another checkout, which holds dmon_kit.")
        found = json.loads(path.read_bytes()) if only and path.exists() else {"format": FORMAT}
        for part in only or PARTS:
            say(f"Measuring: {part}")
            found |= getattr(self, part)()
        write_text(path, json.dumps(found, indent=1) + "\n")
        if "scaling" in found:
            scaling_figure(found).save(path.with_suffix(""))
        say(f"Wrote {path}")
        return found

    def against(self) -> Fields:
        """Time the same public calls in the other checkout and in this one, by turns."""
        if not self.other:
            return {}
        checkouts = {"other": self.other.resolve(), "this": Path(dmon_kit.__file__).parents[1]}
        changes = {"backbone": absolute(self.backbone), "frozen_layers": 1} if self.backbone else {}
        jobs: dict[str, Fields] = {"models": {"corpus": self.corpus, **changes}, "threads": changes}
        seconds: Fields = {"other": {}, "this": {}}
        for job, arguments in jobs.items():
            for side, checkout in checkouts.items():
                seconds[side] |= _call_in(checkout, job, repeats=self.repeats, **arguments)
        for side, checkout in checkouts.items():  # each reads its own records, in its own format
            with workloads.copy_of_records(checkout / "results") as records:
                seconds[side] |= _call_in(checkout, "results", repeats=1, folder=records)
                about = {"corpus": self.corpus, "records": len(list(Path(records).glob("cpu/runs/*.json")))}
        ratios = {name: round(seconds["other"][name] / this, 2) for name, this in seconds["this"].items()}
        return {"against": about | {"seconds": seconds, "speedup": ratios, "hardware": _hardware()}}

    def speed(self) -> Fields:
        models = {name: settings for name, settings in self.models.items() if name != "unit"}
        peak = speed.peak_gflops()
        rows = speed.rows(models, self.docs, self.repeats, peak)
        return {
            "format": FORMAT,
            "speedup": {name: row["speedup"] for name, row in rows.items() if "speedup" in row},
            "times": rows,
            "speed": {
                "corpus": self.corpus,
                "backbones": {name: Path(settings.backbone).name for name, settings in models.items()},
                "documents": len(self.docs),
                "units": sum(len(doc.units) for doc in self.docs),
                "peak_gflops": round(peak, 1),
                "hardware": _hardware(),
            },
        }

    def accuracy(self) -> Fields:
        """Score on dev, in each precision, the saved relation models that learnt from a named corpus."""
        found: Fields = {}
        for saved in sorted(self.results.glob("cpu/models/*/record.json")):
            record = Record.read(saved)
            name, protocol = record.config["corpus"], record.config["protocol"]
            if (
                not (record.curve and "encoder" in record.config)
                or name not in NAMES
                or not available(name, protocol)
            ):
                continue
            corpus = load_corpus(name, protocol=protocol)
            if corpus.fingerprint != record.data:  # a user's own corpus of the same name
                continue
            dev, scores = corpus.splits["dev"], {}
            for precision in speed.precisions("predict", torch.device("cpu")):
                model = workloads.in_precision(load(saved.parent, device="cpu"), precision)
                scores[precision] = round(score(dev, model.predict_many(dev))["macro_f1"], 2)
            found[record.id] = {key: record.config[key] for key in ("corpus", "encoder", "epochs")} | scores
        return {"dev_scores": found}

    def sizes(self) -> Fields:
        """Long documents, ten times as many documents, and the explorer, in fp32."""
        # The kit's largest corpus where it is at hand, since that is what reading and the explorer must bear.
        largest = load_corpus("scidtb" if self.corpus != "sample" and available("scidtb") else self.corpus)
        many = list({doc.id: doc for docs in largest.splits.values() for doc in docs}.values())
        plus, few = self.models["document"], self.docs
        model = workloads.untrained(plus, largest.splits["train"], "cpu")
        return {
            "hardware": _hardware(),
            "method": {"backbone": Path(plus.backbone).name, "largest_corpus": largest.name},
            "scaling": {
                encoder: {n: timed(1, workloads.predict_long, self.models[encoder], few, n) for n in units}
                for encoder, units in UNITS.items()
            },
            "reading": {len(many) * k: timed(1, workloads.read_copies, many, k) for k in (1, 10)},
            "streaming": {len(few) * k: timed(1, workloads.stream_copies, plus, few, k) for k in (4, 40)},
            "explorer": explorer.measure(largest.splits["dev"][:40], model),
        }

    def ready(self) -> Fields:
        """Time whole processes, and then the open model on ten times a text: time should follow length."""
        texts = [doc.text for doc in load_corpus("sample").splits["train"]]
        page = "\n\n".join(texts[:8])
        programs = {
            "importing_a_model_class": "import torch; from transformers import AutoTokenizer, BertModel",
            "opening_and_mining_a_page": f"import dmon_kit as dk; dk.mine({page!r})",
        }
        found = {
            "words_a_page": len(page.split()),
            "seconds": {
                name: timed(1, workloads.program, code)["seconds"] for name, code in programs.items()
            },
            "seconds_by_pages": {n: timed(1, workloads.mine, f"{page}\n\n" * n)["seconds"] for n in (2, 20)},
            "words_a_document": round(len(" ".join(texts).split()) / len(texts)),
            "documents_a_second": round(len(texts) / timed(1, workloads.mine, texts)["seconds"], 1),
        }
        return {"ready": found | {"hardware": _hardware()}}

    def redraw(self) -> Fields:
        if not any(self.results.glob("cpu/runs/abstrct-dmon-*.json")):  # as outside a clone
            return {}
        found = {"seconds": timed(1, workloads.redraw, self.results)["seconds"], "hardware": _hardware()}
        found["import"] = timed(self.repeats, workloads.program, "import dmon_kit")["seconds"]
        for name in ("score", "outcomes", "compare") if available("scidtb") else ():
            found[name] = timed(1, workloads.analysis, name, self.results)["seconds"]
        return {"redraw": found | {"records": len(list(self.results.glob("cpu/*/*.json")))}}

    @cached_property
    def docs(self) -> list[Document]:
        train = [doc for doc in load_corpus(self.corpus).splits["train"] if doc.links]
        return random.Random(0).sample(train, min(self.documents, len(train)))

    @cached_property
    def models(self) -> Fields:
        """The settings of each model that is timed, all in fp32."""

        def on_cpu(system: str, **changes: Any) -> Any:
            return make_run(self.corpus, "cpu", system, precision="fp32", **changes).settings

        backbone = absolute(self.backbone or MINILM)
        with fetching("backbone", backbone):
            half = AutoConfig.from_pretrained(backbone, trust_remote_code=False).num_hidden_layers // 2
        models = {
            "pair": RelationSettings(backbone=backbone, precision="fp32"),  # the paper's, and nothing frozen
            "unit": on_cpu("dmon", backbone=backbone, frozen_layers=0),
            "document": on_cpu("dmon-plus", backbone=backbone, frozen_layers=half),
        }
        if not self.backbone:
            with suppress(InputError):  # not every corpus has this recipe
                models["larger"] = on_cpu("dmon-plus", recipe="larger")
        return models


def _hardware() -> Fields:
    return environment() | {"threads": torch.get_num_threads()}


def _call_in(checkout: Path, job: str, **arguments: Any) -> dict[str, float]:
    """Run a job of `public_calls` with the kit in `checkout`: on one thread, unless it is about threads."""
    names = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    names |= {"PYTHONPATH": str(checkout), "PYTHONDONTWRITEBYTECODE": "1"}
    if job != "threads":
        names["OMP_NUM_THREADS"] = "1"
    command = [sys.executable, "-P", public_calls.__file__, job, json.dumps(arguments)]
    with tempfile.TemporaryDirectory() as folder:
        output = subprocess.check_output(command, cwd=folder, env=names, text=True)
    return json.loads(output.splitlines()[-1])
