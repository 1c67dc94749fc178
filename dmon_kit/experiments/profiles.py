"""The three sizes at which everything runs, and the settings of each system at each size."""

from dataclasses import dataclass, field
from typing import Any

from dmon_kit.errors import InputError, unknown
from dmon_kit.relations.settings import what_it_reads
from dmon_kit.segmentation.settings import SOURCES
from dmon_kit.settings import MINILM

Values = dict[str, Any]

BERT = "google-bert/bert-base-uncased"
ROBERTA = "FacebookAI/roberta-base"

# What makes each relative of DMON itself, at any size.
RELATIVES: dict[str, Values] = {
    "dmon": {},
    "dmon-plus": {"encoder": "document", "position": "offset", "decoding": "structured", "window": None},
    "pair-classifier": {"towers": "none"},
    "context-classifier": {"encoder": "context", "towers": "none", "window": None},
    "biaffine": {"encoder": "biaffine", "towers": "none", "window": None},
}
_SEGMENTER: Values = {"max_tokens": 512, "batch_size": 2, "learning_rate": 1e-3, "warmup": 0.06, "clip": 1.0}
# Plain Adam, as in Keras. The Bi-LSTMs are too small to gain from half precision.
_TAGGER: Values = {
    "backbone": BERT,
    "glove": "glove.6B.zip",
    "flair_forward": "news-forward",
    "flair_backward": "news-backward",
    "weight_decay": 0.0,
    "clip": 1.0,
    "precision": "fp32",
}


@dataclass(frozen=True, kw_only=True)
class Profile:
    """Each method returns a system's settings on a corpus, with `changes` in place of the profile's own."""

    name: str
    summary: str  # how it differs from the paper's set-up, for the top of the report
    seeds: int

    corpora: tuple[str, ...]
    common: Values  # over the paper's settings, which are the defaults of RelationSettings
    by_encoder: dict[str, Values] = field(default_factory=dict)
    by_corpus: dict[str, Values] = field(default_factory=dict)
    larger: dict[str, Values] = field(default_factory=dict)  # by corpus: dmon-plus's slower, better recipe

    segmentation_corpus: str
    segmenter: Values
    tagger: Values
    embeddings: tuple[str, ...]  # those that the taggers are trained on
    search_epochs: int | None = None  # of each trial of a learning rate; None keeps the rate in `tagger`
    one_seed: tuple[tuple[str, str], ...] = ()  # the taggers and embeddings that take too long for more

    language_model: str
    llm_documents: dict[str | None, int] = field(default_factory=dict)  # by corpus; None stands for any

    def for_relations(self, system: str, corpus: str, changes: Values) -> Values:
        """Choosing an encoder brings its recipe along."""
        changes = dict(changes)
        if recipe := changes.pop("recipe", None):
            if (system, recipe) != ("dmon-plus", "larger") or corpus not in self.larger:
                raise InputError(
                    f"The {self.name} profile has no recipe {recipe!r} for {system} on {corpus}. "
                    f"There is only 'larger', for dmon-plus in the cpu profile on {', '.join(CPU.larger)}."
                )
            changes = self.larger[corpus] | changes
        encoder = what_it_reads((self.common | RELATIVES[system] | changes)["encoder"])
        usual = self.common | self.by_encoder.get(encoder, {}) | self.by_corpus.get(corpus, {})
        return usual | RELATIVES[system] | changes

    def for_segmenter(self, system: str, corpus: str, changes: Values) -> Values:
        return _SEGMENTER | self.segmenter | changes

    def for_tagger(self, system: str, corpus: str, changes: Values) -> Values:
        """Other embeddings' sources stay out of a tagger's settings, and so out of its id."""
        embedding = changes.get("embedding") or self.embeddings[0]
        if embedding not in SOURCES:
            raise unknown("embedding", embedding, SOURCES)
        values = _TAGGER | {"glove_width": 100 if embedding == "flair" else 300} | self.tagger | changes
        unused = {
            name: None for names in SOURCES.values() for name in names if name not in SOURCES[embedding]
        }
        return values | unused | {"architecture": system, "embedding": embedding}

    def for_llm(self, system: str, corpus: str, changes: Values) -> Values:
        """None asks for the profile's model, prompt or number of documents."""
        values = {"documents": self.llm_documents.get(corpus, self.llm_documents.get(None))}
        return values | {name: value for name, value in changes.items() if value is not None}


