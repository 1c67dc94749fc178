"""How tools count characters. A ruler lists a tool's offset of each character and of the end."""

import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, product

import regex

Ruler = Sequence[int]


def utf16(text: str) -> Ruler:
    """Count as Java and JavaScript do, where an emoji is two."""
    return range(len(text) + 1) if text.isascii() else _ruler(text, 2, {}, 0)


def graphemes(text: str) -> Ruler:
    """Count a letter with its accents, or a joined emoji, as one."""
    widths = (int(not k) for cluster in regex.findall(r"\X", text) for k in reversed(range(len(cluster))))
    return list(accumulate(widths, initial=0))


def position(ruler: Ruler, offset: int) -> int:
    """Return the character at a tool's offset. An offset outside the text stays outside it."""
    return offset if offset < 0 else bisect_left(ruler, offset)


def same_words(one: str, other: str) -> bool:
    """Whether two texts differ in nothing but white space and the codes of their accents."""
    if one == other:
        return True
    one, other = (unicodedata.normalize("NFC", text) for text in (one, other))
    return "".join(one.split()) == "".join(other.split())


def best_ruler(text: str, agrees: Callable[[Ruler], list[bool]]) -> Ruler:
    """Return the way of counting under which most spans are the words that the file quotes for them."""
    best: Ruler = ()
    most = -1
    for ruler in _rulers(text):
        verdicts = agrees(ruler)
        if sum(verdicts) > most:
            best, most = ruler, sum(verdicts)
        if all(verdicts):
            break
    return best


def _rulers(text: str) -> Iterator[Ruler]:
    """A byte-order mark counts or not. A line end, an emoji or an accent is one or two. Or bytes count."""
    yield range(len(text) + 1)
    yield range(1, len(text) + 2)
    ends: list[dict[str, int]] = [{}, {"\r": 0}, {"\r": 0, "\n": 2}, {"\r": 2}]
    for wide, widths, mark in product((1, 2), ends, (0, 1)):
        yield _ruler(text, wide, widths, mark)
    yield graphemes(text)
    for mark in (0, 3):
        yield list(accumulate((len(character.encode()) for character in text), initial=mark))


def _ruler(text: str, wide: int, widths: dict[str, int], mark: int) -> Ruler:
    return list(accumulate((widths.get(c, wide if c > "\uffff" else 1) for c in text), initial=mark))
