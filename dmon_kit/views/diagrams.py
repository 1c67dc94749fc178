"""Static pictures of one document. No text is bold, since the fonts of many scripts have no bold face."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, to_rgb, to_rgba_array
from matplotlib.patches import FancyArrowPatch, Patch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from dmon_kit.data.document import NONE, Document, labels_of
from dmon_kit.views.pictures.colours import GREY, PALE, label_colour
from dmon_kit.views.pictures.graph import unit_type
from dmon_kit.views.pictures.text import wrap
from dmon_kit.views.style import PAGE, Plot, styled

CLEAR = "#00000000"  # lets the background show through, which in a dark theme is dark
LINE = 0.15  # the height of a line of text, in inches


@dataclass(frozen=True)
class Heatmap:
    """Whole numbers in `cells` (n, n) index `colours`. Fractions from 0 to 1 shade its only colour."""

    title: str
    cells: np.ndarray
    colours: dict[str, str]  # "#RRGGBB" or "#RRGGBBAA", by the name of each class
    signs: dict[str, str] = field(default_factory=dict)  # what is written in the cells of a class

    @classmethod
    def of_labels(cls, title: str, cells: ArrayLike, labels: Sequence[str]) -> Self:
        colours = {label: CLEAR if label == NONE else label_colour(label) for label in labels}
        return cls(title, np.asarray(cells, dtype=int), colours, label_initials(labels))

    @property
    def is_scale(self) -> bool:
        return self.cells.dtype.kind == "f"


def label_initials(labels: Sequence[str]) -> dict[str, str]:
    """Name link labels briefly ("ea" for "elab-addition") if there are many, or two look alike."""
    pairs = itertools.combinations([to_rgb(label_colour(label)) for label in labels], 2)
    initials: dict[str, str] = {}
    if len(labels) > 6 or any(math.dist(*pair) < 0.25 for pair in pairs):
        for label in labels[1:]:
            first, *rest = re.findall(r"[^\W_]+", label) or ["?"]
            ends = itertools.chain("".join(rest) + first[1:], map(str, itertools.count(1)))
            initials[label] = next(first[0] + end for end in ends if first[0] + end not in initials.values())
    return initials


def text_colour(background: Any) -> str:
    """Return black or white, whichever reads better on `background`."""
    return "#000000" if np.dot(np.power(to_rgb(background), 2.2), (0.21, 0.72, 0.07)) > 0.2 else "#FFFFFF"


def fitted(text: str, width: int, max_lines: int = 1) -> str:
    """Wrap `text` to the room of `width` small letters, and cut it after `max_lines`."""
    capitals = sum(map(str.isupper, text)) / max(len(text), 1)
    lines = wrap(text, round(width / (1 + 0.4 * capitals)))
    return "\n".join(lines[:max_lines]) + ("…" if lines[max_lines:] else "")


def name_axes(ax: Axes, title: str) -> None:
    """Give a matrix its title, and say that its rows are sources and its columns targets."""
    ax.set_title(title)
    ax.set_xlabel("target", color=GREY)
    ax.set_ylabel("source", color=GREY)
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.tick_params(length=0, labelsize=7)
    ax.spines[:].set_visible(False)


def draw_heatmap(
    ax: Axes, heatmap: Heatmap, *, texts: Any = None, zoom: Sequence[int] | None = None, legend: bool = True
) -> None:
    """Draw a heatmap with `texts` (n, n) in its cells, or else with the signs of its classes.

    `zoom` is the first row, the first column and the side of the part to show.
    """
    cells, names = heatmap.cells, list(heatmap.colours)
    rgba = to_rgba_array(list(heatmap.colours.values()))
    opaque = rgba[:, 3:] * rgba[:, :3] + (1 - rgba[:, 3:]) * to_rgb(PALE)
    shades = LinearSegmentedColormap.from_list("scale", [PALE, opaque[0]])
    colours = shades(cells)[..., :3] if heatmap.is_scale else opaque[cells]

    top, left, side = zoom or (0, 0, max(len(cells), 1))
    ax.set(xlim=(left - 0.5, left + side - 0.5), ylim=(top + side - 0.5, top - 0.5), aspect="equal")
    name_axes(ax, heatmap.title)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(nbins=10, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    if not cells.size:
        return
    edges = np.arange(len(cells) + 1) - 0.5
    ax.pcolormesh(edges, edges, colours, ec="white", lw=min(0.8, 8 / side), rasterized=len(cells) > 120)

    if texts is None and heatmap.signs and side <= 30:
        texts = np.array([heatmap.signs.get(name, "") for name in names])[cells]
    if texts is not None:
        cell_points = 72 * ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi / side
        size = min(7, cell_points / (0.65 * max(3, np.char.str_len(texts).max())))
        for i, j in np.argwhere(texts[top : top + side, left : left + side]) + np.array([top, left]):
            colour = text_colour(colours[i, j])
            ax.text(j, i, texts[i, j], size=size, color=colour, ha="center", va="center", in_layout=False)

    if legend and heatmap.is_scale:
        bar = ax.inset_axes((0.2, -0.07, 0.6, 0.03))
        ax.figure.colorbar(ScalarMappable(cmap=shades), bar, location="bottom").outline.set(visible=False)
    elif legend:
        signs = {name: f" ({sign})" for name, sign in heatmap.signs.items()}
        entries = [(fitted(names[k], 18) + signs.get(names[k], ""), opaque[k]) for k in np.unique(cells)]
        _legend(ax, entries, columns=3 if all(len(name) < 10 for name, _ in entries) else 2)


def _legend(ax: Axes, entries: list[tuple[str, Any]], columns: int) -> None:
    names, handles = [name for name, _ in entries], [Patch(color=colour) for _, colour in entries]
    look: dict[str, Any] = {"fontsize": 7, "handlelength": 0.9, "columnspacing": 1, "ncols": columns}
    ax.legend(handles, names, loc="upper center", bbox_to_anchor=(0.5, 0), **look)


@styled
def draw_document(doc: Document) -> Plot:
    """Draw the argument graph: the units in reading order, and an arrow from each source to its target."""
    plot = Plot(PAGE, graph_height(doc))
    plot.set_layout_engine("none")
    ax = plot.add_axes((0, 0, 1, 1))
    draw_graph(ax, doc, fitted(doc.id, 80))
    _legend(ax, [(fitted(label, 18), label_colour(label)) for label in labels_of([doc])[1:]], columns=5)
    return plot


def graph_height(doc: Document) -> float:
    """Return the inches that `draw_graph` needs at the width of a page."""
    return float(_rows(doc)[2][-1])


def draw_graph(ax: Axes, doc: Document, title: str) -> None:
    """Draw the arcs, the units' text and, since colour is not enough, each unit's type and links in words."""
    texts, notes, tops = _rows(doc)
    ax.set(xlim=(0, PAGE), ylim=(tops[-1], 0))
    ax.set_title(title, loc="left")
    ax.axis("off")
    x, y = 1.2, tops + LINE
    for i, (text, note) in enumerate(zip(texts, notes, strict=True)):
        if i % 2 == 0:
            ax.fill_between([x, PAGE], tops[i], tops[i + 1], color="#F5F6F8", linewidth=0)
        ax.text(x + 0.14, y[i], str(i) if doc.units else "", ha="center", va="center", color=GREY)
        ax.text(x + 0.32, y[i] - 0.06, text, va="top", linespacing=1.3)
        ax.text(PAGE - 0.05, y[i] - 0.05, note, va="top", ha="right", size=6.5, color=GREY, linespacing=1.6)
    longest = max((abs(y[link.source] - y[link.target]) for link in doc.links), default=1)
    for link in doc.links:
        start, end = y[link.source] + 0.035, y[link.target] - 0.02  # arrows leave below where they arrive
        bulge = x - 0.15 - 1.35 * abs(end - start) ** 0.7 / max(longest, 1.5) ** 0.7
        path = Path([(x, start), (bulge, start), (bulge, end), (x, end)], [Path.MOVETO, *[Path.CURVE4] * 3])
        arrow: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 8, "linewidth": 1.2, "clip_on": False}
        ax.add_patch(FancyArrowPatch(path=path, color=label_colour(link.label), **arrow))


def _rows(doc: Document) -> tuple[list[str], list[str], np.ndarray]:
    """Return each unit's wrapped text, the note beside it, and the n + 1 edges of the rows in inches."""
    facts = [[fitted(unit_type(unit), 26)] if unit.label else [] for unit in doc.units] or [["no units"]]
    for link in doc.links:
        confidence = "" if link.confidence is None else f" ({link.confidence:.2f})"
        facts[link.source].append(f"{fitted(link.label, 18)} → {link.target}{confidence}")
    notes = ["\n".join(own if len(own) <= 5 else [*own[:4], f"and {len(own) - 4} more"]) for own in facts]
    widths = [min(62, 80 - max(map(len, note.split("\n")))) for note in notes]
    texts = [fitted(doc.units[i].text if doc.units else doc.text, width, 8) for i, width in enumerate(widths)]
    lines = [1 + max(text.count("\n"), note.count("\n")) for text, note in zip(texts, notes, strict=True)]
    return texts, notes, np.cumsum([0, *(LINE * (count + 1) for count in lines)])
