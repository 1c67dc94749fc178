"""The three sizes at which everything runs, and the settings of each system at each size."""

from dataclasses import dataclass, field
from typing import Any

from dmon_kit.errors import unknown
from dmon_kit.relations.settings import RelationSettings
from dmon_kit.settings import MINILM

Values = dict[str, Any]

# What makes each system itself, at any size.
SYSTEMS: dict[str, Values] = {
    "dmon": {},
    "dmon-plus": {"encoder": "document", "position": "offset", "decoding": "structured", "window": None},
    "pair-classifier": {"towers": "none"},
    "context-classifier": {"encoder": "context", "towers": "none", "window": None},
    "biaffine": {"encoder": "biaffine", "towers": "none", "window": None},
}


@dataclass(frozen=True)
class Profile:
    name: str
    summary: str  # how it differs from the paper's set-up, for the top of the report
    corpora: tuple[str, ...]
    seeds: int
    common: Values  # over the paper's settings, which are the defaults of RelationSettings
    by_encoder: dict[str, Values] = field(default_factory=dict)
    by_corpus: dict[str, Values] = field(default_factory=dict)
    larger: dict[str, Values] = field(default_factory=dict)  # by corpus: dmon-plus's slower, better recipe

    def settings(self, system: str, corpus: str, **changes: Any) -> RelationSettings:
        """Return the settings of `system` on `corpus`. Choosing an encoder brings its recipe along."""
        if system not in SYSTEMS:
            raise unknown("system", system, SYSTEMS)
        encoder = (self.common | SYSTEMS[system] | changes)["encoder"]
        recipe = self.common | self.by_encoder.get(encoder, {}) | self.by_corpus.get(corpus, {})
        return RelationSettings.checked(**recipe | SYSTEMS[system] | changes)


_CHEAP: Values = {
    "backbone": MINILM,
    "encoder": "unit",
    "frozen_layers": 4,
    "freeze_embeddings": True,
    "attention_dropout": False,
    "width": 64,
    "backbone_learning_rate": 2e-4,
    "learning_rate": 1e-3,
    "warmup": 0.06,
    "clip": 1.0,
    "epochs": 5,
}
_FINE_TUNED: Values = {
    "frozen_layers": 0,
    "width": 128,
    "backbone_learning_rate": 8e-5,
    "learning_rate": 5e-4,
}
_LONG: Values = {"max_tokens": 512}
# The starting point of the trials in search.py, and the one change that they kept.
_TRIED: Values = {"margin": 8, "frozen_layers": 3, "backbone_learning_rate": 1.5e-4, "layout": True}
_TWELVE_LAYERS: Values = {"frozen_layers": 6, "backbone_learning_rate": 5e-5}
_MPNET: Values = _TWELVE_LAYERS | {"backbone": "sentence-transformers/all-mpnet-base-v2"}

DEMO = Profile(
    "demo",
    "It trains for a few epochs on the small, model-labelled sample corpus, to show the machinery. "
    "None of its scores is a result.",
    corpora=("sample",),
    seeds=1,
    common=_CHEAP | {"frozen_layers": 5, "width": 32, "epochs": 3},
    by_encoder={
        # With fewer layers to train, the pair encoder memorises the sample and never leaves the floor on dev.
        "pair": {
            "frozen_layers": 3,
            "width": 64,
            "window": 6,
            "backbone_learning_rate": 4e-4,
            "learning_rate": 2e-3,
        },
        "document": _LONG | {"epochs": 6},
        "context": _LONG,
    },
)
CPU = Profile(
    "cpu",
    "It uses the real corpora, but three seeds in place of five. DMON has MiniLM-L6 in place of "
    "(Bio)LinkBERT and, unless a row says otherwise, the unit encoder in place of the pair encoder, with "
    "four of its six layers frozen and towers of width 64. A verdict shows whether a claim carries over to "
    "this small model, not whether the paper's own runs were right.",
    corpora=("abstrct", "cdcp", "scidtb"),
    seeds=3,
    common=_CHEAP,
    by_encoder={
        "pair": _FINE_TUNED | {"epochs": 3},
        "document": _FINE_TUNED | _LONG | _TRIED,
        "context": _LONG,
    },
    larger={
        "abstrct": _MPNET,
        "cdcp": _TWELVE_LAYERS | {"backbone": "FacebookAI/roberta-base"},
        "scidtb": _MPNET,  # chosen on AbstRCT, the other corpus of scientific abstracts
    },
)
PAPER = Profile(
    "paper",
    "It follows the paper's settings. It still differs in reading every gold link, ordering units as the "
    "text does, and choosing the epoch on dev.",
    corpora=("abstrct", "cdcp", "scidtb"),
    seeds=5,
    common={"backbone": "michiyasunaga/LinkBERT-base", "encoder": "pair"},
    by_encoder={
        "document": _LONG | {"width": 128, "learning_rate": 5e-4, "backbone_learning_rate": 2e-5},
        "context": _LONG,
    },
    by_corpus={"abstrct": {"backbone": "michiyasunaga/BioLinkBERT-base"}},
)
PROFILES = {profile.name: profile for profile in (DEMO, CPU, PAPER)}


def get_profile(name: str) -> Profile:
    if name not in PROFILES:
        raise unknown("profile", name, PROFILES)
    return PROFILES[name]
