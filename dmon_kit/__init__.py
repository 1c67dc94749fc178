"""Argument mining with DMON: find a text's units, and which supports or attacks which.

The names in `__all__` are the public interface. Each loads on first use, so importing the kit
does not import torch.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from dmon_kit import views
from dmon_kit.common.errors import InputError
from dmon_kit.common.version import __version__ as __version__
from dmon_kit.data.document import Corpus, Document, Link, Unit

if TYPE_CHECKING:
    import graphviz

    from dmon_kit.baselines.llm.settings import Service
    from dmon_kit.data.corpora import load_corpus
    from dmon_kit.data.formats import inspect, read
    from dmon_kit.data.predictions import score
    from dmon_kit.dmon.cropping import crop
    from dmon_kit.dmon.encoders import DocumentEncoder, Encoder, PairEncoder, UnitEncoder
    from dmon_kit.dmon.ensemble import Ensemble
    from dmon_kit.dmon.voter import vote
    from dmon_kit.experiments.results import results
    from dmon_kit.experiments.statistics import compare
    from dmon_kit.experiments.studies import Study
    from dmon_kit.experiments.systems import train
    from dmon_kit.ready.pipeline import load, mine
    from dmon_kit.views.explorer import explore
    from dmon_kit.views.pictures.export import write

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
    **dict.fromkeys(["DocumentEncoder", "Encoder", "PairEncoder", "UnitEncoder"], "dmon.encoders"),
    **dict.fromkeys(["inspect", "read"], "data.formats"),
    **dict.fromkeys(["load", "mine"], "ready.pipeline"),
    "Ensemble": "dmon.ensemble",
    "Service": "baselines.llm.settings",
    "Study": "experiments.studies",
    "compare": "experiments.statistics",
    "crop": "dmon.cropping",
    "explore": "views.explorer",
    "load_corpus": "data.corpora",
    "results": "experiments.results",
    "score": "data.predictions",
    "train": "experiments.systems",
    "vote": "dmon.voter",
    "write": "views.pictures.export",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dmon_kit' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dmon_kit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def _picture(doc: Document) -> bytes:
    """Show a document's argument graph in a notebook, as a picture so that GitHub shows it too."""
    from dmon_kit.views.diagrams import draw_document

    return draw_document(doc).render("png", dpi=130)


def _to_graphviz(doc: Document) -> "graphviz.Digraph":
    """Return the argument as boxes and arrows, which a notebook shows. `.source` is its DOT text."""
    from dmon_kit.views.pictures.graph import to_graphviz

    return to_graphviz(doc)


def _save(doc: Document, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write the argument's graph as .png, .svg or .pdf, or the text beside the graph as .html."""
    from dmon_kit.views.pictures.export import save

    save(doc, path, overwrite=overwrite)


# These are attached from up here, since the pictures build on documents.
for _name, _method in {"_repr_png_": _picture, "to_graphviz": _to_graphviz, "save": _save}.items():
    setattr(Document, _name, _method)
