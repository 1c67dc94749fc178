"""Beginning a training from a saved model's weights, in place of the plain backbone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safetensors.torch import load_file

from dmon_kit.common.errors import InputError
from dmon_kit.training import saving
from dmon_kit.training.backbone import changes


def start_from(folder: Path, network: Any, labels: Sequence[str] = (), types: Sequence[str] = ()) -> None:
    """Give `network` the saved weights. What answers with other `labels` or `types` is learnt afresh."""
    config = saving.read_config(folder)
    compact, backbone = (folder / changes.FILE).exists(), config["settings"]["backbone"]
    if compact and network.backbone.transformer.config.name_or_path != backbone:
        raise InputError(f"The model in {folder} holds only its changes to {backbone}. Leave out backbone.")
    with saving.loading(folder):
        saved = (
            changes.changed_weights(network.backbone, folder)
            if compact
            else load_file(folder / saving.WEIGHTS)
        )
    fresh: tuple[str, ...] = ()
    if config.get("labels", []) != list(labels):
        fresh += ("towers.head.classifier.", "towers.tail.classifier.", "towers.cell.")
    if config.get("types", []) != list(types):
        fresh += ("types.",)
    own = network.state_dict()
    kept = {name: weight for name, weight in saved.items() if not name.startswith(fresh)}
    if odd := [name for name, weight in kept.items() if name not in own or own[name].shape != weight.shape]:
        raise InputError(
            f"The model in {folder} is built differently: its {odd[0]} has no place here. "
            "Leave out the settings that change its layers, such as backbone, width and towers."
        )
    network.load_state_dict(kept, strict=False)
