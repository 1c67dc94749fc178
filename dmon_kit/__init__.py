"""Argument mining with DMON: find a text's units, and which supports or attacks which.

The names in `__all__` are the public interface. Each loads on first use, so importing the kit
does not import torch.
"""

import importlib
import os
import sys
from importlib.machinery import ModuleSpec
from typing import TYPE_CHECKING, Any

from dmon_kit import views
from dmon_kit.document import Corpus, Document, Link, Unit
from dmon_kit.errors import InputError
from dmon_kit.version import __version__ as __version__

if TYPE_CHECKING:
    import graphviz

    from dmon_kit.corpora import load_corpus
    from dmon_kit.experiments.results import results
    from dmon_kit.experiments.statistics import compare
    from dmon_kit.experiments.studies import Study
    from dmon_kit.experiments.systems import train
    from dmon_kit.formats import inspect, read, write
    from dmon_kit.llm.settings import Service
    from dmon_kit.metrics import score
    from dmon_kit.pipeline import load, mine
    from dmon_kit.relations.cropping import crop
    from dmon_kit.relations.encoders import DocumentEncoder, Encoder, PairEncoder, UnitEncoder
    from dmon_kit.relations.ensemble import Ensemble
    from dmon_kit.relations.voter import vote
    from dmon_kit.views.explorer import explore

__all__ = [
    "Corpus",
    "Document",
    "DocumentEncoder",
    "Encoder",
    "Ensemble",
    "InputError",
    "Link",
    "PairEncoder",
    "Service",
    "Study",
    "Unit",
    "UnitEncoder",
    "compare",
    "crop",
    "explore",
    "inspect",
    "load",
    "load_corpus",
    "mine",
    "read",
    "results",
    "score",
    "train",
    "views",
    "vote",
    "write",
]

_HOMES = {
    **dict.fromkeys(["DocumentEncoder", "Encoder", "PairEncoder", "UnitEncoder"], "relations.encoders"),
    **dict.fromkeys(["inspect", "read", "write"], "formats"),
    **dict.fromkeys(["load", "mine"], "pipeline"),
    "Ensemble": "relations.ensemble",
    "Service": "llm.settings",
    "Study": "experiments.studies",
    "compare": "experiments.statistics",
    "crop": "relations.cropping",
    "explore": "views.explorer",
    "load_corpus": "corpora",
    "results": "experiments.results",
    "score": "metrics",
    "train": "experiments.systems",
    "vote": "relations.voter",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dmon_kit' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dmon_kit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def _picture(doc: Document) -> bytes:
    """Show a document's argument graph in a notebook, as a picture so that GitHub shows it too."""
    from dmon_kit.views.diagrams import draw_document, preview

    return preview(draw_document(doc))


def _to_graphviz(doc: Document) -> "graphviz.Digraph":
    """Return the argument as boxes and arrows, which a notebook shows. `.source` is its DOT text."""
    from dmon_kit.formats.pictures.graph import to_graphviz

    return to_graphviz(doc)


def _save(doc: Document, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write the argument's graph as .png, .svg or .pdf, or the text beside the graph as .html."""
    from dmon_kit.formats.writing import save

    save(doc, path, overwrite=overwrite)


class _OldPaths:
    """Python asks this last, for a module that no file has. `compat` holds those that version 0.1 had."""

    @staticmethod
    def find_spec(name: str, *_: Any) -> ModuleSpec | None:
        if not name.startswith(("dmon_kit.notebook", "dmon_kit.experiments.", "dmon_kit.views.")):
            return None
        compat: Any = importlib.import_module("dmon_kit.compat")
        return ModuleSpec(name, compat) if name.removeprefix("dmon_kit.") in compat.MODULES else None


# These are attached from up here, since the pictures build on documents.
for _name, _method in {"_repr_png_": _picture, "to_graphviz": _to_graphviz, "save": _save}.items():
    setattr(Document, _name, _method)
sys.meta_path.append(_OldPaths)
