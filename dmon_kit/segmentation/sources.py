"""Where the frozen word vectors come from, what they are called, and where they are kept."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dmon_kit.common.errors import require
from dmon_kit.common.settings import BERT, short
from dmon_kit.segmentation.settings import SOURCES, TaggerSettings
from dmon_kit.training.system import Run


def embedding_name(embedding: str, backbone: Any) -> str:
    """Name an embedding by what it is: only the paper's own encoder is called BERT."""
    encoder = "BERT" if backbone == BERT else short(str(backbone))
    names = {"glove": "GloVe", "flair": "Flair"}
    names |= {"bert-input": f"{encoder} input vectors", "causal": f"{encoder} causal vectors"}
    return names.get(embedding, encoder)


def vectors_folder(run: Run, embedding: Any) -> Path:
    """Return the folder of word vectors that all runs on this embedding share."""
    sources = [TaggerSettings.revision, *(run.config[name] for name in SOURCES[embedding])]
    name = f"{embedding}-{hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:12]}"
    return run.folder / "work/embeddings" / name


def check_sources(settings: Iterable[Any]) -> None:
    """Raise now the error that a missing Flair or GloVe would raise in the middle of a sweep."""
    from dmon_kit.segmentation.glove import locate

    for glove, flair in {(one.glove, getattr(one, "flair_forward", None)) for one in settings}:
        if flair:
            require("flair", "flair")
        if glove:
            locate(glove)
