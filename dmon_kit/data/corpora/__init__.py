"""Corpora by name or path, in splits. docs/corpora.md describes them."""

from dmon_kit.data.corpora.description import Description
from dmon_kit.data.corpora.loading import NAMES, available, describe, load_corpus
from dmon_kit.data.corpora.locating import cache_folder

__all__ = ["NAMES", "Description", "available", "cache_folder", "describe", "load_corpus"]
