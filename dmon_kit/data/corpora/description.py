"""What the kit knows of a corpus without its text: enough to name runs and redraw figures."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dmon_kit.data.document import Corpus

KNOWN = Path(__file__).with_name("descriptions.json")


@dataclass(frozen=True)
class Description:
    """A corpus in numbers."""

    name: str
    fingerprint: str
    labels: list[str]  # "none" first, as in `Corpus.labels`
    rooted: bool  # whether every document hangs from an artificial first unit
    sizes: dict[str, list[int]]  # split -> the number of units in each document, in order
    links: dict[str, dict[str, int]]  # split -> label -> the number of links

    @property
    def test_splits(self) -> list[str]:
        return [name for name in self.sizes if name not in ("train", "dev")]

    @classmethod
    def of(cls, corpus: Corpus) -> "Description":
        """Count a loaded corpus."""
        labels, links = corpus.labels, {}
        for split, docs in corpus.splits.items():
            counts = Counter(link.label for doc in docs for link in doc.links)
            links[split] = {label: counts[label] for label in labels[1:]}
        rooted = all(doc.rooted for docs in corpus.splits.values() for doc in docs)
        sizes = {split: [len(doc.units) for doc in docs] for split, docs in corpus.splits.items()}
        return cls(corpus.name, corpus.fingerprint, labels, rooted, sizes, links)


@cache
def known(name: str, protocol: str) -> Description:
    """Return the description of a published corpus that ships with the package."""
    return Description(**json.loads(KNOWN.read_bytes())[f"{name}/{protocol}"])
