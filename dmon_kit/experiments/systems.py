"""The kit's systems by name, and how a name or a user's object becomes a run."""

import hashlib
import inspect
import json
import os
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import model_validator

from dmon_kit.baselines import floors
from dmon_kit.baselines.bag_of_words import BagOfWords
from dmon_kit.corpora import NAMES, describe, load_corpus
from dmon_kit.document import Corpus
from dmon_kit.errors import InputError, unknown
from dmon_kit.experiments.chain import Chain
from dmon_kit.experiments.profiles import Profile, Values, get_profile, learning_rates
from dmon_kit.experiments.records import Task
from dmon_kit.experiments.runs import Run
from dmon_kit.experiments.workers import ask_services
from dmon_kit.files import find_path
from dmon_kit.llm.settings import TEMPLATES, LLMSettings, Service, server_of
from dmon_kit.llm.system import LanguageModel
from dmon_kit.own_code import OwnCode
from dmon_kit.ready import SHIPPED, is_shipped
from dmon_kit.relations.settings import RelationSettings
from dmon_kit.relations.system import RelationSystem
from dmon_kit.segmentation.settings import SOURCES, Architecture, SegmenterSettings, TaggerSettings
from dmon_kit.segmentation.systems import SegmenterSystem, SentenceSystem, TaggerSystem
from dmon_kit.settings import Count, Parameters, Settings, Whole
from dmon_kit.system import System

ARCHITECTURES: tuple[str, ...] = get_args(Architecture)
CHAINED = {"segmenter": "segmenter", "linker": "dmon-plus"}
_FILES = ("backbone", "glove", "flair_forward", "flair_backward", "template")  # settings that may be paths
_LAYERS: tuple[str, ...] = (
    "backbone",
    "backbone_revision",
    "encoder",
    "pooling",
    "width",
    "position",
    "towers",
    "kernels",
)
_LAYERS += ("frozen_layers", "types", "layout", "margin")


def _build(kind: Any, run: Run, labels: list[str], **more: Any) -> System:
    return kind(more.pop("settings", run.settings), labels, run.device, run.checkpoint, **more)


def _build_relations(run: Run, labels: list[str]) -> System:
    from dmon_kit.baselines.encoders import ENCODERS

    return _build(RelationSystem, run, labels, encoders=ENCODERS)


def _build_tagger(run: Run, labels: list[str]) -> System:
    """It takes the rate of the trial with the best dev score, and among equal ones the lowest dev loss."""

    def merit(trial: Run) -> tuple[float, float]:
        return max((point["dev_macro_f1"], -point["dev_loss"]) for point in trial.record.curve)

    rate = max(run.needs, key=merit, default=run).config["learning_rate"]
    embedding = run.config["embedding"]
    sources = [run.settings.revision, *(run.config[name] for name in SOURCES[embedding])]
    cache = f"{embedding}-{hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:12]}"
    settings = run.settings.model_copy(update={"learning_rate": rate})
    return _build(TaggerSystem, run, labels, settings=settings, cache=run.folder / "work/embeddings" / cache)


def _build_llm(run: Run, labels: list[str]) -> System:
    """Each corpus has a file of replies, so that runs side by side seldom share one."""
    cache = run.folder / "work" / f"replies-{run.data.fingerprint}.sqlite"
    return _build(LanguageModel, run, labels, cache=cache, name=run.config["model"])


def _build_chain(run: Run, labels: list[str]) -> System:
    return _build(Chain, run, labels, **dict(zip(CHAINED, run.needs, strict=True)))


@dataclass(frozen=True)
class Named:
    """A system that the kit has a name for."""

    title: str  # in a table
    task: Task
    build: Callable[[Run, list[str]], System]
    settings: type[Settings] = Settings
    recipe: Callable[[Profile, str, str, Values], Values] = lambda profile, system, corpus, changes: changes
    seeded: bool = True  # False where no training draws from the seed, so that one run is enough


_relative = partial(
    Named, task="relations", build=_build_relations, settings=RelationSettings, recipe=Profile.for_relations
)
SYSTEMS: dict[str, Named] = {
    "dmon": _relative("DMON ({encoder} encoder)"),
    "dmon-plus": _relative("dmon-plus"),
    "pair-classifier": _relative("Pair classifier ({encoder} encoder)"),
    "context-classifier": _relative("Context-window classifier"),
    "biaffine": _relative("Biaffine scorer"),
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
    "chain": Named("Recommended segmenter, then dmon-plus", "segmentation", _build_chain),
}


