"""The argument as boxes and arrows, laid out by Graphviz."""

import html
import math
import shutil
from typing import TYPE_CHECKING, Any

import graphviz

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document, Link, Unit
from dmon_kit.views.pictures.colours import GREY, VERMILION, label_colour
from dmon_kit.views.pictures.text import printable, wrap

if TYPE_CHECKING:
    import networkx as nx

NO_DOT = (
    "Drawing the graph needs Graphviz's program `dot`, which is not on the PATH. Install it with "
    "`apt install graphviz`, `brew install graphviz`, `winget install graphviz` or `conda install graphviz` "
    "(see https://graphviz.org/download/), and restart Python."
)
FONT = "Arial,Helvetica,sans-serif"
WIDTH = 30  # of a box, in letters
ROW = 5  # boxes side by side, before the layout starts to use the height
CLAIM = {"fillcolor": "#FFF3D1", "color": "#B98900", "penwidth": "1.6"}
PLAIN = {"fillcolor": "#F4F6F9", "color": "#A9B2BF", "penwidth": "1"}


class ArgumentGraph(graphviz.Digraph):
    """A Graphviz graph that says how to get `dot` where that is missing."""

    def pipe(self, *args: Any, **kwargs: Any) -> Any:
        require_dot()
        return super().pipe(*args, **kwargs)

    def render(self, *args: Any, **kwargs: Any) -> Any:
        require_dot()
        return super().render(*args, **kwargs)

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> Any:
        return super()._repr_mimebundle_(*args, **kwargs) if shutil.which("dot") else {"text/plain": NO_DOT}


def require_dot() -> None:
    if not shutil.which("dot"):
        raise InputError(NO_DOT)


def is_claim(unit: Unit) -> bool:
    """Whether a unit's type is one of the field's names for a claim, such as "MajorClaim"."""
    return (unit.label or "").casefold().endswith(("claim", "conclusion"))


def unit_type(unit: Unit) -> str:
    """Return a unit's type, with a model's confidence in it where there is one; "" if it has no type."""
    return _with_confidence(unit.label, unit.confidence) if unit.label else ""


def to_graphviz(doc: Document) -> ArgumentGraph:
    """Return the graph of `doc`. Node "i" is `doc.units[i]`, and an arrow runs from source up to target."""
    graph = ArgumentGraph(
        "argument",
        graph_attr={"rankdir": "BT", "nodesep": "0.25", "ranksep": "0.3", "pad": "0.15", "tooltip": " "},
        node_attr={"shape": "box", "style": "rounded,filled", "margin": "0.1,0.05", "fontsize": "11"},
        edge_attr={"penwidth": "1.5", "arrowsize": "0.8", "fontsize": "9", "weight": "8"},
    )
    graph.node_attr["fontname"] = graph.edge_attr["fontname"] = FONT
    if not doc.units:
        words = wrap(doc.text, 2 * WIDTH, max_lines=8)
        graph.node("empty", _box("No argumentative units", words), style="rounded,dashed", **PLAIN)
        return graph

    for i, unit in enumerate(doc.units):
        width = max(WIDTH, round(2.4 * math.sqrt(len(unit.text))))  # a long unit grows both ways
        look = CLAIM | {"class": f"unit-{i} claim"} if is_claim(unit) else PLAIN | {"class": f"unit-{i}"}
        heading = f"{i} · {unit_type(unit)}" if unit.label else str(i)
        graph.node(str(i), _box(heading, wrap(unit.text, width)), **look)
    under = _hierarchy(doc)
    for link in sorted(doc.links, key=lambda link: (link.source, link.target)):
        look = _arrow(link)
        leaves = sorted(i for i in under.predecessors(link.target) if under.degree(i) == 1)
        if not under.has_edge(link.source, link.target):
            look["constraint"] = "false"
            graph.edge(str(link.target), str(link.source), style="invis")
        elif link.source in leaves:  # many premises of one claim stand in several rows
            look["minlen"] = str(1 + leaves.index(link.source) % min(3, math.ceil(len(leaves) / ROW)))
        graph.edge(str(link.source), str(link.target), **look)
    _arrange(graph, under, doc)
    return graph


def _hierarchy(doc: Document) -> "nx.DiGraph":
    """Return which unit stands under which: a source under its target, unless that would bury a claim."""
    import networkx as nx

    links, claims = doc.to_networkx(), {i for i, unit in enumerate(doc.units) if is_claim(unit)}
    highest = {i for i in claims if claims.isdisjoint(nx.descendants(links, i))}
    under = nx.empty_graph(len(doc.units), nx.DiGraph)
    under.add_edges_from((j, i) if i in highest else (i, j) for i, j in links.edges)
    return under


def _arrange(graph: ArgumentGraph, under: "nx.DiGraph", doc: Document) -> None:
    """Set unconnected arguments in rows, in reading order, and after them the premises that link to nothing.

    Graphviz would make one endless row, and its `pack` loses the arrows' labels. So an invisible point
    hangs under each row, and the next row hangs from it.
    """
    import networkx as nx

    loose = {i for i in nx.isolates(under) if not is_claim(doc.units[i])}
    rows: list[set[int]] = [set()]
    lowest = {i for i in under if not under.in_degree(i)}
    for part in sorted(nx.weakly_connected_components(under), key=lambda part: (part <= loose, min(part))):
        if rows[-1] and len(lowest & (rows[-1] | part)) > ROW:
            rows.append(set())
        rows[-1] |= part
    for k, row in enumerate(rows):
        highest = sorted(map(min, nx.attracting_components(under.subgraph(row))))  # one for a cycle
        _rank(graph, "same" if k else "sink", [i for i in highest if k or i not in loose])
        if k:
            graph.node(f"row {k}", "", shape="point", style="invis", width="0")
            for i in sorted(lowest & rows[k - 1]) or rows[k - 1]:
                graph.edge(f"row {k}", str(i), style="invis", weight="1")
            for i in highest:
                graph.edge(str(i), f"row {k}", style="invis", weight="1")
    if len(rows) == 1 and loose < rows[0]:
        _rank(graph, "min", sorted(loose))


def _rank(graph: ArgumentGraph, rank: str, units: list[int]) -> None:
    if units:
        graph.body.append(f"\t{{rank={rank} {' '.join(map(str, units))}}}\n")


def _box(heading: str, lines: list[str]) -> str:
    rows = [f'<font point-size="9" color="{GREY}">{_escape(printable(heading))}</font>', *map(_escape, lines)]
    cells = "".join(f'<tr><td align="left">{row}</td></tr>' for row in rows)
    return f'<<table border="0" cellspacing="0" cellpadding="1">{cells}</table>>'


def _arrow(link: Link) -> dict[str, str]:
    """Every arrow carries its label. An attack is also dashed, and ends in a bar."""
    colour = label_colour(link.label)
    words = _escape(printable(_with_confidence(link.label, link.confidence)))
    look = {"color": colour, "label": f'<<font color="#333333">&nbsp;{words}&nbsp;</font>>'}
    attacks = colour == VERMILION or any(word in link.label.casefold() for word in ("attack", "undercut"))
    return look | {"style": "dashed", "arrowhead": "tee", "arrowsize": "1.2"} if attacks else look


def _with_confidence(label: str, confidence: float | None) -> str:
    return label if confidence is None else f"{label} {confidence:.2f}"


def _escape(text: str) -> str:
    r"""Graphviz reads a label as HTML, and then replaces such escapes as \N by the node's name."""
    return html.escape(text, quote=False).replace("\\", "\\\\")
