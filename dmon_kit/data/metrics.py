"""F1 from confusion matrices, and the scores of links under the DMON paper's protocol, in percent."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import NONE, RELATED, Document, labels_of


def score(
    gold: Iterable[Document], predicted: Iterable[Document], *, types: bool = False
) -> dict[str, float]:
    """Score `predicted` against the `gold` documents of the same ids and units.

    Any label is accepted, since a model may predict one that its corpus has and this split lacks. For
    predictions from outside, `dk.score` checks the labels first.

    All n x n cells of all documents are pooled, the diagonal too. `macro_f1` is the mean F1 over
    "none" and the link labels that either side uses, `f1_<label>` each one's, and `link_f1` that of
    "any link", beside its `link_precision` and `link_recall`. For discourse trees `macro_f1` is over "none"
    and "related", `full_f1` is over all labels, and `uas` and `las` are the shares of units with exactly the
    right target, and label.
    Where each gold graph is a tree of real units, `central_claim` is the share with the right root.

    `type_f1` is the mean F1 over the unit types. Where a model kept a given type, its own `guess` is scored.
    Types that only repeat the gold ones, without a confidence or a guess, are taken to be copied and not
    predicted: they are scored only with `types`.
    """
    pairs = paired(gold, predicted)
    for truth, guess in pairs:
        if [(u.start, u.end) for u in truth.units] != [(u.start, u.end) for u in guess.units]:
            raise InputError(f"{truth.id!r} has other units than its gold copy. Predict on the gold units.")
    if not any(truth.units for truth, _ in pairs):
        raise InputError("There is nothing to score: no document has a unit.")
    labels = labels_of(doc for pair in pairs for doc in pair)
    counts = np.sum([count(matrix(a, labels), matrix(b, labels), len(labels)) for a, b in pairs], axis=0)
    linked = np.array([[counts[0, 0], counts[0, 1:].sum()], [counts[1:, 0].sum(), counts[1:, 1:].sum()]])
    scores = {
        "link_f1": class_f1(linked)[1],
        "link_precision": 100 * linked[1, 1] / max(linked[:, 1].sum(), 1),
        "link_recall": 100 * linked[1, 1] / max(linked[1].sum(), 1),
    }
    if all(truth.rooted for truth, _ in pairs):
        scores |= {"full_f1": class_f1(counts).mean(), **_attachment(pairs)}
        counts, labels = linked, [NONE, RELATED]
    each = class_f1(counts)
    counts[0, 0] -= sum(len(truth.units) for truth, _ in pairs)  # the diagonal, which never has a link
    scores = {"macro_f1": each.mean(), "macro_f1_off_diagonal": class_f1(counts).mean()} | scores
    scores |= {f"f1_{label}": value for label, value in zip(labels, each, strict=True)}
    roots = [(central_claim(truth), central_claim(guess)) for truth, guess in pairs if not truth.rooted]
    if roots and all(root is not None for root, _ in roots):
        scores["central_claim"] = 100 * np.mean([root == guess for root, guess in roots])
    return {name: float(value) for name, value in (scores | _type_scores(pairs, always=types)).items()}


def central_claim(doc: Document) -> int | None:
    """Return the one unit that has no target, if every other unit has exactly one."""
    roots = set(range(len(doc.units))) - {link.source for link in doc.links}
    return roots.pop() if len(roots) == 1 and len(doc.links) == len(doc.units) - 1 else None


def paired(gold: Iterable[Document], predicted: Iterable[Document]) -> list[tuple[Document, Document]]:
    """Match each gold document with the prediction of the same id."""
    sides = {"gold": list(gold), "predicted": list(predicted)}
    for side, docs in sides.items():
        if twice := [name for name, n in Counter(doc.id for doc in docs).items() if n > 1]:
            raise InputError(f"The {side} documents hold {twice[0]!r} twice. Score one split at a time.")
    by_id = {doc.id: doc for doc in sides["predicted"]}
    if odd := sorted(by_id.keys() ^ {doc.id for doc in sides["gold"]}):
        lack = "is not among the gold documents" if odd[0] in by_id else "has no prediction"
        raise InputError(
            f"Document {odd[0]!r} {lack} ({len(odd)} unmatched). Give the same ids on both sides."
        )
    return [(doc, by_id[doc.id]) for doc in sides["gold"]]


def matrix(doc: Document, labels: Sequence[str]) -> np.ndarray:
    """Return the relationship matrix (n, n): in row i, column j, the label index of the link i -> j."""
    cells = np.zeros((len(doc.units), len(doc.units)), np.int64)
    for link in doc.links:
        cells[link.source, link.target] = labels.index(link.label)
    return cells


def confusion(gold: Document, predicted: Document, labels: Sequence[str]) -> np.ndarray:
    """Count one document's cells by gold label (rows) and predicted label, as `macro_f1` sees them."""
    y, guesses, size = matrix(gold, labels), matrix(predicted, labels), len(labels)
    return count(y > 0, guesses > 0, 2) if gold.rooted else count(y, guesses, size)


