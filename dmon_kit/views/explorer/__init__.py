"""The explorer: a document's relationship matrix, and why the model chose each link."""

from typing import Any

from dmon_kit.views.explorer.answers import open_model
from dmon_kit.views.explorer.shelf import Documents, Shelf, as_splits
from dmon_kit.views.explorer.widget import Explorer


def explore(docs: Documents, model: Any = None) -> Explorer:
    """Return a notebook widget for `docs`: a document, a list of them, a dict of splits, or a corpus.

    `model` is a relation model, a run, a run record, the path of a saved model or of a record, or a list
    of documents with predicted links. Without one, the documents' own links are shown.
    """
    splits = as_splits(docs)
    return Explorer(Shelf(splits, open_model(model, docs, splits)))
