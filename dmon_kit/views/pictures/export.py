"""`dk.write`: the formats that are read back, and pictures and pages, which are not."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice
from pathlib import Path

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Corpus, Document
from dmon_kit.data.formats import writing
from dmon_kit.data.formats.losses import Losses
from dmon_kit.views.pictures.graph import to_graphviz
from dmon_kit.views.pictures.page import write_page
from dmon_kit.views.pictures.text import fonts_for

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


WRITERS: dict[str, writing.Writer] = {
    "html": write_page,
    **{format: partial(write_picture, format=format) for format in ("pdf", "png", "svg")},
}


def write(
    docs: Iterable[Document] | Document | Corpus,
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    overwrite: bool = False,
    labels: Mapping[str, str] | None = None,
    inputs: Iterable[str | os.PathLike[str] | None] = (),
) -> None:
    """Write documents, one at a time, in a format of docs/formats.md, or as a picture or an HTML page.

    The format defaults to the path's suffix, and to brat if it has none. A `FormatWarning` lists what
    the format cannot hold. `overwrite` replaces a file, or a folder that holds only an unchanged export.
    `labels` renames link labels, as in `{"related": "support"}`. `inputs` are the paths that the documents
    came from: an output that would replace one of them, or be read with it, is refused.
    """
    writing.check_apart(path, inputs)
    writing.write(docs, path, format, overwrite=overwrite, labels=labels, writers=writing.WRITERS | WRITERS)


def save(doc: Document, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a document as the picture or page that the path's suffix names."""
    if (format := Path(path).suffix[1:].lower()) not in WRITERS:
        raise InputError(
            f"{path}: end the name in .png, .svg, .pdf or .html. For other formats, use dk.write(doc, path)."
        )
    write(doc, path, format, overwrite=overwrite)
