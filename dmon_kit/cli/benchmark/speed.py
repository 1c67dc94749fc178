"""The kit's training and prediction against the plain reading, and against what the processor can do."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import torch

from dmon_kit.cli.benchmark import workloads
from dmon_kit.cli.benchmark.timing import timed
from dmon_kit.common.progress import say
from dmon_kit.data.document import Document
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.training.backbone import int8
from dmon_kit.training.hardware import find_device, resolve_precision

SIDES = (512, 1024, 2048)  # of the square matrices whose fastest product is the peak


def peak_gflops() -> float:
    return max(2 * side**3 / min(timed(3, workloads.product, side)["repeats"]) / 1e9 for side in SIDES)


def rows(models: dict[str, RelationSettings], docs: Sequence[Document], repeats: int, peak: float) -> Any:
    """Time each model beside the plain reading on one device: in fp32, unless a row's name says not."""
    found: dict[str, Any] = {}
    for device, task in product(dict.fromkeys(["cpu", find_device().type]), ("train", "predict")):
        on = "" if device == "cpu" else f"_{device}"
        for model, precision in [("plain", "fp32"), *product(models, precisions(task, torch.device(device)))]:
            name = f"{model}_{task}{on}" + ("" if precision == "fp32" else f"_{precision}")
            work = getattr(workloads, f"plain_{task}" if model == "plain" else task)
            settings = models.get(model, models["pair"]).model_copy(update={"precision": precision})
            count = device == "cpu" and precision == "fp32"
            row = found[name] = timed(repeats, work, settings, docs, device, count=count)
            if count:
                row["share_of_peak"] = round(row["gflop"] / row["seconds"] / peak, 3)
            if model != "plain":
                if task == "train":  # an epoch bears its share of what a run does once
                    once = timed(1, workloads.prepare, settings, docs, device)["seconds"]
                    row["preparing"] = round(once / settings.epochs, 5)
                seconds = row["seconds"] + row.get("preparing", 0)
                row["speedup"] = round(found[f"plain_{task}{on}"]["seconds"] / seconds, 2)
            say(f"{name}: {row['seconds']:.3f} s")
    return found


def precisions(task: str, device: torch.device) -> list[str]:
    """Return the number formats in which `device` can "train" or "predict"."""
    usual = resolve_precision("auto", device) if task == "train" or device.type == "cpu" else "fp32"
    found = list(dict.fromkeys(["fp32", usual]))
    return [*found, "int8"] if task == "predict" and int8.available(device) else found