def learning_rates(architecture: str) -> tuple[float, ...]:
    """Return the rates that a tagger tries. Attention over wide vectors needs smaller steps."""
    return (3e-4, 1e-3, 3e-3) if architecture == "baseline+input" else (1e-3, 3e-3, 1e-2)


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
# The starting point of the trials on dev, and the one change that they kept.
_TRIED: Values = {"margin": 8, "frozen_layers": 3, "backbone_learning_rate": 1.5e-4, "layout": True}
_TWELVE_LAYERS: Values = {"frozen_layers": 6, "backbone_learning_rate": 5e-5}
_MPNET: Values = _TWELVE_LAYERS | {"backbone": "sentence-transformers/all-mpnet-base-v2"}

# What each trial of dmon-plus is a change to. It is spelt out, so that it stays when a profile changes.
TRIALS_START: Values = RELATIVES["dmon-plus"] | {
    **{"width": 128, "max_tokens": 512, "margin": 8, "frozen_layers": 3, "freeze_embeddings": True},
    **{"attention_dropout": False, "epochs": 5, "learning_rate": 5e-4, "backbone_learning_rate": 1.5e-4},
    **{"warmup": 0.06, "clip": 1.0},
}

DEMO = Profile(
    name="demo",
    summary="It trains for a few epochs on the small, model-labelled sample corpus, to show the machinery. "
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
    segmentation_corpus="sample",
    segmenter={"backbone": MINILM, "frozen_layers": 5, "backbone_learning_rate": 2e-4}
    | {"learning_rate": 5e-3, "width": 32, "epochs": 4},
    tagger={"backbone": MINILM, "width": 16, "batch_size": 2, "learning_rate": 2e-2, "epochs": 2},
    embeddings=("bert-input",),
    language_model="google/flan-t5-small",
    llm_documents={None: 3},
)
CPU = Profile(
    name="cpu",
    summary="It uses the real corpora, but three seeds in place of five. DMON has MiniLM-L6 in place of "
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
        "cdcp": _TWELVE_LAYERS | {"backbone": ROBERTA},
        "scidtb": _MPNET,  # chosen on AbstRCT, the other corpus of scientific abstracts
    },
    segmentation_corpus="essays",
    segmenter={"backbone": ROBERTA, "frozen_layers": 6, "attention_dropout": False}
    | {"backbone_learning_rate": 6e-5, "epochs": 4},
    # An epoch costs a CPU the same at any batch size, and the paper's 64 makes only five steps of it.
    tagger={"batch_size": 2, "epochs": 6},
    embeddings=("bert-input", "bert"),
    search_epochs=2,
    one_seed=(("baseline+input", "bert"), ("baseline+input", "flair")),
    language_model="HuggingFaceTB/SmolLM2-135M-Instruct",
    llm_documents={"scidtb": 30},  # all would take over an hour
)
PAPER = Profile(
    name="paper",
    summary="It follows the paper's settings. It still differs in reading every gold link, ordering units "
    "as the text does, and choosing the epoch on dev.",
    corpora=("abstrct", "cdcp", "scidtb"),
    seeds=5,
    common={"backbone": "michiyasunaga/LinkBERT-base", "encoder": "pair"},
    by_encoder={
        "document": _LONG | {"width": 128, "learning_rate": 5e-4, "backbone_learning_rate": 2e-5},
        "context": _LONG,
    },
    by_corpus={"abstrct": {"backbone": "michiyasunaga/BioLinkBERT-base"}},
    segmentation_corpus="essays",
    segmenter={"backbone": ROBERTA, "backbone_learning_rate": 3e-5, "epochs": 10},
    tagger={"epochs": 100, "patience": 20},
    embeddings=("glove", "bert", "flair"),
    search_epochs=100,
    language_model="Qwen/Qwen2.5-7B-Instruct",
)
PROFILES = {profile.name: profile for profile in (DEMO, CPU, PAPER)}


def get_profile(name: str) -> Profile:
    if name not in PROFILES:
        raise unknown("profile", name, PROFILES)
    return PROFILES[name]
