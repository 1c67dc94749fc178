"""How a system's name, or a user's object, becomes a run."""

import inspect
import json
import os
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from dmon_kit.baselines.llm.settings import TEMPLATES, Service, server_of
from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.files import find_path
from dmon_kit.common.own_code import OwnCode
from dmon_kit.common.settings import Count, Parameters, Settings, Whole
from dmon_kit.data.corpora import NAMES, describe, load_corpus
from dmon_kit.data.document import Corpus
from dmon_kit.experiments.catalogue import CHAINED, find_system, settings_of
from dmon_kit.experiments.profiles import Profile, Values, get_profile
from dmon_kit.experiments.records import Task
from dmon_kit.experiments.runs import Run
from dmon_kit.experiments.workers import ask_services
from dmon_kit.ready import SHIPPED, is_shipped
from dmon_kit.training.system import System

_FILES = ("backbone", "glove", "flair_forward", "flair_backward", "template", "pico")  # these may be paths
_LAYERS: tuple[str, ...] = ("backbone", "backbone_revision", "encoder", "pooling", "width", "position")
_LAYERS += ("towers", "kernels", "frozen_layers", "types", "layout", "margin")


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
    if changes.get("start") and system != "chain" and not named.member:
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

    def part(name: str, **more: Any) -> Run:
        its = {key: value for key, value in changes.items() if key in settings_of(name)}
        return make_run(corpus, profile, name, results=results, device=device, **scope, **its | more)

    if system == "chain":
        return _chained(run, {role: part(name) for role, name in CHAINED.items()})
    if named.member:
        size = run.settings.model_dump()["members"]
        return _joined(run, [part(named.member, seed=run.settings.seed * size + k) for k in range(size)])
    if "learning_rate" not in changes and (trials := recipe.trials(system, values)):
        return _with_trials(run, trials)
    return run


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


def _with_trials(run: Run, changes: list[Values]) -> Run:
    """The rate is then something found, on dev and with one seed. The input is where to look for it."""
    # Without its test splits a corpus falls into other folds, so a fold's trials are no search runs.
    trials = tuple(
        replace(run, search=run.search or not run.folds, settings=run.settings.model_copy(update=one))
        for one in changes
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


def _joined(run: Run, members: list[Run]) -> Run:
    """An ensemble's inputs are its members', but for their seeds."""
    for member in members:
        member.keep_model = member.system == "dmon-plus"  # a vote needs no more than their records
    inputs = {name: value for name, value in members[0].config.items() if name != "seed"}
    return replace(run, needs=tuple(members), inputs=inputs | {"revision": members[0].settings.revision})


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
