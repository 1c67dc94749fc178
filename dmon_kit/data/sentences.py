"""The segmenter that needs no training: every sentence is a unit."""

from dataclasses import replace
from itertools import pairwise

import pysbd
import regex

from dmon_kit.data.document import Document
from dmon_kit.data.words import (
    OUTSIDE,
    Span,
    as_document,
    find_paragraphs,
    find_words,
    tags_of,
    with_word_spans,
)

STRETCH = 3000  # characters that pysbd reads at a time, since its cost grows with their square
# pysbd gets spaces for line breaks and control characters, and for a citation after a full stop,
# such as ".[12, 13, 14]", on which its time grows exponentially.
_HIDDEN = regex.compile(r"[\s\p{Cc}]|(?<=[.∯])(?:\[[\d,\s-]+\]?)+")
# pysbd never cuts between two quotation marks, which may be far apart or just two apostrophes. So it gets
# spaces for them too, and for the sign that ends a quotation inside a sentence: "Stop!" and so on.
_QUOTES = regex.compile(
    r"""[.?!]+["'\p{Pf}\p{Pi}]+(?=,|\s+\p{Ll})|["“”„«»]|(?<!\w)['\u2018\u2019]|['\u2019](?!\w)"""
)
# It also gets a space for the full stop of a scientific abbreviation that it would cut at.
_ABBREVIATED = regex.compile(
    r"(?<=\b(?i:et\s+al|eqn?s?|figs?|tabs?|sect?s?|refs?|thm|alg|suppl|approx|ca|resp|incl|vol|pp|spp?|vs|cf))"
    r"\.(?=\s+(?:[\p{Ll}\d(\[]|[A-Z]\.?\d))"
)
# It takes every single capital for an initial. These end a sentence: "in arm B. Survival", "with V. The".
_AFTER_A_LETTER = regex.compile(
    r"(?:\b(?i:arms?|groups?|cohort|study|trial|regimen|treatment|phase|stage|grade|type|class|vitamin|hepatitis"
    r"|appendix|figure|table|section|model|option|plan)\s+(?:[A-Z]\s+(?:and|or)\s+)?[A-Z]\.\s+(?=\p{Lu}(?!\.))"
    r"|\s[A-Z]+\.\s+(?=(?:The|This|These|There|In|It|We|At|After|For|No|However|Both|All|Median|Mean)\b))"
)


class SentenceSplitter:
    """Splits English text by pysbd's rules. It cannot tell an argument from the rest, or split a sentence."""

    def predict(self, text: str | Document) -> Document:
        """Return a document whose units are the sentences that hold a letter or a digit."""
        doc = as_document(text)
        doc = with_word_spans(doc, find_sentences(doc.text))
        return replace(doc, units=[unit for unit in doc.units if any(map(str.isalnum, unit.text))])

    def __repr__(self) -> str:
        return "<SentenceSplitter>"


def whole_sentences(doc: Document) -> Document:
    """Return `doc` with the sentences that have most of their words in its units as units, and no links."""
    inside = tags_of(doc) != OUTSIDE
    return with_word_spans(doc, [(a, b) for a, b in find_sentences(doc.text) if inside[a:b].mean() > 0.5])


def find_sentences(text: str) -> list[Span]:
    """Return the words of each sentence. Every word is in exactly one."""
    words = find_words(text)
    cuts = {len(words)}
    for first, last in find_paragraphs(text, words):
        at, end = words[first][0], words[last - 1][1]
        starts = {at}
        while at < end:
            found = [at + start for start in _starts(text[at : min(at + STRETCH, end)])]
            starts.update(found)
            # The last sentence of a stretch may go on, so the next stretch begins with it.
            unfinished = at + STRETCH < end and found and found[-1] > at
            at = found[-1] if unfinished else at + STRETCH
        cuts.update(k for k in range(first, last) if words[k][0] in starts)
    return list(pairwise(sorted(cuts)))


def _starts(passage: str) -> list[int]:
    """Return where pysbd starts a sentence. It alters some signs, so its own offsets can lose text."""
    starts, at = [match.end() for match in _AFTER_A_LETTER.finditer(passage)], 0
    shown = _ABBREVIATED.sub(" ", passage)
    for hidden in (_HIDDEN, _QUOTES):
        shown = hidden.sub(lambda match: " " * len(match[0]), shown)
    for sentence in map(str.strip, pysbd.Segmenter(language="en").processor(shown).process()):
        if sentence and (start := shown.find(sentence, at)) >= 0:
            starts.append(len(passage[:start].rstrip("\"'\u2018“„«")))  # with its opening quotation mark
            at = start + len(sentence)
    return [start for start in sorted(starts) if passage[:start].strip()]  # a stretch may begin in a sentence
