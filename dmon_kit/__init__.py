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

    from dmon_kit.baselines.llm.settings import Service as Service
    from dmon_kit.baselines.predictions import Predictions as Predictions
    from dmon_kit.data.corpora import load_corpus as load_corpus
    from dmon_kit.data.formats import inspect as inspect
    from dmon_kit.data.formats import read as read
    from dmon_kit.data.predictions import score as score
    from dmon_kit.dmon.cropping import crop as crop
    from dmon_kit.dmon.encoders import DocumentEncoder as DocumentEncoder
    from dmon_kit.dmon.encoders import Encoder as Encoder
    from dmon_kit.dmon.encoders import PairEncoder as PairEncoder
    from dmon_kit.dmon.encoders import UnitEncoder as UnitEncoder
    from dmon_kit.dmon.ensemble import Ensemble as Ensemble
    from dmon_kit.dmon.voter import vote as vote
    from dmon_kit.experiments.results import results as results
    from dmon_kit.experiments.statistics import compare as compare
    from dmon_kit.experiments.studies import Study as Study
    from dmon_kit.experiments.systems import train as train
    from dmon_kit.ready.loading import load as load
    from dmon_kit.ready.pipeline import mine as mine
    from dmon_kit.views.explorer import explore as explore
    from dmon_kit.views.outcomes import outcomes as outcomes
    from dmon_kit.views.pictures.export import write as write

_HOMES = {
    **dict.fromkeys(["DocumentEncoder", "Encoder", "PairEncoder", "UnitEncoder"], "dmon.encoders"),
    **dict.fromkeys(["inspect", "read"], "data.formats"),
    "Ensemble": "dmon.ensemble",
    "Predictions": "baselines.predictions",
    "Service": "baselines.llm.settings",
    "Study": "experiments.studies",
    "compare": "experiments.statistics",
    "crop": "dmon.cropping",
    "explore": "views.explorer",
    "load": "ready.loading",
    "load_corpus": "data.corpora",
    "mine": "ready.pipeline",
    "outcomes": "views.outcomes",
    "results": "experiments.results",
    "score": "data.predictions",
    "train": "experiments.systems",
    "vote": "dmon.voter",
    "write": "views.pictures.export",
}
__all__ = ["Corpus", "Document", "InputError", "Link", "Unit", "views"]
__all__ += list(_HOMES)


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