def count(gold: np.ndarray, predicted: np.ndarray, size: int) -> np.ndarray:
    """Return the confusion matrix (size, size) of two arrays of classes, with a row for each gold one."""
    pairs = gold.astype(int) * size + predicted
    return np.bincount(pairs.ravel(), minlength=size * size).reshape(size, size)


def f1(right: Any, gold: Any, predicted: Any) -> Any:
    """Return F1 from the numbers of right, gold and predicted items. Every score of the kit comes to this."""
    return 100 * (2 * right / np.maximum(gold + predicted, 1))


def class_f1(counts: np.ndarray) -> np.ndarray:
    """Map confusion matrices (..., L, L), which are what a record keeps, to each class's F1 (..., L)."""
    return f1(np.diagonal(counts, axis1=-2, axis2=-1), counts.sum(-1), counts.sum(-2))


def macro_f1(counts: np.ndarray) -> np.ndarray:
    """Map confusion matrices (..., L, L) to the mean F1 (...) of the classes that either side uses."""
    used = counts.sum(-1) + counts.sum(-2) > 0
    return class_f1(counts).sum(-1) / np.maximum(used.sum(-1), 1)


def _type_scores(pairs: Sequence[tuple[Document, Document]], *, always: bool) -> dict[str, float]:
    """Units without a gold type do not count. AbstRCT's literature takes a major claim for a claim."""
    both = (zip(truth.units[truth.rooted :], doc.units[truth.rooted :], strict=True) for truth, doc in pairs)
    units = [(a, b) for a, b in chain(*both) if a.label]
    predicted = always or any(b.guess or b.confidence is not None or b.label != a.label for a, b in units)
    if not predicted or not any(b.label for _, b in units):
        return {}

    def mean_f1(names: list[str]) -> float:
        used, classes = np.unique(names, return_inverse=True)
        return class_f1(count(classes[::2], classes[1::2], len(used)))[used != ""].mean()

    names = [name or "" for a, b in units for name in (a.label, b.guess or b.label)]
    merged = ["Claim" if name == "MajorClaim" else name for name in names]
    return {"type_f1": mean_f1(names)} | ({"type_f1_merged": mean_f1(merged)} if merged != names else {})


def _attachment(pairs: Sequence[tuple[Document, Document]]) -> dict[str, float]:
    """A unit counts when it has one predicted target, the gold one."""
    total = unlabelled = labelled = 0
    for truth, guess in pairs:
        for link in truth.links:
            found = [other for other in guess.links if other.source == link.source]
            total += 1
            if [other.target for other in found] == [link.target]:
                unlabelled += 1
                labelled += found[0].label == link.label
    return {"uas": 100 * unlabelled / max(total, 1), "las": 100 * labelled / max(total, 1)}
