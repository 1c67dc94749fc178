"""The three sizes at which everything runs, and the settings of each system at each size."""

from dataclasses import dataclass, field
from typing import Any

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.settings import MINILM
from dmon_kit.dmon.settings import what_it_reads
from dmon_kit.segmentation.settings import SOURCES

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
# What dmon-plus has beyond its links-only recipe.
_WHOLE_ARGUMENT: Values = {"types": True, "structure": "auto"}
LINKS_ONLY: Values = dict.fromkeys(["types", "structure", "threshold"])
_SEGMENTER: Values = {"max_tokens": 512, "batch_size": 2, "learning_rate": 1e-3, "warmup": 0.06, "clip": 1.0}
# Plain Adam, as in Keras. The Bi-LSTMs are too small to gain from half precision.
_TAGGER: Values = {
    "backbone": BERT,
    "glove": "glove.6B.zip",
    "glove_width": 300,
    "flair_forward": "news-forward",
    "flair_backward": "news-backward",
    "weight_decay": 0.0,
    "clip": 1.0,
    "precision": "fp32",
}
_BY_EMBEDDING: dict[str, Values] = {
    "flair": {"glove_width": 100},
    "causal": {"backbone": "distilbert/distilgpt2"},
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
    plus: Values = field(default_factory=dict)  # for dmon-plus alone
    larger: dict[str, Values] = field(default_factory=dict)  # by corpus: its recipe with a larger backbone
    larger_with_types: dict[str, Values] = field(default_factory=dict)  # the same, for the whole argument

    earlier: dict[str, Values]  # by system: changes to its published settings
    earlier_search: dict[str, int] = field(default_factory=dict)  # the epochs of each trial of a rate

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
            recipes = self.recipes(corpus) if system == "dmon-plus" else {}
            if recipe not in recipes:
                raise InputError(
                    f"The {self.name} profile has no recipe {recipe!r} for {system} on {corpus}. There are "
                    "'links-only' for dmon-plus, and in the cpu profile 'larger' for it on "
                    f"{', '.join(CPU.larger)} and 'larger-with-types' on {', '.join(CPU.larger_with_types)}."
                )
            changes = recipes[recipe] | changes
        encoder = what_it_reads((self.common | RELATIVES[system] | changes)["encoder"])
        plus = _WHOLE_ARGUMENT | self.plus if system == "dmon-plus" else {}
        usual = self.common | self.by_encoder.get(encoder, {}) | plus | self.by_corpus.get(corpus, {})
        if changes.get("decoding") == "vote":  # a default gives way to a change that rules it out
            usual |= {"structure": None, "threshold": None}
        if "rad" in str(changes.get("shuffle")):
            usual |= {"types": None}
        return usual | RELATIVES[system] | changes

    def recipes(self, corpus: str) -> dict[str, Values]:
        """Return the other recipes of dmon-plus on a corpus, by name."""
        larger = {"larger": self.larger, "larger-with-types": self.larger_with_types}
        found = {name: by_corpus[corpus] for name, by_corpus in larger.items() if corpus in by_corpus}
        return found | {"links-only": LINKS_ONLY}

    def recipe_of(self, config: Values) -> str | None:
        """Return the recipe of dmon-plus that a run's settings are nearest to, or None for the default."""
        links_only = not any(map(config.get, LINKS_ONLY))
        recipes = self.recipes(config["corpus"])
        larger = [name for name, values in recipes.items() if values.get("backbone") == config["backbone"]]
        if larger:
            return larger[0] if links_only else larger[-1]
        return "links-only" if links_only else None

    def for_earlier(self, system: str, corpus: str, changes: Values) -> Values:
        return self.earlier[system] | changes

    def trials(self, system: str, values: Values) -> list[Values]:
        """Return the changes to `values` of each short run that tries a learning rate, if any does."""
        if epochs := self.earlier_search.get(system):
            usual = self.earlier[system]["learning_rate"]
            rates = [float(f"{usual * factor:.1g}") for factor in (0.3, 1, 3)]
        elif "architecture" in values and (epochs := self.search_epochs):
            # Attention over wide vectors needs smaller steps.
            rates = [3e-4, 1e-3, 3e-3] if system == "baseline+input" else [1e-3, 3e-3, 1e-2]
        else:
            return []
        return [{"seed": 0, "epochs": min(epochs, values["epochs"]), "learning_rate": rate} for rate in rates]

    def for_segmenter(self, system: str, corpus: str, changes: Values) -> Values:
        return _SEGMENTER | self.segmenter | changes

    def for_tagger(self, system: str, corpus: str, changes: Values) -> Values:
        """Other embeddings' sources stay out of a tagger's settings, and so out of its id."""
        embedding = changes.get("embedding") or self.embeddings[0]
        if embedding not in SOURCES:
            raise unknown("embedding", embedding, SOURCES)
        values = _TAGGER | self.tagger | _BY_EMBEDDING.get(embedding, {}) | changes
        unused = {
            name: None for names in SOURCES.values() for name in names if name not in SOURCES[embedding]
        }
        return values | unused | {"architecture": system, "embedding": embedding}

    def for_llm(self, system: str, corpus: str, changes: Values) -> Values:
        """None asks for the profile's model, prompt or number of documents."""
        values = {"documents": self.llm_documents.get(corpus, self.llm_documents.get(None))}
        return values | {name: value for name, value in changes.items() if value is not None}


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
_ROBERTA: Values = _TWELVE_LAYERS | {"backbone": ROBERTA}
_MPNET: Values = _TWELVE_LAYERS | {"backbone": "sentence-transformers/all-mpnet-base-v2"}

# What each trial of dmon-plus is a change to. It is spelt out, so that it stays when a profile changes.
TRIALS_START: Values = RELATIVES["dmon-plus"] | {
    **{"width": 128, "max_tokens": 512, "margin": 8, "frozen_layers": 3, "freeze_embeddings": True},
    **{"attention_dropout": False, "epochs": 5, "learning_rate": 5e-4, "backbone_learning_rate": 1.5e-4},
    **{"warmup": 0.06, "clip": 1.0},
}

_STATIC: Values = {"vectors": "bert-input", "backbone": MINILM}  # its input table stands in for GloVe
_SMALL: Values = {"backbone": MINILM, "attention_dropout": False, "warmup": 0.06, "clip": 1.0}
_SMALL |= {"frozen_layers": 3, "backbone_learning_rate": 1.5e-4}  # as dmon-plus
_EARLIER: dict[str, Values] = {
    "resarg": _STATIC | {"learning_rate": 5e-3, "epochs": 100, "patience": 25},
    "resattarg": _STATIC | {"learning_rate": 5e-3, "epochs": 100, "patience": 25},
    "tsp-plba": _STATIC | {"learning_rate": 1e-3, "epochs": 20, "batch_size": 4, "width": 128, "clip": 5.0},
    "bert-trans": _SMALL | {"learning_rate": 1e-3, "epochs": 10, "batch_size": 4, "width": 128},
    "ampere": _SMALL | {"learning_rate": 3e-4, "epochs": 3, "segment_vector": "mean"},
    "transformed": _SMALL | {"learning_rate": 1e-4, "epochs": 3, "layers": 1},
}
_GLOVE: Values = {"glove": "glove.840B.300d.zip"}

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
    earlier={
        name: values | {"epochs": 3} | ({"frozen_layers": 5} if "frozen_layers" in values else {})
        for name, values in _EARLIER.items()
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
    by_corpus={"scidtb": {"threshold": None}},  # its trees need none
    plus={"threshold": 0.2},  # a dev split is too small to choose one: see the trials on folds
    larger={
        "abstrct": LINKS_ONLY | _MPNET,
        "cdcp": LINKS_ONLY | _ROBERTA,
        "scidtb": LINKS_ONLY | _MPNET,  # chosen on AbstRCT, the other corpus of scientific abstracts
    },
    larger_with_types={"cdcp": _ROBERTA, "essays": _ROBERTA},
    earlier=_EARLIER,
    earlier_search={
        "resarg": 20,
        "resattarg": 20,
        "tsp-plba": 6,
        "bert-trans": 3,
        "ampere": 2,  # it finds almost no link in its first
        "transformed": 1,
    },
    segmentation_corpus="essays",
    segmenter={"backbone": ROBERTA, "frozen_layers": 6, "attention_dropout": False}
    | {"backbone_learning_rate": 6e-5, "epochs": 4},
    # An epoch costs a CPU the same at any batch size, and the paper's 64 makes only five steps of it.
    tagger={"batch_size": 2, "epochs": 6},
    embeddings=("bert-input", "bert", "causal"),
    search_epochs=2,
    one_seed=(("baseline+input", "flair"),),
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
    earlier={name: _GLOVE if "vectors" in values else {} for name, values in _EARLIER.items()},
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
