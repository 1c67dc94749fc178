"""The heatmaps of one document, and a crop of them. The browser and the saved figure both draw from these."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dmon_kit.data.document import NONE, Document
from dmon_kit.data.metrics import matrix
from dmon_kit.views.diagrams import CLEAR, Heatmap
from dmon_kit.views.explorer.collection import Entry
from dmon_kit.views.pictures.colours import GREEN, ORANGE, PURPLE, SKY

VIOLET, FAINT = "#7B52C7", "#8A94A073"
TOWERS = {"head": GREEN, "tail": "#C2459B"}
WINNERS = TOWERS | {f"{name}, same label": f"{TOWERS[name]}38" for name in TOWERS} | {"not read": CLEAR}
ERRORS = {NONE: CLEAR, "correct": FAINT, "missed": ORANGE, "spurious": PURPLE, "wrong label": "#C62828"}
ERROR_SIGNS = {"correct": "✓", "missed": "\N{MINUS SIGN}", "spurious": "+", "wrong label": "≠"}
DIFFERENCES = {NONE: CLEAR, "same": FAINT, "only A": GREEN, "only B": SKY, "other label": VIOLET}
DIFFERENCE_SIGNS = {"same": "=", "only A": "A", "only B": "B", "other label": "≠"}


def heatmaps_of(entry: Entry, labels: Sequence[str]) -> dict[str, Heatmap]:
    """Return every heatmap that can be had from what is known of a document, by its name in `show`."""
    doc, prediction, versus = entry.doc, entry.prediction, entry.versus
    maps: dict[str, Heatmap] = {}

    def add_links(name: str, title: str, linked: Document) -> None:
        maps[name] = Heatmap.of_labels(title, matrix(linked, labels), labels)

    def add_comparison(name: str, title: str, first: str, second: str, *look: dict[str, str]) -> None:
        if first in maps and second in maps:
            a, b = maps[first].cells, maps[second].cells
            maps[name] = Heatmap(title, np.select([a + b == 0, a == b, b == 0, a == 0], range(4), 4), *look)

    if entry.is_gold:
        add_links("gold", "Gold", doc)
    elif doc.links or not prediction:
        add_links("given", "Given links", doc)
    if prediction:
        title = "Run A" if versus else "Vote" if prediction.towers else "Prediction"
        add_links("vote", title, prediction.doc)
        add_comparison("errors", "Errors of A" if versus else "Errors", "gold", "vote", ERRORS, ERROR_SIGNS)
        if versus:
            add_links("versus", "Run B", versus.doc)
        add_comparison("versus errors", "Errors of B", "gold", "versus", ERRORS, ERROR_SIGNS)
        add_comparison("differences", "Where A and B differ", "vote", "versus", DIFFERENCES, DIFFERENCE_SIGNS)
        for name, linked in prediction.towers.items():
            add_links(name, f"{name.title()} tower", linked)
        maps |= _vote_heatmaps(prediction.probabilities)
    confidences = np.zeros((len(doc.units), len(doc.units)))
    for link in (prediction.doc if prediction else doc).links:
        confidences[link.source, link.target] = link.confidence or 0
    if confidences.any():
        maps["confidence"] = Heatmap("Confidence of links", confidences.clip(0, 1), {"confidence": VIOLET})
    return maps


def _vote_heatmaps(probabilities: dict[str, np.ndarray]) -> dict[str, Heatmap]:
    """Return each tower's margin (Eq. 10) and, with two towers, the winner of each cell (Eq. 11)."""
    maps = {}
    for tower, p in probabilities.items():
        name, ranked = "margin" if tower == "cell" else f"{tower} margin", np.sort(p)
        maps[name] = Heatmap(name.capitalize(), ranked[..., -1] - ranked[..., -2], {"margin": VIOLET})
    if len(maps) == 2:
        head, tail = probabilities["head"], probabilities["tail"]
        tail_wins = maps["tail margin"].cells > maps["head margin"].cells
        winner = np.where(head.any(-1), tail_wins + 2 * (head.argmax(-1) == tail.argmax(-1)), 4)
        maps["winner"] = Heatmap("Which tower won", winner, WINNERS)
    return maps


class Crop(NamedTuple):
    rows: np.ndarray  # its cell (a, b) is the document's cell (rows[a, b], cols[a, b])
    cols: np.ndarray
    aligned: bool  # whether each row has one source, and each column one target
    caption: str


def draw_crop(n: int, window: int, shuffle: Any, seed: int) -> Crop:
    """Draw a crop with the function that training uses, and say what it keeps."""
    import torch

    from dmon_kit.dmon.cropping import crop

    rows, cols = (part.numpy() for part in crop(n, window, torch.Generator().manual_seed(seed), shuffle))
    if aligned := shuffle in (None, "ord"):
        kept = f"The crop keeps {len(rows)} of {n} units: {', '.join(map(str, rows.diagonal()))}."
    else:
        kept = f"The crop keeps {rows.size} of {n * n} cells, from any row and column, and no whole unit."
    return Crop(rows, cols, aligned, f"{kept} All answers are for the whole document, not for the crop.")
