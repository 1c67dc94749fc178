"""The explorer: a document's relationship matrix, and why the model chose each link."""

from pathlib import Path
from typing import Any

from dmon_kit.common.errors import InputError
from dmon_kit.experiments.runs import Run
from dmon_kit.views.explorer.answers import corpus_of, find_run, open_model
from dmon_kit.views.explorer.collection import Collection, Documents, as_splits
from dmon_kit.views.explorer.widget import Explorer


def explore(
    docs: Documents | Run | str, model: Any = None, *, versus: Any = None, results: str | Path | None = None
) -> Explorer:
    """Return a notebook widget for `docs`: a document, a list of them, a dict of splits, or a corpus.

    `model` is a relation model, a run or its id, a run record, the path of a saved
    model or of a record, or a list of documents with predicted links. Without one, the documents' own links
    are shown. A run or its id may also come alone, and is then shown on its own corpus.

    `versus` is a second such model, shown beside the first. Two runs may come alone too: `explore(a, b)`.
    """
    if (model is None or versus is None) and (run := find_run(docs, results)):
        docs, model, versus = corpus_of(run), run, versus if model is None else model
    if model is None and versus is not None:
        raise InputError("versus needs a model to be compared with: dk.explore(docs, model, versus=other).")
    splits = as_splits(docs)
    first, second = (open_model(find_run(one, results) or one, docs, splits) for one in (model, versus))
    return Explorer(Collection(splits, first, second))
