"""The argument graphs of the Microtexts: segments of text, units made of them, and edges."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document
from dmon_kit.data.formats import markup
from dmon_kit.data.formats.draft import Draft, joined
from dmon_kit.data.formats.report import Report, show
from dmon_kit.data.formats.source import File

Edges = dict[str, tuple[str, str, str]]  # id -> source, target, type

_LABELS = {"sup": "support", "exa": "support", "reb": "attack", "und": "attack"}
_ROLES = {"pro": "proponent", "opp": "opponent"}


def read(file: File, report: Report) -> Iterator[Document]:
    """Yield the one document of a file. Its text is the segments, joined with spaces."""
    graph = markup.parse(file)
    text, segments = joined({key: (edu.text or "").strip() for key, edu in _by_id(graph, "edu").items()})
    units = _by_id(graph, "adu")
    edges = {
        key: (edge.get("src", ""), edge.get("trg", ""), edge.get("type", ""))
        for key, edge in _by_id(graph, "edge").items()
    }
    arguing = {key: edge for key, edge in edges.items() if edge[2] != "seg"}
    premises = {source for source, _, _ in arguing.values()}
    draft = Draft(graph.get("id") or file.id, text, units, report)
    spans = _spans(segments, edges, set(_by_id(graph, "joint")))
    for key, adu in units.items():
        if key not in spans:
            raise InputError(f"the unit {show(key)} has no text. Give it a 'seg' edge from a segment.")
        first, *later = spans[key]
        attributes = {"role": _ROLES.get(adu.get("type", ""), adu.get("type")), "restated": later}
        label = "premise" if key in premises else "claim"
        draft.add_unit(key, (first[0], first[1]), label, {k: v for k, v in attributes.items() if v})
    for key, (source, _, _) in arguing.items():
        draft.add_link(source, *_aim(key, arguing))
    yield draft.finish({name: value for name, value in graph.items() if name != "id"})


def _by_id(graph: Element, tag: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in graph.iter(tag):
        if found.setdefault(key := element.get("id", ""), element) is not element:
            raise InputError(f"two <{tag}> elements have the id {show(key)}. Rename one.")
    return found


def _spans(
    segments: dict[str, tuple[int, int]], edges: Edges, joints: set[str]
) -> dict[str, list[list[int]]]:
    """Return each unit's stretches of text. Neighbouring segments join; a later one restates the unit."""
    owners = {source: target for source, target, kind in edges.values() if kind == "seg"}
    spans: dict[str, list[list[int]]] = {}
    for key, (start, end) in segments.items():
        owner = owners.get(key, "")
        own = spans.setdefault(owners.get(owner, "") if owner in joints else owner, [])
        if own and own[-1][1] == start - 1:
            own[-1][1] = end
        else:
            own.append([start, end])
    return spans


def _aim(key: str, edges: Edges) -> tuple[str, str]:
    """Return the unit that an edge bears on, and its label.

    A linked premise does what the edge that it joins does. An undercut attacks the source of its edge.
    """
    _, target, kind = edges[key]
    passed = {key}
    while kind == "add" and target in edges and target not in passed:
        passed.add(target)
        _, target, kind = edges[target]
    if kind not in _LABELS:
        raise InputError(
            f"the edge {show(key)} is none of {', '.join(_LABELS)}, nor an 'add' that joins one. Correct it."
        )
    return edges[target][0] if target in edges else target, _LABELS[kind]
