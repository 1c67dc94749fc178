"""How a system's name and a user's changes become a run."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.files import find_path
from dmon_kit.common.own_code import OwnCode
from dmon_kit.common.settings import Values
from dmon_kit.data.corpora import NAMES, load_corpus
from dmon_kit.data.document import Corpus
from dmon_kit.experiments.catalogue import find_system
from dmon_kit.experiments.labels import differences
from dmon_kit.experiments.own_systems import own_run, own_settings
from dmon_kit.experiments.profiles import get_profile
from dmon_kit.experiments.runs import Run, Scope, portable, results_folder
from dmon_kit.experiments.watching import up_to_date
from dmon_kit.experiments.workers import check_all
from dmon_kit.ready import SHIPPED, is_shipped
from dmon_kit.training.system import BuiltIn, Task

_LAYERS: tuple[str, ...] = ("backbone", "backbone_revision", "encoder", "pooling", "width", "position")
_LAYERS += ("towers", "kernels", "frozen_layers", "types", "layout", "margin")


def train(
    corpus: str | Path | Corpus,
    profile: str = "cpu",
    seed: int = 0,
    *,
    system: Any = "dmon-plus",
    results: str | Path | None = None,
    device: str | None = None,
    **settings: Any,
) -> Run:
    """Train `system` on a named corpus, a path or a `Corpus`, with `settings` in place of the profile's.

    `system` is one of the kit's names, or any object with `fit` and `predict`. A finished run comes from
    its record, and a stopped one resumes. Every system also takes `protocol`, `search` (score only dev)
    and `limit` (keep that many documents of each split, to try things out).
    """
    run = make_run(corpus, profile, system, results=results, device=device, seed=seed, **settings)
    run.keep_model = True
    check_all([run])
    return run.finish()


def make_run(
    corpus: str | Path | Corpus,
    profile: str,
    system: Any,
    *,
    results: str | Path | None = None,
    device: str | None = None,
    scope: Values | None = None,
    **changes: Any,
) -> Run:
    """Return the run that these arguments ask for, without starting it.

    `changes` may add to the `scope`, but for a name that a user's own system has itself.
    """
    own = [] if isinstance(system, str) else own_settings(system)
    given = {name: changes.pop(name) for name in Scope.model_fields if name in changes and name not in own}
    scope = Scope(**(scope or {}) | given).model_dump()
    if not isinstance(corpus, Corpus) and corpus not in NAMES:
        corpus = load_corpus(corpus, protocol=scope["protocol"])
    if isinstance(corpus, Corpus):
        scope["protocol"] = corpus.protocol
    place: Values = {"corpus": corpus, "profile": get_profile(profile).name, "device": device}
    place |= {"folder": results_folder(results) / profile}
    if isinstance(system, str):
        return _named_run(find_system(system), changes, place | scope)
    return own_run(system, changes, **place, **scope)


def absolute(name_or_path: str | Path) -> str:
    """Return a local model's absolute path, and a hub name as it is."""
    path = find_path(str(name_or_path))
    return str(path.resolve()) if path.exists() else str(name_or_path)


def _named_run(system: type[BuiltIn], given: Values, place: Values) -> Run:
    if stray := [name for name in given if name not in (*system.takes(), "recipe")]:
        raise unknown("setting", stray[0], system.takes())
    profile, fields = get_profile(place["profile"]), system.settings_class.model_fields
    corpus = place["corpus"].name if isinstance(place["corpus"], Corpus) else place["corpus"]
    if (recipe := given.get("recipe")) and not profile.has_recipe(recipe, system, corpus):
        raise InputError(profile.no_recipe(recipe, system.name, corpus))

    changes = {name: value for name, value in given.items() if name in fields}
    if start := changes.pop("start", None):
        changes = _starting_from(start, system.task) | changes
    usual = profile.settings(system, corpus, changes | {"recipe": None if system.parts else recipe})
    values = system.complete(usual, changes)
    values |= {name: absolute(values[name]) for name in system.files if values.get(name)}
    settings = system.settings_class.checked(**values)
    own = {name: up_to_date(code, place["folder"]) for name, code in settings if isinstance(code, OwnCode)}
    run = Run(
        system=system.name,
        task=system.task,
        build=partial(_build, system),
        settings=settings.model_copy(update=own),
        **place,
    )

    def ask(name: str, **more: Any) -> Run:
        other, scope = find_system(name), {key: more.pop(key) for key in Scope.model_fields if key in more}
        its = {key: value for key, value in given.items() if key in other.takes()}
        its |= {"recipe": recipe} if recipe and profile.has_recipe(recipe, other, corpus) else {}
        return _named_run(other, its | more, place | scope)

    needs, inputs = system.needs(run, ask)
    # A recipe and an encoder bring settings of their own, which are then no changes.
    asked = {"recipe": recipe} if recipe else {}
    if run.config.get("encoder") != profile.settings(system, corpus, {}).get("encoder"):
        asked["encoder"] = run.config["encoder"]
    defaults = {name: about.default for name, about in fields.items()}
    usual = defaults | {
        name: portable(absolute(v)) if name in system.files else v for name, v in usual.items()
    }
    usual |= {"learning_rate": None} if usual.get("trial_rates") else {}
    different = differences(run.config, usual)
    asked |= {
        name: value for name, value in different.items() if name in changes or name in Scope.model_fields
    }
    for part in reversed(needs if system.parts else []):
        asked = part.asked | asked
    asked = {name: value for name, value in asked.items() if name not in system.in_title}
    return replace(run, needs=tuple(needs), inputs=inputs, asked=asked)


def _build(system: type[BuiltIn], run: Run, labels: list[str]) -> BuiltIn:
    return system(run.settings, labels, run.device, run.checkpoint, run)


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
