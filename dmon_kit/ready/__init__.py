"""The model that comes with the kit. docs/model-card.md describes it, and `make ready` rebuilds it."""

from pathlib import Path

from dmon_kit.common.files import find_path

SHIPPED = {
    "segmentation": Path(__file__).with_name("segmenter"),
    "relations": Path(__file__).with_name("linker"),
}


def is_shipped(name: object) -> bool:
    """Whether a user means the shipped model, and not a folder of their own that has its name."""
    return name == "ready" and not find_path("ready").exists()
