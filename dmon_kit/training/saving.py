"""The folder of a saved model: `config.json`, `model.safetensors`, and what describes its backbone."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from dmon_kit.common.errors import InputError
from dmon_kit.common.files import as_path, folders_tried, staged

FORMAT = 1
WEIGHTS = "model.safetensors"
CARD = "README.md"  # it has no checksum, so that the user may edit it


class Savable:
    """A model that `dmon_kit.load` opens again."""

    network: Any
    card = ""  # the model card, in Markdown, which the run that trained it writes

    @property
    def config(self) -> dict[str, Any]:
        """All that a saved copy needs beside its weights."""
        raise NotImplementedError

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write the model to a folder. Of what is there, only the kit's own files are replaced."""
        folder = as_path(folder)
        own = _saved_files(folder)
        with staged(folder, overwrite=overwrite, stale=own) as draft:
            draft.mkdir()
            write_config(draft, self.config | self.write_weights(draft) | {"card": self.card})
            if self.card and (CARD in own or not (folder / CARD).exists()):
                (draft / CARD).write_text(self.card, "utf-8")
            if folder.is_file() or any(
                (folder / name).exists() and name not in own for name in _files_in(draft)
            ):
                raise InputError(
                    f"{folder} exists and is not a saved model, so it is left alone. Choose another name."
                )

    def write_weights(self, folder: Path) -> dict[str, Any]:
        """Write the weights and what describes any backbone, and return what that adds to `config`."""
        named_once = {id(w): (name, w) for name, w in self.network.state_dict(keep_vars=True).items()}
        write_tensors(dict(named_once.values()), folder / WEIGHTS)
        if not (backbone := getattr(self.network, "backbone", None)):
            return {}
        backbone.describe(folder / "backbone")
        return {"precision": "bf16" if backbone.predicts_in_bf16 else "fp32"}


def _saved_files(folder: Path) -> list[str]:
    """Return the names of the files that the kit wrote, if it saved a model in `folder`."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError):
        return []
    if not isinstance(config, dict) or not {"format", "settings"} <= config.keys():
        return []
    usual = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "vocab.txt")
    listed = config.get("files") or [WEIGHTS, *(f"backbone/{name}" for name in usual)]  # 0.1 listed none
    unedited = (
        [CARD]
        if (folder / CARD).is_file() and (folder / CARD).read_text("utf-8", "replace") == config.get("card")
        else []
    )
    return [name for name in _files_in(folder) if name in {"config.json", "record.json", *listed, *unedited}]


def _files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def write_tensors(tensors: dict[str, Any], path: Path, notes: dict[str, str] | None = None) -> None:
    """Write copies: on a GPU an LSTM's weights are views of one buffer, which safetensors refuses."""
    from safetensors.torch import save_file

    try:
        save_file(
            {name: t.detach().to("cpu", copy=True).contiguous() for name, t in tensors.items()}, path, notes
        )
    except SafetensorError as error:
        raise OSError(f"Could not write {path}: {error}") from None


def write_config(folder: Path, config: dict[str, Any]) -> None:
    """Write `config` with a checksum of each file that is in `folder` by now."""
    checksums = {name: _checksum(folder / name) for name in _files_in(folder) if name != "config.json"}
    text = json.dumps({"format": FORMAT, **config, "files": checksums}, indent=2)
    (folder / "config.json").write_text(text + "\n", "utf-8")


def read_config(folder: Path) -> dict[str, Any]:
    """Return a saved model's configuration, if this version can read it and its files are whole."""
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
        for name, checksum in config.get("files", {}).items():  # a model of version 0.1 lists none
            if not (folder / name).is_file() or _checksum(folder / name) != checksum:
                fault = "has changed since it was saved" if (folder / name).is_file() else "is missing"
                raise InputError(
                    f"The model in {folder} is damaged or incomplete: {name} {fault}. Copy or train it again."
                )
    return config


def read_weights(folder: Path, network: Any) -> None:
    """Fill `network` with the saved weights. The shipped model has only its changes to the backbone."""
    from safetensors.torch import load_file

    from dmon_kit.training.backbone import changes

    if not (folder / WEIGHTS).exists():
        network.load_state_dict(changes.changed_weights(network.backbone, folder), strict=False)
        return
    # A tied weight is saved under one of its names. safetensors' `load_model` refuses an LSTM on a GPU.
    saved, weights = load_file(folder / WEIGHTS), network.state_dict(keep_vars=True)
    found = {id(weights[name]): tensor for name, tensor in saved.items()}
    network.load_state_dict({name: found[id(w)] for name, w in weights.items() if id(w) in found})


@contextmanager
def loading(folder: Path) -> Iterator[None]:
    """Report whatever goes wrong while a model is rebuilt as damage to its folder."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, AttributeError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"The model in {folder} is damaged or incomplete ({error!r:.200}). Copy or train it again."
        ) from error


def _checksum(path: Path) -> str:
    if path.suffix != ".safetensors":  # text, whose line ends git may change
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
