"""Documents: a text, its argumentative units, and the links between them."""

import hashlib
import json
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from dmon_kit.common.errors import InputError

if TYPE_CHECKING:
    import os

    import graphviz
    import networkx as nx
    import pandas as pd

NONE = "none"  # the label of a cell without a link; always label 0
RELATED = "related"  # the label of a link that has none of its own
ROOT = "ROOT"  # the text and label of the artificial first unit of a discourse tree


@dataclass(frozen=True)
class Unit:
    """A span of a document's text: `text == doc.text[start:end]`."""

    start: int
    end: int
    text: str
    label: str | None = None
    attributes: dict[str, Any] = field(default_factory=dict, hash=False)
    confidence: float | None = None  # in `label`, where a model predicted it
    # What a model would have answered where it kept a given `label`. It is scored, but never written.
    guess: str | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Link:
    """Unit `source` supports, attacks or otherwise bears on unit `target` (indices into `units`)."""

    source: int
    target: int
    label: str
    confidence: float | None = None


@dataclass(frozen=True)
class Document:
    """A text with its units in reading order and at most one link for each ordered pair of them."""

    id: str
    text: str
    units: list[Unit] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if problem := next(iter(self._problems()), None):
            raise InputError(f"Document {self.id!r}: {problem}")

    def _problems(self) -> Iterable[str]:
        for i, unit in enumerate(self.units):
            if not 0 <= unit.start < unit.end <= len(self.text):
                yield (
                    f"unit {i} spans {unit.start}-{unit.end}, which is empty or outside the "
                    f"{len(self.text)} characters of the text. Correct its offsets."
                )
            if unit.text != self.text[unit.start : unit.end]:
                yield f"unit {i} differs from the text at {unit.start}-{unit.end}. Correct its offsets."
            if i and unit.start < self.units[i - 1].start:
                yield f"unit {i} starts before unit {i - 1}. List the units in reading order."
        cells = set()
        for link in self.links:
            cell = (link.source, link.target)
            name = f"link {link.source} -> {link.target}"
            if not all(0 <= index < len(self.units) for index in cell):
                yield f"{name} leaves the {len(self.units)} units, which count from 0. Correct or remove it."
            if link.source == link.target:
                yield f"{name} joins a unit to itself. Remove it."
            if link.label in ("", NONE):
                yield f"{name} has the label {link.label!r}, which means no link. Name or remove it."
            if cell in cells:
                yield f"{name} is given twice. Keep one."
            cells.add(cell)

    @property
    def rooted(self) -> bool:
        """Whether this is a discourse tree that hangs from an artificial first unit, as in SciDTB."""
        return bool(self.units) and self.units[0].label == self.units[0].text == ROOT

    def without_answers(self) -> "Document":
        """Return what a system may see: the text and its units' spans, with no link, type or attribute.

        Attributes go too, since they can hold annotations such as a claim's stance. Only a tree's root and
        the ends of its sentences stay marked.
        """
        kept = [{k: v for k, v in unit.attributes.items() if k == "ends_sentence"} for unit in self.units]
        units = [Unit(u.start, u.end, u.text, None, own) for u, own in zip(self.units, kept, strict=True)]
        if self.rooted:
            units[0] = replace(units[0], label=ROOT)
        return Document(self.id, self.text, units)

    def to_pandas(self) -> "pd.DataFrame":
        """Return a table with a row for each link, and one for each unit that links to nothing."""
        return _table([self])

    def to_networkx(self) -> "nx.DiGraph":
        """Return the argument graph: node i is `units[i]`, and an edge runs from source to target."""
        import networkx as nx

        graph = nx.DiGraph(id=self.id)
        graph.add_nodes_from((i, asdict(unit)) for i, unit in enumerate(self.units))
        for link in self.links:
            graph.add_edge(link.source, link.target, label=link.label, confidence=link.confidence)
        return graph

    if TYPE_CHECKING:  # pictures build on documents, so the package's `__init__` attaches these

        def to_graphviz(self) -> graphviz.Digraph: ...

        def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None: ...


