"""The published corpora."""

import csv
from collections.abc import Iterator
from dataclasses import replace

from dmon_kit.document import Document
from dmon_kit.formats import brat, cdcp, scidtb
from dmon_kit.formats.source import File

LABELS = {"Support": "support", "supports": "support"} | dict.fromkeys(
    ["Attack", "Partial-Attack", "attacks"], "attack"
)


def _pairs(files: list[File], folder: str, suffix: str) -> Iterator[tuple[File, File]]:
    by_path = {file.path: file for file in files}
    for file in files:
        if file.path.match(f"{folder}/*{suffix}"):
            yield file, by_path[file.path.with_name(f"{file.id}.txt")]


def _brat(files: list[File], folder: str) -> list[Document]:
    docs = [brat.read(*pair) for pair in _pairs(files, folder, ".ann")]
    return [replace(d, links=[replace(x, label=LABELS[x.label]) for x in d.links]) for d in docs]


def _with_dev(train: list[Document], test: list[Document]) -> dict[str, list[Document]]:
    train = sorted(train, key=lambda doc: doc.id)
    return {"train": [doc for i, doc in enumerate(train) if i % 10], "dev": train[::10], "test": test}


def parse(name: str, files: list[File], protocol: str) -> dict[str, list[Document]]:
    """Return the splits."""
    if name == "abstrct":
        folders = {"train": "neoplasm_train", "dev": "neoplasm_dev"}
        folders |= {split: f"{split}_test" for split in ("neoplasm", "glaucoma", "mixed")}
        return {split: _brat(files, folder) for split, folder in folders.items()}
    if name == "cdcp":
        merged = protocol == "merged"
        return _with_dev(
            *([cdcp.read(*p, merged) for p in _pairs(files, s, ".ann.json")] for s in ("train", "test"))
        )
    if name == "scidtb":
        folders = {"train": "train", "dev": "dev/gold", "test": "test/gold"}
        return {s: [scidtb.read(f) for f in files if f.path.match(f"{d}/*.dep")] for s, d in folders.items()}
    table = next(file for file in files if file.path.name == "train-test-split.csv")
    part = dict(csv.reader(table.text().splitlines(), delimiter=";"))
    docs = _brat(files, "brat-project-final")
    return _with_dev(*([doc for doc in docs if part[doc.id] == s] for s in ("TRAIN", "TEST")))
