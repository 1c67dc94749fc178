"""A user's documents as a corpus: with the splits that they have, split by a seed, or in folds."""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path, PurePosixPath
from typing import Any

from dmon_kit.common.errors import InputError
from dmon_kit.common.files import find_path
from dmon_kit.data.document import Document
from dmon_kit.data.formats.reading import Found, Source, find, name_of, unify_labels
from dmon_kit.data.formats.recognition import PLAIN, SUFFIXES
from dmon_kit.data.formats.report import Report, show
from dmon_kit.data.formats.selection import Choices
from dmon_kit.data.formats.source import File, list_files, stem
from dmon_kit.data.formats.table_layouts import TEXTS

HELD_OUT = 0.15  # of the documents, for `dev` and again for `test`
_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_NAMES |= dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev")


def read_splits(source: Source, seed: int, report: Report, choices: Choices) -> dict[str, list[Document]]:
    """Return train, dev and test. A split that the files do not name is drawn from `train`."""
    found, path = list(find(source, report, choices)), name_of(source)
    annotated = [one for one in found if one.doc.units or report.formats[str(one.file)] not in (PLAIN, TEXTS)]
    if not any(one.doc.units for one in annotated):
        raise InputError(f"{path}: no document has units, so there is nothing to learn. Use annotated files.")
    if texts := len(found) - len(annotated):
        report.note(f"{path}: {texts} plain texts without annotations are not part of the corpus.")
    names = _named_splits(annotated)
    if len(set(names)) == 1:
        if names[0] in ("dev", "test"):
            report.note(f"{path}: all documents are marked {names[0]}, so they were split anew.")
        names = ["train"] * len(names)
    elif "train" not in names:
        if None not in names:
            raise InputError(f"{path}: has only dev and test documents. Add a split named train.")
        report.note(f"{path}: no split is named train, so the documents outside dev and test were taken.")
        names = [name or "train" for name in names]
    if isinstance(source, str | os.PathLike) and (missing := {"dev", "test"} - set(names)):
        _refuse_unread_splits(find_path(source), annotated, missing)
    splits: dict[str, list[Document]] = {"train": [], "dev": [], "test": []}
    docs = unify_labels([one.doc for one in annotated], report)
    for one, name, doc in zip(annotated, names, docs, strict=True):
        if name is None:
            raise InputError(f"{one.file}: {show(doc.id)} is in no split. Put it in train, dev or test.")
        splits[name].append(doc)
    for name, docs in splits.items():
        for id in (id for id, count in Counter(doc.id for doc in docs).items() if count > 1):
            raise InputError(f"{path}: the id {show(id)} is used twice in {name}. Rename or remove one.")

    # A hash, unlike a random generator, gives the same order in every version of Python.
    groups = _copies(sorted(splits["train"], key=lambda doc: _hash(f"{seed} {doc.id!a}")))
    shared = groups.keys() & _copies(splits["dev"] + splits["test"]).keys()
    if shared:
        report.note(f"{path}: {len(shared)} texts of the given dev or test split are also in train.")
    free, size = [key for key in groups if key not in shared], max(1, round(HELD_OUT * len(splits["train"])))
    for name in [name for name in ("dev", "test") if not splits[name]]:
        while free and len(splits[name]) < size:
            splits[name] += groups.pop(free.pop(0))
    splits["train"] = list(chain(*groups.values()))
    if not all(splits.values()):
        raise InputError(f"{path}: too few texts for train, dev and test. Give at least three that differ.")
    return splits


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
    ordered = sorted(by_id.values(), key=lambda doc: _hash(ascii("".join(doc.text.split()))))
    groups = list(_copies(ordered).values())
    rest = [group for k, group in enumerate(groups) if k % folds != fold]
    if len(groups) < max(folds, 4):
        raise InputError(f"{len(groups)} texts are too few for {folds} folds. Add some, or use fewer folds.")
    size = max(1, round(HELD_OUT * len(rest)))
    parts = {"train": rest[size:], "dev": rest[:size], "test": groups[fold::folds]}
    return {name: sorted(chain(*part), key=lambda doc: doc.id) for name, part in parts.items()}


def _copies(docs: Iterable[Document]) -> dict[str, list[Document]]:
    """Group the documents whose texts differ only in case, spacing or punctuation, in their order."""
    groups: dict[str, list[Document]] = {}
    for doc in docs:
        letters = re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", doc.text).casefold())
        groups.setdefault(letters or doc.text, []).append(doc)
    return groups


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def _named_splits(found: list[Found]) -> list[str | None]:
    """Return the split that each document's folder, file or `split` attribute names.

    A word in a longer name, as in `essays_test.conll`, counts if every document gets a split that way.
    """
    shared = _shared([one.file for one in found])
    whole, by_word = [], []
    for one in found:
        parts = one.file.path.parts[shared : -1 if one.reader.one_document else None]
        whole.append(_split([*(part.partition(".")[0] for part in parts), one.doc.attributes.get("split")]))
        by_word.append(whole[-1] or _split(re.findall("[A-Za-z]+", " ".join(parts))))
    return by_word if all(by_word) and "train" in by_word else whole


def _refuse_unread_splits(path: Path, annotated: list[Found], missing: set[str]) -> None:
    """Refuse to draw a split that the user gave, but in which no annotated document was found."""
    files = list_files(path, Report())
    shared = _shared(files)
    paths = {one.file.path for one in annotated}
    read = {place for path in paths for place in (*path.parents, path.parent / stem(path))}
    for file in (file for file in files if file.ends_in(SUFFIXES)):
        place = PurePosixPath(*file.path.parts[:shared])
        for part in (*file.path.parent.parts, stem(file.path))[shared:]:
            place /= part
            if (name := _split([part.partition(".")[0]])) in missing and place not in read:
                raise InputError(
                    f"{file}: belongs to the {name} split, in which no annotations were found. See what "
                    f"`dmon inspect` takes it for. Or remove it, and {name} is drawn from train."
                )


def _shared(files: list[File]) -> int:
    """Return how many leading parts all paths have in common. These name no split."""
    columns = zip(*(file.path.parts for file in files), strict=False)
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, columns)))


def _split(words: list[Any]) -> str | None:
    return next(filter(None, (_NAMES.get(str(word).lower()) for word in words)), None)
