"""What every system is, be it DMON, a floor, a language model, a segmenter or the user's own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Protocol, TypeVar, runtime_checkable

from dmon_kit.common.settings import Settings, Values
from dmon_kit.data.document import Document, Link
from dmon_kit.training.saving import Savable

S = TypeVar("S", bound=Settings)
Splits = dict[str, list[Document]]
Task = Literal["relations", "segmentation"]
Run = Any  # an `experiments.runs.Run`, which this room cannot import

SYSTEMS: dict[str, type["BuiltIn"]] = {}  # every subclass of `BuiltIn` that gives itself a name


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
    """A system with a name, which describes itself in these attributes and class methods.

    Its file imports torch only inside `fit`, so that tables are drawn without torch.
    """

    name: ClassVar[str]  # in a sweep, in a profile's [system.NAME] and in a run's id
    family: ClassVar[str]  # in place of a name, for a base class whose subclasses share a profile's table
    title: ClassVar[str]  # in a table; it may quote settings, as in "DMON ({encoder} encoder)"
    in_title: ClassVar[
        tuple[str, ...]
    ] = ()  # the settings that the title shows, so that no label repeats them
    task: ClassVar[Task] = "relations"
    settings_class: ClassVar[type[Settings]] = Settings
    defining: ClassVar[Values] = {}  # the settings that make it this system, in any profile
    files: ClassVar[tuple[str, ...]] = ("backbone",)  # the settings that may be local paths
    parts: ClassVar[tuple[str, ...]] = ()  # the systems that it is made of, whose settings it takes too
    seeded: ClassVar[bool] = (
        True  # False where one run is enough: no training draws from the seed, or many do
    )
    keeps_model: ClassVar[bool] = False  # True where other systems are made of its weights
    scores_dev: ClassVar[bool] = True

    settings: S
    labels: list[str]  # of the corpus, "none" first
    device: str | None = None
    checkpoint: Path | None = None  # where a stopped training resumes from
    run: Run = None
    notes: dict[str, Any] = field(default_factory=dict)  # fields for the record, such as the learning curve

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            SYSTEMS[cls.name] = cls

    @classmethod
    def takes(cls) -> list[str]:
        """Return the names of the settings that a user may give."""
        of_parts = [name for part in cls.parts for name in SYSTEMS[part].takes()]
        return list(dict.fromkeys([*of_parts, *cls.settings_class.model_fields]))

    @classmethod
    def complete(cls, usual: Values, changes: Values) -> Values:
        """Return the settings, given the profile's and the user's. Here one may follow from another."""
        return usual | changes

    @classmethod
    def needs(cls, run: Run, ask: Callable[..., Run]) -> tuple[list[Run], Values]:
        """Return the runs that have to finish before `run`, and what they add to its inputs.

        `ask(system, **changes)` gives a run on the same documents, with the user's changes and then these.
        """
        return [], {}

    @classmethod
    def check(cls, runs: Sequence[Run]) -> None:
        """Raise an `InputError` if something that `runs` will need is missing. No run has started yet."""
        if backbones := {getattr(run.settings, "backbone", None) for run in runs} - {None}:
            from dmon_kit.training.backbone.hub import check_present

            for backbone in backbones:
                check_present("backbone", str(backbone))

    @classmethod
    def title_of(cls, config: Values) -> str:
        return cls.title.format_map(config)

    @classmethod
    def columns(cls, config: Values) -> Values:
        """Return a run's settings as a table of scores shows them. One that a record lacks is None."""
        fields = cls.settings_class.model_fields
        return {name: None for name, about in fields.items() if not about.exclude} | config

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        """Learn from `train`, and make any choice on `dev`."""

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


class SavedWhole(BuiltIn[S], Savable):
    """A system that is its own model: `build` makes its network again from `facts`, for weights to fill."""

    facts: Values  # what the network's shape depends on beside the settings, such as a vocabulary
    folder: Path | None = None  # that it was opened from

    @property
    def config(self) -> Values:
        settings = self.settings.model_dump()
        return {
            "task": self.task,
            "system": self.name,
            "labels": self.labels,
            "settings": settings,
            "facts": self.facts,
        }

    def build(self) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Prediction(Document):
    """A predicted document with what else its system has to be scored on."""

    towers: dict[str, list[Link]] = field(default_factory=dict)  # what each would have answered alone
    tags: Sequence[int] | None = None  # of the words, where an I may follow an O
    unanswered: frozenset[tuple[int, int]] | None = None  # the cells of a language model's failed replies
