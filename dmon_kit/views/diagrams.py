"""Static pictures of one document: its argument graph, and its relationship matrix."""

import itertools
import re
import textwrap
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import FancyArrowPatch, Patch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from dmon_kit.document import NONE, Document, labels_of
from dmon_kit.views.style import BLUE, GREEN, GREY, ORANGE, PAGE, PURPLE, SKY, VERMILION, Plot, styled

PALE = "#EEF0F3"
FIXED = {NONE: PALE, "support": BLUE, "attack": VERMILION}
# The kit's palette, then colours that stand out from each other, from white and from near-black.
OTHERS = (
    *(GREEN, ORANGE, PURPLE, SKY, "#7B52AB", "#8C613C", "#B5BD22", "#C2185B", "#4F5BD5", "#17BECF"),
    *("#F4A582", "#2E7D32", "#B39DDB", "#808080", "#E6C700", "#00838F", "#F06292", "#8BC34A", "#B03A2E"),
    *("#607D8B", "#C9A66B", "#AB47BC", "#80CBC4", "#827717", "#FF7043", "#6F93C9"),
)
FEW = 6  # more labels than this are hard to tell by colour alone, so cells also carry initials
LINE = 0.15  # the height of a line of text, in inches


def label_colours(labels: Iterable[str]) -> dict[str, str]:
    """Give each label its colour: none pale, support blue, attack vermilion, and the rest in turn."""
    labels = list(labels)
    if len(labels) == 2 and labels[0] == NONE:  # one kind of link, as in CDCP
        return {NONE: PALE, labels[1]: FIXED.get(labels[1], BLUE)}
    spare = itertools.cycle(OTHERS)
    return {label: FIXED.get(label) or next(spare) for label in labels}


def label_initials(labels: Sequence[str]) -> dict[str, str]:
    """Give each link label a short name of its own, such as "ea" for "elab-addition"; none to a few."""
    initials: dict[str, str] = {}
    for label in labels[1:] if len(labels) > FEW else []:
        first, *rest = re.findall(r"[^\W_]+", label) or ["?"]
        ends = itertools.chain("".join(rest) + first[1:], map(str, itertools.count(1)))
        initials[label] = next(first[0] + end for end in ends if first[0] + end not in initials.values())
    return initials


def ink(colour: str) -> str:
    """Return black or white, whichever reads better on `colour`."""
    return "#000000" if np.dot(np.power(to_rgb(colour), 2.2), (0.2126, 0.7152, 0.0722)) > 0.2 else "#FFFFFF"


def printable(text: str) -> str:
    """Return `text` on one line, without the control characters that SVG forbids."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]", " ", text).split())


def preview(plot: Plot) -> bytes:
    """Return the PNG for a notebook cell, without a warning for every character that the font lacks."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        return plot.render("png", dpi=130)


@styled
def draw_matrix(
    ax: Axes,
    cells: ArrayLike,
    labels: Sequence[str],
    title: str = "",
    *,
    legend: bool = True,
    colours: Mapping[str, str] | None = None,
    signs: Mapping[str, str] | None = None,
) -> None:
    """Draw `cells` (n, n), indices into `labels`, with a legend of the labels that occur below it."""
    cells = np.asarray(cells, dtype=int)
    colours, initials = colours or label_colours(labels), signs or label_initials(labels)
    draw_cells(ax, np.array([to_rgb(colours[label]) for label in labels])[cells], title)
    if initials and len(cells) <= 30:
        size = min(7.0, 36 * ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi / len(cells))
        for i, j in np.argwhere(cells):
            label = labels[cells[i, j]]
            look = {"size": size, "color": ink(colours[label]), "clip_on": True}
            ax.text(j, i, initials[label], look, ha="center", va="center")
    if legend and cells.size:
        shown = [labels[k] for k in np.unique(cells)]
        names = [f"{name} ({initials[name]})" if name in initials else name for name in shown]
        handles = [Patch(color=colours[name]) for name in shown]
        place: dict[str, Any] = {
            "loc": "upper center",
            "bbox_to_anchor": (0.5, 0),
            "ncols": 2 if initials else 3,
        }
        ax.legend(handles, map(printable, names), fontsize=7, handlelength=0.9, columnspacing=1, **place)


