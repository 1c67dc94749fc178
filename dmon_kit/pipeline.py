"""Opening saved models."""

from pathlib import Path

from dmon_kit import saving
from dmon_kit.hardware import find_device
from dmon_kit.relations.predictor import RelationModel


def load(folder: str | Path, *, device: str | None = None) -> RelationModel:
    """Open a saved model. The folder holds JSON and safetensors only, and no code in it is run."""
    folder = Path(folder)
    config = saving.read_config(folder)
    with saving.loading(folder):
        model = RelationModel._restore(folder, config)
    model.network.to(find_device(device))
    return model
