"""Users' text in pictures: the characters that can be drawn, wrapping, and fonts that have them."""

import re
import textwrap
import unicodedata
import warnings
from functools import cache

from dmon_kit.data.formats.report import FormatWarning

FORBIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")  # in SVG and HTML
USUAL_FONT = "DejaVu Sans"  # comes with matplotlib


def printable(text: str) -> str:
    """Return `text` on one line, without the control characters that SVG forbids."""
    return " ".join(FORBIDDEN.sub(" ", text).split())


def wrap(text: str, width: int, max_lines: int | None = None) -> list[str]:
    """Break `text` into lines about as wide as `width` Latin letters. A Chinese character counts as two."""
    text = printable(text)
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    width = round(width / (1 + wide / max(len(text), 1)))
    return textwrap.wrap(text, width, max_lines=max_lines, placeholder=" …", break_on_hyphens=False)


def fonts_for(text: str) -> list[str]:
    """Return the installed font families that `text` needs besides the usual one; warn if they fall short."""
    lacking = {c for c in text if not c.isascii() and unicodedata.category(c)[0] not in "CZ"}
    if not lacking or not (lacking := lacking - _characters(USUAL_FONT)):
        return []
    families = []
    while lacking:
        best = max(_installed(), key=lambda family: len(lacking & _characters(family)))
        if lacking.isdisjoint(_characters(best)):
            warnings.warn(
                f"No installed font can draw {' '.join(sorted(lacking)[:8])}, so the picture may show boxes "
                "there. Install a font for that script, such as a Noto font (on Debian and Ubuntu: "
                "apt install fonts-noto-cjk fonts-noto-core), and restart Python.",
                FormatWarning,
                stacklevel=2,
            )
            break
        families.append(best)
        lacking -= _characters(best)
    return families


@cache
def _installed() -> list[str]:
    """Return the font families, sans serif first, with those installed since matplotlib made its list."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        try:
            fontManager.addfont(path)
        except (OSError, RuntimeError):  # a font of bitmaps, such as coloured emoji
            continue
    regular = {font.name for font in fontManager.ttflist if (font.style, font.weight) == ("normal", 400)}
    real = (name for name in regular if not re.match(r"\.|Last ?Resort", name))  # which has only boxes
    return sorted(real, key=lambda name: ("Sans" not in name, name))


@cache
def _characters(family: str) -> frozenset[str]:
    from matplotlib.font_manager import FontProperties, findfont, get_font

    return frozenset(map(chr, get_font(findfont(FontProperties(family=[family]))).get_charmap()))