class Scope(Parameters):
    """Which documents of its corpus a run uses. Every system takes these beside its own settings."""

    protocol: str = "paper"
    limit: Count | None = None
    search: bool = False
    folds: Count | None = None
    fold: Whole | None = None

    @model_validator(mode="after")
    def _one_of_the_folds(self) -> Self:
        if (self.folds, self.fold) != (None, None) and (
            self.folds == 1 or self.fold not in range(self.folds or 0)
        ):
            raise ValueError(
                "One run takes folds=2 or more, and a fold below that. Study(folds=k) runs them all"
            )
        return self


def train(
    corpus: str | Path | Corpus,
    profile: str = "cpu",
    seed: int = 0,
    *,
    system: Any = "dmon-plus",
    protocol: str = "paper",
    limit: int | None = None,
    search: bool = False,
    results: str | Path | None = None,
    device: str | None = None,
    **settings: Any,
) -> Run:
    """Train `system` on a named corpus, a path or a `Corpus`, with `settings` in place of the profile's.

    `system` is one of the kit's names, or any object with `fit` and `predict`. A finished run comes from
    its record, and a stopped one resumes from its last epoch. With `search`, only dev is scored. `limit`
    keeps that many documents of each split, to try things out.
    """
    scope = {"protocol": protocol, "limit": limit, "search": search}
    run = make_run(corpus, profile, system, results=results, device=device, seed=seed, **scope, **settings)
    run.keep_model = True
    return run if ask_services([run]) else run.finish()


def make_run(
    corpus: str | Path | Corpus,
    profile: str,
    system: Any,
    *,
    results: str | Path | None = None,
    device: str | None = None,
    **changes: Any,
) -> Run:
    """Return the run that these arguments ask for, without starting it."""
    scope = Scope(**{name: changes.pop(name) for name in Scope.model_fields if name in changes}).model_dump()
    if not isinstance(corpus, Corpus) and corpus not in NAMES:
        corpus = load_corpus(corpus, protocol=scope["protocol"])
    if isinstance(corpus, Corpus):
        scope["protocol"] = corpus.protocol
    recipe = get_profile(profile)
    place: Values = {
        "corpus": corpus,
        "profile": profile,
        "folder": results_folder(results) / profile,
        "device": device,
    }
    if not isinstance(system, str):
        return _own_run(system, changes, **place, **scope)

    named = find_system(system)
    if stray := [name for name in changes if name not in settings_of(system)]:
        raise unknown("setting", stray[0], settings_of(system))
    changes |= {name: absolute(changes[name]) for name in _FILES if changes.get(name)}
    if changes.get("start") and system != "chain":
        changes = _starting_from(changes["start"], named.task) | {
            k: v for k, v in changes.items() if k != "start"
        }
    values = named.recipe(recipe, system, describe(corpus, scope["protocol"]).name, changes)
    if system == "llm":
        values = _llm_values(recipe, values)
    own = {name: value for name, value in values.items() if name in named.settings.model_fields}
    run = Run(
        system=system,
        task=named.task,
        build=named.build,
        settings=named.settings.checked(**own),
        **place,
        **scope,
    )
    if system == "chain":
        parts = {
            role: make_run(
                corpus,
                profile,
                name,
                results=results,
                device=device,
                **scope,
                **{k: v for k, v in changes.items() if k in settings_of(name)},
            )
            for role, name in CHAINED.items()
        }
        return _chained(run, parts)
    if system in ARCHITECTURES and recipe.search_epochs and "learning_rate" not in changes:
        return _with_trials(run, min(recipe.search_epochs, run.config["epochs"]))
    return run


def find_system(name: str) -> Named:
    if name not in SYSTEMS:
        raise unknown("system", name, SYSTEMS)
    return SYSTEMS[name]


def settings_of(system: str) -> list[str]:
    """Return the names of the settings that a named system takes."""
    if system == "chain":
        return list(dict.fromkeys(name for part in CHAINED.values() for name in settings_of(part)))
    names = [name for name in find_system(system).settings.model_fields if name != "architecture"]
    return [*names, "recipe"] if system == "dmon-plus" else names


def task_of(system: Any) -> Task:
    if isinstance(system, str):
        return find_system(system).task
    return "segmentation" if getattr(system, "task", None) == "segmentation" else "relations"


def results_folder(given: str | Path | None = None) -> Path:
    """Return `given`, else `$DMON_RESULTS`, else `results` in the working folder, or beside `notebooks`."""
    if chosen := given or os.environ.get("DMON_RESULTS"):
        return find_path(chosen).resolve()
    here = Path.cwd()
    return here.parent / "results" if here.name == "notebooks" else find_path("results").absolute()


