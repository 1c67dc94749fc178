"""The settings of the recommended segmenter and of the paper's taggers, at each of the three sizes."""

from dataclasses import dataclass
from typing import Any

from dmon_kit.experiments.profiles import Values, get_profile
from dmon_kit.segmentation.settings import SOURCES, Architecture, Embedding, SegmenterSettings, TaggerSettings
from dmon_kit.settings import MINILM

SEGMENTER = "segmenter"  # the recommended one's name as a system
BERT = "google-bert/bert-base-uncased"
ROBERTA = "FacebookAI/roberta-base"

_FINE_TUNING: Values = {
    "max_tokens": 512,
    "batch_size": 2,
    "learning_rate": 1e-3,
    "warmup": 0.06,
    "clip": 1.0,
}
# Plain Adam, as in Keras. The Bi-LSTMs are too small to gain from half precision.
_TAGGING: Values = {
    "backbone": BERT,
    "glove": "glove.6B.zip",
    "flair_forward": "news-forward",
    "flair_backward": "news-backward",
    "weight_decay": 0.0,
    "clip": 1.0,
    "precision": "fp32",
}


@dataclass(frozen=True)
class SegmentationProfile:
    corpus: str
    segmenter: Values
    tagger: Values
    embeddings: tuple[Embedding, ...]  # those that are trained; the others are shown where they have records
    search_epochs: int | None  # of each trial of a learning rate; None keeps the rate in `tagger`
    one_seed: tuple[tuple[Architecture, Embedding], ...] = ()  # the cells that take too long for more

    def segmenter_settings(self, **changes: Any) -> SegmenterSettings:
        return SegmenterSettings.checked(**_FINE_TUNING | self.segmenter | changes)

    def tagger_settings(
        self, architecture: Architecture, embedding: Embedding, **changes: Any
    ) -> TaggerSettings:
        """Return one cell's settings. Other embeddings' sources stay out of them, and so out of its id."""
        values = _TAGGING | {"glove_width": 100 if embedding == "flair" else 300} | self.tagger | changes
        unused = {
            name: None for names in SOURCES.values() for name in names if name not in SOURCES[embedding]
        }
        return TaggerSettings.checked(
            **values | unused | {"architecture": architecture, "embedding": embedding}
        )


def learning_rates(architecture: Architecture) -> tuple[float, ...]:
    """Return the three rates to try. Multi-head attention over wide vectors needs smaller steps."""
    return (3e-4, 1e-3, 3e-3) if architecture == "baseline+input" else (1e-3, 3e-3, 1e-2)


_PROFILES = {
    "demo": SegmentationProfile(
        "sample",
        segmenter={"backbone": MINILM, "frozen_layers": 5, "backbone_learning_rate": 2e-4}
        | {"learning_rate": 5e-3, "width": 32, "epochs": 4},
        tagger={"backbone": MINILM, "width": 16, "batch_size": 2, "learning_rate": 2e-2, "epochs": 2},
        embeddings=("bert-input",),
        search_epochs=None,
    ),
    "cpu": SegmentationProfile(
        "essays",
        segmenter={"backbone": ROBERTA, "frozen_layers": 6, "attention_dropout": False}
        | {"backbone_learning_rate": 6e-5, "epochs": 4},
        # An epoch costs a CPU the same at any batch size, and the paper's 64 makes only five steps of it.
        tagger={"batch_size": 2, "epochs": 6},
        embeddings=("bert-input", "bert"),
        search_epochs=2,
        one_seed=(("baseline+input", "bert"), ("baseline+input", "flair")),
    ),
    "paper": SegmentationProfile(
        "essays",
        segmenter={"backbone": ROBERTA, "backbone_learning_rate": 3e-5, "epochs": 10},
        tagger={"epochs": 100, "patience": 20},
        embeddings=("glove", "bert", "flair"),
        search_epochs=100,
    ),
}


def segmentation_profile(name: str) -> SegmentationProfile:
    return _PROFILES[get_profile(name).name]
