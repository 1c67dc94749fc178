"""The kit's training and prediction against the plain reading, and against what the processor can do."""

import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoConfig

from dmon_kit.cli.benchmark import workloads
from dmon_kit.cli.benchmark.timing import hardware, in_own_process, timed
from dmon_kit.common.progress import say
from dmon_kit.common.settings import MINILM
from dmon_kit.data.document import Corpus, Document
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.experiments.profiles import get_profile
from dmon_kit.experiments.systems import make_run
from dmon_kit.training.backbone import int8
from dmon_kit.training.backbone.hub import fetching
from dmon_kit.training.hardware import find_device, resolve_precision

SIDES = (512, 1024, 2048)  # of the square matrices whose fastest product is the peak


def models_for(corpus: str, backbone: str | None) -> dict[str, RelationSettings]:
    """Return the settings of each model that is timed, all in fp32."""

    def on_cpu(system: str, **changes: Any) -> RelationSettings:
        return make_run(corpus, "cpu", system, precision="fp32", **changes).settings  # type: ignore[return-value]

    larger, backbone = (
        not backbone and corpus in get_profile("cpu").recipe["larger"]["corpora"],
        backbone or MINILM,
    )
    with fetching("backbone", backbone):
        half = AutoConfig.from_pretrained(backbone, trust_remote_code=False).num_hidden_layers // 2
    return {
        "pair": RelationSettings(backbone=backbone, precision="fp32"),  # the paper's, and nothing frozen
        "unit": on_cpu("dmon", backbone=backbone, frozen_layers=0),
        "document": on_cpu("dmon-plus", backbone=backbone, frozen_layers=half),
    } | ({"larger": on_cpu("dmon-plus", recipe="larger")} if larger else {})


def some_documents(data: Corpus, count: int) -> list[Document]:
    train = [doc for doc in data.splits["train"] if doc.links]
    return random.Random(0).sample(train, min(count, len(train)))


def measure(data: Corpus, backbone: str | None, documents: int, repeats: int) -> dict[str, Any]:
    """Return this part's fields of benchmark.json."""
    models, docs = models_for(data.name, backbone), some_documents(data, documents)
    seconds = {side: min(timed(5, workloads.product, side)["repeats"]) for side in SIDES}
    peak = max(2 * side**3 / best / 1e9 for side, best in seconds.items())
    rows = _rows(models, docs, repeats, peak)
    return {
        "speedup": {name: row["speedup"] for name, row in rows.items() if "speedup" in row},
        "times": rows,
        "speed": {
            "corpus": data.name,
            "backbones": {name: Path(settings.backbone).name for name, settings in models.items()},
            "documents": len(docs),
            "units": sum(len(doc.units) for doc in docs),
            "peak_gflops": round(peak, 1),
            "hardware": hardware(),
        },
    }


def _rows(models: dict[str, RelationSettings], docs: Sequence[Document], repeats: int, peak: float) -> Any:
    """Time each fast path beside the plain reading on one device: in fp32, unless a row's name says not."""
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
        if device == "cpu" and not name.endswith(("bf16", "int8")):
            row["gflop"] = round(in_own_process(_operations, work, settings, docs, device) / 1e9, 2)
            row["share_of_peak"] = round(row["gflop"] / row["seconds"] / peak, 3)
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
            add(f"{model}_predict{on}", workloads.predict, models[model], device, f"plain_predict{on}")
            if int8.available(torch.device(device)):
                rounded = partial(workloads.predict, int8=True)
                add(f"{model}_predict_int8", rounded, models[model], device, "plain_predict")
    return rows


def _operations(set_up: Any, *arguments: Any) -> int:
    """Count the floating-point operations in one pass's matrix products and convolutions."""
    work = set_up(*arguments)
    # The counter does not know the CPU's fused attention, so that is spelt out as products.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()
