"""Loading from Hugging Face quietly, and saying what to do when it fails."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from transformers import AutoConfig, AutoTokenizer
from transformers.utils import logging as hub_logging

from dmon_kit.common.errors import InputError


@contextmanager
def quiet_hub() -> Iterator[None]:
    """Hide the loader's progress bar and its report on the pre-training heads that go unused."""
    verbosity, bars = hub_logging.get_verbosity(), hub_logging.is_progress_bar_enabled()
    hub_logging.set_verbosity_error()
    hub_logging.disable_progress_bar()
    try:
        yield
    finally:
        hub_logging.set_verbosity(verbosity)
        if bars:
            hub_logging.enable_progress_bar()


@contextmanager
def fetching(setting: str, name: str, advice: str = "") -> Iterator[None]:
    """Surround the loading of the model `name`, which the user gave as `setting`."""
    try:
        with quiet_hub():
            yield
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            f"The {setting} {name!r} is not a model folder, is not in the Hugging Face cache and could not "
            f"be downloaded. Check the name and the connection, or download it elsewhere and set {setting} "
            f"to its folder. {advice}The loader said: {str(error).splitlines()[0]}"
        ) from None


def check_present(setting: str, name: str) -> None:
    """Raise now the error that loading a model which cannot be had would raise later."""
    with fetching(setting, name):
        AutoConfig.from_pretrained(name, trust_remote_code=False)


def with_weights(kind: Any, name: str, **options: Any) -> Any:
    """Load a model. The loader would fill with random numbers any weight that its file lacks."""
    # Left to itself, it asks the hub to convert .bin weights and, on CUDA, for compiled kernels.
    with patch.dict(os.environ, DISABLE_SAFETENSORS_CONVERSION="1"):
        model, found = kind.from_pretrained(
            name, trust_remote_code=False, use_kernels=False, output_loading_info=True, **options
        )
    if missing := sorted(key for key in found["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(
            f"The weights of {name!r} do not fit its config.json: {len(missing)} are missing, such as "
            f"{missing[0]}. Save the model itself with save_pretrained, not a module that wraps it."
        )
    return model


def tokenizer_of(name: str, **options: Any) -> Any:
    """Load a tokeniser. Without its files the loader would make one that takes every word for unknown."""
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)
    except (ImportError, ValueError) as error:
        if not any(package in str(error).lower() for package in ("sentencepiece", "protobuf", "tiktoken")):
            raise
        raise InputError(
            f"The tokeniser of {name!r} has no tokenizer.json, and is built from its other files. "
            "If it has those, run: pip install sentencepiece protobuf"
        ) from error
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise InputError(f"The tokeniser in {name} knows no word: tokenizer.json is missing. Copy it again.")
    return tokenizer
