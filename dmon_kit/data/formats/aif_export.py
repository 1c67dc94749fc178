"""Writing AIF and xAIF, which `aif` reads."""

import html
import re
from collections.abc import Iterable
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document, passages
from dmon_kit.data.formats import records
from dmon_kit.data.formats.aif import SCHEMES
from dmon_kit.data.formats.losses import Losses, file_for_each
from dmon_kit.data.formats.report import show

_LEFT_OUT = ("a confidence", "a unit's type", "a unit's attributes", "a document's attributes")
_SIDES = {  # the type of a scheme node -> the labels that it stands for
    "RA": r"support\w*|reasons?|evidences?|examples?|justif\w+|pro|for",
    "CA": r"(attack|rebut|undercut|undermin|contradict|conflict|refut|oppos)\w*|con|against",
}


def write(docs: Iterable[Document], path: Path, losses: Losses, *, extended: bool = False) -> None:
    """Write a file for each document: as AIF, or `extended` by the text and a layout, as OVA saves xAIF."""
    for doc, file in file_for_each(docs, path, ".json", losses):
        losses.leave_out(doc, *_LEFT_OUT)
        graph = _graph(doc, losses)
        if extended:
            graph |= {key: [] for key in ("schemefulfillments", "descriptorfulfillments", "participants")}
            graph["cqdescriptorfulfillments"] = []
            graph = {"AIF": graph, "text": _highlighted(doc), "OVA": _layout(doc, graph["edges"])}
        elif doc.text != " ".join(unit.text.strip() for unit in doc.units):
            losses.add("the text around units, which xaif keeps: left out", doc)
        file.write_text(records.dump(graph) + "\n", encoding="utf-8", newline="")


def _graph(doc: Document, losses: Losses) -> dict[str, Any]:
    types = {label: type for type, (label, _) in SCHEMES.items()}
    nodes = [{"nodeID": str(i), "text": unit.text, "type": "I"} for i, unit in enumerate(doc.units, 1)]
    edges, edge_ids = [], count(1)
    for i, link in enumerate(doc.links, len(nodes) + 1):
        if link.label in types:
            type, text = types[link.label], SCHEMES[types[link.label]][1]
        else:
            losses.add(f"link labels other than {', '.join(types)}: written as schemes of the first two", doc)
            type, text = _side(link.label), link.label
        nodes.append({"nodeID": str(i), "text": text, "type": type})
        for source, target in pairwise([link.source + 1, i, link.target + 1]):
            edges.append({"edgeID": str(next(edge_ids)), "fromID": str(source), "toID": str(target)})
    return {"nodes": nodes, "edges": edges, "locutions": []}


def _side(label: str) -> str:
    for type, labels in _SIDES.items():
        if re.fullmatch(rf"(?i)(partial[-_ ])?({labels})", label):
            return type
    raise InputError(
        f"AIF must know whether the label {show(label)} supports or attacks. Map it to one of them, as in "
        f"labels={{{label!r}: 'support'}} (--labels {label}=support)."
    )


def _highlighted(doc: Document) -> str:
    """Return the text as HTML. Where units overlap, each is highlighted in several pieces."""
    pieces = []
    for text, inside in passages(doc):
        piece = html.escape(text, quote=False).replace("\n", "<br>")
        for i in inside:
            piece = f'<span id="node{i + 1}" class="highlighted">{piece}</span>'
        pieces.append(piece)
    return "".join(pieces)


def _layout(doc: Document, edges: list[dict[str, str]]) -> dict[str, Any]:
    """Place the units below each other, and each scheme node beside the middle of its link."""
    places = [(200, 60 + 140 * i) for i in range(len(doc.units))]
    places += [(400 + 60 * abs(k.source - k.target), 60 + 70 * (k.source + k.target)) for k in doc.links]
    nodes = [{"nodeID": str(i), "x": x, "y": y, "timestamp": ""} for i, (x, y) in enumerate(places, 1)]
    return dict.fromkeys(["firstname", "surname", "url"], "") | {
        "nodes": [node | {"visible": True} for node in nodes],
        "edges": [{"fromID": edge["fromID"], "toID": edge["toID"], "visible": True} for edge in edges],
    }
