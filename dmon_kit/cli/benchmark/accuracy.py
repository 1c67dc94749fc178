"""What int8 costs: trained models, scored on dev with and without it."""

from pathlib import Path
from typing import Any

import torch

from dmon_kit.common.progress import say
from dmon_kit.data.corpora import NAMES, available, load_corpus
from dmon_kit.data.metrics import score
from dmon_kit.dmon.predictor import RelationModel
from dmon_kit.experiments.records import Record
from dmon_kit.ready.pipeline import load
from dmon_kit.training.backbone import int8


def int8_scores(folder: Path) -> dict[str, dict[str, Any]]:
    """Return dev macro-F1 by run, for each relation model of a named corpus saved in a profile's `folder`."""
    if not int8.available(torch.device("cpu")):
        return {}
    found: dict[str, dict[str, Any]] = {}
    for record in map(Record.read, sorted([*folder.glob("runs/*.json"), *folder.glob("search/*.json")])):
        saved, config = folder / "models" / record.id, record.config
        named = config["corpus"] in NAMES and available(config["corpus"], config["protocol"])
        if record.task != "relations" or not named or not saved.exists():
            continue
        corpus = load_corpus(config["corpus"], protocol=config["protocol"])
        if corpus.fingerprint != record.data:  # a user's own corpus of the same name
            continue
        say(f"Scoring {record.id} with and without int8")
        found[record.id] = {name: config[name] for name in ("corpus", "backbone", "encoder", "seed")}
        for precision in ("fp32", "int8"):
            model, dev = load(saved, device="cpu", int8=precision == "int8"), corpus.splits["dev"]
            assert isinstance(model, RelationModel)
            found[record.id][precision] = round(score(dev, model.predict_many(dev))["macro_f1"], 2)
    return found
