"""The three sizes at which everything runs. Each is a TOML file in this folder."""

import tomllib
from functools import lru_cache
from pathlib import Path

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.settings import Count, Parameters, Values
from dmon_kit.dmon.settings import what_it_reads
from dmon_kit.training.system import BuiltIn

FOLDER = Path(__file__).parent
NAMES = ("demo", "cpu", "paper")


class Profile(Parameters):
    name: str
    corpora: list[str]
    segmentation_corpus: str
    seeds: Count
    embeddings: list[str]

    system: dict[str, Values]
    encoder: dict[str, Values]
    embedding: dict[str, Values]
    corpus: dict[str, dict[str, Values]] = {}  # noqa: RUF012 - pydantic copies a default
    recipe: dict[str, Values]
    further: dict[str, list[Values]] = {}  # noqa: RUF012

    def settings(self, system: type[BuiltIn], corpus: str, chosen: Values) -> Values:
        """Return a system's settings before the user's changes. Each of these replaces those before it:

        1. [system.NAME], for each system or family that it derives from, and then for itself;
        2. [encoder.NAME] or [embedding.NAME], for the one that is `chosen`, or else for its usual one;
        3. [corpus.CORPUS.NAME], for the names of step 1, the encoder's, and then "SYSTEM with ENCODER";
        4. the settings that define the system, which stand in its own file;
        5. [recipe.NAME] for the `chosen` recipe, and then [recipe.NAME.corpus.CORPUS].
        """
        names = [vars(base).get("name") or vars(base).get("family", "") for base in reversed(system.__mro__)]
        own = _merged(self.system, names)
        last = system.defining | self._recipe(chosen.get("recipe"), corpus)
        reads = own | last | chosen
        encoder = what_it_reads(reads.get("encoder"))
        by_input = self.encoder.get(encoder, {}) | self.embedding.get(reads.get("embedding", ""), {})
        both = [f"{name} with {encoder}" for name in names]
        return own | by_input | _merged(self.corpus.get(corpus, {}), [*names, encoder, *both]) | last

    def has_recipe(self, name: str, system: type[BuiltIn], corpus: str) -> bool:
        """Whether there is such a recipe on this corpus, for the system or for one of its parts."""
        recipe = self.recipe.get(name, {})
        return recipe.get("system") in (system.name, *system.parts) and corpus in recipe.get(
            "corpora", [corpus]
        )

    def no_recipe(self, name: str, system: str, corpus: str) -> str:
        """Say that a recipe is missing, and which there are."""
        others = [
            f"{other!r} for {recipe['system']} on {', '.join(recipe.get('corpora', ['any corpus']))}"
            for other, recipe in self.recipe.items()
        ]
        missing = f"The {self.name} profile has no recipe {name!r} for {system} on {corpus}."
        return f"{missing} It has {'; '.join(others)}."

    def _recipe(self, name: str | None, corpus: str) -> Values:
        recipe = self.recipe[name] if name else {}
        values = {key: value for key, value in recipe.items() if key not in ("system", "corpora", "corpus")}
        return values | recipe.get("corpus", {}).get(corpus, {})


def get_profile(name: str) -> Profile:
    """Return a profile as its file is now."""
    if name not in NAMES:
        raise unknown("profile", name, NAMES)
    return _parsed(name, (FOLDER / f"{name}.toml").read_text("utf-8"))


@lru_cache
def _parsed(name: str, text: str) -> Profile:
    try:
        return Profile(name=name, **tomllib.loads(text))
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"Correct the profile {FOLDER / name}.toml: {error}") from None


def _merged(tables: dict[str, Values], names: list[str]) -> Values:
    return {key: value for name in names for key, value in tables.get(name, {}).items()}
