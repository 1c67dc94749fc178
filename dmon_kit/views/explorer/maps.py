"""The heatmaps of one document. The browser and the saved figure both draw from these."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from dmon_kit.data.document import NONE, Document
from dmon_kit.data.metrics import matrix
from dmon_kit.dmon.settings import Shuffle
from dmon_kit.views.diagrams import label_colours, label_initials
from dmon_kit.views.explorer.collection import Entry
from dmon_kit.views.style import GREEN, ORANGE, PURPLE, SKY

CLEAR = "#00000000"  # lets the theme's own pale or dark show through
SCALE = "#7B52C7"
TOWERS = {"head": GREEN, "tail": "#C2459B"}
ERRORS = {NONE: CLEAR, "correct": "#8A94A073", "missed": ORANGE, "spurious": PURPLE, "wrong label": "#C62828"}
SIGNS = {"correct": "✓", "missed": "\N{MINUS SIGN}", "spurious": "+", "wrong label": "≠"}
DIFFERENCES = {NONE: CLEAR, "same": ERRORS["correct"], "only A": GREEN, "only B": SKY, "other label": SCALE}
DIFFERENCE_SIGNS = {"same": "=", "only A": "A", "only B": "B", "other label": "≠"}
WINNERS = {
    f"{name}{agree}": colour + alpha
    for name, colour in TOWERS.items()
    for agree, alpha in [("", ""), (", same label", "38")]
}


@dataclass(frozen=True)
class Map:
    """`cells` (n, n) index `colours`; on a scale they run from 0 to 1 instead."""

    title: str
    kind: Literal["links", "classes", "scale"]
    cells: np.ndarray
    colours: dict[str, str]  # "#RRGGBB" or "#RRGGBBAA" by name
    signs: dict[str, str] = field(default_factory=dict)  # written in the cells


def maps_of(entry: Entry, labels: Sequence[str]) -> dict[str, Map]:
    """Return every heatmap that can be had from what is known of a document."""
    colours, initials = label_colours(labels) | {NONE: CLEAR}, label_initials(labels)

    def links(title: str, doc: Document) -> Map:
        return Map(title, "links", matrix(doc, labels), colours, initials)

    doc, answer, maps = entry.doc, entry.answer, {}
    if entry.own == "gold":
        maps["gold"] = links("Gold", doc)
    elif entry.own or not answer:
        maps["given"] = links("Given links", doc)
    if answer:
        title = "Run A" if entry.versus else "Vote" if answer.towers else "Prediction"
        maps["vote"] = links(title, answer.predicted)
        if entry.own == "gold":
            maps["errors"] = _errors("Errors of A" if entry.versus else "Errors", maps["gold"], maps["vote"])
        if entry.versus:
            maps["versus"] = links("Run B", entry.versus.predicted)
            if entry.own == "gold":
                maps["versus errors"] = _errors("Errors of B", maps["gold"], maps["versus"])
            cells = _agreement(maps["vote"].cells, maps["versus"].cells)
            maps["differences"] = Map("Where A and B differ", "classes", cells, DIFFERENCES, DIFFERENCE_SIGNS)
        maps |= {name: links(f"{name.title()} tower", alone) for name, alone in answer.towers.items()}
        for name, margin in answer.margins.items():
            key = "margin" if name == "cell" else f"{name} margin"
            maps[key] = Map(key.capitalize(), "scale", margin, {"margin": SCALE})
        if len(answer.margins) == 2:
            head, tail = (answer.probabilities[name].argmax(-1) for name in TOWERS)
            tail_wins = answer.margins["tail"] > answer.margins["head"]  # a tie is the head's, as in `fuse`
            maps["winner"] = Map("Which tower won", "classes", 2 * tail_wins + (head == tail), WINNERS)
    sure = np.zeros((len(doc.units),) * 2)
    for link in (answer.predicted if answer else doc).links:
        sure[link.source, link.target] = link.confidence or 0
    if sure.any():
        maps["confidence"] = Map("Confidence of links", "scale", sure.clip(0, 1), {"confidence": SCALE})
    return maps


def link_maps(maps: dict[str, Map]) -> list[str]:
    """Return the names of the one or two sets of links that are most worth setting side by side."""
    if "versus" in maps:
        return ["vote", "versus"]
    if "given" in maps and "vote" in maps and np.array_equal(maps["given"].cells, maps["vote"].cells):
        return ["vote"]  # the document holds this model's own prediction
    return [name for name in ("gold", "given", "vote") if name in maps]


def default_pair(maps: dict[str, Map]) -> list[str]:
    """Return the names of the one or two heatmaps to show until others are chosen."""
    return [*link_maps(maps), *(name for name in ("confidence", "winner", "head") if name in maps)][:2]


@dataclass(frozen=True)
class Cropping:
    """One draw of the crop: its cell (a, b) is the document's cell (rows[a, b], cols[a, b])."""

    rows: np.ndarray
    cols: np.ndarray
    aligned: bool  # whether each row has one source, and each column one target

    @classmethod
    def draw(cls, n: int, window: int, shuffle: Shuffle | None, seed: int) -> "Cropping":
        import torch

        from dmon_kit.dmon.cropping import crop

        rows, cols = crop(n, window, torch.Generator().manual_seed(seed), shuffle)
        return cls(rows.numpy(), cols.numpy(), shuffle in (None, "ord"))

    @property
    def names_origins(self) -> bool:
        """Whether each cell says where it came from: the axes cannot, and there is room."""
        return not self.aligned and len(self.rows) <= 13

    def of(self, whole: Map) -> Map:
        signs = whole.signs if self.aligned else {}
        return replace(whole, title="The crop", cells=whole.cells[self.rows, self.cols], signs=signs)


def _errors(title: str, gold: Map, predicted: Map) -> Map:
    return Map(title, "classes", _agreement(gold.cells, predicted.cells), ERRORS, SIGNS)


def _agreement(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return, for each cell, which holds first: no link, the same link, only a's, only b's, other labels."""
    return np.select([a + b == 0, a == b, b == 0, a == 0, a != b], range(5))
