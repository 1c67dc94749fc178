"""What every system is, be it DMON, a floor, a language model, a segmenter or the user's own."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, runtime_checkable

from dmon_kit.common.settings import Settings
from dmon_kit.data.document import Document, Link

S = TypeVar("S", bound=Settings)
Splits = dict[str, list[Document]]


@runtime_checkable
class System(Protocol):
    """Learns from documents, and predicts. No base class is needed.

    A system may also have `predict_many(docs)`, which then gets a whole split at once. With the
    attribute `task = "segmentation"` it gets bare texts, and is scored on the units that it finds.
    """

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> Any:
        """Learn from `train`, and make any choice on `dev`."""

    def predict(self, doc: Document) -> Document:
        """Return `doc`, which comes without links and unit types, with its links."""


@dataclass(repr=False)
class BuiltIn(Generic[S]):
    """What the kit's own systems share. Each imports torch only when it is fitted."""

    settings: S
    labels: list[str]  # of the corpus, "none" first
    device: str | None = None
    checkpoint: Path | None = None  # where a stopped training resumes from
    notes: dict[str, Any] = field(default_factory=dict)  # fields for the record, such as the learning curve

    @property
    def model(self) -> Any:
        """What a user gets as `run.model`. If it can be saved, the run keeps it on disk."""
        return self

    def select(self, splits: Splits) -> Splits:
        """Return the documents that this system is to be scored on."""
        return splits

    def predict(self, doc: Document) -> Document:
        raise NotImplementedError

    def predict_many(self, docs: Iterable[Document]) -> Iterator[Document]:
        return map(self.predict, docs)


class Trainer(BuiltIn[S]):
    """A system whose `fit` makes a model, which then stands on its own."""

    _model: Any

    @property
    def model(self) -> Any:
        return self._model

    def predict(self, doc: Document) -> Document:
        return self._model.predict(doc)


@dataclass(frozen=True)
class Prediction(Document):
    """A predicted document with what else its system has to be scored on."""

    towers: dict[str, list[Link]] = field(default_factory=dict)  # what each would have answered alone
    tags: Sequence[int] | None = None  # of the words, where an I may follow an O
    unanswered: frozenset[tuple[int, int]] | None = None  # the cells of a language model's failed replies
