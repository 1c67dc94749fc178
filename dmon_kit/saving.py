"""The folder of a saved model: `config.json`, `model.safetensors`, and what describes its backbone."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from torch import nn

from dmon_kit.errors import InputError
from dmon_kit.files import folders_tried, staged

FORMAT = 1


@contextmanager
def saving(folder: Path, network: nn.Module, config: dict[str, Any], *, overwrite: bool) -> Iterator[Path]:
    """Write `config` and the weights, and yield the unfinished folder for anything else."""
    if overwrite and folder.exists() and not (folder / "model.safetensors").exists():
        raise InputError(
            f"{folder} exists and is not a saved model, so it is left alone. Choose another name."
        )
    with staged(folder, overwrite=overwrite) as draft:
        draft.mkdir()
        (draft / "config.json").write_text(json.dumps({"format": FORMAT, **config}, indent=2), "utf-8")
        try:
            save_model(network, str(draft / "model.safetensors"))
        except SafetensorError as error:
            raise OSError(f"Could not write {folder}: {error}") from None
        yield draft


def read_config(folder: Path) -> dict[str, Any]:
    """Return a saved model's configuration, if this version can read it."""
    path = folder / "config.json"
    if not path.is_file():
        raise InputError(
            f"{folder} is not a saved model: it has no config.json.{folders_tried(folder)} "
            "Train one with `dmon train`."
        )
    with loading(folder):
        config = json.loads(path.read_text("utf-8"))
        if "format" not in config:
            raise InputError(
                f"{path} is not a dmon_kit model. To fine-tune an encoder, give it as `backbone`."
            )
        if config["format"] > FORMAT:
            raise InputError(
                f"{path} has format {config['format']}; this version reads {FORMAT}. Upgrade dmon_kit."
            )
    return config


def read_weights(folder: Path, network: nn.Module) -> None:
    """Fill `network` with the saved weights."""
    load_model(network, folder / "model.safetensors")


@contextmanager
def loading(folder: Path) -> Iterator[None]:
    """Report whatever goes wrong while a model is rebuilt as damage to its folder."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"The model in {folder} is damaged or incomplete ({error!r:.200}). Copy or train it again."
        ) from error
