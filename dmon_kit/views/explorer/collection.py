"""The documents being explored: what is known of each, and finding and ordering them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import NONE, Corpus, Document, labels_of
from dmon_kit.views.explorer.answers import Answer, Source

Documents = Document | Iterable[Document] | Mapping[str, Iterable[Document]] | Corpus


@dataclass(frozen=True)
class Entry:
    """A document with its answer. Its own links are "gold", "given" (an earlier prediction) or absent."""

    doc: Document
    own: str | None
    answer: Answer | None
    versus: Answer | None = None  # of a second system, where two are compared and both answer


def as_splits(docs: Any) -> dict[str, list[Document]]:
    """Return whatever `explore` was given as splits, none of them empty."""
    if isinstance(docs, Corpus):
        docs = docs.splits
    splits = {}
    for name, part in docs.items() if isinstance(docs, Mapping) else [("documents", docs)]:
        part = list(part) if isinstance(part, Iterable) else [part]
        if strays := [type(doc).__name__ for doc in part if not isinstance(doc, Document)]:
            raise InputError(
                f"Cannot explore a {strays[0]}. Give documents: open files with read, a corpus with "
                "load_corpus, and raw text with mine."
            )
        if part:
            splits[str(name)] = part
    if not splits:
        raise InputError("There is nothing to explore. Give at least one document.")
    return splits


class Collection:
    """Splits of documents, the source of their predictions, and a second one to compare it with."""

    def __init__(self, splits: dict[str, list[Document]], source: Source, versus: Source) -> None:
        self.splits, self.source, self.versus = splits, source, versus
        own = labels_of(doc for docs in splits.values() for doc in docs)
        self.labels = [NONE, *sorted({*own, *source.labels, *versus.labels} - {NONE})]
        self.labelled = {name: any(map(_has_gold, docs)) for name, docs in splits.items()}
        self.entry = lru_cache(maxsize=256)(self._entry)  # probabilities are bulky
        self._errors: dict[tuple[str, int], int] = {}

    @property
    def opening_split(self) -> str:
        """The split to show first: one with predictions, and a test split if possible."""

        def merit(name: str) -> tuple[bool, ...]:
            docs, sources = self.splits[name], (self.source, self.versus)
            covered = [any(source.covers(name, doc) for doc in docs) for source in sources]
            return *covered, name != "train", name != "dev"

        return max(self.splits, key=merit)

    def can_rank(self, split: str) -> bool:
        return self.labelled[split] and any(self.source.covers(split, doc) for doc in self.splits[split])

    def find(self, split: str, query: str) -> list[int]:
        """Return the documents whose id, text or link labels hold every word of `query`, in any case."""
        words = query.casefold().split()

        def matches(doc: Document) -> bool:
            content = " ".join([doc.id, doc.text, *(link.label for link in doc.links)]).casefold()
            return all(word in content for word in words)

        return [k for k, doc in enumerate(self.splits[split]) if not words or matches(doc)]

    def errors(self, split: str, indices: list[int], report: Callable[[str], None]) -> dict[int, int]:
        """Count the wrong cells of each document that has both gold links and a prediction."""
        for done, k in enumerate(indices):
            if (split, k) not in self._errors:
                if done % 10 == 0:
                    report(f"Counting errors: {done} of {len(indices)} documents")
                entry = self.entry(split, k)
                if entry.answer and entry.own == "gold":
                    gold, predicted = (
                        {(link.source, link.target, link.label) for link in doc.links}
                        for doc in (entry.doc, entry.answer.predicted)
                    )
                    self._errors[split, k] = len({link[:2] for link in gold ^ predicted})
        return {k: self._errors[split, k] for k in indices if (split, k) in self._errors}

    def bare(self, split: str, index: int) -> Entry:
        """Return a document without asking for its prediction."""
        doc = self.splits[split][index]
        if doc.links:
            return Entry(doc, "gold" if _has_gold(doc) else "given", None)
        return Entry(doc, "gold" if self.labelled[split] else None, None)  # among gold, no link is gold too

    def _entry(self, split: str, index: int) -> Entry:
        bare = self.bare(split, index)
        answer = self.source.answer(split, bare.doc)
        return Entry(bare.doc, bare.own, answer, self.versus.answer(split, bare.doc) if answer else None)


def _has_gold(doc: Document) -> bool:
    return any(link.confidence is None for link in doc.links)
