"""Predictions that were made elsewhere: reading them against the gold documents, and scoring them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from dmon_kit.common.errors import InputError
from dmon_kit.data import metrics
from dmon_kit.data.document import ROOT, Document, labels_of, types_of
from dmon_kit.data.formats.offsets import same_words
from dmon_kit.data.formats.reading import Source, find, name_of, unify_labels
from dmon_kit.data.formats.report import Report, show
from dmon_kit.data.formats.selection import Choices
from dmon_kit.data.formats.table_layouts import LINKS, unknown_document


def score(
    gold: Source, predicted: Source, *, types: bool = False, labels: Iterable[str] = (), **options: Any
) -> dict[str, float]:
    """Score predictions against the gold documents of the same ids, in percent, as docs/method.md describes.

    Both are anything that `read` takes, and `predicted` may also be a table of links. `labels` and `options`
    are those of `read_predictions`. Unit types that only repeat the gold ones are scored only with `types`.
    """
    report = Report()
    docs = unify_labels([found.doc for found in find(gold, report, Choices(wanted="annotations"))], report)
    (guesses,) = read_predictions(predicted, {"": docs}, labels=labels, **options).values()
    scores = metrics.score(docs, guesses, types=types)
    report.warn()
    return scores


def read_predictions(
    source: Source, splits: dict[str, list[Document]], *, labels: Iterable[str] = (), **options: Any
) -> dict[str, list[Document]]:
    """Return a prediction for each gold document of the splits that `source` covers, on the gold text.

    It covers a split if it names a document that no other split has. `source` is a path in any format, a
    DataFrame or documents, and `options` are those of `read`. A table of links has the columns document,
    source, target and label, and counts units from 0. A link label or unit type is spelt as in the gold
    documents; one that neither they nor `labels` have is an error.
    """
    docs, labels = [doc for split in splits.values() for doc in split], list(labels)
    if not (gold := {doc.id: doc for doc in docs}):
        raise InputError("There is nothing to score: no gold document was given.")
    report = Report(known={"label": [*labels_of(docs)[1:], *labels]})
    if types := types_of(docs):
        report.known["unit type"] = [*types, *labels, *{ROOT for doc in docs if doc.rooted}]
    predicted: dict[str, Document] = {}
    for doc, _, _ in find(source, report, Choices(**options, wanted="predictions", gold=gold)):
        # While `find` waits here, the report's place is still that of the document.
        if doc.id not in gold:
            report.error(str(unknown_document(doc.id, gold)))
        if not _same_units(doc, gold[doc.id]):
            report.error(f"{show(doc.id)} has other units than its gold copy. Predict on the gold units.")
        if predicted.setdefault(doc.id, doc) != doc:
            report.error(f"{show(doc.id)} is predicted twice, in different ways. Keep one.")
    telling = {id for id, n in Counter(doc.id for doc in docs).items() if n == 1 and id in predicted}
    covered = {name: own for name, own in splits.items() if any(doc.id in telling for doc in own)} or splits
    gold = {doc.id: doc for own in covered.values() for doc in own}
    if LINKS in report.formats.values():
        predicted |= {id: doc.without_answers() for id, doc in gold.items() if id not in predicted}
        if empty := sum(not doc.links for doc in predicted.values()):
            report.note(f"{name_of(source)}: {empty:,} of the {len(gold):,} documents have no link at all.")
    if missing := [id for id in gold if id not in predicted]:
        problem = f"{show(missing[0])} has no prediction ({len(missing):,} in all). Give one for each."
        raise InputError(" ".join([f"{name_of(source)}: {problem}", *report.notes[:5]]))
    report.warn()
    return {name: [_on_gold_text(predicted[doc.id], doc) for doc in own] for name, own in covered.items()}


def _same_units(doc: Document, gold: Document) -> bool:
    """A format such as CoNLL keeps a unit's words, but not its offsets."""
    pairs = zip(doc.units, gold.units, strict=False)
    return len(doc.units) == len(gold.units) and all(same_words(one.text, other.text) for one, other in pairs)


def _on_gold_text(doc: Document, gold: Document) -> Document:
    pairs = zip(doc.units, gold.units, strict=True)
    units = [replace(unit, start=span.start, end=span.end, text=span.text) for unit, span in pairs]
    return replace(doc, text=gold.text, units=units)
