"""From raw text to an argument graph."""

import logging
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from dmon_kit.baselines.baseline import Baseline
from dmon_kit.common.errors import InputError
from dmon_kit.data.document import ROOT, Document, Unit
from dmon_kit.data.formats.reading import iter_documents
from dmon_kit.data.sentences import SentenceSplitter
from dmon_kit.data.words import as_document
from dmon_kit.dmon.ensemble import Ensemble
from dmon_kit.dmon.predictor import RelationModel
from dmon_kit.dmon.settings import MAX_UNITS
from dmon_kit.ready import SHIPPED, is_shipped
from dmon_kit.ready.loading import load
from dmon_kit.ready.model import ReadyLinker
from dmon_kit.segmentation.segmenter import Segmenter
from dmon_kit.segmentation.systems import TaggerSystem

log = logging.getLogger(__name__)

Finder = Segmenter | SentenceSplitter | str | Path | None


def mine(
    text: str | Document | Iterable[str | Document],
    segmenter: Finder = None,
    *,
    model: RelationModel | str | Path | None = None,
    device: str | None = None,
    across_paragraphs: bool | None = None,
) -> Any:
    """Find the units of a text, or of each in a list, a Series or a DataFrame, and link them.

    Without a `model`, the one that comes with the kit does both. It links the whole text, and with
    `across_paragraphs=False` each paragraph alone. With a `model` and no `segmenter`, the units are the
    sentences.

    The text is not altered, so offsets count its own characters. A document keeps its id and attributes
    and gets new units; to link the units that it has, use `model.predict`. A folder is opened on `device`
    at every call: for many texts, give a list or `load` it once.
    """
    single = isinstance(text, str | Document)
    if hasattr(text, "iloc"):  # a DataFrame or a Series gets the checks of a file
        text = list(iter_documents(text, wanted="texts"))
    docs: list[Any] = [text]
    if not single and isinstance(text, Iterable) and not isinstance(text, bytes):
        docs = [Document(f"text-{k}", one) if isinstance(one, str) else one for k, one in enumerate(text, 1)]
    docs = list(map(as_document, docs))
    finder, linker = _open_both(segmenter, model, across_paragraphs, device=device, int8=False)
    mined = [_mine(doc, finder, linker) for doc in docs]
    return mined[0] if single else mined


def annotate(
    docs: Iterable[Document],
    segmenter: str | Path | None,
    *,
    model: str | Path | None,
    device: str | None,
    int8: bool,
    types: bool = False,
    across_paragraphs: bool | None = None,
) -> Iterator[Document]:
    """Link the units of each document, in order and as a stream. One without units is mined."""
    finder, linker = _open_both(segmenter, model, across_paragraphs, device=device, int8=int8)

    for has_units, group in groupby(docs, lambda doc: bool(doc.units)):
        if has_units:
            yield from linker.predict_many(group, types=types)
        else:
            yield from (_mine(doc, finder, linker) for doc in group)


@cache
def _shipped(task: str, **how: Any) -> Any:
    """Open one of the two shipped models once. No caller gets this copy, so none can train or save it."""
    model = load(SHIPPED[task], **how)
    model.network.backbone.round_weights()
    return model


def _open_both(
    segmenter: object, model: object, across: bool | None, **how: Any
) -> tuple[Any, RelationModel]:
    if model is None or is_shipped(model):
        model = _shipped("relations", **how)
    linker = _opened(model, "model", (RelationModel, Ensemble, Baseline), **how)
    if is_shipped(segmenter) or (segmenter is None and isinstance(linker, ReadyLinker)):
        segmenter = _shipped("segmentation", **how)
    segmenter = SentenceSplitter() if segmenter is None else segmenter
    finder = _opened(segmenter, "segmenter", (Segmenter, SentenceSplitter, TaggerSystem), **how)
    if across is not None and isinstance(linker, RelationModel if across else ReadyLinker):
        linker = copy(linker)
        linker.structure = replace(linker.structure, inside_paragraphs=not across)
    return finder, linker


def _refuse_early(doc: Document, finder: Segmenter | SentenceSplitter) -> None:
    """Stop at a text whose beginning alone has too many units, instead of reading it to its end first."""
    size = 50_000
    while 2 * size < len(doc.text):
        if len(finder.predict(doc.text[:size]).units) > MAX_UNITS + 1:  # the last may be cut short
            raise InputError(
                f"Document {doc.id!r} has over {MAX_UNITS} units in its first {size:,} characters, and "
                "that is the limit: time and memory grow with the square of that number. "
                "Split it, for instance by section."
            )
        size *= 2


def _mine(doc: Document, finder: Segmenter | SentenceSplitter, linker: RelationModel) -> Document:
    if not isinstance(linker, ReadyLinker):
        _refuse_early(doc, finder)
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
