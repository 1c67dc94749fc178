"""SciDTB's own format: a `.dep` file lists a tree's discourse units, each with its parent."""

from collections.abc import Iterator

from pydantic import BaseModel

from dmon_kit.data.document import ROOT, Document
from dmon_kit.data.formats import records
from dmon_kit.data.formats.draft import Draft
from dmon_kit.data.formats.report import Report
from dmon_kit.data.formats.source import File

_SENTENCE_END = "<S>"
_NO_PARENT = -1


class _Node(BaseModel):
    id: int
    parent: int
    text: str
    relation: str


class _Tree(BaseModel):
    root: list[_Node]


def read(file: File, report: Report) -> Iterator[Document]:
    """Yield the file's one document: its units joined by spaces, each linked to its parent."""
    nodes = records.validate(_Tree, records.parse(file.text())).root
    texts = [node.text.replace(_SENTENCE_END, "").replace("\r", "").strip() for node in nodes]
    draft = Draft(file.id, " ".join(texts), [node.id for node in nodes], report)
    start = 0
    for node, text in zip(nodes, texts, strict=True):
        with report.at(file):
            label = ROOT if start == 0 and text == ROOT else None
            attributes = {"ends_sentence": True} if _SENTENCE_END in node.text else {}
            draft.add_unit(node.id, start, start + len(text), label, attributes)
        start += len(text) + 1
    for node in nodes:
        if node.parent != _NO_PARENT:
            with report.at(file):
                draft.add_link(node.id, node.parent, node.relation)
    yield draft.finish()
