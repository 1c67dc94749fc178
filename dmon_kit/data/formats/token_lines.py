"""The lines of a CoNLL file: whether a file has them, and which columns hold the token and the tag."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from dmon_kit.common.errors import InputError
from dmon_kit.data.formats.report import show
from dmon_kit.data.formats.sheets import Columns

NEW_DOCUMENT = re.compile(r"-DOCSTART-|# newdoc\b(?: id = (.*))?")
_TAG = re.compile(r"O|[BIESLU](-.+)?")  # BIO, BIOES and BILOU


@dataclass(frozen=True)
class Layout:
    """What most lines of one file look like."""

    width: int
    token: int  # counts from the left, from 0
    tag: int  # counts from the right, from -1
    other_tags: int = 0  # the number of a further column of tags, as people count

    @classmethod
    def of(cls, lines: list[str], given: Columns) -> "Layout":
        """Find the layout from the first lines. The tag is in the last column that mostly holds tags."""
        rows = _rows(lines)
        width = max(2, next((width for width, _ in Counter(map(len, rows)).most_common(1)), 2))
        rows = [row for row in rows if len(row) == width]
        tagged = [k for k in range(1, width) if _most([bool(_TAG.fullmatch(row[k])) for row in rows])]
        numbers = [int(row[0]) if re.fullmatch(r"[0-9]{1,9}", row[0]) else -9 for row in rows]
        numbered = width > 2 and _most([n in (0, 1, before + 1) for before, n in pairwise([0, *numbers])])
        chosen = {"token": int(numbered), "tag": tagged[-1] if tagged else width - 1}
        for name in chosen.keys() & given.keys():
            if str(given[name]) not in map(str, range(1, width + 1)):
                raise InputError(f"has no column {show(given[name])}. Choose from 1 to {width}.")
            chosen[name] = int(given[name]) - 1
        others = [k + 1 for k in tagged if k not in chosen.values() and any(row[k] != "O" for row in rows)]
        return cls(width, chosen["token"], chosen["tag"] - width, others[-1] if others else 0)

    def cells(self, line: str) -> tuple[str, str, str] | None:
        """Return a line's token, its tag and the column before that, or None if it has no tag."""
        columns = _columns(line)
        if len(columns) == self.width - 1 and line[0].isspace():
            columns.insert(self.token, "")  # the token is white space
        surplus = len(columns) - self.width
        if surplus and line.lstrip().startswith("#") and "\t" not in line:
            return None
        left = self.width + self.tag
        if (
            surplus
            and _has_tag(columns, left, self.token)
            and not _has_tag(columns, len(columns) + self.tag, self.token)
        ):
            return columns[self.token], columns[left], ""  # only some lines have a column after the tag
        if surplus > 0 and "\t" not in line:  # the token holds spaces
            words = slice(self.token, self.token + surplus + 1)
            columns[words] = [" ".join(columns[words])]
        if not _has_tag(columns, len(columns) + self.tag, self.token):
            return None
        extra = columns[self.tag - 1] if len(columns) + self.tag - 1 > self.token else ""
        return columns[self.token], columns[self.tag], extra


def look_tagged(lines: list[str]) -> bool:
    """Whether most of a file's first lines are tagged tokens. The reader then names the others."""
    if lines and NEW_DOCUMENT.match(lines[0].strip()):
        return True
    layout = Layout.of(lines, {})
    cells = [layout.cells("\t".join(row)) for row in _rows(lines)]
    if layout.tag < -1 and not any(found[1] == "O" or found[1][1:] for found in cells if found):
        return False  # lines of prose can share the word "I"
    tagged = list(map(bool, cells))
    return sum(tagged) > 1 and _most(tagged)


def from_label_studio(lines: list[str]) -> bool:
    """Whether tagged lines have the filler columns that Label Studio writes."""
    fillers = [row[-3:-1] == ["-X-", "_"] for row in _rows(lines)]
    return lines[0].split() == ["-DOCSTART-", "-X-", "O"] and _most(fillers)


def _has_tag(columns: list[str], index: int, token: int) -> bool:
    present = index >= 0 and max(index, token) < len(columns)
    return present and index != token and bool(_TAG.fullmatch(columns[index]))


def _rows(lines: list[str]) -> list[list[str]]:
    filled = filter(None, map(str.strip, lines))
    return [_columns(line) for line in filled if not line.startswith(("#", "-DOCSTART-"))]


def _columns(line: str) -> list[str]:
    line = line.strip()
    return [column.strip() for column in line.split("\t")] if "\t" in line else line.split()


def _most(verdicts: list[bool]) -> bool:
    return 2 * sum(verdicts) > len(verdicts)
