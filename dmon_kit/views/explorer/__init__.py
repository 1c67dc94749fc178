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
    if (model is None or versus is None) and (run := find_run(docs, results)):
        docs, model, versus = run.load_corpus(), docs, model if versus is None else versus
    if model is None and versus is not None:
        raise InputError("versus needs a model to be compared with: dk.explore(docs, model, versus=other).")
    models = [find_run(one, results, paths=True) or one for one in (model, versus) if one is not None]
    corpus = docs if isinstance(docs, Corpus) else None
    runs = [one for one in models if isinstance(one, FinishedRun)]
    if runs and corpus and corpus.fingerprint == runs[0].record.data:
        if len({(run.record.data, *map(run.record.config.get, ["folds", "fold"])) for run in runs}) > 1:
            raise InputError("These runs have different corpora or folds. Give two that were tested alike.")
        docs = runs[0].splits(corpus)
    return Explorer(Collection(as_splits(docs), [open_predictor(one, corpus) for one in models]))
