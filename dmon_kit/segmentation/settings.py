"""The settings of the recommended segmenter, and of the paper's taggers."""

from typing import Any, Literal

from dmon_kit.common.settings import BERT, BackboneSettings, Count, Rate, Share, short
from dmon_kit.training.trials import TrialSettings

Embedding = Literal["glove", "bert-input", "bert", "flair", "causal"]

# The settings that say where each embedding's weights come from.
SOURCES: dict[Embedding, tuple[str, ...]] = {
    "glove": ("glove", "glove_width"),
    "bert-input": ("backbone",),
    "bert": ("backbone",),
    "flair": ("glove", "glove_width", "flair_forward", "flair_backward"),
    "causal": ("backbone",),
}
# What stands in for the paper's embeddings where those cannot be had.
STAND_INS = {"bert-input": "glove", "causal": "flair"}


class SegmenterSettings(BackboneSettings):
    """Everything that determines a fine-tuned segmenter, but its corpus."""

    width: Count = 128  # of each direction of the Bi-LSTM above the encoder
    dropout: Share = 0.1


class TaggerSettings(TrialSettings):
    """Everything that determines one cell of the paper's Table 1, but its corpus."""

    architecture: str = "baseline"  # the system's name
    embedding: Embedding = "glove"
    width: Count = 128  # of each direction of a Bi-LSTM; this and the dropout are Ajjour et al.'s
    dropout: Share = 0.2  # before the first Bi-LSTM
    batch_size: Count = 64
    learning_rate: Rate = 1e-3

    backbone: str | None = None  # a name on the Hugging Face hub, or a folder
    glove: str | None = None  # a text file or a zip of them, or the name of one of Stanford's zips
    glove_width: Count | None = None  # which of a zip's several files to read
    flair_forward: str | None = None  # a name that Flair knows, or a file
    flair_backward: str | None = None


def embedding_name(embedding: str, backbone: Any) -> str:
    """Name an embedding by what it is: only the paper's own encoder is called BERT."""
    encoder = "BERT" if backbone == BERT else short(str(backbone))
    names = {"bert-input": f"{encoder} input vectors", "causal": f"{encoder} causal vectors"}
    return {"glove": "GloVe", "flair": "Flair", **names}.get(embedding, encoder)
