"""Opening the records of format 1, which did not store what was asked for.

That is worked out from the profiles as they were then, which `format1.json` keeps. Today's profiles have no
say in it, so that editing one renames no record.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np

from dmon_kit.common.settings import Values
from dmon_kit.data.metrics import macro_f1
from dmon_kit.experiments.catalogue import SYSTEMS
from dmon_kit.experiments.labels import differences
from dmon_kit.experiments.profiles import Profile


def from_format_1(fields: Values) -> Values:
    """Return the fields of a record in format 2."""
    config, known = fields["config"], fields["system"] in SYSTEMS and "code" not in fields["config"]
    asked = _asked(fields["system"], fields["profile"], config) if known else differences(config, {})
    # Version 0.1 counted a tag that neither side uses as an F1 of 0 in a segmenter's macro-F1.
    for split, docs in fields.get("counts", {}).items() if fields["task"] == "segmentation" else ():
        counts = np.sum(list(docs.values()), 0).reshape(len(fields["labels"]), -1)
        if not (counts.sum(0) + counts.sum(1)).all():
            fields["metrics"][split]["macro_f1"] = float(macro_f1(counts))
    return fields | {"format": 2, "asked": asked}


def _asked(name: str, profile_name: str, config: Values) -> Values:
    system, profile, corpus = SYSTEMS[name], _profiles()[profile_name], config["corpus"]
    config = {key: value for key, value in config.items() if key not in ("system", "revision", "trials")}
    if system.parts:  # a chain holds each part's settings under its role, and an ensemble holds its members'
        parts = [value for value in config.values() if isinstance(value, dict)] or [config]
        each = [_asked(part, profile_name, its) for part, its in zip(system.parts, parts, strict=True)]
        each.append({"whole_sentences": True} if config.get("whole_sentences") else {})
        return {key: value for asked in each for key, value in asked.items() if key != "members"}

    asked: Values = {}
    links_only = not any(map(config.get, ("types", "structure", "threshold")))
    for recipe in (
        ["larger", "larger-with-types", "links-only"] if links_only else ["larger-with-types", "larger"]
    ):
        if profile.has_recipe(recipe, system, corpus):
            backbone = profile.settings(system, corpus, {"recipe": recipe})["backbone"]
            if recipe == "links-only" or backbone == config["backbone"]:
                asked["recipe"] = recipe
                break
    if config.get("encoder") != profile.settings(system, corpus, {}).get("encoder"):
        asked["encoder"] = config["encoder"]
    fields = system.settings_class.model_fields
    usual = {key: field.default for key, field in fields.items() if not field.is_required()}
    usual |= profile.settings(system, corpus, config | asked) | asked
    if usual.get("trial_rates"):
        usual["learning_rate"] = None
    unsaid = [*system.in_title, "architecture", "trial_rates", "trial_epochs"]
    if "embedding" in config:  # the sources of the other embeddings are None
        unsaid += [key for key in (*system.files, "glove_width") if config.get(key) is None]
    asked |= differences(config, {key: value for key, value in usual.items() if key != "recipe"})
    return {key: value for key, value in asked.items() if key not in unsaid}


@cache
def _profiles() -> dict[str, Profile]:
    stored = json.loads(Path(__file__).with_name("format1.json").read_bytes())
    return {name: Profile(name=name, **values) for name, values in stored.items()}
