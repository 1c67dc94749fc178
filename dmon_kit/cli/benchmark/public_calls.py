"""Public calls to time in two checkouts of the kit. It is run by its path, so that it imports either one."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from statistics import median
from timeit import repeat
from typing import Any

import dmon_kit as dk

SHARE = 6  # `dk.train` gets every sixth document of each split, so that scoring keeps its share of a run


def models(repeats: int, corpus: str, **changes: Any) -> dict[str, float]:
    """Time one whole training of dmon-plus, and predictions for test documents."""
    import torch  # noqa: F401 - so that the training's time does not include these imports
    from transformers import BertModel  # noqa: F401

    data = dk.load_corpus(corpus)
    part = replace(data, splits={name: docs[::SHARE] for name, docs in data.splits.items()})
    test, runs = list(data.splits.values())[-1], []
    pair = _train("sample", "cpu", system="dmon", encoder="pair", epochs=1, limit=1, **changes).model
    whole = _seconds(lambda: runs.append(_train(part, "cpu", **changes)), 1)
    plus = runs[0].model
    return {
        "train": whole,
        "predict_dmon_plus": _seconds(lambda: list(plus.predict_many(test[1:25])), repeats),
        "predict_pair": _seconds(lambda: list(pair.predict_many(test[1:3])), repeats),
    }


def threads(repeats: int, **changes: Any) -> dict[str, float]:
    """Time an epoch of the pair encoder on the sample, where the user has imported torch first."""
    import torch

    sample = dk.load_corpus("sample")
    part = replace(
        sample, splits={name: docs[: 12 if name == "train" else 2] for name, docs in sample.splits.items()}
    )

    def epoch() -> float:
        run = _train(part, "demo", system="dmon", encoder="pair", epochs=repeats, **changes)
        return median(point["seconds"] for point in run.record.curve)

    found = {"idle": epoch()}
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            found["busy"] = epoch()
            torch.set_num_threads(1)
            return found | {"busy_one_thread": epoch()}
        finally:
            busy.kill()


def results(repeats: int, folder: str) -> dict[str, float]:
    """Time only a first call, since a later one might be answered from memory."""
    read = dk.results
    return {"results": _seconds(lambda: read("cpu", results=folder), 1)}


def _train(corpus: Any, profile: str, **settings: Any) -> Any:
    return dk.train(corpus, profile, results=tempfile.mkdtemp(dir="."), device="cpu", **settings)


def _seconds(work: Callable[[], Any], repeats: int) -> float:
    return round(median(repeat(work, "import gc; gc.enable()", repeat=repeats, number=1)), 4)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