@dataclass(frozen=True, repr=False)
class Corpus:
    """Documents in named splits: `train`, `dev`, and one or more test splits."""

    name: str
    splits: dict[str, list[Document]]
    protocol: str = "paper"

    @property
    def test_splits(self) -> list[str]:
        """The names of the splits that only report."""
        return [name for name in self.splits if name not in ("train", "dev")]

    @property
    def labels(self) -> list[str]:
        """The labels of a cell: "none", then the link labels in alphabetical order."""
        return labels_of(doc for docs in self.splits.values() for doc in docs)

    @property
    def fingerprint(self) -> str:
        """A hash of all that a model learns from or is scored on, however it was stored.

        It is computed at each use, since the lists of a corpus and of its documents can be edited.
        """
        digest = hashlib.sha256()
        for name, docs in sorted(self.splits.items()):
            for doc in docs:
                units = [(unit.start, unit.end, unit.label) for unit in doc.units]
                links = sorted((link.source, link.target, link.label) for link in doc.links)
                digest.update(json.dumps([name, doc.id, doc.text, units, links], default=int).encode())
        return digest.hexdigest()[:16]

    def to_pandas(self) -> "pd.DataFrame":
        """Return the rows of `Document.to_pandas` for every document, after a `split` column."""
        import pandas as pd

        tables = {name: _table(docs) for name, docs in self.splits.items()}
        return pd.concat(tables, names=["split"]).reset_index("split").reset_index(drop=True)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {len(docs)}" for name, docs in self.splits.items())
        return f"<Corpus {self.name} ({sizes})>"


def each_document(docs: Iterable[Document] | Document | Corpus) -> Iterable[Document]:
    """Return one or many documents as many. Those of a corpus get the attribute `split`."""
    if isinstance(docs, Corpus):
        named = ((name, doc) for name, split in docs.splits.items() for doc in split)
        return (replace(doc, attributes=doc.attributes | {"split": name}) for name, doc in named)
    return [docs] if isinstance(docs, Document) else docs


def relabelled(doc: Document, labels: Mapping[str, str], types: Mapping[str, str]) -> Document:
    """Return `doc` with these link labels and unit types renamed."""
    if not labels and not types:
        return doc
    units = [replace(unit, label=types.get(unit.label or "", unit.label)) for unit in doc.units]
    links = [replace(link, label=labels.get(link.label, link.label)) for link in doc.links]
    return replace(doc, units=units, links=links)


def label_key(label: str) -> str:
    """Return what the spellings of one label share: no case, no final stop, and one code for each accent."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def labels_of(docs: Iterable[Document]) -> list[str]:
    """Return "none", then the link labels that `docs` use, in alphabetical order."""
    return [NONE, *sorted({link.label for doc in docs for link in doc.links})]


def types_of(docs: Iterable[Document]) -> list[str]:
    """Return the unit types that `docs` use, in alphabetical order. A tree's artificial root is no type."""
    return sorted({unit.label for doc in docs for unit in doc.units[doc.rooted :] if unit.label})


def units_with_links(doc: Document) -> Iterator[tuple[int, Unit, Link | None]]:
    """Yield each unit and its index once for each link that it is the source of, or once with None."""
    links: dict[int, list[Link | None]] = defaultdict(list)
    for link in doc.links:
        links[link.source].append(link)
    return ((i, unit, link) for i, unit in enumerate(doc.units) for link in links.get(i) or [None])


def passages(doc: Document) -> list[tuple[str, list[int]]]:
    """Cut the text wherever a unit starts or ends, and name the units that each piece lies in."""
    cuts = sorted({0, len(doc.text), *(edge for unit in doc.units for edge in (unit.start, unit.end))})
    pieces: list[tuple[str, list[int]]] = [(doc.text[start:end], []) for start, end in pairwise(cuts)]
    for i, unit in enumerate(doc.units):
        for _, inside in pieces[bisect_left(cuts, unit.start) : bisect_left(cuts, unit.end)]:
            inside.append(i)
    return pieces


def _table(docs: Iterable[Document]) -> "pd.DataFrame":
    import pandas as pd

    rows = []
    for doc in docs:
        for i, unit, link in units_with_links(doc):
            cells = (link.target, link.label, link.confidence) if link else (None, None, None)
            rows.append((doc.id, i, unit.text, *cells, unit.label, unit.start, unit.end))
    columns = ["document", "unit", "text", "target", "label", "confidence", "type", "start", "end"]
    return pd.DataFrame(rows, columns=columns).astype({"target": "Int64", "confidence": float})
