"""A text as words and paragraphs, and its units as one tag a word: B begins, I is inside, O is outside."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import regex

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document, Unit

Span = tuple[int, int]  # start and end, the end excluded

TAGS = ("B", "I", "O")
BEGIN, INSIDE, OUTSIDE = range(3)

# Runs of letters and digits, and runs of other signs, as in the CoNLL copy of the Essays corpus.
# \X takes a whole character, so that an accent or a joined emoji is never taken apart.
_WORD = regex.compile(r"(?:(?=\w)\X)+|(?:(?=[^\w\s])\X)+")
_LINE_BREAK = regex.compile(r"\r\n|[\n\r\f\v\x85\u2028\u2029]")
_LINE = regex.compile(r"[ \t]{0,20}(\S(?:[^\n\r\f\v\x85\u2028\u2029]*\S)?)")  # with its indent, and without
_WRAPPING_WIDTHS = range(20, 133)
# Signs that a line was cut inside a sentence and is no heading. These are sought in it and the next line.
_CUT_SHORT = regex.compile(
    r"\p{Ll}[.?!] +\p{Lu}.*\n"  # another sentence ends in it
    r"|(,| (a|an|the|and|or|of|to|in|on|at|for|from|with|by|that))\n"  # it ends where no phrase does
    r"|\n(\p{Ll}|\p{L}{4,}[.?!])"  # the next line begins as no sentence does
)


def find_words(text: str) -> list[Span]:
    """Return the characters of each word and each run of punctuation."""
    return [match.span() for match in _WORD.finditer(text)]


def find_paragraphs(text: str, words: Sequence[Span]) -> list[Span]:
    """Return the words of each paragraph.

    One line break only wraps a line if a small letter follows it, or if the text is wrapped at some width.
    """
    wrapped = _wrapped_lines(text)
    cuts = [
        k
        for k, ((_, end), (start, _)) in enumerate(pairwise(words), 1)
        if len(_LINE_BREAK.findall(text[end:start])) > (text[start].islower() or start in wrapped)
    ]
    return list(pairwise([0, *cuts, len(words)])) if words else []


def _wrapped_lines(text: str) -> set[int]:
    """Return where each line begins whose first word had no room in the line before, in a wrapped text."""
    lines = list(_LINE.finditer(text))
    width = max((len(line[0]) for line in lines if " " in line[1]), default=0)
    if width not in _WRAPPING_WIDTHS:
        return set()
    room = 0.9 * width  # a page's lines are not all equally long
    full = [(a, b) for a, b in pairwise(lines) if len(a[0]) + 1 + len(b[1].split(" ")[0]) > room]
    unfinished = [(line, after) for line, after in full if line[1][-1] not in ".!?:\"')"]
    cut_short = any(_CUT_SHORT.search(f"{line[1]}\n{after[1]}") for line, after in unfinished)
    sure = cut_short or (width >= 40 and 2 * len(unfinished) > len(lines) - 1)  # short lines may be a list
    return {after.start(1) for _, after in full} if sure else set()


def touched_words(doc: Document) -> list[Span]:
    """Return the words that each unit touches. Units may share some."""
    starts, ends = np.array(find_words(doc.text), int).reshape(-1, 2).T
    first = np.searchsorted(ends, [unit.start for unit in doc.units], side="right")
    return _checked(doc, first, np.searchsorted(starts, [unit.end for unit in doc.units]))


def unit_words(doc: Document) -> list[Span]:
    """Return each unit's own words. Where two units meet inside a word, the second has it."""
    for i, (unit, following) in enumerate(pairwise(doc.units)):
        if following.start < unit.end:
            raise InputError(
                f"Document {doc.id!r}: units {i} and {i + 1} overlap, which one tag a word cannot express. "
                "Shorten or remove one of them."
            )
    first, last = np.array(touched_words(doc), int).reshape(-1, 2).T
    last[:-1] = np.minimum(last[:-1], first[1:])
    return _checked(doc, first, last)


def _checked(doc: Document, first: np.ndarray, last: np.ndarray) -> list[Span]:
    if (first >= last).any():
        raise InputError(
            f"Document {doc.id!r}: unit {(first >= last).argmax()} has no word of its own. "
            "Extend it to a whole word, or remove it."
        )
    return list(zip(first.tolist(), last.tolist(), strict=True))


def tags_of(doc: Document) -> np.ndarray:
    """Return the tag of each word (words,)."""
    tags = np.full(len(find_words(doc.text)), OUTSIDE)
    for first, last in unit_words(doc):
        tags[first:last] = INSIDE
        tags[first] = BEGIN
    return tags


def tagged_words(tags: np.ndarray) -> list[Span]:
    """Return the words of each unit that `tags` mark. An I that follows no unit begins one."""
    spans: list[Span] = []
    for k, (before, tag) in enumerate(pairwise([OUTSIDE, *tags.tolist()])):
        if tag == INSIDE and before != OUTSIDE:
            spans[-1] = (spans[-1][0], k + 1)
        elif tag != OUTSIDE:
            spans.append((k, k + 1))
    return spans


def with_tags(doc: Document, tags: np.ndarray) -> Document:
    """Return `doc` with the units that `tags` mark in place of its own, and no links."""
    return with_word_spans(doc, tagged_words(tags))


def with_word_spans(doc: Document, spans: Iterable[Span]) -> Document:
    """Return `doc` with units of these words in place of its own, and no links."""
    words = find_words(doc.text)
    return with_units(doc, [(words[first][0], words[last - 1][1]) for first, last in spans])


def with_units(doc: Document, spans: Iterable[Sequence[int]]) -> Document:
    """Return `doc` with units at these characters in place of its own, and no links."""
    return replace(doc, units=[Unit(start, end, doc.text[start:end]) for start, end in spans], links=[])


def as_document(text: str | Document) -> Document:
    """Return a document as it is, and a text as a document without units."""
    if not isinstance(text, str | Document):
        raise InputError(
            f"Expected one text or Document, not a {type(text).__name__}. Open a file with dmon_kit.read."
        )
    doc = Document("text", text) if isinstance(text, str) else text
    if broken := regex.search(r"\p{Surrogate}", doc.text):
        raise InputError(
            f"Document {doc.id!r}: character {broken.start()} is not valid Unicode. "
            "Read the text again in its own encoding."
        )
    return doc
