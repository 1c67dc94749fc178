"""Argument mining with DMON: find a text's units, and which supports or attacks which.

The names in `__all__` are the public interface. Each loads on first use, so importing the kit
does not import torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from dmon_kit.document import Corpus, Document, Link, Unit
from dmon_kit.errors import InputError

if TYPE_CHECKING:
    from dmon_kit.corpora import load_corpus
    from dmon_kit.experiments.runs import train
    from dmon_kit.formats import inspect, read, write
    from dmon_kit.metrics import score
    from dmon_kit.pipeline import load, mine
    from dmon_kit.relations.cropping import crop
    from dmon_kit.relations.voter import vote
    from dmon_kit.views.explorer import explore

__version__ = "0.1.0"
__all__ = [
    "Corpus",
    "Document",
    "InputError",
    "Link",
    "Unit",
    "crop",
    "explore",
    "inspect",
    "load",
    "load_corpus",
    "mine",
    "read",
    "score",
    "train",
    "vote",
    "write",
]

_HOMES = {
    "crop": "relations.cropping",
    "explore": "views.explorer",
    "inspect": "formats",
    "load": "pipeline",
    "load_corpus": "corpora",
    "mine": "pipeline",
    "read": "formats",
    "score": "metrics",
    "train": "experiments.runs",
    "vote": "relations.voter",
    "write": "formats",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dmon_kit' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dmon_kit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
