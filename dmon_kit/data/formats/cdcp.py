"""CDCP's own format: `NAME.txt`, and `NAME.ann.json` with its propositions and their links."""

from collections.abc import Iterator

from pydantic import BaseModel

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import RELATED, Document
from dmon_kit.data.formats import records
from dmon_kit.data.formats.draft import Draft
from dmon_kit.data.formats.report import Report
from dmon_kit.data.formats.source import File

_Span = tuple[int, int, str]  # start, end, type
_Range = tuple[int, int, int]  # the first and last source, inclusive, and their target
_RANKS = {"policy": 0, "value": 1, "testimony": 2, "fact": 3}  # a merged unit takes its first type here


class _Annotation(BaseModel):
    prop_offsets: list[tuple[int, int]]
    prop_labels: list[str]
    reasons: list[tuple[tuple[int, int], int]] | None
    evidences: list[tuple[tuple[int, int], int]] | None


def read(ann: File, report: Report, *, merged: bool = False) -> Iterator[Document]:
    """Yield the one document of a pair of files. Each source in a range gets a link, unless `merged`."""
    data = records.validate(_Annotation, records.parse(ann.text()))
    n = len(data.prop_offsets)
    if len(data.prop_labels) != n:
        raise InputError(f"has {n} prop_offsets but {len(data.prop_labels)} prop_labels. Give one each.")
    draft = Draft(ann.id, ann.partner_text(), range(n), report)
    spans = [(*offsets, label) for offsets, label in zip(data.prop_offsets, data.prop_labels, strict=True)]
    ranges = [(*sources, target) for sources, target in (data.reasons or []) + (data.evidences or [])]
    for first, last, _ in ranges:
        if not 0 <= first <= last < n:
            raise InputError(f"the sources {first}-{last} are not among its {n} units. Correct the link.")
    pairs = {(source, target) for first, last, target in ranges for source in range(first, last + 1)}
    units, pairs = _merge(spans, ranges) if merged else (dict(enumerate(spans)), pairs)
    for i, (start, end, label) in units.items():
        piece = draft.text[start:end] if start >= 0 else ""
        before, after = len(piece) - len(piece.lstrip()), len(piece) - len(piece.rstrip())
        draft.add_unit(i, (start + before, end - after), label)
    for source, target in sorted(pairs):
        draft.add_link(source, target, RELATED)
    yield draft.finish()


def _merge(spans: list[_Span], ranges: list[_Range]) -> tuple[dict[int, _Span], set[tuple[int, int]]]:
    """Make each linked range one unit, then add the links that follow by transitivity.

    A range that another link starts or ends inside cannot become one unit, and loses its link.
    """

    def mergeable(first: int, last: int) -> bool:
        others = (other for other in ranges if other[:2] != (first, last))
        return first == last or not any(first <= a <= b <= last or first <= to <= last for a, b, to in others)

    kept = [link for link in ranges if mergeable(*link[:2])]
    lasts = {first: last for first, last, _ in kept if first < last}
    units = {}
    for i in range(len(spans)):
        if not any(first < i <= last for first, last in lasts.items()):
            group = spans[i : lasts.get(i, i) + 1]
            label = min((label for *_, label in group), key=lambda label: _RANKS.get(label, len(_RANKS)))
            units[i] = (group[0][0], group[-1][1], label)
    pairs = {(first, target) for first, _, target in kept}
    while implied := {(a, d) for a, b in pairs for c, d in pairs if b == c and a != d} - pairs:
        pairs |= implied
    return units, pairs
