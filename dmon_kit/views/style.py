"""One look for every figure: colour-blind safe, and readable at the width of a paper's column."""

import io
import textwrap
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure

from dmon_kit.files import staged

P = ParamSpec("P")
T = TypeVar("T")

COLUMN, PAGE = 3.3, 6.9  # widths in inches
# Okabe and Ito's palette.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9", "#CC79A7")
BLUE, VERMILION, GREEN, ORANGE, SKY, PURPLE = PALETTE
GREY = "#666666"

RC: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "legend.frameon": False,
    "text.parse_math": False,  # a "$" in a user's label is a dollar sign
    "pdf.fonttype": 42,
    "svg.hashsalt": "dmon_kit",
}


def styled(draw: Callable[P, T]) -> Callable[P, T]:
    """Run a drawing function in the kit's style, leaving the user's own style alone."""

    @wraps(draw)
    def in_style(*args: P.args, **kwargs: P.kwargs) -> T:
        with mpl.rc_context(RC):
            return draw(*args, **kwargs)

    return in_style


class Plot(Figure):
    """A figure that shows itself in a notebook and needs no pyplot."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), layout="constrained")

    def stamp(self, text: str) -> None:
        """Say below the figure what it was measured on."""
        lines = textwrap.fill(text, int(self.get_figwidth() * 21))
        self.text(0.0, -0.01, lines, fontsize=6, color=GREY, va="top")

    def save(self, stem: Path) -> "Plot":
        """Write `stem`.png and `stem`.pdf."""
        for kind in ("png", "pdf"):
            with staged(stem.with_name(f"{stem.name}.{kind}"), overwrite=True) as draft:
                draft.write_bytes(self.render(kind))
        return self

    @styled
    def render(self, kind: str, dpi: int = 200) -> bytes:
        """Return the figure as "png", "pdf" or "svg". Undated, a redrawn file does not change."""
        undated: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
        stream = io.BytesIO()
        self.savefig(stream, format=kind, dpi=dpi, bbox_inches="tight", metadata=undated.get(kind))
        return stream.getvalue()

    def _repr_png_(self) -> bytes:
        return self.render("png", dpi=130)
