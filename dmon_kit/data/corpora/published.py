"""The published corpora: where each comes from, and how its files become splits."""

import csv
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from dmon_kit.data.document import Document, relabelled
from dmon_kit.data.formats import brat, cdcp, microtexts, scidtb
from dmon_kit.data.formats.report import Report
from dmon_kit.data.formats.source import File, with_partners

Splits = dict[str, list[Document]]

_LABELS = {"Support": "support", "supports": "support"}
_LABELS |= dict.fromkeys(["Attack", "Partial-Attack", "attacks"], "attack")


@dataclass(frozen=True)
class Archive:
    """How to find or download the files of a corpus, or of one part of it."""

    url: str
    keyword: str  # the name of its zip or folder holds this, in any case
    marker: str  # and the path of some file in there ends like this
    terms: str = ""  # to accept before a download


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


_MICROTEXTS = (
    "https://github.com/peldszus/arg-microtexts/archive/6707c133de713130cabe647f2f218681d65fdc15.zip"
)
ARCHIVES = {
    "abstrct": Archive(
        url="https://gitlab.com/tomaye/abstrct/-/archive/master/abstrct-master.zip",
        keyword="abstrct",
        marker="neoplasm_train/*.ann",
    ),
    "cdcp": Archive(
        url="https://facultystaff.richmond.edu/~jpark/data/cdcp_acl17.zip",
        keyword="cdcp",
        marker="train/*.ann.json",
    ),
    "scidtb": Archive(
        url="https://github.com/PKU-TANGENT/SciDTB/archive/1520d612fb19f739e099be867128360898219f24.zip",
        keyword="scidtb",
        marker="test/gold/*.dep",
    ),
    "essays": Archive(
        url="https://tudatalib.ulb.tu-darmstadt.de/bitstream/handle/tudatalib/2422/ArgumentAnnotatedEssays-2.0.zip",
        keyword="essays",
        marker="train-test-split.csv",
        terms=(
            "The Argument Annotated Essays (version 2) are licensed by the UKP Lab, TU Darmstadt, for "
            "academic and research use only. You may not publish, display, redistribute or commercially "
            "exploit them, apart from limited excerpts in accounts of your research. Work that uses them "
            "must cite Stab and Gurevych, 'Parsing Argumentation Structure in Persuasive Essays'. The "
            "binding agreement is license.pdf in the archive."
        ),
    ),
    "microtexts": Archive(url=_MICROTEXTS, keyword="microtexts", marker="en/micro_[bdk]*.xml"),
    "microtexts-german": Archive(url=_MICROTEXTS, keyword="microtexts", marker="de/micro_[bdk]*.xml"),
    "microtexts-part2": Archive(
        url="https://github.com/discourse-lab/arg-microtexts-part2/archive/99b652352212d69b76200f7ad85660b5b597c42a.zip",
        keyword="microtexts",
        marker="corpus/micro_c*.xml",
    ),
}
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
