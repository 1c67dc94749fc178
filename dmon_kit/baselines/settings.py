"""The settings of the earlier systems in DMON's Tables 1 to 3. The defaults are the published ones."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dmon_kit.common.settings import BackboneSettings, Count, Rate, Share, TrainingSettings

Decay = Annotated[float, Field(ge=0)]


class WordVectorSettings(TrainingSettings):
    """The settings of a system that reads frozen word vectors."""

    vectors: Literal["glove", "bert-input"] = "glove"  # the second is the input table of `backbone`
    backbone: str | None = None
    glove: str | None = None  # a text file or a zip of them, or the name of one of Stanford's zips
    glove_width: Count | None = None
    weight_decay: Decay = 0.0
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "fp32"  # these LSTMs are too small to gain from less

    @model_validator(mode="after")
    def _has_its_source(self) -> Self:
        if getattr(self, source := "glove" if self.vectors == "glove" else "backbone") is None:
            raise ValueError(f"vectors={self.vectors!r} needs the setting {source!r}")
        return self


class ResArgSettings(WordVectorSettings):
    epochs: Count = 1000
    patience: Count | None = 100
    batch_size: Count = 8  # documents, which hold about the published 500 pairs
    learning_rate: Rate = 5e-3


class TspPlbaSettings(WordVectorSettings):
    """These are a third party's reading of the paper, whose own code is not public."""

    backbone: str = "google-bert/bert-base-uncased"  # its frozen layers stand in for ELMo's
    width: Annotated[int, Field(ge=4)] = 400  # of the Bi-LSTM over the words; the other widths follow it
    epochs: Count = 50
    batch_size: Count = 16
    learning_rate: Rate = 1.2e-3
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None  # of a link's chance; None: one half


class BertTransSettings(BackboneSettings):
    backbone: str = "google-bert/bert-base-uncased"
    max_tokens: Annotated[int, Field(ge=8)] = 512
    width: Count = 256  # of the parser's LSTMs and embeddings
    epochs: Count = 50
    patience: Count | None = 10
    batch_size: Count = 16
    learning_rate: Rate = 1e-3
    backbone_learning_rate: Rate | None = 1e-5
    warmup: Share = 0.05
    weight_decay: Decay = 1e-5


class AmpereSettings(BackboneSettings):
    backbone: str = "FacebookAI/roberta-base"
    max_tokens: Annotated[int, Field(ge=8)] = 502  # 480 of text, 21 markers and the closing one
    reach: Count = 20  # segments read on each side of a target
    segment_vector: Literal["marker", "mean"] = "marker"  # MiniLM gives all markers of a text the same state
    epochs: Count = 5
    batch_size: Count = 16  # sequences
    learning_rate: Rate = 1e-5
    warmup: Share = 0.3  # about the published 500 steps
    weight_decay: Decay = 0.0


class TransforMedSettings(BackboneSettings):
    backbone: str = "allenai/scibert_scivocab_uncased"
    pico: str | None = None  # annotated copies of the texts, whose units are the PICO spans
    layers: Count = 4  # of the added encoder, and again of the decoder
    epochs: Count = 3
    batch_size: Count = 32  # pairs
    weight_decay: Decay = 0.0
    clip: Rate | None = 1.0
