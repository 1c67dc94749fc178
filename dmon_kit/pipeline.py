"""Saved models in, and raw text to an argument graph out."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from dmon_kit import saving
from dmon_kit.document import ROOT, Document, Unit
from dmon_kit.errors import InputError
from dmon_kit.hardware import find_device
from dmon_kit.relations.predictor import RelationModel
from dmon_kit.segmentation.segmenter import Segmenter
from dmon_kit.segmentation.sentences import SentenceSplitter
from dmon_kit.segmentation.words import as_document

log = logging.getLogger(__name__)

KINDS: dict[str, type[RelationModel] | type[Segmenter]] = {
    "relations": RelationModel,
    "segmentation": Segmenter,
}


def load(folder: str | Path, *, device: str | None = None, int8: bool = False) -> RelationModel | Segmenter:
    """Open a saved relation model or segmenter. It is JSON and safetensors only: no code in it is run.

    With `int8` it predicts faster on an x86 processor, and a few close decisions may change.
    """
    folder = Path(folder).expanduser()
    config = saving.read_config(folder)
    with saving.loading(folder):
        model = KINDS[config["task"]]._restore(folder, config)
    model.network.to(find_device(device or ("cpu" if int8 else None)))
    if int8:
        model.network.backbone.quantize()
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
