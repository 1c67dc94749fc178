"""Static pictures of one document: its argument graph, and its relationship matrix."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import FancyArrowPatch, Patch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from dmon_kit.data.document import Document, labels_of
from dmon_kit.views.pictures.colours import label_colour
from dmon_kit.views.pictures.graph import unit_type
from dmon_kit.views.pictures.text import printable, wrap
from dmon_kit.views.style import GREY, PAGE, Plot, styled

FEW = 6  # more labels than this are hard to tell by colour alone, so cells also carry initials
ALIKE = 0.25  # as they do if two labels' colours are closer than this in RGB
LINE = 0.15  # the height of a line of text, in inches


def label_colours(labels: Iterable[str]) -> dict[str, str]:
    return {label: label_colour(label) for label in labels}


def label_initials(labels: Sequence[str]) -> dict[str, str]:
    """Give each link label a short name, such as "ea" for "elab-addition", unless colours are enough."""
    colours = itertools.combinations([to_rgb(label_colour(label)) for label in labels], 2)
    needed = len(labels) > FEW or any(math.dist(*pair) < ALIKE for pair in colours)
    initials: dict[str, str] = {}
    for label in labels[1:] if needed else []:
        first, *rest = re.findall(r"[^\W_]+", label) or ["?"]
        ends = itertools.chain("".join(rest) + first[1:], map(str, itertools.count(1)))
        initials[label] = next(first[0] + end for end in ends if first[0] + end not in initials.values())
    return initials


def ink(colour: str) -> str:
    """Return black or white, whichever reads better on `colour`."""
    return "#000000" if np.dot(np.power(to_rgb(colour), 2.2), (0.2126, 0.7152, 0.0722)) > 0.2 else "#FFFFFF"


def preview(plot: Plot) -> bytes:
    """Return the PNG for a notebook cell."""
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
    zoom: Sequence[int] | None = None,
) -> None:
    """Draw `cells` (n, n), indices into `labels`, with a legend of the labels that occur below it."""
    cells = np.asarray(cells, dtype=int)
    colours = colours or label_colours(labels)
    initials = label_initials(labels) if signs is None else signs
    draw_cells(ax, np.array([to_rgb(colours[label]) for label in labels])[cells], title, zoom)
    top, left, side = zoom or (0, 0, len(cells))
    if initials and side <= 30:
        for i, j in np.argwhere(cells[top : top + side, left : left + side]) + np.array([top, left]):
            label = labels[cells[i, j]]
            write_in_cell(ax, i, j, initials[label], colours[label])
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
def draw_cells(ax: Axes, colours: np.ndarray, title: str = "", zoom: Sequence[int] | None = None) -> None:
    """Draw `colours` (n, n, 3) as a matrix whose rows are sources and whose columns are targets.

    `zoom` is the first row, the first column and the side of the part to show.
    """
    n = len(colours)
    top, left, side = zoom or (0, 0, max(n, 1))
    edges = np.arange(n + 1) - 0.5
    if n:
        ax.pcolormesh(
            edges, edges, colours, edgecolors="white", linewidth=min(0.8, 8 / side), rasterized=n > 120
        )
    ax.set(xlim=(left - 0.5, left + side - 0.5), ylim=(top + side - 0.5, top - 0.5), aspect="equal")
    ax.set_title(printable(title), weight="bold")
    ax.set_xlabel("target", size=8, color=GREY)
    ax.set_ylabel("source", size=8, color=GREY)
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(nbins=13, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    ax.tick_params(length=0, labelsize=7)
    ax.spines[:].set_visible(False)


def write_in_cell(ax: Axes, row: int, column: int, text: str, colour: str, letters: int = 3) -> None:
    """Write in a cell of that colour, at a size at which so many letters fit."""
    points = 72 * ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi / np.ptp(ax.get_xlim())
    size = min(7.0, points / (0.65 * letters))
    ax.text(column, row, text, size=size, color=ink(colour), ha="center", va="center", in_layout=False)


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
    """Draw the arcs, the units' text and, since colour is not enough, each unit's type and links in words."""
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
        text = "\n".join(wrap(f"No units: {doc.text}", 110, max_lines=12))
        return [text], [""], np.array([0, LINE * (text.count("\n") + 2)])
    texts = ["\n".join(wrap(unit.text, 62, max_lines=8)) for unit in doc.units]
    links: list[list[str]] = [[printable(unit_type(unit))] if unit.label else [] for unit in doc.units]
    for link in doc.links:
        sure = "" if link.confidence is None else f" ({link.confidence:.2f})"
        links[link.source].append(f"{printable(link.label)} → {link.target}{sure}")
    notes = ["\n".join(own if len(own) <= 5 else [*own[:4], f"and {len(own) - 4} more"]) for own in links]
    lines = [1 + max(text.count("\n"), note.count("\n")) for text, note in zip(texts, notes, strict=True)]
    return texts, notes, np.cumsum([0, *(LINE * (count + 1) for count in lines)])
