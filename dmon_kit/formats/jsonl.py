"""The kit's JSON Lines."""

import json
from collections.abc import Iterator

from dmon_kit.document import Document, Link, Unit
from dmon_kit.formats.source import File


def read(file: File) -> Iterator[Document]:
    """Read one document a line."""
    for line in filter(str.strip, file.text().split("\n")):
        data = json.loads(line)
        units = [Unit(text=data["text"][u["start"] : u["end"]], **u) for u in data.get("units", [])]
        links = sorted((Link(**link) for link in data.get("links", [])), key=lambda x: (x.source, x.target))
        yield Document(data["id"], data["text"], units, links, data.get("attributes", {}))
