"""All that the browser needs of one document, sent at once so that hovering needs no kernel."""

from typing import Any

import numpy as np

from dmon_kit.data.document import Document
from dmon_kit.views.diagrams import ink
from dmon_kit.views.explorer.answers import Source
from dmon_kit.views.explorer.collection import Entry
from dmon_kit.views.explorer.maps import Cropping, Map, default_pair, link_maps
from dmon_kit.views.pictures.graph import unit_type
from dmon_kit.views.pictures.page import passages

ONE = 65535  # arrays travel as 16-bit integers, and this stands for 1.0


def page(entry: Entry, maps: dict[str, Map], source: Source, versus: Source) -> dict[str, Any]:
    doc, probabilities = entry.doc, entry.answer.probabilities if entry.answer else {}
    silent = [one.name for one, answer in [(source, entry.answer), (versus, entry.versus)] if not answer]
    return {
        "id": doc.id,
        "units": [{"text": unit.text, "types": _types(entry, i)} for i, unit in enumerate(doc.units)],
        "passages": passages(doc),
        "maps": {name: _map(one) for name, one in maps.items()},
        "pair": default_pair(maps),
        "arcs": link_maps(maps),
        "probabilities": {name: _pack(p) for name, p in probabilities.items()},
        "reach": source.reach if entry.answer else {},
        "decoding": _decoding(doc, source.settings),
        "note": next((f"The {name} gave no prediction here." for name in silent if name), ""),
    }


def cropping(drawn: Cropping) -> dict[str, Any]:
    return {
        "size": len(drawn.rows),
        "rows": _pack(drawn.rows),
        "cols": _pack(drawn.cols),
        "aligned": drawn.aligned,
        "origins": drawn.names_origins,
    }


def _types(entry: Entry, i: int) -> list[dict[str, Any]]:
    """Return a unit's own type and the predicted ones, each with whose it is and whether it misses gold."""
    own = entry.doc.units[i]
    gold = own.label if own.confidence is None else None
    answers = {"A": entry.answer, "B": entry.versus} if entry.versus else {"predicted": entry.answer}
    units = {whose: one.predicted.units[i] for whose, one in answers.items() if one and one.typed}
    if gold or all(unit.label != own.label for unit in units.values()):
        units = {"gold" if gold else "given": own} | units
    return [
        {"whose": whose, "name": unit_type(unit), "wrong": bool(gold) and unit.label != gold}
        for whose, unit in units.items()
        if unit.label
    ]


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
    likely = f"likelier than {settings.get('threshold', 0.5):g}"
    rule = {
        "tree": "takes the likeliest tree, with one target for every unit but one",
        "forest": f"keeps at most one link from each unit, {likely} and closing no cycle",
    }.get(settings.get("shape", ""), f"keeps the links {likely} that close no cycle")
    return f"Decoding {rule}{', inside paragraphs' if settings.get('inside_paragraphs') else ''}."
