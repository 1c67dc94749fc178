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
from dmon_kit.data.corpora.published import ARCHIVES, PARSERS, PROTOCOLS, Splits
from dmon_kit.data.corpora.splitting import read_splits
from dmon_kit.data.document import Corpus
from dmon_kit.data.formats.reading import Source
from dmon_kit.data.formats.report import Report
from dmon_kit.data.formats.selection import Choices
from dmon_kit.data.formats.source import File

NAMES = ("sample", *PROTOCOLS)
_SAMPLE = Path(__file__).parents[1] / "sample"


def load_corpus(
    name_or_path: Source,
    *,
    protocol: str = "paper",
    accept_terms: bool = False,
    split_seed: int = 0,
    **options: Any,
) -> Corpus:
    """Load one of `NAMES`, or the annotated documents in a file, folder, zip, DataFrame or list.

    `protocol` is "paper", or another that docs/corpora.md lists for the corpus. `accept_terms` allows the
    download of a corpus that has terms. `split_seed` draws the splits that the documents do not name;
    it is not the seed of training. The `options` are those of `read`, such as `format` and `encoding`.
    """
    if isinstance(name_or_path, Corpus):
        return name_or_path
    name = _checked_name(name_or_path, protocol)
    if name and any(options.values()):
        raise InputError(f"The kit knows how to read {name!r}. Leave out the options for reading a path.")
    if name in PROTOCOLS:
        return _published(name, protocol, accept_terms)
    source, report = _SAMPLE if name else name_or_path, Report()
    splits = read_splits(source, split_seed, report, Choices(**options, wanted="annotations"))
    report.warn()
    if isinstance(source, str | os.PathLike):
        path = find_path(source)
        name = (path.resolve() if path.name in ("", "..") else path).name.partition(".")[0]
    return assemble(name or "corpus", splits, protocol)


def describe(name_or_path: Source, protocol: str = "paper", *, split_seed: int = 0) -> Description:
    """Return a corpus's fingerprint, labels and sizes. A published corpus need not be present."""
    if isinstance(name_or_path, str) and (name := _checked_name(name_or_path, protocol)):
        return _sample_description() if name == "sample" else known(name, protocol)
    return Description.of(load_corpus(name_or_path, protocol=protocol, split_seed=split_seed))


@cache
def _sample_description() -> Description:
    return Description.of(load_corpus("sample"))


def available(name: str, protocol: str = "paper") -> bool:
    """Whether a named corpus is on this machine, so that loading it needs no download."""
    if name not in NAMES:
        raise unknown("corpus", name, NAMES)
    _checked_name(name, protocol)
    return name == "sample" or all(locate(part)[0] for part in PROTOCOLS[name][protocol])


def assemble(name: str, splits: Splits, protocol: str) -> Corpus:
    """Return the corpus with each split sorted by id, so that the order of files never matters."""
    by_id = {split: sorted(docs, key=lambda doc: doc.id) for split, docs in splits.items()}
    return Corpus(name, by_id, protocol)


def _checked_name(source: object, protocol: str) -> str:
    """Return the name of a corpus that the kit knows, or an empty string for a path or other source."""
    name = source if isinstance(source, str) and source in NAMES else ""
    is_word = source is None or (isinstance(source, str) and not set(source) & set("./\\~"))
    if is_word and not name and not (source and find_path(str(source)).exists()):
        cure = f"Or give the path of a file, folder or zip.{folders_tried(str(source))}"
        raise InputError(f"{unknown('corpus', source, NAMES)} {cure}")
    if protocol not in (protocols := list(PROTOCOLS.get(name, ["paper"]))):
        raise unknown(f"{name or 'corpus'} protocol", protocol, protocols)
    return name


def _published(name: str, protocol: str, accept_terms: bool) -> Corpus:
    files, places = [], []
    with ExitStack() as downloads:
        for part in PROTOCOLS[name][protocol]:
            path, found, searched = locate(part)
            files += found or files_of(part, downloads.enter_context(download(part, searched, accept_terms)))
            places.append(str(path or "the download"))
        return _verified(name, protocol, files, " or ".join(dict.fromkeys(places)))


def _verified(name: str, protocol: str, files: list[File], place: object) -> Corpus:
    """Parse a corpus and check its content: hosts rebuild their archives, so a checksum would not do."""
    corpus, expected = assemble(name, PARSERS[name](files, protocol), protocol), known(name, protocol)
    if corpus.fingerprint != expected.fingerprint:
        sizes = [
            f"{split} has {len(docs)} documents, not {len(expected.sizes[split])}"
            for split, docs in corpus.splits.items()
            if len(docs) != len(expected.sizes[split])
        ]
        difference = "; ".join(sizes) or "a text, unit or link has changed"
        urls = " and ".join(ARCHIVES[part].url for part in PROTOCOLS[name][protocol])
        raise InputError(
            f"{place} differs from the published {name}: {difference}. "
            f"Replace it with {urls}, or load it by its path as a corpus of your own."
        )
    return corpus
