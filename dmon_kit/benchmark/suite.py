"""The whole benchmark, and the file that it writes."""

import json
import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig

from dmon_kit.backbone import int8
from dmon_kit.backbone.hub import fetching
from dmon_kit.benchmark import accuracy, explorer, workloads
from dmon_kit.benchmark.timing import in_own_process, timed
from dmon_kit.corpora import available, load_corpus
from dmon_kit.document import Document
from dmon_kit.errors import unknown
from dmon_kit.experiments.profiles import CPU
from dmon_kit.experiments.records import environment
from dmon_kit.experiments.systems import results_folder
from dmon_kit.files import check_free, write_text
from dmon_kit.hardware import find_device, resolve_precision
from dmon_kit.progress import say
from dmon_kit.relations.settings import RelationSettings
from dmon_kit.settings import MINILM
from dmon_kit.views.benchmark import scaling_figure

FORMAT = 1
SIZES = {
    "pair": (10, 30),
    "unit": (10, 30, 100, 300),
    "document": (10, 30, 100, 300),
}  # 300 units: 90,000 pairs


def benchmark(
    corpus: str, backbone: str | None, documents: int, repeats: int, results: str | None, *, overwrite: bool
) -> dict[str, Any]:
    """Measure everything in one run, and write benchmark.json and benchmark.png."""
    path = results_folder(results) / "benchmark.json"
    check_free(path, overwrite=overwrite)
    data = load_corpus(corpus)
    larger = None if backbone else CPU.larger.get(data.name)
    backbone = backbone or MINILM
    train = [doc for doc in data.splits["train"] if doc.links]
    docs = random.Random(0).sample(train, min(documents, len(train)))
    with fetching("backbone", backbone):
        half = AutoConfig.from_pretrained(backbone, trust_remote_code=False).num_hidden_layers // 2
    models = {
        "pair": RelationSettings(backbone=backbone, precision="fp32"),  # the paper's, and nothing frozen
        "unit": _on_cpu("dmon", data.name, backbone=backbone, frozen_layers=0, precision="fp32"),
        "document": _on_cpu("dmon-plus", data.name, backbone=backbone, frozen_layers=half, precision="fp32"),
    }
    if larger:  # on its own backbone, against the same plain reading
        models["larger"] = _on_cpu("dmon-plus", data.name, **larger, precision="fp32")
    # The kit's largest corpus where it is at hand, since that is what reading and the explorer must bear.
    largest = load_corpus("scidtb") if corpus != "sample" and available("scidtb") else data
    rows = _speeds(models, docs, repeats)
    found = {
        "format": FORMAT,
        "hardware": _hardware(),
        "method": {
            "corpus": data.name,
            "backbone": Path(backbone).name,
            "larger_backbone": larger and Path(larger["backbone"]).name,
            "documents": len(docs),
            "units": sum(len(doc.units) for doc in docs),
            "repeats": repeats,
            "largest_corpus": largest.name,
        },
        "speedup": {name: row["speedup"] for name, row in rows.items() if "speedup" in row},
        "times": rows,
        "int8_dev": accuracy.int8_scores(path.parent / CPU.name),
        "scaling": {encoder: _scaling(models[encoder], train, sizes) for encoder, sizes in SIZES.items()},
        **_volumes(models["document"], [doc for docs in largest.splits.values() for doc in docs], docs),
        **{name: measure(path.parent, repeats) for name, measure in PARTS.items()},
        "explorer": explorer.measure(
            largest.splits["dev"][:40],
            workloads.untrained(models["document"], largest.splits["train"], "cpu"),
        ),
    }
    write_text(path, json.dumps(found, indent=1) + "\n")
    scaling_figure(found).save(path.with_suffix(""))
    say(f"Wrote {path}")
    return found


def update(parts: Sequence[str], repeats: int, results: str | None) -> dict[str, Any]:
    """Measure some of `PARTS` again, and keep the rest of benchmark.json. Each names its own hardware."""
    if stray := [name for name in parts if name not in PARTS]:
        raise unknown("part", stray[0], PARTS)
    path = results_folder(results) / "benchmark.json"
    found = json.loads(path.read_bytes()) if path.exists() else {"format": FORMAT}
    measured = {name: PARTS[name](path.parent, repeats) for name in parts}
    write_text(path, json.dumps(found | measured, indent=1) + "\n")
    say(f"Wrote {path}")
    return measured


def _hardware() -> dict[str, Any]:
    return environment() | {"threads": torch.get_num_threads()}


def _on_cpu(system: str, corpus: str, **changes: Any) -> RelationSettings:
    return RelationSettings.checked(**CPU.for_relations(system, corpus, changes))


