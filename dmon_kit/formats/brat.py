"""brat standoff."""

from dmon_kit.document import Document, Link, Unit
from dmon_kit.formats.source import BOM, File


def read(ann: File, txt: File) -> Document:
    """Read one document."""
    raw = txt.text(keep_bom=True)
    text = raw.removeprefix(BOM)
    shift = len(raw) - len(text)
    rows = [line.split("\t") for line in ann.text().split("\n") if line.strip()]
    units, links = {}, set()
    for key, body, *_ in rows:
        if key[0] == "T":
            label, first, last = body.split()
            start, end = max(int(first) - shift, 0), int(last) - shift
            units[key] = Unit(start, end, text[start:end], label)
    order = sorted(units, key=lambda key: (units[key].start, units[key].end))
    for key, body, *_ in rows:
        if key[0] == "A":
            name, unit, value = body.split()
            units[unit].attributes[name] = value
        if key[0] == "R":
            label, source, target = body.split()
            links.add((order.index(source[5:]), order.index(target[5:]), label))
    return Document(ann.id, text, [units[key] for key in order], [Link(*link) for link in sorted(links)])