@styled
def draw_cells(ax: Axes, colours: np.ndarray, title: str = "") -> None:
    """Draw `colours` (n, n, 3) as a matrix whose rows are sources and whose columns are targets."""
    n = len(colours)
    edges = np.arange(n + 1) - 0.5
    if n:
        ax.pcolormesh(
            edges, edges, colours, edgecolors="white", linewidth=min(0.8, 8 / n), rasterized=n > 120
        )
    ax.set(xlim=(-0.5, max(n, 1) - 0.5), ylim=(max(n, 1) - 0.5, -0.5), aspect="equal")
    ax.set_title(printable(title), weight="bold")
    ax.set_xlabel("target", size=8, color=GREY)
    ax.set_ylabel("source", size=8, color=GREY)
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(nbins=13, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    ax.tick_params(length=0, labelsize=7)
    ax.spines[:].set_visible(False)


@styled
def draw_document(doc: Document) -> Plot:
    """Draw the argument graph: the units in reading order, and an arrow from each source to its target."""
    height = graph_height(doc)
    plot = Plot(PAGE, height)
    plot.set_layout_engine("none")
    ax = plot.add_axes((0, 0, 1, 1))
    colours = label_colours(labels_of([doc]))
    draw_graph(ax, doc, colours)
    ax.set_title(printable(doc.id), loc="left", weight="bold")
    if names := list(colours)[1:]:
        handles = [Patch(color=colours[name]) for name in names]
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (0, 0), "ncols": 5}
        ax.legend(handles, map(printable, names), fontsize=7, handlelength=0.9, **place)
    return plot


def graph_height(doc: Document) -> float:
    """Return the inches that `draw_graph` needs at the width of a page."""
    return float(_rows(doc)[2][-1])


@styled
def draw_graph(ax: Axes, doc: Document, colours: Mapping[str, str]) -> None:
    """Draw the arcs, the units' text and, since colour is not enough, each unit's links in words."""
    texts, notes, tops = _rows(doc)
    ax.set(xlim=(0, PAGE), ylim=(tops[-1], 0))
    ax.axis("off")
    if not doc.units:
        ax.text(0, LINE / 2, texts[0], va="top", linespacing=1.3)
        return
    x, y = 1.2, tops + LINE
    for i, (text, note) in enumerate(zip(texts, notes, strict=True)):
        if i % 2 == 0:
            ax.fill_between([x, PAGE], tops[i], tops[i + 1], color="#F5F6F8", linewidth=0)
        ax.text(x + 0.14, y[i], str(i), ha="center", va="center", weight="bold", color=GREY)
        ax.text(x + 0.32, y[i] - 0.06, text, va="top", linespacing=1.3)
        ax.text(PAGE - 0.05, y[i] - 0.05, note, va="top", ha="right", size=6.5, color=GREY, linespacing=1.6)
    longest = max((abs(y[link.source] - y[link.target]) for link in doc.links), default=1)
    for link in doc.links:
        start, end = y[link.source] + 0.035, y[link.target] - 0.02  # arrows leave below where they arrive
        bulge = x - 0.15 - 1.35 * abs(end - start) ** 0.7 / max(longest, 1.5) ** 0.7
        path = Path([(x, start), (bulge, start), (bulge, end), (x, end)], [Path.MOVETO, *[Path.CURVE4] * 3])
        arrow: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 8, "linewidth": 1.2, "clip_on": False}
        ax.add_patch(FancyArrowPatch(path=path, color=colours[link.label], **arrow))


def _rows(doc: Document) -> tuple[list[str], list[str], np.ndarray]:
    """Return each unit's wrapped text, the note beside it, and the n + 1 edges of the rows in inches."""
    if not doc.units:
        text = textwrap.fill(f"No units yet: {printable(doc.text)}", 110, max_lines=12, placeholder=" …")
        return [text], [""], np.array([0, LINE * (text.count("\n") + 2)])
    texts = [textwrap.fill(printable(unit.text), 62, max_lines=8, placeholder=" …") for unit in doc.units]
    links: list[list[str]] = [[] for _ in doc.units]
    for link in doc.links:
        sure = "" if link.confidence is None else f" ({link.confidence:.2f})"
        links[link.source].append(f"{printable(link.label)} → {link.target}{sure}")
    notes = ["\n".join(own if len(own) <= 4 else [*own[:3], f"and {len(own) - 3} more"]) for own in links]
    lines = [1 + max(text.count("\n"), note.count("\n")) for text, note in zip(texts, notes, strict=True)]
    return texts, notes, np.cumsum([0, *(LINE * (count + 1) for count in lines)])
