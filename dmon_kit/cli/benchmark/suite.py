"""The whole benchmark, and the file that it writes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dmon_kit.cli.benchmark import accuracy, explorer, speed, workloads
from dmon_kit.cli.benchmark.timing import hardware, in_own_process, timed
from dmon_kit.common.errors import unknown
from dmon_kit.common.files import check_free, write_text
from dmon_kit.common.progress import say
from dmon_kit.data.corpora import available, load_corpus
from dmon_kit.data.document import Document
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.experiments.systems import results_folder
from dmon_kit.views.benchmark import scaling_figure

FORMAT = 2  # in format 1, a prediction without a suffix was in int8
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
    models, train = speed.models_for(data.name, backbone), [doc for doc in data.splits["train"] if doc.links]
    docs = speed.some_documents(data, documents)
    # The kit's largest corpus where it is at hand, since that is what reading and the explorer must bear.
    largest = load_corpus("scidtb") if corpus != "sample" and available("scidtb") else data
    found = {
        "format": FORMAT,
        "hardware": hardware(),
        "method": {
            "corpus": data.name,
            "backbone": Path(models["pair"].backbone).name,
            "repeats": repeats,
            "largest_corpus": largest.name,
        },
        **speed.measure(data, backbone, documents, repeats),
        "int8_dev": accuracy.int8_scores(path.parent / "cpu"),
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


def update(
    parts: Sequence[str],
    repeats: int,
    results: str | None,
    corpus: str = "abstrct",
    backbone: str | None = None,
    documents: int = 8,
) -> dict[str, Any]:
    """Measure some parts again, and keep the rest of benchmark.json. Each names its own hardware."""
    if stray := [name for name in parts if name not in ("speed", *PARTS)]:
        raise unknown("part", stray[0], ["speed", *PARTS])
    path = results_folder(results) / "benchmark.json"
    found = json.loads(path.read_bytes()) if path.exists() else {"format": FORMAT}
    measured: dict[str, Any] = {name: PARTS[name](path.parent, repeats) for name in parts if name != "speed"}
    if "speed" in parts:
        measured |= {"format": FORMAT} | speed.measure(load_corpus(corpus), backbone, documents, repeats)
    write_text(path, json.dumps(found | measured, indent=1) + "\n")
    say(f"Wrote {path}")
    return measured


def _redraw(results: Path, repeats: int) -> dict[str, Any] | None:
    folder = results / "cpu"
    if not any(folder.glob("runs/abstrct-dmon-*.json")):  # as outside a clone
        return None
    say("Redrawing every table and figure")
    times = timed(repeats, workloads.redraw, folder)
    return {
        "records": len(list(folder.glob("*/*.json"))),
        "seconds": times["seconds"],
        "repeats": times["repeats"],
        "hardware": hardware(),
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
        "hardware": hardware(),
    }


PARTS = {"redraw": _redraw, "ready": _shipped}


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
