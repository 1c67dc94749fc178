"""The published corpora: how the files of each become its splits."""

import csv
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from dmon_kit.data.document import Document, relabelled
from dmon_kit.data.formats import brat, cdcp, microtexts, scidtb
from dmon_kit.data.formats.draft import Draft, joined
from dmon_kit.data.formats.report import Report
from dmon_kit.data.formats.source import File, with_partners

Splits = dict[str, list[Document]]
Reader = Callable[..., Iterable[Document]]
ON_TEST = "epoch-on-test"  # a protocol in which a test split serves as dev, and none is left to report on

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


def _read(files: list[File], pattern: str, reader: Reader) -> list[Document]:
    """Read the files whose paths end like `pattern`. The notes are known quirks, and are not shown."""
    files = list({file.path: file for file in files}.values())  # two parts may share an archive
    report, docs = Report(), list[Document]()
    for file in with_partners({file: "*.txt" for file in files if file.path.match(pattern)}, files):
        with report.at(file):
            docs += reader(file, report)
    return docs


def _brat(files: list[File], folder: str, reader: Reader = brat.read) -> list[Document]:
    return [relabelled(doc, _LABELS, {}) for doc in _read(files, f"{folder}/*.ann", reader)]


def _with_one_link(ann: File, report: Report) -> Iterable[Document]:
    """Keep only the first link of each unit. The files of DMON's authors lack the others."""
    for doc in brat.read(ann, report):
        yield replace(doc, links=[next(own) for _, own in groupby(doc.links, lambda link: link.source)])


def _in_file_order(ann: File, report: Report) -> Iterable[Document]:
    """Make a text of the units in the order of their lines, which is how DMON's authors read them."""
    starts = [int(line.split()[2]) for line in ann.lines() if line.startswith("T")]
    order = [sorted(starts).index(start) for start in starts]
    for doc in brat.read(ann, report):
        text, spans = joined({i: doc.units[i].text for i in order})
        draft = Draft(doc.id, text, order, report)
        for i in order:
            draft.add_unit(i, spans[i], doc.units[i].label)
        for link in doc.links:
            draft.add_link(link.source, link.target, link.label)
        yield draft.finish()


def _with_dev(train: list[Document], test: list[Document]) -> Splits:
    """Take every tenth training document as `dev`, for a corpus that was published without one."""
    train = sorted(train, key=lambda doc: doc.id)
    return {"train": [doc for i, doc in enumerate(train) if i % 10], "dev": train[::10], "test": test}


def _abstrct(files: list[File], protocol: str) -> Splits:
    folders = {"train": "neoplasm_train", "dev": "neoplasm_dev"}
    folders |= {split: f"{split}_test" for split in ("neoplasm", "glaucoma", "mixed")}
    if protocol == ON_TEST:
        folders = {"train": folders["train"], "dev": folders["neoplasm"]}
    reader = {"one-link": _with_one_link, "file-order": _in_file_order}.get(protocol, brat.read)
    return {split: _brat(files, folder, reader) for split, folder in folders.items()}


def _cdcp(files: list[File], protocol: str) -> Splits:
    reader = partial(cdcp.read, merged=protocol == "merged")
    splits = _with_dev(_read(files, "train/*.ann.json", reader), _read(files, "test/*.ann.json", reader))
    return {"train": splits["train"], "dev": splits["test"]} if protocol == ON_TEST else splits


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
    "abstrct": {name: ["abstrct"] for name in ("paper", "one-link", "file-order", ON_TEST)},
    "cdcp": {name: ["cdcp"] for name in ("paper", "merged", ON_TEST)},
    "scidtb": {"paper": ["scidtb"]},
    "essays": {"paper": ["essays"]},
    "microtexts": {"paper": ["microtexts", "microtexts-part2"], "german": ["microtexts-german"]},
}
