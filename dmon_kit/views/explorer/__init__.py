"""The explorer: a document's relationship matrix, and why the model chose each link."""

from typing import Any

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Corpus
from dmon_kit.views.explorer.collection import Collection, as_splits
from dmon_kit.views.explorer.predictors import open_predictor
from dmon_kit.views.explorer.runs import FinishedRun, find_run
from dmon_kit.views.explorer.widget import Explorer


def explore(docs: Any, model: Any = None, *, versus: Any = None, results: Any = None) -> Explorer:
    """Return a notebook widget for `docs`: a document, a list of them, a dict of splits, or a corpus.

    `model` is a relation model, a run or its id, a run record, the path of a saved model or of a record, or
    a list of documents with predicted links. Without one, the documents' own links are shown. `versus` is a
    second such model, shown beside the first. One or two runs may also come alone: `explore(a, b)`.
    """
    alone = find_run(docs, results) if model is None or versus is None else None
    if not alone and model is None and versus is not None:
        raise InputError("versus needs a model to be compared with: dk.explore(docs, model, versus=other).")
    models = [find_run(one, results, paths=True) or one for one in (model, versus) if one is not None]
    models, corpus = ([alone, *models], alone.load_corpus()) if alone else (models, None)
    runs = [one for one in models if isinstance(one, FinishedRun)]
    if runs and isinstance(docs, Corpus) and docs.fingerprint in [run.record.data for run in runs]:
        corpus = docs
    if corpus and runs[0].fold != runs[-1].fold:
        raise InputError("These runs have different corpora or folds. Give two that were tested alike.")
    splits = as_splits(runs[0].splits(corpus) if corpus else docs)
    return Explorer(Collection(splits, [open_predictor(one, corpus) for one in models]))
