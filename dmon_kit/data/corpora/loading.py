"""Loading and describing a corpus by its name or path."""

import os
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.files import find_path, folders_tried
from dmon_kit.data.corpora.description import Description, known
from dmon_kit.data.corpora.locating import download, files_of, locate
from dmon_kit.data.corpora.published import ARCHIVES, PUBLISHED, Splits
from dmon_kit.data.corpora.splitting import read_splits
from dmon_kit.data.document import Corpus
from dmon_kit.data.formats.report import Report
from dmon_kit.data.formats.selection import Choices
from dmon_kit.data.formats.source import File

NAMES = ("sample", *PUBLISHED)
_SAMPLE = Path(__file__).parents[1] / "sample"


def load_corpus(
    name_or_path: str | os.PathLike[str],
    *,
    protocol: str = "paper",
    accept_terms: bool = False,
    split_seed: int = 0,
    **options: Any,
) -> Corpus:
    """Load one of `NAMES`, or the annotated documents in a file, folder or zip.

    `protocol` is "paper", "merged" for CDCP, or "german" for the Microtexts. `accept_terms` allows the
    download of a corpus that has terms. `split_seed` draws the splits that a path does not have; it is not
    the seed of training. The `options` are those of `read`, such as `format`, `columns` and `encoding`.
    """
    _check(name_or_path, protocol)
    choices = Choices(**options)
    if name_or_path in NAMES and choices != Choices():
        raise InputError(
            f"The kit knows how to read {name_or_path!r}. Leave out the options for reading a path."
        )
    if isinstance(name_or_path, str) and name_or_path in PUBLISHED:
        return _published(name_or_path, protocol, accept_terms)
    path = _SAMPLE if name_or_path == "sample" else find_path(name_or_path)
    report = Report()
    splits = read_splits(path, split_seed, report, choices)
    report.warn()
    name = path.resolve().name if path.name in ("", "..") else path.name
    return assemble(name.partition(".")[0] or "corpus", splits, protocol)


def describe(
    name_or_path: str | os.PathLike[str] | Corpus, protocol: str = "paper", *, split_seed: int = 0
) -> Description:
    """Return a corpus's fingerprint, labels and sizes. A published corpus need not be present."""
    if isinstance(name_or_path, Corpus):
        return Description.of(name_or_path)
    _check(name_or_path, protocol)
    if name_or_path == "sample":
        return _sample_description()
    if isinstance(name_or_path, str) and name_or_path in PUBLISHED:
        return known(name_or_path, protocol)
    return Description.of(load_corpus(name_or_path, protocol=protocol, split_seed=split_seed))


@cache
def _sample_description() -> Description:
    return Description.of(load_corpus("sample"))


def available(name: str, protocol: str = "paper") -> bool:
    """Whether a named corpus is on this machine, so that loading it needs no download."""
    if name not in NAMES:
        raise unknown("corpus", name, NAMES)
    _check(name, protocol)
    return name == "sample" or all(locate(part)[0] for part in PUBLISHED[name].protocols[protocol])


def assemble(name: str, splits: Splits, protocol: str) -> Corpus:
    """Return the corpus with each split sorted by id, so that the order of files never matters."""
    return Corpus(
        name, {split: sorted(docs, key=lambda doc: doc.id) for split, docs in splits.items()}, protocol
    )


def _check(name: object, protocol: str) -> None:
    looks_like_path = isinstance(name, os.PathLike) or (isinstance(name, str) and set(name) & set("./\\~"))
    if not (name in NAMES or looks_like_path or (name and find_path(str(name)).exists())):
        cure = f"Or give the path of a file, folder or zip.{folders_tried(str(name))}"
        raise InputError(f"{unknown('corpus', name, NAMES)} {cure}")
    protocols = [*PUBLISHED[name].protocols] if isinstance(name, str) and name in PUBLISHED else ["paper"]
    if protocol not in protocols:
        raise unknown(f"{name} protocol", protocol, protocols)


def _published(name: str, protocol: str, accept_terms: bool) -> Corpus:
    files, places = [], []
    with ExitStack() as downloads:
        for part in PUBLISHED[name].protocols[protocol]:
            path, found, searched = locate(part)
            files += found or files_of(part, downloads.enter_context(download(part, searched, accept_terms)))
            places.append(str(path or "the download"))
        return _verified(name, protocol, files, " or ".join(dict.fromkeys(places)))


def _verified(name: str, protocol: str, files: list[File], place: object) -> Corpus:
    """Parse a corpus and check its content: hosts rebuild their archives, so a checksum would not do."""
    corpus, expected = assemble(name, PUBLISHED[name].parse(files, protocol), protocol), known(name, protocol)
    if corpus.fingerprint != expected.fingerprint:
        sizes = [
            f"{split} has {len(docs)} documents, not {len(expected.sizes[split])}"
            for split, docs in corpus.splits.items()
            if len(docs) != len(expected.sizes[split])
        ]
        difference = "; ".join(sizes) or "a text, unit or link has changed"
        urls = " and ".join(ARCHIVES[part].url for part in PUBLISHED[name].protocols[protocol])
        raise InputError(
            f"{place} differs from the published {name}: {difference}. "
            f"Replace it with {urls}, or load it by its path as a corpus of your own."
        )
    return corpus
