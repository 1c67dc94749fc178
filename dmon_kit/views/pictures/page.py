"""Any number of documents as one HTML page, which needs no script, no other file and no network."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import jinja2

from dmon_kit.data.document import Document, passages
from dmon_kit.data.formats.losses import Losses
from dmon_kit.views.pictures import graph
from dmon_kit.views.pictures.text import FORBIDDEN

TEMPLATE = Path(__file__).with_name("page.html.jinja")


def write_page(docs: Iterable[Document], path: Path, losses: Losses) -> None:
    """Write each document's text, with its units marked, beside its graph."""
    graph.require_dot()  # before `docs` is read, which may be a long prediction
    template = jinja2.Template(TEMPLATE.read_text("utf-8"), autoescape=True, trim_blocks=True)
    helpers = {"is_claim": graph.is_claim, "unit_type": graph.unit_type, "passages": passages}
    parts = template.generate(docs=list(docs), drawing=_drawing, summary=_summary, **helpers)
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(FORBIDDEN.sub(" ", part) for part in parts)


def _drawing(doc: Document, number: int) -> tuple[str, int]:
    """Return the graph as an SVG element whose ids are its own, and its width in points."""
    drawn = graph.to_graphviz(doc)
    drawn.graph_attr["id"] = f"graph-{number}"
    svg = drawn.pipe(format="svg", encoding="utf-8")
    svg = re.sub(r"(?s)<title>.*?</title>|<!--.*?-->", "", svg[svg.index("<svg") :])  # Graphviz's own names
    return svg, int(re.findall(r'width="(\d+)', svg)[0])


def _summary(doc: Document) -> str:
    counts = Counter(link.label for link in doc.links).most_common()
    units = f"{len(doc.units) or 'no'} unit{'s' * (len(doc.units) != 1)}"
    return " · ".join([units, *([f"{count} {label}" for label, count in counts] or ["no links"])])
