"""SciDTB's own format: a `.dep` file lists a tree's discourse units, each with its parent."""

import re
from collections.abc import Iterator

from pydantic import BaseModel

from dmon_kit.data.document import ROOT, Document
from dmon_kit.data.formats import records
from dmon_kit.data.formats.draft import Draft, joined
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
    pieces = [re.sub(f"{_SENTENCE_END}|\r", "", node.text).strip() for node in nodes]
    text, spans = joined(dict(enumerate(pieces)))
    draft = Draft(file.id, text, [node.id for node in nodes], report)
    for i, node in enumerate(nodes):
        attributes = {"ends_sentence": True} if _SENTENCE_END in node.text else {}
        draft.add_unit(node.id, spans[i], ROOT if i == 0 and pieces[i] == ROOT else None, attributes)
        if node.parent != _NO_PARENT:
            draft.add_link(node.id, node.parent, node.relation)
    yield draft.finish()
