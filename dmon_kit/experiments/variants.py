"""Naming a run in words: its system, and how its settings differ from the profile's."""

import hashlib
import json
import re
from collections.abc import Collection
from typing import Any

from dmon_kit.baselines.llm.settings import OPENAI
from dmon_kit.experiments.catalogue import CHAINED, SYSTEMS
from dmon_kit.experiments.profiles import BERT, PROFILES, Profile, Values

_GPT35 = re.compile(r"gpt[\W_]*3[\W_]*5", re.IGNORECASE)
_NO_CHANGE = ("corpus", "seed", "fold", "trials", "code", "system", "revision")
_IN_AN_LLMS_NAME = (
    "model",
    "server",
    "prompt",
    "template",
    "shots",
    "reply_tokens",
    "reasoning",
    "likelihoods",
)


def variant(system: str, profile: str, config: Values, leave_out: Collection[str] = ()) -> str:
    """Return a name like "DMON (unit encoder), window 5". Only a setting's seeds and folds share it."""
    if "code" in config or system not in SYSTEMS:
        title, changes = config.get("code", system), differences(config, {})
    else:
        title, changes = _title(system, config), _changes(system, PROFILES[profile], config)
    return ", ".join(
        [title, *(phrase(name, value) for name, value in changes.items() if name not in leave_out)]
    )


def phrase(name: str, value: Any) -> str:
    """Say one setting in words."""
    if name == "window" and value is None:
        return "full tensor"
    if name == "shuffle" and value is None:
        return "no shuffle"
    if name in ("recipe", "encoder"):
        return f"{value} {name}"
    if name == "answers":
        return "the vote" if value == "vote" else f"{value} tower answers"
    return f"{name} {spelt(value)}"


def spelt(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "-".join(map(str, value))
    return "none" if value is None else str(value)


def short(backbone: str) -> str:
    return backbone.rpartition("/")[2]


def embedding_name(embedding: str, backbone: Any) -> str:
    """Name an embedding by what it is: only the paper's own encoder is called BERT."""
    encoder = "BERT" if backbone == BERT else short(str(backbone))
    names = {"glove": "GloVe", "flair": "Flair"}
    names |= {"bert-input": f"{encoder} input vectors", "causal": f"{encoder} causal vectors"}
    return names.get(embedding, encoder)


def _title(system: str, config: Values) -> str:
    embedding = embedding_name(config["embedding"], config["backbone"]) if "embedding" in config else ""
    model = _llm_name(config) if system == "llm" else ""
    title = SYSTEMS[system].title.format_map(config | {"embedding": embedding, "model": model})
    title += " without PICO" * (system == "transformed" and not config["pico"])
    if replaced := _replaced(system, config):
        title += f", with {short(config['backbone'])} for {' and '.join(replaced)}"
    return title


def _replaced(system: str, config: Values) -> list[str]:
    """Return what an earlier system's backbone stands in for."""
    if "vectors" in config:
        return ["GloVe"] * (config["vectors"] != "glove") + ["ELMo"] * (system == "tsp-plba")
    if SYSTEMS[system].recipe != Profile.for_earlier:
        return []
    theirs = SYSTEMS[system].settings.model_fields["backbone"].default
    return [short(theirs)] * (config["backbone"] != theirs)


def _llm_name(config: Values) -> str:
    """A local server answers to any name, so only OpenAI's word makes a model GPT-3.5."""
    model, server = short(config["model"]), config["server"]
    if server != OPENAI and _GPT35.search(model):
        model = f"unverified model {hashlib.sha256(model.encode()).hexdigest()[:4]}"
    where = {None: "local", OPENAI: "OpenAI"}.get(server, f"server {server}")
    details = [where, f"{config['prompt']} prompt", f"{config['shots']}-shot"]
    details += [f"reply_tokens {config['reply_tokens']}"] * bool(config["reply_tokens"])
    details += [name for name in ("reasoning", "likelihoods") if config.get(name)]
    if not config["template"].startswith(f"{config['prompt']}.jinja@"):
        details.append(f"own template {config['template'].rpartition('@')[2]}")
    return f"{model} ({', '.join(details)})"


def _changes(system: str, profile: Profile, config: Values) -> Values:
    if system == "chain":
        parts = {name: config[role] for role, name in CHAINED.items()}
        own = {"whole_sentences": True} if config.get("whole_sentences") else {}
        return {k: v for name, part in parts.items() for k, v in _changes(name, profile, part).items()} | own
    named, corpus = SYSTEMS[system], config["corpus"]
    if named.member:
        return _changes(named.member, profile, {k: v for k, v in config.items() if k != "members"})
    plain = {
        name: field.default for name, field in named.settings.model_fields.items() if not field.is_required()
    }

    def usual(**chosen: Any) -> Values:
        return json.loads(json.dumps(plain | named.recipe(profile, system, corpus, chosen)))

    # An encoder or an embedding brings its own recipe, which is then no change.
    chosen: Values = {name: config[name] for name in ("encoder", "embedding") if name in config}
    found: Values = {}
    if system == "dmon-plus" and (recipe := profile.recipe_of(config)):
        found["recipe"] = chosen["recipe"] = recipe
    if "encoder" in chosen and "{encoder}" not in named.title and chosen["encoder"] != usual()["encoder"]:
        found["encoder"] = chosen["encoder"]
    expected = usual(**chosen)
    if "embedding" in chosen:
        expected["backbone"] = config["backbone"]
    if profile.trials(system, expected):
        expected["learning_rate"] = None
    if system == "llm":
        expected |= {name: config.get(name) for name in _IN_AN_LLMS_NAME}
    return found | differences(config, expected)


def differences(config: Values, usual: Values) -> Values:
    """A record may lack a newer setting, which means None, or hold one that was tried and removed."""
    usual = {"protocol": "paper"} | usual
    names = [name for name in {**config, **usual} if name not in _NO_CHANGE]
    return {name: config.get(name) for name in names if config.get(name) != usual.get(name)}
