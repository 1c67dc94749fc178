"""Opening a saved model of any kind, from a folder or from the Hugging Face hub."""

import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

from huggingface_hub import snapshot_download

from dmon_kit.baselines import import_all
from dmon_kit.common.errors import InputError
from dmon_kit.common.files import find_path
from dmon_kit.common.own_code import OwnCode
from dmon_kit.common.settings import Values
from dmon_kit.dmon.ensemble import Ensemble
from dmon_kit.dmon.predictor import RelationModel
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.dmon.structure import Structure
from dmon_kit.ready import SHIPPED, is_shipped
from dmon_kit.ready.model import ReadyLinker, ReadySegmenter
from dmon_kit.segmentation.segmenter import Segmenter
from dmon_kit.segmentation.settings import SegmenterSettings
from dmon_kit.training import saving
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.hardware import find_device
from dmon_kit.training.system import SYSTEMS

log = logging.getLogger(__name__)


def load(
    folder: str | Path,
    *,
    device: str | None = None,
    int8: bool = False,
    tower: Any = None,
    encoder: Any = None,
    voter: Any = None,
) -> Any:
    """Open a saved model. It is JSON and safetensors only: no code in it is run.

    A model with a `tower`, an `encoder` or a `voter` of your own therefore needs that again. The name "ready"
    opens the relation model that comes with the kit, and one such as "someone/their-model" that is no folder
    opens a repository on the hub. With `int8` it predicts faster on an x86 processor, and a few close
    decisions may change.
    """
    folder = SHIPPED["relations"] if is_shipped(folder) else _found(folder)
    config, own = saving.read_config(folder), {"tower": tower, "encoder": encoder, "voter": voter}
    device = device or ("cpu" if int8 else None)
    with saving.loading(folder):
        if config["task"] == "ensemble":
            model: Any = Ensemble(_members(folder, config["members"], own, device=device, int8=int8))
            model.threshold = config["threshold"]
        else:
            config["settings"] = _with_own_code(folder, config["settings"], own)
            model = _system(folder, config, device) if "system" in config else _model(folder, config)
            saving.read_weights(folder, model.network)
            model.network.to(find_device(device))
            if backbone := getattr(model.network, "backbone", None):
                backbone.precision = config.get("precision", "fp32")  # versions before 0.3 predicted in fp32
                if int8:
                    backbone.quantize()
    model.card = config.get("card", "")
    return model


def _found(name: str | Path) -> Path:
    """A misspelt "models/mine" is no name on the hub, as long as there is a folder "models"."""
    owner = isinstance(name, str) and re.fullmatch(r"(\w[\w.-]*)/[\w.-]+", name)
    if not owner or find_path(owner[1]).exists():
        return find_path(name)
    try:
        return Path(snapshot_download(str(name)))
    except Exception as error:  # the hub's client has errors of many families
        raise InputError(
            f"{name} is not a saved model here, and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Check the name and the connection."
        ) from None


def _model(folder: Path, config: Values) -> RelationModel | Segmenter:
    segments, shipped = config["task"] == "segmentation", folder in SHIPPED.values()
    settings: Any = (SegmenterSettings if segments else RelationSettings)(**config["settings"])
    backbone = Backbone.pretrained(settings) if shipped else Backbone.blank(folder / "backbone", settings)
    ready = shipped or config.get("ready")
    if segments:
        return (ReadySegmenter if ready else Segmenter)(backbone, settings)
    model = (ReadyLinker if ready else RelationModel)(
        backbone, config["labels"], settings, config.get("types", [])
    )
    model.structure, model.threshold = Structure(**config.get("structure", {})), config["threshold"]
    if isinstance(model, ReadyLinker):
        model.calibration = config.get("calibration", {})
    return model


def _system(folder: Path, config: Values, device: str | None) -> Any:
    """Rebuild a baseline or a tagger. In place of a run, it gets what it needs to compute word vectors."""
    import_all()
    kind: Any = SYSTEMS[config["system"]]
    settings, scratch = kind.settings_class(**config["settings"]), TemporaryDirectory()
    place = {"folder": Path(scratch.name), "scratch": scratch, "device": device}
    run = SimpleNamespace(settings=settings, config=config["settings"], **place)
    system = kind(settings, config["labels"], device, run=run)
    system.facts, system.folder = config["facts"], folder
    system.build()
    return system


def _members(folder: Path, count: int, own: Values, **how: Any) -> Iterator[Any]:
    for member in (folder / "members" / str(k) for k in range(count)):
        settings = json.loads((member / "config.json").read_bytes())["settings"]
        yield load(
            member, **how, **{part: code for part, code in own.items() if "@" in str(settings.get(part))}
        )


def _with_own_code(folder: Path, saved: Values, given: Values) -> Values:
    """Return saved settings with the user's code in place of its names, such as "Attention@1a2b3c4d"."""
    saved = dict(saved)
    for part, own in given.items():
        name = saved.get(part) or ""
        if "@" in name and own is None:
            raise InputError(
                f"The model in {folder} has the {part} {name}, and a saved model holds no code. "
                f"Define it, and pass it: dk.load(folder, {part}={name.partition('@')[0]})."
            )
        if own is not None:
            if "@" not in name:
                raise InputError(f"The model in {folder} has no {part} of your own. Leave out {part}=.")
            saved[part] = own if isinstance(own, OwnCode) else OwnCode(own)
            if not name.startswith(saved[part]):
                log.warning(
                    f"The model in {folder} was trained with the {part} {name}, and is opened with "
                    f"{saved[part]}: its code or the version of Python or of a library differs, and so may "
                    "its answers."
                )
    return saved
