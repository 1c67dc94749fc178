"""All that the browser needs of one document, sent at once so that hovering needs no kernel."""

from typing import Any

import numpy as np

from dmon_kit.document import Document
from dmon_kit.formats.pictures.page import passages
from dmon_kit.views.diagrams import ink
from dmon_kit.views.explorer.answers import Source
from dmon_kit.views.explorer.collection import Entry
from dmon_kit.views.explorer.maps import Cropping, Map, default_pair

ONE = 65535  # arrays travel as 16-bit integers, and this stands for 1.0


def page(entry: Entry, maps: dict[str, Map], source: Source) -> dict[str, Any]:
    doc, probabilities = entry.doc, entry.answer.probabilities if entry.answer else {}
    return {
        "id": doc.id,
        "units": [{"text": unit.text, "label": unit.label} for unit in doc.units],
        "passages": passages(doc),
        "maps": {name: _map(one) for name, one in maps.items()},
        "pair": default_pair(maps),
        "probabilities": {name: _pack(p) for name, p in probabilities.items()},
        "reach": source.reach if entry.answer else {},
        "decoding": _decoding(doc, source.settings),
        "note": f"The {source.name} gave no prediction here." if source.name and not entry.answer else "",
    }


def cropping(drawn: Cropping) -> dict[str, Any]:
    return {
        "size": len(drawn.rows),
        "rows": _pack(drawn.rows),
        "cols": _pack(drawn.cols),
        "aligned": drawn.aligned,
    }


def _map(one: Map) -> dict[str, Any]:
    classes = [
        {"name": name, "colour": colour, "sign": one.signs.get(name, ""), "ink": ink(colour)}
        for name, colour in one.colours.items()
    ]
    return {"title": one.title, "kind": one.kind, "cells": _pack(one.cells), "classes": classes}


def _pack(values: np.ndarray) -> bytes:
    return (np.rint(values * ONE) if values.dtype.kind == "f" else values).astype("<u2").tobytes()


def _decoding(doc: Document, settings: dict[str, Any]) -> str:
    """Say why a cell may end with another label than its likeliest."""
    if settings.get("decoding") != "structured":
        return ""
    if doc.rooted:
        return "Decoding takes the likeliest tree, with one target for each unit."
    return f"Decoding keeps the links likelier than {settings.get('threshold', 0.5):g} that close no cycle."
