"""The settings of a relation model. The defaults are the paper's."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dmon_kit.settings import BackboneSettings, Count

Shuffle = Literal["ord", "rad", "ord+rad"]


class RelationSettings(BackboneSettings):
    """Everything that determines a relation model, but its corpus."""

    encoder: Literal["pair", "unit", "document", "context", "biaffine"] = "pair"
    pooling: Literal["mean", "pooler"] = "mean"  # the paper says mean; its code takes the pooler's output
    width: Count | None = None  # of a cell and the towers; None keeps the backbone's
    position: Literal["offset", "absolute"] | None = None  # tell each cell i - j, or also i, j and n
    towers: Literal["both", "head", "tail", "none"] = "both"
    kernels: tuple[Count, Count, Count, Count, Count] = (7, 5, 5, 3, 1)  # for Eq. 1-5, in that order
    window: Count | None = 13  # m, the side of a training crop; None trains on whole documents
    shuffle: Shuffle | None = None
    decoding: Literal["vote", "structured"] = "vote"  # structured: a tree, or no cycles and a threshold

    # For the document encoder alone:
    margin: Annotated[int, Field(ge=0)] | None = None  # tokens read on each side of a unit; None: all
    layout: bool | None = None  # tell each cell how many sentences and paragraphs apart its units stand

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(size % 2 == 0 for size in self.kernels):
            raise ValueError("kernels must be odd, so that each is centred on its cell")
        if self.pooling == "pooler" and self.encoder != "pair":
            raise ValueError('pooling="pooler" goes with encoder="pair" only')
        for name in ("margin", "layout"):
            if getattr(self, name) is not None and self.encoder != "document":
                raise ValueError(f'{name} goes with encoder="document" only')
        return self
