"""A text without its layout, which is what the shipped model reads."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import regex

from dmon_kit.data.document import Document, Unit
from dmon_kit.data.sentences import find_sentences
from dmon_kit.data.words import Span, find_paragraphs, find_words

WIDE = 120  # characters. A longer line that ends inside a sentence was wrapped there
BREAK = "\n\n¶ "  # between paragraphs. The sign is for the backbone, whose tokeniser drops line breaks

_BULLET = regex.compile(r"(?:[-*+>•‣▪◦·\u2013\u2014]+|\(?\d{1,2}[.)]|\(?[a-z]\))[ \t]+(?=\S)")
# A heading has a few words that begin with capitals, or it names a part of a report: "Main outcome measures".
_NAME = (
    r"\*{0,2}(?:\p{Lu}[\p{L}/-]+(?:,? +(?:and|of|&|\p{Lu}[\p{L}/-]+)){0,5}(?:\([Ss]\))?"
    r"|\p{Lu}(?:[\p{L}']+,? +){1,3}(?:methods?|results|measures?|design|conclusions?|participants|relevance))"
)
_TITLE = regex.compile(rf"#{{1,6}} .*|{_NAME}:?\*{{0,2}}:?")
_LABEL = regex.compile(rf"(?<=^|[.!?][\"')\]\u201d]* +){_NAME}\*{{0,2}}:\*{{0,2}} +")
_FULL_STOP = regex.compile(r"[.!?]")
_INNER_END = regex.compile(r"[.!?][\"')\u201d]* +\p{Lu}")
_AFTER_A_COLON = regex.compile(r"(?<=\p{L}: +)(?=\p{Lu}\p{Ll}* )")


class Prose:
    """Spaces stand in for line breaks, bullets and headings, so that every character keeps its offset."""

    def __init__(self, text: str) -> None:
        flat = regex.sub(r"[\s\ufeff]", " ", text)
        self.text = ""
        self.blocks: list[Span] = []  # no sentence runs over the end of one
        self.breaks: list[int] = []  # where a paragraph begins. A list or a heading begins none
        in_list = after_heading = False
        for start, end, is_item in _lines(text, flat):
            if not is_item and _TITLE.fullmatch(flat, start, end) and flat[end : end + 100].strip():
                after_heading = True
                continue
            block = _LABEL.sub(lambda label: " " * len(label[0]), flat[start:end])
            if self.blocks and not (is_item or in_list or after_heading or block.startswith(" ")):
                self.breaks.append(start)
            self.text += ("." if self.text[-1:].isalnum() else "").ljust(start - len(self.text)) + block
            self.blocks.append((start, end))
            in_list, after_heading = is_item, False
        self.text = self.text.ljust(len(text))
        in_paragraphs = sum(b - a for a, b in self.blocks if _INNER_END.search(self.text, a, b))
        if 2 * in_paragraphs < len(text):  # most sentences have a line of their own
            self.breaks = []

    def sentences(self) -> Iterator[Span]:
        """Yield the characters of each sentence. What follows a colon with a capital is one too."""
        for at, end in self.blocks:
            block = self.text[at:end]
            words = find_words(block)
            colons = {match.start() for match in _AFTER_A_COLON.finditer(block)}
            cuts = {first for first, _ in find_sentences(block)}
            cuts |= {k for k, (start, _) in enumerate(words) if start in colons}
            for first, last in pairwise([*sorted(cuts), len(words)]):
                yield at + words[first][0], at + words[last - 1][1]

    def paragraph(self, unit: Unit) -> int:
        return bisect(self.breaks, unit.start)

    def excerpt(self, doc: Document, chosen: Sequence[int]) -> Document:
        """Return a document of the `chosen` units alone, each with the words that lead up to it."""
        text, units = "", []
        for k, i in enumerate(chosen):
            unit = doc.units[i]
            before = self.text[doc.units[i - 1].end if i else 0 : unit.start]
            after = self.text[unit.end : doc.units[i + 1].start if i + 1 < len(doc.units) else None]
            if k:
                text += " " if self.paragraph(unit) == self.paragraph(doc.units[chosen[k - 1]]) else BREAK
            text += "".join(f"{word} " for word in _FULL_STOP.split(before)[-1].split())
            own = " ".join(self.text[unit.start : unit.end].split()) or unit.text
            units.append(replace(unit, start=len(text), end=len(text) + len(own), text=own))
            text += own
            if not _FULL_STOP.search(own[-2:]) and (_FULL_STOP.search(after) or i + 1 == len(doc.units)):
                text += "."
        return Document(doc.id, text, units)


def _lines(text: str, flat: str) -> Iterator[tuple[int, int, bool]]:
    """Yield the start and end of each line as it was before any wrapping, and whether it had a bullet."""
    words = find_words(text.replace("\ufeff", " "))
    firsts = {first for first, _ in find_paragraphs(text, words)}
    starts: list[tuple[int, int, bool]] = []  # its first word, its first character after a bullet, a bullet
    for k, (start, _) in enumerate(words):
        end = words[k - 1][1] if k else 0
        gap = text[end:start] if k else "\n\n"
        if "\n" not in gap and k not in firsts:
            continue
        finished = gap.count("\n") > 1 or text[end - 1] in '.!?:"\u201d'
        # A wrapped line may begin with a dash or a number too, but then it follows no end of a sentence.
        if (bullet := _BULLET.match(flat, start)) and (finished or starts[-1][2] or k in firsts):
            starts.append((k, bullet.end(), True))
        elif k in firsts and (finished or end - starts[-1][1] < WIDE):
            starts.append((k, start, False))
    for (_, start, is_item), (following, _, _) in pairwise([*starts, (len(words), 0, False)]):
        if start < words[following - 1][1]:
            yield start, words[following - 1][1], is_item
