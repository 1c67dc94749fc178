"""The published corpora: how the files of each become its splits."""

import csv
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dmon_kit.data.document import Document, relabelled
from dmon_kit.data.formats import brat, cdcp, microtexts, scidtb
from dmon_kit.data.formats.report import Report
from dmon_kit.data.formats.source import File, with_partners

Splits = dict[str, list[Document]]

_LABELS = {"Support": "support", "supports": "support"}
_LABELS |= dict.fromkeys(["Attack", "Partial-Attack", "attacks"], "attack")


@dataclass(frozen=True)
class Archive:
    """How to find or download the files of a corpus. `archives.toml` explains the fields."""

    url: str
    keyword: str
    marker: str
    terms: str = ""


_LISTED = tomllib.loads(Path(__file__).with_name("archives.toml").read_text("utf-8"))
ARCHIVES = {name: Archive(**fields) for name, fields in _LISTED.items()}


def _read(files: list[File], pattern: str, reader: Callable[..., Iterable[Document]]) -> list[Document]:
    """Read the files whose paths end like `pattern`. The notes are known quirks, and are not shown."""
    files = list({file.path: file for file in files}.values())  # two parts may share an archive
    report, docs = Report(), list[Document]()
    for file in with_partners({file: "*.txt" for file in files if file.path.match(pattern)}, files):
        with report.at(file):
            docs += reader(file, report)
    return docs


def _brat(files: list[File], folder: str) -> list[Document]:
    return [relabelled(doc, _LABELS, {}) for doc in _read(files, f"{folder}/*.ann", brat.read)]


def _with_dev(train: list[Document], test: list[Document]) -> Splits:
    """Take every tenth training document as `dev`, for a corpus that was published without one."""
    train = sorted(train, key=lambda doc: doc.id)
    return {"train": [doc for i, doc in enumerate(train) if i % 10], "dev": train[::10], "test": test}


def _abstrct(files: list[File], protocol: str) -> Splits:
    folders = {"train": "neoplasm_train", "dev": "neoplasm_dev"}
    folders |= {split: f"{split}_test" for split in ("neoplasm", "glaucoma", "mixed")}
    return {split: _brat(files, folder) for split, folder in folders.items()}


def _cdcp(files: list[File], protocol: str) -> Splits:
    reader = partial(cdcp.read, merged=protocol == "merged")
    return _with_dev(_read(files, "train/*.ann.json", reader), _read(files, "test/*.ann.json", reader))


def _scidtb(files: list[File], protocol: str) -> Splits:
    folders = {"train": "train", "dev": "dev/gold", "test": "test/gold"}
    return {split: _read(files, f"{folder}/*.dep", scidtb.read) for split, folder in folders.items()}


def _essays(files: list[File], protocol: str) -> Splits:
    table = next(file for file in files if file.path.name == "train-test-split.csv")
    test = {row[0] for row in csv.reader(table.lines(), delimiter=";") if row[1:] == ["TEST"]}
    docs = _brat(files, "brat-project-final")
    return _with_dev([doc for doc in docs if doc.id not in test], [doc for doc in docs if doc.id in test])


def _microtexts(files: list[File], protocol: str) -> Splits:
    """Split each part by itself, so that a text is in the same split in English and in German."""
    splits: Splits = {"train": [], "dev": [], "test": []}
    for part in PROTOCOLS["microtexts"][protocol]:
        docs = sorted(_read(files, ARCHIVES[part].marker, microtexts.read), key=lambda doc: doc.id)
        for i, doc in enumerate(docs):
            splits[{0: "test", 3: "dev"}.get(i % 7, "train")].append(doc)
    return splits


# How the files of a corpus become its splits, under a protocol.
PARSERS = {
    "abstrct": _abstrct,
    "cdcp": _cdcp,
    "scidtb": _scidtb,
    "essays": _essays,
    "microtexts": _microtexts,
}
PROTOCOLS = {  # a corpus -> its protocols -> the `ARCHIVES` that each needs
    "abstrct": {"paper": ["abstrct"]},
    "cdcp": {"paper": ["cdcp"], "merged": ["cdcp"]},
    "scidtb": {"paper": ["scidtb"]},
    "essays": {"paper": ["essays"]},
    "microtexts": {"paper": ["microtexts", "microtexts-part2"], "german": ["microtexts-german"]},
}
