"""Documents as pictures: one as PNG, SVG or PDF, and any number as an HTML page. None is read back."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from pathlib import Path

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document
from dmon_kit.data.formats.losses import Losses
from dmon_kit.data.formats.pictures.graph import to_graphviz
from dmon_kit.data.formats.pictures.page import write_page
from dmon_kit.data.formats.pictures.text import fonts_for

DPI = 150


def write_picture(docs: Iterable[Document], path: Path, losses: Losses, *, format: str) -> None:
    """Write the graph of the one document in `docs` as "png", "svg" or "pdf"."""
    first = list(islice(docs, 2))
    if len(first) != 1:
        raise InputError(
            f"{path.name}: a picture holds one document, and {'several were' if first else 'none was'} "
            "given. Give one, or end the name in .html for a page that holds any number."
        )
    graph = to_graphviz(first[0])
    if format == "png":
        graph.graph_attr["dpi"] = str(DPI)
    if format != "svg":  # which is drawn with its reader's fonts
        fonts_for(graph.source)  # Graphviz finds them by itself, but would not say that one is missing
    path.write_bytes(graph.pipe(format=format))


WRITERS: dict[str, Callable[[Iterable[Document], Path, Losses], None]] = {
    "html": write_page,
    **{format: partial(write_picture, format=format) for format in ("pdf", "png", "svg")},
}
