"""CDCP's own format."""

import json

from dmon_kit.document import Document, Link, Unit
from dmon_kit.formats.source import File


def read(ann: File, txt: File, merged: bool = False) -> Document:
    """Read one document."""
    data, text = json.loads(ann.text()), txt.text()
    spans = [(*span, label) for span, label in zip(data["prop_offsets"], data["prop_labels"], strict=True)]
    ranges = [(a, b, target) for (a, b), target in (data["reasons"] or []) + (data["evidences"] or [])]
    if merged:
        spans, pairs = _merge(spans, ranges)
    else:
        pairs = {(source, target) for a, b, target in ranges for source in range(a, b + 1)}
    units = []
    for start, end, label in spans:
        piece = text[start:end]
        start += len(piece) - len(piece.lstrip())
        units.append(Unit(start, start + len(piece.strip()), piece.strip(), label))
    return Document(ann.id, text, units, [Link(*pair, "related") for pair in sorted(pairs)])


def _merge(spans: list, ranges: list) -> tuple[list, set]:
    def whole(a: int, b: int) -> bool:
        others = [r for r in ranges if r[:2] != (a, b)]
        return a == b or not any(a <= c <= d <= b or a <= t <= b for c, d, t in others)

    kept = [r for r in ranges if whole(*r[:2])]
    last = {a: b for a, b, _ in kept if a < b}
    firsts = [i for i in range(len(spans)) if not any(a < i <= b for a, b in last.items())]
    order = ["policy", "value", "testimony", "fact", "reference"]
    groups = [spans[i : last.get(i, i) + 1] for i in firsts]
    merged = [(g[0][0], g[-1][1], min((s[2] for s in g), key=order.index)) for g in groups]
    pairs = {(firsts.index(a), firsts.index(t)) for a, _, t in kept}
    while more := {(a, d) for a, b in pairs for c, d in pairs if b == c and a != d} - pairs:
        pairs |= more
    return merged, pairs