def absolute(name_or_path: str | Path) -> str:
    """Return a local model's absolute path, and a hub name as it is."""
    path = find_path(str(name_or_path))
    return str(path.resolve()) if path.exists() else str(name_or_path)


def _starting_from(start: str | Path, task: Task) -> Values:
    """Return the folder of the model that a training starts from, and the settings that shaped its layers."""
    folder = SHIPPED[task] if is_shipped(start) else Path(absolute(start))
    try:
        config = json.loads((folder / "config.json").read_bytes())
        layers = {name: value for name, value in config["settings"].items() if name in _LAYERS}
        if config["task"] == task:
            return layers | {"start": str(folder)}
    except (OSError, ValueError, KeyError):
        pass
    raise InputError(f'{start} is no saved model for {task}. Set start to the folder of one, or to "ready".')


def _llm_values(profile: Profile, values: Values) -> Values:
    service = values.get("service")
    service = Service(base_url=service) if isinstance(service, str) else service
    if service and not values.get("model"):
        raise InputError("With a base_url, set model to the service's name for the model.")
    if values.get("template") and not values.get("prompt"):
        raise InputError('With a template, set prompt to its kind: "pair" or "document".')
    prompt = values.get("prompt") or ("document" if service else "pair")
    usual = {"prompt": prompt, "template": absolute(TEMPLATES / f"{prompt}.jinja")}
    if service:
        values = values | {"service": service, "server": server_of(service.base_url)}
    else:
        values = values | {"model": absolute(values.get("model", profile.language_model)), "server": None}
    return usual | values | ({"documents": None} if values["documents"] == "all" else {})


def _with_trials(run: Run, epochs: int) -> Run:
    """A tagger's rate is something found, on dev and with one seed. Its input is where to look for it."""
    short = ({"seed": 0, "epochs": epochs, "learning_rate": rate} for rate in learning_rates(run.system))
    # Without its test splits a corpus falls into other folds, so a fold's trials are no search runs.
    trials = tuple(
        replace(run, search=run.search or not run.folds, settings=run.settings.model_copy(update=one))
        for one in short
    )
    return replace(
        run, needs=trials, inputs={"learning_rate": None, "trials": [trial.id for trial in trials]}
    )


def _chained(run: Run, parts: dict[str, Run]) -> Run:
    parts["linker"].keep_model = True
    inputs = {
        role: {"system": part.system, "revision": part.settings.revision}
        | {name: value for name, value in part.config.items() if name != "seed" and value is not None}
        for role, part in parts.items()
    }
    return replace(run, needs=tuple(parts.values()), inputs=inputs)


def _own_run(system: Any, changes: Values, **place: Any) -> Run:
    """A class is called with `changes`. Of an object, a copy gets them as its attributes."""
    settings = Settings.checked(seed=changes.pop("seed", 0))
    if not isinstance(system, System):
        raise InputError(
            f"A system is one of the kit's names, or has the methods fit(train, dev, seed) and predict(doc). "
            f"{system!r:.80} has not. An nn.Module goes in as a tower: system='dmon', tower=..."
        )
    name = getattr(system, "__name__", type(system).__name__)
    known = inspect.signature(system).parameters if isinstance(system, type) else dir(system)
    if stray := [key for key in changes if key not in known]:
        raise unknown(f"setting of {name}", stray[0], [key for key in known if not key.startswith("_")])
    code = OwnCode(system)
    given = {} if isinstance(system, type) else getattr(system, "__dict__", {})
    taken = {"corpus", "seed", "code", *Scope.model_fields}
    inputs = {
        key: value
        for key, value in given.items()
        if isinstance(value, int | float | str | None) and key[0] != "_" and key not in taken
    }
    inputs |= {
        key: value if isinstance(value, int | float | str | None) else OwnCode(value)
        for key, value in changes.items()
    }
    build = partial(_build_own, system, changes)
    return Run(
        system=name,
        task=task_of(system),
        build=build,
        settings=settings,
        inputs=inputs | {"code": code},
        **place,
    )


def _build_own(system: Any, changes: Values, run: Run, labels: list[str]) -> System:
    """Each run gets a system of its own, so that no seed starts from what another has learnt."""
    if isinstance(system, type):
        return system(**changes)
    try:
        system = deepcopy(system)
    except TypeError as error:
        raise InputError(
            f"Each run needs its own copy of {run.system}, which cannot be made: {error}. "
            "Pass the class instead, or make that attribute in fit."
        ) from None
    for name, value in changes.items():
        setattr(system, name, value)
    return system
