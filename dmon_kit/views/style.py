"""One look for every figure: colour-blind safe, and readable at the width of a paper's column."""

import io
import textwrap
import warnings
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import ArrayLike

from dmon_kit.common.files import staged
from dmon_kit.views.file_names import destination, fingerprint
from dmon_kit.views.pictures import colours as palette
from dmon_kit.views.pictures.text import fonts_for

COLUMN, PAGE = 3.3, 6.9  # widths in inches
CELL = 930  # pixels: the width of a notebook's cell on a laptop
PALETTE, GREY = palette.PALETTE, palette.GREY
BLUE, VERMILION, GREEN, ORANGE, SKY, PURPLE = PALETTE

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
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "dmon_kit",
}
styled = mpl.rc_context(RC)  # decorates a function that draws, and leaves the user's own style alone


def heatmap(
    ax: Axes, values: ArrayLike, texts: ArrayLike | None, colours: Any = "Blues", size: float = 7
) -> None:
    """Draw `values` (rows, columns), from 0 to 1, as square cells with `texts` in them."""
    values = np.asarray(values, dtype=float)
    edges = [np.arange(n + 1) - 0.5 for n in values.shape[::-1]]
    mesh = ax.pcolormesh(*edges, values, cmap=colours, vmin=0, vmax=1, edgecolors="white", linewidth=0.6)
    for (i, j), text in np.ndenumerate(np.asarray([] if texts is None else texts)):
        *colour, alpha = mesh.cmap(values[i, j])
        ink = "white" if alpha == 1 and sum(colour) < 1.7 else "black"
        ax.text(j, i, text, ha="center", va="center", size=size, color=ink, in_layout=False)
    ax.set(
        aspect="equal", xticks=range(values.shape[1]), yticks=range(values.shape[0]), ylim=edges[1][[-1, 0]]
    )
    ax.spines[:].set_visible(False)


class Plot(Figure):
    """A figure that shows itself in a notebook and needs no pyplot."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), layout="constrained")
        self._rendered: dict[tuple[str, int], bytes] = {}
        self.fingerprint = ""

    def stamp(self, text: str, rows: Any = None) -> None:
        """Say below the figure what it was measured on. `rows` are the scores that it shows, if any."""
        self.fingerprint = fingerprint(text, rows)
        lines = textwrap.fill(text, int(self.get_figwidth() * 21))
        self.text(0.0, -0.01, lines, fontsize=6, color=GREY, va="top")

    def save(self, stem: str | Path) -> "Plot":
        """Write `stem`.png and `stem`.pdf, or choose another name if other rows have that one."""
        stem = destination(stem, self.fingerprint, "png")
        for kind in ("png", "pdf"):
            with staged(Path(f"{stem}.{kind}"), overwrite=True) as draft:
                draft.write_bytes(self.render(kind))
        return self

    def draw(self, renderer: RendererBase) -> None:
        """Draw with whichever installed fonts the texts need, such as one for Chinese."""
        texts = self.findobj(Text)
        if needed := fonts_for("".join(text.get_text() for text in texts)):
            for text in texts:
                text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *needed])))
        super().draw(renderer)

    @styled
    def render(self, kind: str, dpi: int = 200) -> bytes:
        """Return the figure as "png", "pdf" or "svg". Undated, a redrawn file does not change."""
        with warnings.catch_warnings():  # `draw` warns of all such characters at once, and names the cure
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            if self.stale or not self._rendered:  # laying out costs more than drawing, so it is done once
                self.draw_without_rendering()
                self._bounds, self._rendered = self.get_tightbbox().padded(0.1), {}
            if (kind, dpi) not in self._rendered:
                undated: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
                stream, facts = io.BytesIO(), undated.get(kind, {"Rows": self.fingerprint})
                engine = self.get_layout_engine()
                self.set_layout_engine(None)
                self.savefig(stream, format=kind, dpi=dpi, bbox_inches=self._bounds, metadata=facts)
                self.set_layout_engine(engine)
                self._rendered[kind, dpi], self.stale = stream.getvalue(), False
        return self._rendered[kind, dpi]

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """Show the picture that `save` writes, at 130 pixels an inch."""
        return self.render("png"), {"width": min(round(130 * self._bounds.width), CELL)}
