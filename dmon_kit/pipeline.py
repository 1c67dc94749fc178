"""Saved models in, and raw text to an argument graph out."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from dmon_kit import saving
from dmon_kit.backbone import Backbone
from dmon_kit.baselines.encoders import ENCODERS
from dmon_kit.document import ROOT, Document, Unit
from dmon_kit.errors import InputError
from dmon_kit.files import find_path
from dmon_kit.hardware import find_device
from dmon_kit.own_code import OwnCode
from dmon_kit.relations.predictor import RelationModel
from dmon_kit.relations.settings import RelationSettings
from dmon_kit.relations.structure import Structure
from dmon_kit.segmentation.segmenter import Segmenter
from dmon_kit.segmentation.sentences import SentenceSplitter
from dmon_kit.segmentation.settings import SegmenterSettings
from dmon_kit.segmentation.words import as_document

log = logging.getLogger(__name__)


def load(
    folder: str | Path,
    *,
    device: str | None = None,
    int8: bool = False,
    tower: Any = None,
    encoder: Any = None,
) -> RelationModel | Segmenter:
    """Open a saved relation model or segmenter. It is JSON and safetensors only: no code in it is run.

    A model with a `tower` or an `encoder` of your own therefore needs that class again.
    With `int8` it predicts faster on an x86 processor, and a few close decisions may change.
    """
    folder = find_path(folder)
    config = saving.read_config(folder)
    with saving.loading(folder):
        config["settings"] = _with_own_classes(folder, config["settings"], tower=tower, encoder=encoder)
        model = rebuild(config, partial(Backbone.blank, folder / "backbone"))
        saving.read_weights(folder, model.network)
    model.network.to(find_device(device or ("cpu" if int8 else None)))
    if int8:
        model.network.backbone.quantize()
    return model


def rebuild(config: dict[str, Any], backbone: Callable[[Any], Backbone]) -> RelationModel | Segmenter:
    """Return the model that has this `config`, for saved weights to fill. `backbone` takes its settings."""
    if config["task"] == "segmentation":
        settings: Any = SegmenterSettings(**config["settings"])
        return Segmenter(backbone(settings), settings)
    settings = RelationSettings(**config["settings"])
    model = RelationModel(backbone(settings), config["labels"], settings, ENCODERS, config.get("types", []))
    model.structure, model.threshold = Structure(**config.get("structure", {})), float(config["threshold"])
    return model


def mine(
    text: str | Document,
    segmenter: Segmenter | SentenceSplitter | str | Path | None = None,
    *,
    model: RelationModel | str | Path,
    device: str | None = None,
) -> Document:
    """Find the units of `text` with `segmenter`, or else take its sentences, and link them with `model`.

    The text is not altered, so offsets count its own characters. A document keeps its id and attributes
    and gets new units; to link the units that it has, use `model.predict`. A folder is opened on `device`
    at every call: for many texts, `load` it once.
    """
    doc = as_document(text)
    return _mine(doc, *_open_both(segmenter, model, device=device))


def annotate(
    docs: Iterable[Document],
    segmenter: str | Path | None,
    *,
    model: str | Path,
    device: str | None,
    int8: bool,
) -> Iterator[Document]:
    """Link the units of each document, in order and as a stream. One without units is mined."""
    finder, linker = _open_both(segmenter, model, device=device, int8=int8)

    def mined(raw: Iterable[Document]) -> Iterator[Document]:
        return (_mine(doc, finder, linker) for doc in raw)

    for has_units, group in groupby(docs, lambda doc: bool(doc.units)):
        yield from (linker.predict_many if has_units else mined)(group)


def _with_own_classes(folder: Path, saved: dict[str, Any], **given: Any) -> dict[str, Any]:
    """Return saved settings with the user's classes in place of their names, such as "Attention@1a2b3c4d"."""
    saved = dict(saved)
    for part, own in given.items():
        name = saved.get(part) or ""
        if "@" in name and own is None:
            raise InputError(
                f"The model in {folder} has the {part} {name}, and a saved model holds no code. "
                f"Define that class, and pass it: dk.load(folder, {part}={name.partition('@')[0]})."
            )
        if own is not None:
            if "@" not in name:
                raise InputError(f"The model in {folder} has no {part} of your own. Leave out {part}=.")
            saved[part] = own if isinstance(own, OwnCode) else OwnCode(own)
            if saved[part] != name:
                log.warning(
                    f"The model in {folder} was trained with the {part} {name}, and is opened with "
                    f"{saved[part]}: its code or the version of Python differs, and so may its answers."
                )
    return saved


def _open_both(segmenter: object, model: object, **how: Any) -> tuple[Any, RelationModel]:
    segmenter = SentenceSplitter() if segmenter is None else segmenter
    finder = _opened(segmenter, "segmenter", (Segmenter, SentenceSplitter), **how)
    return finder, _opened(model, "model", (RelationModel,), **how)


def _mine(doc: Document, finder: Segmenter | SentenceSplitter, linker: RelationModel) -> Document:
    doc = finder.predict(doc)
    if not doc.units:
        why = "the segmenter found no unit in it" if doc.text.strip() else "its text is empty"
        log.warning(f"Document {doc.id!r} has no argument graph: {why}.")
        return doc
    return _link_as_tree(doc, linker) if ROOT in linker.labels else linker.predict(doc)


def _opened(given: object, role: str, kinds: tuple[type, ...], **how: Any) -> Any:
    found = load(given, **how) if isinstance(given, str | Path) else given
    if not isinstance(found, kinds):
        raise InputError(
            f"`{role}` must be a {kinds[0].__name__} or the folder of one, but {given!s:.200} is a "
            f"{type(found).__name__}. `train(...).model` is a RelationModel, "
            'and with system="segmenter" a Segmenter.'
        )
    return found


def _link_as_tree(doc: Document, model: RelationModel) -> Document:
    """A model of discourse trees expects an artificial first unit. Lend it one, and take it away again."""
    shift = len(ROOT) + 1
    units = [replace(unit, start=unit.start + shift, end=unit.end + shift) for unit in doc.units]
    tree = model.predict(Document(doc.id, f"{ROOT} {doc.text}", [Unit(0, len(ROOT), ROOT, ROOT), *units]))
    links = [link for link in tree.links if link.source and link.target]
    return replace(
        doc, links=[replace(link, source=link.source - 1, target=link.target - 1) for link in links]
    )
