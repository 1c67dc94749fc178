"""A user's documents as a corpus: with the splits that they have, split by a seed, or in folds."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from dmon_kit.document import Document
from dmon_kit.errors import InputError
from dmon_kit.formats.reading import PLAIN, Found, find, unify_labels
from dmon_kit.formats.report import Report, show

HELD_OUT = 0.15  # of the documents, for `dev` and again for `test`
_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_NAMES |= dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev")


def read_splits(path: Path, seed: int, report: Report) -> dict[str, list[Document]]:
    """Return train, dev and test. A split that the files do not have is drawn from `train`."""
    found = list(find(path, report))
    annotated = [one for one in found if one.format != PLAIN]
    if not any(one.doc.units for one in annotated):
        raise InputError(f"{path}: no document has units, so there is nothing to learn. Use annotated files.")
    if texts := len(found) - len(annotated):
        report.note(f"{path}: {texts} plain texts without annotations are not part of the corpus.")
    names = list(_named_splits(annotated))
    if "train" not in names:
        if any(names):
            report.note(f"{path}: no split is named train, so all documents were pooled and split anew.")
        names = ["train"] * len(names)
    splits: dict[str, list[Document]] = {"train": [], "dev": [], "test": []}
    for one, name, doc in zip(
        annotated, names, unify_labels([one.doc for one in annotated], report), strict=True
    ):
        if name is None:
            raise InputError(f"{one.file}: {show(doc.id)} is in no split. Put it in train, dev or test.")
        splits[name].append(doc)
    for name, docs in splits.items():
        if twice := [id for id, count in Counter(doc.id for doc in docs).items() if count > 1]:
            raise InputError(
                f"{path}: the id {show(twice[0])} is used twice in {name}. Rename or remove one."
            )

    # A hash, unlike a random generator, gives the same order in every version of Python.
    train = sorted(splits["train"], key=lambda doc: hashlib.sha256(f"{seed} {doc.id!a}".encode()).digest())
    size = max(1, round(HELD_OUT * len(train)))
    for name in ("dev", "test"):
        if not splits[name]:
            splits[name], train = train[:size], train[size:]
    if not train:
        raise InputError(f"{path}: too few documents for train, dev and test. Give at least three.")
    return splits | {"train": train}


def fold_of(splits: dict[str, list[Document]], folds: int, fold: int) -> dict[str, list[Document]]:
    """Pool `splits`, and return one fold as `test` and the rest as `train` and `dev`.

    Copies of one text stay together, such as SciDTB's several annotations of an abstract. A document that
    two splits share is taken once.
    """
    by_id: dict[str, Document] = {}
    for name, docs in splits.items():
        for doc in docs:
            if by_id.setdefault(doc.id, doc).text != doc.text:
                by_id[f"{name}/{doc.id}"] = replace(doc, id=f"{name}/{doc.id}")
    texts: dict[bytes, list[Document]] = {}
    for doc in by_id.values():
        texts.setdefault(hashlib.sha256(ascii("".join(doc.text.split())).encode()).digest(), []).append(doc)
    groups = [texts[key] for key in sorted(texts)]
    rest = [group for k, group in enumerate(groups) if k % folds != fold]
    if len(groups) < max(folds, 4):
        raise InputError(f"{len(groups)} texts are too few for {folds} folds. Add some, or use fewer folds.")
    size = max(1, round(HELD_OUT * len(rest)))
    parts = {"train": rest[size:], "dev": rest[:size], "test": groups[fold::folds]}
    return {
        name: sorted((doc for group in part for doc in group), key=lambda doc: doc.id)
        for name, part in parts.items()
    }


def _named_splits(found: list[Found]) -> Iterator[str | None]:
    """Yield the split that each document's folder, file or `split` attribute names."""
    paths = [one.file.path.parts for one in found]
    columns = zip(*paths, strict=False)
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, columns)))  # these name no split
    for one, parts in zip(found, paths, strict=True):
        end = -1 if one.format in ("brat", "CDCP", "SciDTB") else None  # named after their one document
        words = [*(part.partition(".")[0] for part in parts[shared:end]), one.doc.attributes.get("split")]
        yield next(filter(None, (_NAMES.get(str(word).lower()) for word in words)), None)