def _redraw(results: Path, repeats: int) -> dict[str, Any] | None:
    folder = results / CPU.name
    if not any(folder.glob("runs/abstrct-dmon-*.json")):  # as outside a clone
        return None
    say("Redrawing every table and figure")
    times = timed(repeats, workloads.redraw, folder)
    return {
        "records": len(list(folder.glob("*/*.json"))),
        "seconds": times["seconds"],
        "repeats": times["repeats"],
        "hardware": _hardware(),
    }


def _shipped(results: Path, repeats: int) -> dict[str, Any]:
    """Time whole processes, and then the open model on ten times a text: time should follow the length."""
    say("The shipped model")
    texts = [doc.text for doc in load_corpus("sample").splits["train"]]
    page = "\n\n".join(texts[:8])
    programs = {
        "importing": "import torch, transformers",
        "importing_a_model_class": "import torch; from transformers import AutoTokenizer, BertModel",
        "opening_and_mining_a_page": f"import dmon_kit as dk; dk.mine({page!r})",
    }
    seconds = {name: timed(repeats, workloads.program, code)["seconds"] for name, code in programs.items()}
    pages = {n: in_own_process(timed, 1, workloads.mine, "\n\n".join([page] * n))["seconds"] for n in (3, 30)}
    rate = len(texts) / in_own_process(timed, repeats, workloads.mine, texts)["seconds"]
    return {
        "words_a_page": len(page.split()),
        "seconds": seconds,
        "seconds_by_pages": pages,
        "words_a_document": round(len(" ".join(texts).split()) / len(texts)),
        "documents_a_second": round(rate, 1),
        "hardware": _hardware(),
    }


PARTS = {"redraw": _redraw, "ready": _shipped}


def _speeds(models: dict[str, RelationSettings], docs: Sequence[Document], repeats: int) -> dict[str, Any]:
    """Time each fast path beside the plain reading on the same device.

    A row whose name gives no precision trains in fp32, and predicts in int8 where the device has it.
    """
    rows: dict[str, Any] = {}

    def add(
        name: str, work: Any, settings: RelationSettings, device: str, plain: str = "", once: str = ""
    ) -> None:
        """An epoch bears its share of the row `once`, which a run does once for all epochs."""
        row = rows[name] = in_own_process(timed, repeats, work, settings, docs, device)
        if once:
            row["preparing"] = round(rows[once]["seconds"] / settings.epochs, 5)
        if plain:
            row["speedup"] = round(rows[plain]["seconds"] / (row["seconds"] + row.get("preparing", 0)), 2)
        say(f"{name}: {row['seconds']:.3f} s")

    for device in dict.fromkeys(["cpu", find_device().type]):
        on = "" if device == "cpu" else f"_{device}"
        add(f"plain_train{on}", workloads.plain_train, models["pair"], device)
        add(f"plain_predict{on}", workloads.plain_predict, models["pair"], device)
        for model in filter(models.__contains__, ("pair", "document", "larger")):
            once = f"{model}_prepare{on}"
            add(once, workloads.prepare, models[model], device)
            for precision in dict.fromkeys(["fp32", resolve_precision("auto", torch.device(device))]):
                name = f"{model}_train{on}" + ("" if precision == "fp32" else f"_{precision}")
                settings = models[model].model_copy(update={"precision": precision})
                add(name, workloads.train, settings, device, f"plain_train{on}", once)
            best = "int8" if int8.available(torch.device(device)) else "fp32"
            for precision in dict.fromkeys([best, "fp32"]):
                name = f"{model}_predict{on}" + ("" if precision == best else "_fp32")
                work = partial(workloads.predict, int8=precision == "int8")
                add(name, work, models[model], device, f"plain_predict{on}")
                rows[name]["precision"] = precision
    return rows


def _scaling(settings: RelationSettings, docs: Sequence[Document], sizes: Sequence[int]) -> dict[int, Any]:
    say(f"Long documents, {settings.encoder} encoder")
    return {
        n: in_own_process(timed, 1, workloads.predict, settings, [workloads.long_document(docs, n)], "cpu")
        for n in sizes
    }


def _volumes(settings: RelationSettings, many: Sequence[Document], few: Sequence[Document]) -> dict[str, Any]:
    """Read, and predict, once and ten times as much: time should follow, and prediction's memory not."""
    say("Ten times the documents")
    many = list({doc.id: doc for doc in many}.values())
    return {
        "reading": {len(many) * k: in_own_process(timed, 1, workloads.read_copies, many, k) for k in (1, 10)},
        "streaming": {
            len(few) * k: in_own_process(timed, 1, workloads.stream_copies, settings, few, k) for k in (4, 40)
        },
    }
