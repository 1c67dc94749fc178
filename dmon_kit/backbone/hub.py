"""Loading from Hugging Face quietly, and saying what to do when it fails."""

from collections.abc import Iterator
from contextlib import contextmanager

from transformers.utils import logging as hub_logging

from dmon_kit.errors import InputError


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
    except (OSError, ValueError) as error:
        raise InputError(
            f"The {setting} {name!r} is not a model folder, is not in the Hugging Face cache and could not "
            f"be downloaded. Check the name and the connection, or download it elsewhere and set {setting} "
            f"to its folder. {advice}The loader said: {str(error).splitlines()[0]}"
        ) from None
