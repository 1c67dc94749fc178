"""Corpora by name."""

import os
from pathlib import Path

from dmon_kit.corpora import named
from dmon_kit.corpora.description import Description, known
from dmon_kit.document import Corpus
from dmon_kit.errors import InputError, unknown
from dmon_kit.formats import jsonl
from dmon_kit.formats.source import list_files

NAMES = ("sample", "abstrct", "cdcp", "scidtb", "essays")


def _load(name: str, protocol: str) -> Corpus:
    if name == "sample":
        folder = Path(__file__).parents[1] / "sample"
        splits = {s: list(jsonl.read(list_files(folder / f"{s}.jsonl")[0])) for s in ("train", "dev", "test")}
    else:
        folders = [Path(f) for f in os.environ.get("DMON_DATA", "").split(os.pathsep) if f]
        found = [p for f in folders for p in sorted(f.iterdir()) if name in p.name.lower()]
        if not found:
            raise InputError(f"The corpus {name} is not in DMON_DATA.")
        splits = named.parse(name, list_files(found[0]), protocol)
    return Corpus(name, {s: sorted(docs, key=lambda doc: doc.id) for s, docs in splits.items()}, protocol)


def load_corpus(name_or_path: str | Path, *, protocol: str = "paper", accept_terms: bool = False) -> Corpus:
    """Load a corpus."""
    name = str(name_or_path)
    if name not in NAMES:
        raise unknown("corpus", name, NAMES)
    corpus = _load(name, protocol)
    if name != "sample" and corpus.fingerprint != known(name, protocol).fingerprint:
        raise InputError(f"This copy of {name} differs from the published corpus. Get it again.")
    return corpus


def describe(name_or_path: str | Path, protocol: str = "paper") -> Description:
    """Return a corpus's fingerprint, labels and sizes."""
    if name_or_path in NAMES[1:]:
        return known(str(name_or_path), protocol)
    return Description.of(load_corpus(name_or_path, protocol=protocol))
