"""SciDTB's own format."""

import json

from dmon_kit.document import ROOT, Document, Link, Unit
from dmon_kit.formats.source import File


def read(file: File) -> Document:
    """Read one document."""
    units, links, start = [], [], 0
    for i, node in enumerate(json.loads(file.text())["root"]):
        text = node["text"].replace("<S>", "").replace("\r", "").strip()
        attributes = {"ends_sentence": True} if "<S>" in node["text"] else {}
        units.append(Unit(start, start + len(text), text, None if i else ROOT, attributes))
        start += len(text) + 1
        if node["parent"] >= 0:
            links.append(Link(i, node["parent"], node["relation"]))
    return Document(file.id, " ".join(unit.text for unit in units), units, links)
