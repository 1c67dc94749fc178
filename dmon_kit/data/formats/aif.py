"""The Argument Interchange Format as JSON. I-nodes are units, and the scheme nodes between them are links.

xAIF wraps the same graph together with the analysed text, in which HTML spans highlight the nodes.
"""

import io
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import product
from typing import Annotated

from pydantic import AliasChoices, AliasPath, Field, StringConstraints

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document
from dmon_kit.data.formats import records
from dmon_kit.data.formats.draft import Draft, joined
from dmon_kit.data.formats.offsets import same_words
from dmon_kit.data.formats.report import Report, show
from dmon_kit.data.formats.source import File

SCHEMES = {  # the type of a scheme node -> the link's label, and the node's text if it names no scheme
    "RA": ("support", "Default Inference"),
    "CA": ("attack", "Default Conflict"),
    "MA": ("rephrase", "Default Rephrase"),
    "PA": ("preference", "Default Preference"),
}
_Spans = dict[str, tuple[int, int]]


class _Node(records.Record):
    id: str = Field(alias="nodeID")
    type: Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)]
    text: str | None = None


class _Edge(records.Record):
    source: str = Field(alias="fromID")
    target: str = Field(alias="toID")


class _File(records.Record):
    nodes: list[_Node]
    edges: list[_Edge]
    locutions: list[dict[str, object]] | None = None  # each may say when it began
    text: str | None = Field(None, validation_alias=AliasChoices(AliasPath("text", "txt"), "text"))


class _Graph:
    """The nodes by their ids, and the edges between them."""

    def __init__(self, data: _File, report: Report) -> None:
        import networkx as nx

        self.times = {str(one.get("nodeID")): str(one.get("start") or "") for one in data.locutions or []}
        self.nodes = {node.id: node for node in data.nodes}
        for node in data.nodes:
            if (self.nodes[node.id].type, self.nodes[node.id].text) != (node.type, node.text):
                raise InputError(f"two nodes have the id {show(node.id)}. Rename one.")
        self.edges = nx.empty_graph(self.nodes, nx.DiGraph)
        for edge in data.edges:
            name = f"the edge {show(edge.source)} -> {show(edge.target)}"
            if edge.source not in self.nodes or edge.target not in self.nodes:
                report.note(f"{name} leads to a node that the file lacks, and was left out.")
            elif self.nodes[edge.source].type == self.nodes[edge.target].type == "I":
                report.note(f"{name} joins two I-nodes without a scheme node, and was left out.")
            else:
                self.edges.add_edge(edge.source, edge.target)

    def before(self, id: str, type: str) -> list[str]:
        """Return the nodes of a type that lead to a node."""
        return [other for other in self.edges.predecessors(id) if self.nodes[other].type == type]

    def locutions(self, id: str) -> list[str]:
        """Return the utterances that put an I-node forward."""
        return [locution for act in self.before(id, "YA") for locution in self.before(act, "L")]

    def spoken_order(self) -> list[str]:
        """Return the I-nodes as they were said: by the transitions between locutions, and then by time.

        A node without a locution follows the one before it in the file.
        """
        import networkx as nx

        dialogue = {id: i for i, id in enumerate(self.nodes) if self.nodes[id].type in ("L", "TA", "YA")}
        groups = nx.condensation(self.edges.subgraph(dialogue))  # transitions may run in a circle

        def priority(group: int) -> tuple[str, int]:
            said = [id for id in groups.nodes[group]["members"] if self.nodes[id].type == "L"]
            return min(((self.times.get(id, ""), dialogue[id]) for id in said), default=("", -1))

        order = enumerate(nx.lexicographical_topological_sort(groups, priority))
        turns, last = {id: turn for turn, group in order for id in groups.nodes[group]["members"]}, -1
        units = [id for id, node in self.nodes.items() if node.type == "I"]
        for id in units:
            turns[id] = last = min((turns[locution] for locution in self.locutions(id)), default=last)
        return sorted(units, key=turns.__getitem__)


class _Highlights(HTMLParser):
    """Turns xAIF's HTML into a `text`, and the `spans` in it by the ids of their nodes."""

    def __init__(self, markup: str) -> None:
        super().__init__()
        self.text = io.StringIO(newline="")
        self.spans: _Spans = {}
        self._open: list[tuple[str, int]] = []
        self._in_line = False
        self.feed(markup.replace("<![", "&lt;!["))  # Python's parser fails on these
        self.close()

    def handle_data(self, data: str) -> None:
        self.text.write(data)
        self._in_line = not data.endswith("\n")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "span":
            self._open.append(((dict(attrs).get("id") or "").removeprefix("node"), self.text.tell()))
        elif tag == "br" or (tag in ("div", "p") and self._in_line):
            self.handle_data("\n")

    def handle_endtag(self, tag: str) -> None:
        if tag == "span" and self._open:
            id, start = self._open.pop()
            if start < self.text.tell():
                self.spans[id] = (self.spans.get(id, (start,))[0], self.text.tell())


