"""A document's argument as lines for a terminal."""

import regex

from dmon_kit.data.document import Document


def outline(doc: Document) -> str:
    """List the units, numbered as in `doc.units`, each with its type and its links."""
    lines = [doc.id if doc.units else f"{doc.id}: no units"]
    for i, unit in enumerate(doc.units):
        lines.append(f"  {i}. {_rated(unit.label or 'unit', unit.confidence)}: {unit.text}")
        own = (link for link in doc.links if link.source == i)
        lines += [f"       -> {link.target} {_rated(link.label, link.confidence)}" for link in own]
    return "\n".join(regex.sub(r"[\p{Cc}\p{Zl}\p{Zp}]+", " ", line) for line in lines)


def _rated(label: str, confidence: float | None) -> str:
    return label if confidence is None else f"{label} ({confidence:.2f})"
