"""The settings of a relation model. The defaults are the paper's."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, WrapValidator, model_validator

from dmon_kit.common.errors import InputError
from dmon_kit.common.own_code import OwnCode
from dmon_kit.common.settings import BackboneSettings, Count, Flag
from dmon_kit.data.document import Document

Shuffle = Literal["ord", "rad", "ord+rad"]
MAX_UNITS = 500  # in a document: time and memory grow with the square


def _name_or_class(value: Any, check_name: Callable[[Any], Any]) -> Any:
    return value if isinstance(value, OwnCode) else OwnCode(value) if callable(value) else check_name(value)


# A setting that also takes a user's class or function. Records and saved models hold only its name.
_OWN = (WrapValidator(_name_or_class), PlainSerializer(lambda name: name and str(name)))


def check_size(docs: Iterable[Document]) -> None:
    """Refuse a document with more units than a relation model can take."""
    for doc in docs:
        if len(doc.units) > MAX_UNITS:
            raise InputError(
                f"Document {doc.id!r} has {len(doc.units)} units, and the limit is {MAX_UNITS}: time and "
                "memory grow with the square of that number. Split it, for instance by section."
            )


def check_training(train: Sequence[Document], dev: Sequence[Document], labels: Sequence[str]) -> None:
    """Refuse a corpus from which no link can be learnt, or no epoch chosen."""
    for split, docs in {"train": train, "dev": dev}.items():
        if not any(doc.units for doc in docs):
            raise InputError(f"The corpus has no units in a {split!r} split. Add some documents.")
    if len(labels) < 2 or not any(len(doc.units) > 1 for doc in train):
        raise InputError("The corpus has no link to learn from. Add links between its units.")


def what_it_reads(encoder: Any) -> str:
    """Return an encoder's name or, for a user's own, that of the encoder whose recipe it takes."""
    encoder = encoder.value if isinstance(encoder, OwnCode) else encoder
    return str(getattr(getattr(encoder, "func", encoder), "reads", encoder))


class RelationSettings(BackboneSettings):
    """Everything that determines a relation model, but its corpus."""

    encoder: Annotated[Literal["pair", "unit", "document", "context", "biaffine"], *_OWN] = "pair"
    pooling: Literal["mean", "pooler"] = "mean"  # the paper says mean; its code takes the pooler's output
    width: Count | None = None  # of a cell and the towers; None keeps the backbone's
    position: Literal["offset", "absolute"] | None = None  # tell each cell i - j, or also i, j and n
    towers: Literal["both", "head", "tail", "none"] = "both"
    tower: Annotated[str | None, *_OWN] = None  # a user's nn.Module in place of the convolutions
    loss: Annotated[str | None, *_OWN] = None  # a user's function in place of the cross-entropy
    voter: Annotated[str | None, *_OWN] = None  # in place of the confidence voter
    crop: Annotated[str | None, *_OWN] = None  # in place of the draw of a crop's units
    kernels: tuple[Count, Count, Count, Count, Count] = (7, 5, 5, 3, 1)  # for Eq. 1-5, in that order
    window: Count | None = 13  # m, the side of a training crop; None trains on whole documents
    shuffle: Shuffle | None = None
    decoding: Literal["vote", "structured"] = "vote"  # structured: a tree, or no cycles and a threshold
    types: Flag = None  # learn the units' types too, and tell the cells the predicted ones

    # For structured decoding alone. "auto" takes both from the training documents.
    structure: Literal["auto", "tree", "forest", "acyclic"] | None = None  # None: acyclic
    inside_paragraphs: bool | None = None  # link no units of different paragraphs
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None  # of a link's probability; None: from dev

    # For the document encoder alone:
    margin: Annotated[int, Field(ge=0)] | None = None  # tokens read on each side of a unit; None: all
    layout: Flag = None  # tell each cell how many sentences and paragraphs apart its units stand

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        reads = what_it_reads(self.encoder)
        if reads not in ("pair", "unit", "document", "context", "biaffine"):
            raise ValueError("an encoder of your own is a subclass of dk.Encoder, such as of dk.UnitEncoder")
        if self.tower is not None and not (
            isinstance(self.tower, OwnCode) and _makes_modules(self.tower.value)
        ):
            raise ValueError("tower takes a class, such as tower=Attention, and not a name or an instance")
        if self.tower and self.towers == "none":
            raise ValueError('a tower of your own has no place with towers="none"')
        for name in ("loss", "voter", "crop"):
            if "@" not in (getattr(self, name) or "@"):
                raise ValueError(f"{name} takes a function of your own, and not a name")
        if self.voter and self.towers != "both":
            raise ValueError("a voter of your own needs both towers")
        if self.crop and self.shuffle:
            raise ValueError("a crop of your own takes the place of any shuffle, so leave that out")
        if any(size % 2 == 0 for size in self.kernels):
            raise ValueError("kernels must be odd, so that each is centred on its cell")
        if self.pooling == "pooler" and reads != "pair":
            raise ValueError('pooling="pooler" goes with encoder="pair" only')
        for name in ("margin", "layout"):
            if getattr(self, name) is not None and reads != "document":
                raise ValueError(f'{name} goes with encoder="document" only')
        for name in ("structure", "inside_paragraphs", "threshold"):
            if getattr(self, name) and self.decoding != "structured":
                raise ValueError(f'{name} goes with decoding="structured" only')
        if self.types and self.shuffle in ("rad", "ord+rad"):
            raise ValueError(f"types are read off the diagonal, which shuffle={self.shuffle!r} breaks up")
        return self


def _makes_modules(tower: Any) -> bool:
    return isinstance(tower, type) or not hasattr(tower, "forward")
