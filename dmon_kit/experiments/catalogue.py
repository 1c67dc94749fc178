"""The kit's systems by name: how each is built, and which settings it takes."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_args

from dmon_kit.baselines import floors
from dmon_kit.baselines import settings as earlier
from dmon_kit.baselines.bag_of_words import BagOfWords
from dmon_kit.baselines.llm.likelihoods import WeighingModel
from dmon_kit.baselines.llm.settings import LLMSettings
from dmon_kit.baselines.llm.system import LanguageModel
from dmon_kit.baselines.system import EarlierSystem
from dmon_kit.common.errors import unknown
from dmon_kit.common.settings import Settings
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.dmon.system import RelationSystem
from dmon_kit.experiments.chain import Chain, ChainSettings
from dmon_kit.experiments.ensembles import Averaged, EnsembleSettings, Voted
from dmon_kit.experiments.profiles import Profile, Values
from dmon_kit.experiments.records import Task
from dmon_kit.experiments.runs import Run
from dmon_kit.segmentation.settings import SOURCES, Architecture, SegmenterSettings, TaggerSettings
from dmon_kit.segmentation.systems import SegmenterSystem, SentenceSystem, TaggerSystem
from dmon_kit.training.system import System

ARCHITECTURES: tuple[str, ...] = get_args(Architecture)
CHAINED = {"segmenter": "segmenter", "linker": "dmon-plus"}


def _build(kind: Any, run: Run, labels: list[str], /, **more: Any) -> System:
    return kind(more.pop("settings", run.settings), labels, run.device, run.checkpoint, **more)


def _build_relations(run: Run, labels: list[str]) -> System:
    from dmon_kit.baselines.encoders import ENCODERS

    return _build(RelationSystem, run, labels, encoders=ENCODERS)


def _build_tagger(run: Run, labels: list[str]) -> System:
    cache = _cache_of(run, run.config["embedding"])
    return _build(TaggerSystem, run, labels, settings=_at_the_best_rate(run), cache=cache)


def _build_earlier(kind: str, run: Run, labels: list[str]) -> System:
    embeddings = [run.config["vectors"], "bert"] if "vectors" in run.config else []
    caches = {embedding: _cache_of(run, embedding) for embedding in embeddings}
    return _build(EarlierSystem, run, labels, settings=_at_the_best_rate(run), kind=kind, caches=caches)


def _at_the_best_rate(run: Run) -> Settings:
    """Take the rate of the trial with the best dev score, and among equal ones the lowest dev loss."""

    def merit(trial: Run) -> tuple[float, float]:
        return max((point["dev_macro_f1"], -point["dev_loss"]) for point in trial.record.curve)

    rate = max(run.needs, key=merit, default=run).config["learning_rate"]
    return run.settings.model_copy(update={"learning_rate": rate})


def _cache_of(run: Run, embedding: Any) -> Path:
    """Return the folder of word vectors that all runs on this embedding share."""
    sources = [TaggerSettings.revision, *(run.config[name] for name in SOURCES[embedding])]
    name = f"{embedding}-{hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:12]}"
    return run.folder / "work/embeddings" / name


def _build_llm(run: Run, labels: list[str]) -> System:
    """Each corpus has a file of replies, so that runs side by side seldom share one."""
    cache = run.folder / "work" / f"replies-{run.data.fingerprint}.sqlite"
    kind = WeighingModel if run.config["likelihoods"] else LanguageModel
    return _build(kind, run, labels, cache=cache, name=run.config["model"])


def _build_chain(run: Run, labels: list[str]) -> System:
    return _build(Chain, run, labels, **dict(zip(CHAINED, run.needs, strict=True)))


def _build_ensemble(kind: Any, run: Run, labels: list[str]) -> System:
    return _build(kind, run, labels, members=run.needs)


@dataclass(frozen=True)
class Named:
    """A system that the kit has a name for."""

    title: str  # in a table
    task: Task
    build: Callable[[Run, list[str]], System]
    settings: type[Settings] = Settings
    recipe: Callable[[Profile, str, str, Values], Values] = lambda profile, system, corpus, changes: changes
    seeded: bool = True  # False where one run is enough: no training draws from the seed, or many do
    member: str | None = None  # of an ensemble: the system whose seeds it joins


def _earlier(title: str, kind: str, settings: type[Settings]) -> Named:
    return Named(title, "relations", partial(_build_earlier, kind), settings, Profile.for_earlier)


def _ensemble(title: str, kind: Any, member: str, size: int) -> Named:
    def recipe(profile: Profile, system: str, corpus: str, changes: Values) -> Values:
        return {"members": size} | changes

    build = partial(_build_ensemble, kind)
    return Named(title, "relations", build, EnsembleSettings, recipe, seeded=False, member=member)


_relative = partial(
    Named, task="relations", build=_build_relations, settings=RelationSettings, recipe=Profile.for_relations
)
SYSTEMS: dict[str, Named] = {
    "dmon": _relative("DMON ({encoder} encoder)"),
    "dmon-plus": _relative("dmon-plus"),
    "pair-classifier": _relative("Pair classifier ({encoder} encoder)"),
    "context-classifier": _relative("Context-window classifier"),
    "biaffine": _relative("Biaffine scorer"),
    "dmon-plus-ensemble": _ensemble("dmon-plus-ensemble ({members} members)", Averaged, "dmon-plus", 3),
    "resarg": _earlier("RESARG", "resarg:ResArg", earlier.ResArgSettings),
    "resattarg": _earlier("RESATTARG", "resarg:ResAttArg", earlier.ResArgSettings),
    "resattarg-ensemble": _ensemble("RESATTARG ensemble ({members} members)", Voted, "resattarg", 10),
    "bert-trans": _earlier("BERT-Trans", "bert_trans:BertTrans", earlier.BertTransSettings),
    "tsp-plba": _earlier("TSP-PLBA", "tsp_plba:TspPlba", earlier.TspPlbaSettings),
    "ampere": _earlier("AMPERE++", "ampere:Ampere", earlier.AmpereSettings),
    "transformed": _earlier("TransforMED", "transformed:TransforMed", earlier.TransforMedSettings),
    "always-none": Named("Always none", "relations", partial(_build, floors.AlwaysNone), seeded=False),
    "position-only": Named("Position only", "relations", partial(_build, floors.PositionOnly), seeded=False),
    "bag-of-words": Named("Bag of words", "relations", partial(_build, BagOfWords), seeded=False),
    "llm": Named("{model}", "relations", _build_llm, LLMSettings, Profile.for_llm, seeded=False),
    "segmenter": Named(
        "Recommended segmenter",
        "segmentation",
        partial(_build, SegmenterSystem),
        SegmenterSettings,
        Profile.for_segmenter,
    ),
    **{
        name: Named(
            f"{name}, {{embedding}}", "segmentation", _build_tagger, TaggerSettings, Profile.for_tagger
        )
        for name in ARCHITECTURES
    },
    "all-inside": Named('Every word "I"', "segmentation", partial(_build, floors.AllInside), seeded=False),
    "most-frequent-tag": Named(
        "Most frequent tag", "segmentation", partial(_build, floors.MostFrequentTag), seeded=False
    ),
    "sentences": Named("Sentences", "segmentation", partial(_build, SentenceSystem), seeded=False),
    "chain": Named("Recommended segmenter, then dmon-plus", "segmentation", _build_chain, ChainSettings),
}


def find_system(name: str) -> Named:
    if name not in SYSTEMS:
        raise unknown("system", name, SYSTEMS)
    return SYSTEMS[name]


def settings_of(system: str) -> list[str]:
    """Return the names of the settings that a named system takes."""
    named = find_system(system)
    parts = CHAINED.values() if system == "chain" else filter(None, [named.member])
    names = [*(name for part in parts for name in settings_of(part)), *named.settings.model_fields]
    names += ["recipe"] * (system == "dmon-plus")
    return [name for name in dict.fromkeys(names) if name != "architecture"]
