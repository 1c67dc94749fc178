"""All that the browser needs of one document, sent at once so that hovering needs no kernel."""

from typing import Any

import numpy as np

from dmon_kit.views.diagrams import Heatmap, text_colour
from dmon_kit.views.explorer.collection import Entry
from dmon_kit.views.pictures.graph import unit_type
from dmon_kit.views.pictures.page import passages

ONE = 65535  # arrays travel as 16-bit integers, and this stands for 1.0


def page_of(entry: Entry, maps: dict[str, Heatmap], settings: dict[str, Any]) -> dict[str, Any]:
    doc, probabilities = entry.doc, entry.prediction.probabilities if entry.prediction else {}
    links = ["vote", "versus"] if entry.versus else [k for k in ("gold", "given", "vote") if k in maps]
    if links == ["given", "vote"] and np.array_equal(maps["given"].cells, maps["vote"].cells):
        links = ["vote"]  # the document holds this model's own prediction
    return {
        "id": doc.id,
        "units": [{"text": unit.text, "types": _types(entry, i)} for i, unit in enumerate(doc.units)],
        "passages": passages(doc),
        "maps": {name: _heatmap(one) for name, one in maps.items()},
        "arcs": links,
        "pair": [*links, *(name for name in ("confidence", "winner", "head") if name in maps)][:2],
        "probabilities": {name: pack(p) for name, p in probabilities.items()},
        "reach": reach(settings) if entry.prediction else {},
        "decoding": _decoding(doc.rooted, settings)
        if probabilities and settings["decoding"] != "vote"
        else "",
        "note": entry.note,
    }


def pack(values: np.ndarray) -> bytes:
    return (np.rint(values * ONE) if values.dtype.kind == "f" else values).astype("<u2").tobytes()


def reach(settings: dict[str, Any]) -> dict[str, int]:
    """Return how many cells each tower reads on either side, which of a user's own tower is not known."""
    if "kernels" not in settings or settings.get("tower"):
        return {}
    k = settings["kernels"]
    cells = max(k[:2]) // 2 + max(k[2:4]) // 2 + k[4] // 2  # the widest kernel of each of the three layers
    return {name: cells for name in ("head", "tail") if settings.get("towers") in (name, "both")}


def _types(entry: Entry, i: int) -> list[dict[str, Any]]:
    """Return a unit's own type and the predicted ones, each with whose it is and whether it misses gold."""
    own = entry.doc.units[i]
    gold = own.label if own.confidence is None else None
    found = {"A": entry.prediction, "B": entry.versus} if entry.versus else {"predicted": entry.prediction}
    units = {whose: one.doc.units[i] for whose, one in found.items() if one and one.has_types}
    if gold or all(unit.label != own.label for unit in units.values()):
        units = {"gold" if gold else "given": own} | units
    return [
        {"whose": whose, "name": unit_type(unit), "wrong": bool(gold) and unit.label != gold}
        for whose, unit in units.items()
        if unit.label
    ]


def _heatmap(one: Heatmap) -> dict[str, Any]:
    classes = [
        {"name": name, "colour": colour, "sign": one.signs.get(name, ""), "ink": text_colour(colour)}
        for name, colour in one.colours.items()
    ]
    return {"title": one.title, "scale": one.is_scale, "cells": pack(one.cells), "classes": classes}


def _decoding(rooted: bool, settings: dict[str, Any]) -> str:
    """Say why a cell may end with another label than its likeliest."""
    if rooted or settings["shape"] == "tree":
        return "Decoding takes the likeliest tree, with one target for every unit but one."
    links = "at most one link from each unit" if settings["shape"] == "forest" else "a link"
    where = ", lies inside a paragraph" if settings["inside_paragraphs"] else ""
    return f"Decoding keeps {links} if it scores over {settings['threshold']:g}{where} and closes no cycle."