def read(file: File, report: Report) -> Iterator[Document]:
    """Yield each graph as a document. AIFdb keeps the analysed text in a .txt file beside the graph."""
    graphs = list(records.each(file, report))
    for number, (place, value) in enumerate(graphs, 1):
        with report.at(place if graphs[1:] else file):
            wrapped = isinstance(value, dict) and isinstance(value.get("AIF"), dict)
            data = records.validate(_File, value | value["AIF"] if wrapped else value)
            graph, marked = _Graph(data, report), _Highlights(data.text or "")
            text = marked.text.getvalue() or (file.partner.text() if file.partner else "")
            id = f"{file.id}-{number}" if graphs[1:] else file.id
            draft = _units(id, graph, text, marked.spans, report)
            for node in graph.nodes.values():
                if node.type in SCHEMES:
                    _add_links(draft, node, graph)
            if others := {node.type for node in graph.nodes.values()} - {"I", *SCHEMES}:
                report.note(f"the nodes of the types {show(sorted(others))} are no units or links.")
            yield draft.finish()


def _units(id: str, graph: _Graph, text: str, highlights: _Spans, report: Report) -> Draft:
    """Place the I-nodes in the text. Unless all are found there, their own words become the text."""
    said = {key: graph.nodes[key].text or "" for key in graph.spoken_order()}
    spans: _Spans = {}
    starts, start, end = {}, 0, 0
    for key in said:
        if span := _locate([graph.nodes[one] for one in (key, *graph.locutions(key))], text, highlights, end):
            start, end = spans[key] = span
        starts[key] = start  # one that is not found follows the node before it
    if len(spans) < len(said):
        if text.strip():
            report.note(
                f"{len(said) - len(spans)} of its {len(said)} I-nodes are not in the analysed text, "
                "so the document's text is the I-nodes, joined by spaces."
            )
        words = {key: said[key].strip() for key in sorted(said, key=starts.__getitem__)}
        text, spans = joined({key: words[key] for key in words if words[key]})
        spans |= {key: (0, 0) for key in words if not words[key]}
    draft = Draft(id, text, said, report, from_tool=True)
    for key, (start, end) in spans.items():
        reworded = not same_words(text[start:end], said[key])
        draft.add_unit(key, (start, end), None, {"proposition": said[key]} if reworded else {})
    return draft


def _locate(nodes: list[_Node], text: str, highlights: _Spans, after: int) -> tuple[int, int] | None:
    """Return where an I-node or one of its locutions is highlighted, or else where its words stand."""
    for node in nodes:
        if node.id in highlights:
            return highlights[node.id]
    for node in nodes:
        words = node.text or ""
        words = words.split(":", 1)[-1] if node.type == "L" else words  # after the speaker's name
        pattern = re.compile(r"\s+".join(map(re.escape, words.split())))
        if words.strip() and (match := pattern.search(text, after) or pattern.search(text)):
            return match.span()
    return None


def _add_links(draft: Draft, scheme: _Node, graph: _Graph) -> None:
    """Link each premise to each conclusion. An undercut goes to the premises of the node that it attacks."""
    name, note = f"the node {show(scheme.id)}", draft.report.note
    sources, targets = graph.before(scheme.id, "I"), []
    for id in graph.edges.successors(scheme.id):
        if graph.nodes[id].type == "I":
            targets.append(id)
        elif graph.nodes[id].type in SCHEMES:
            note(f"{name} bears on another scheme node, and was read as bearing on that node's premises.")
            targets += graph.before(id, "I")
    label, default = SCHEMES[scheme.type]
    if not (sources and targets):
        note(f"{name} does not lead from one I-node to another, and was left out.")
        return
    if len(sources) > 1:
        note(f"{name} joins several premises, and each became a link of its own.")
    if scheme.text and scheme.text not in (default, scheme.type):
        note(f"{name} names the scheme {show(scheme.text)}, and was read as {label!r}.")
    for source, target in product(sources, targets):
        draft.add_link(source, target, label)
