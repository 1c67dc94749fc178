"""Train the shipped model, pack it into the package, and choose its threshold and calibration on dev."""

from collections.abc import Sequence
from functools import cache
from math import isqrt
from statistics import fmean
from typing import Any

import numpy as np
import torch
from data import CORPORA, DEV, for_linker, for_segmenter, part
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional as F

import dmon_kit as dk
from dmon_kit.common.settings import MINILM
from dmon_kit.data.document import Document
from dmon_kit.ready import SHIPPED
from dmon_kit.ready.model import log_odds
from dmon_kit.segmentation.scores import match, score_graphs
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.backbone.changes import save_changes
from dmon_kit.training.saving import write_config

THRESHOLDS = (0.4, 0.3, 0.2, 0.1, 0.05)
RESULTS = "results/ready"
OVERLAP = 0.5  # a unit counts as found if it shares this much with a gold one
_BOTH: dict[str, Any] = {
    "backbone": MINILM,
    "backbone_revision": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "frozen_layers": 3,
    "backbone_learning_rate": 1.5e-4,
    "precision": "bf16",
}


def with_choice_of_target(logits: Tensor, gold: Tensor) -> Tensor:
    """Add to each cell's loss that of its unit's choice among all targets, or of none, as decoding makes it.

    A batch is one document, so the cells (n * n, labels) are its rows in turn.
    """
    n = isqrt(len(gold))
    odds = F.pad((logits[:, 1:] - logits[:, :1]).view(n, -1), (1, 0))  # (n, 1 + n * link labels)
    links = F.one_hot(gold, logits.shape[1])[:, 1:].reshape(n, -1).float()
    chosen = torch.cat([links.sum(1, keepdim=True) == 0, links], 1)
    choice = F.cross_entropy(odds, chosen / chosen.sum(1, keepdim=True))
    return F.cross_entropy(logits, gold, reduction="none") + choice / 2


_LINKER = {"system": "dmon-plus", "structure": "forest", "threshold": None, "loss": with_choice_of_target}
RECIPES: dict[str, dict[str, Any]] = {
    "relations": _BOTH | _LINKER | {"width": 96, "frozen_layers": 2, "epochs": 4},
    "segmentation": _BOTH | {"system": "segmenter", "width": 64, "epochs": 3},
}


def pack(task: str) -> dict[str, Any]:
    """Write one of the two models into the package. Its training resumes, and is not repeated once done."""
    corpus = for_linker() if task == "relations" else for_segmenter()
    model = dk.train(corpus, "cpu", results=RESULTS, **RECIPES[task]).model
    SHIPPED[task].mkdir(exist_ok=True)
    save_changes(model.network, Backbone.pretrained(model.settings), SHIPPED[task])
    config = model.config | {"precision": "bf16"}  # where the processor has it
    write_config(SHIPPED[task], config)
    return config


def outcomes(gold: Sequence[Document], mined: Sequence[Document]) -> dict[str, np.ndarray]:
    """Return (answers, 2) for links and for types: each one's confidence, and whether it is right."""
    links, types = [], []
    for truth, guess in zip(gold, mined, strict=True):
        names = match(truth, guess, OVERLAP)
        right = {(link.source, link.target, link.label) for link in truth.links}
        links += [(k.confidence, (names[k.source], names[k.target], k.label) in right) for k in guess.links]
        units = zip(guess.units, names, strict=True)
        types += [(unit.confidence, i >= 0 and truth.units[i].label == unit.label) for unit, i in units]
    return {"links": np.array(links, float), "types": np.array(types, float)}


def tune() -> dict[str, Any]:
    """Each kind of text counts alike for the threshold.

    The calibration is Platt scaling on the corpora alone, since our own texts are easier than real ones.
    """
    segmenter = dk.load(SHIPPED["segmentation"])
    linker: Any = dk.load(SHIPPED["relations"])
    dev = {name: part(name, "dev") for name in DEV}
    segmented = {name: list(map(segmenter.predict, docs)) for name, docs in dev.items()}

    @cache
    def linked(threshold: float) -> dict[str, list[Document]]:
        linker.threshold = threshold
        return {name: list(linker.predict_many(docs)) for name, docs in segmented.items()}

    def merit(threshold: float) -> float:
        return fmean(score_graphs(dev[name], linked(threshold)[name], OVERLAP)["link_f1"] for name in dev)

    threshold = max(THRESHOLDS, key=merit)
    found = outcomes(*([doc for name in CORPORA for doc in side[name]] for side in (dev, linked(threshold))))
    fits = {kind: LogisticRegression().fit(log_odds(rows[:, :1]), rows[:, 1]) for kind, rows in found.items()}
    calibration = {
        kind: [round(fit.coef_.item(), 4), round(fit.intercept_.item(), 4)] for kind, fit in fits.items()
    }
    return {"threshold": threshold, "calibration": calibration}


if __name__ == "__main__":
    pack("segmentation")
    config = pack("relations")
    write_config(SHIPPED["relations"], config | tune())
