"""WebAnno TSV 3: a header that declares the layers, then each sentence with a line for each token."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document
from dmon_kit.data.formats import layers, limits
from dmon_kit.data.formats.layers import Annotation, Layer
from dmon_kit.data.formats.offsets import Ruler, position, utf16
from dmon_kit.data.formats.report import Report, show
from dmon_kit.data.formats.source import File

HEADER = "#FORMAT=WebAnno TSV"
_TOKEN = re.compile(r"(\d+-\d+(?:\.\d+)?)\t([0-9]{1,12})-([0-9]{1,12})\t(.*)")
_SOURCE = re.compile(r"(\d+-\d+(?:\.\d+)?)(?:\[(\d+)_(\d+)\])?")  # a token, and the ids of both spans
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "b": "\b"}


class _Declared(NamedTuple):
    kind: str  # SP for spans, RL for relations, CH for chains
    name: str
    columns: list[str]


class _Token(NamedTuple):
    line: int
    id: str
    start: int
    end: int
    word: str
    cells: list[str]


def read(file: File, report: Report, layer: str | None) -> Iterator[Document]:
    """Yield the file's one document. The format lacks the text between sentences, which becomes spaces."""
    if not "".join(file.head()[:1]).startswith(f"{HEADER} 3"):
        raise InputError(f"does not start with '{HEADER} 3'. Export it as WebAnno TSV v3.")
    declared, text, tokens = _parse(file, report)
    ruler = utf16(text)
    found = {one.name: Layer(one.name, _features(one)) for one in declared}
    spans: dict[str, Annotation] = {}
    at: dict[tuple[str, str], list[str]] = defaultdict(list)  # a layer and a token -> the spans there
    first, chains = 0, set()
    for one in declared:  # the format lists spans before relations
        for token in tokens:
            cells = token.cells[first : first + len(one.columns)]
            if set(cells) == {"_"}:
                continue
            with report.at(file, token.line):
                if one.kind == "RL":
                    found[one.name].annotations += _relations(one, token, cells, at)
                elif one.kind == "CH":
                    chains.add(one.name)
                else:
                    for span in _spans(one, token, cells, ruler, report):
                        if spans.setdefault(str(span.key), span) is span:
                            found[one.name].annotations.append(span)
                        spans[str(span.key)].end = max(spans[str(span.key)].end, span.end)
                        at[one.name, token.id].append(str(span.key))
        first += len(one.columns)
    doc = layers.document(file.id, text, list(found.values()), layer, report)
    if chains and not (doc.units or layer):
        raise InputError(f"has only the chain layers {sorted(chains)}. Annotate with spans and relations.")
    if chains:
        report.note(f"the chain layers {sorted(chains)} were left out.")
    yield doc


def _parse(file: File, report: Report) -> tuple[list[_Declared], str, list[_Token]]:
    declared: list[_Declared] = []
    tokens: list[_Token] = []
    sentence: list[str] = []
    text = bytearray()  # in UTF-16, which the offsets count
    for number, whole in enumerate(file.lines(), 1):
        line = whole.rstrip("\r\n")
        with report.at(file, number):
            if header := re.fullmatch(r"#T_(SP|RL|CH)=([^|]+)\|?(.*)", line.strip()):
                if tokens:
                    raise InputError("declares a layer after the text began. Keep one document in a file.")
                declared.append(_Declared(header[1], header[2], header[3].split("|")))
            elif line.startswith("#Text="):
                sentence.append(_unescape(line.removeprefix("#Text=")))
            elif match := _TOKEN.fullmatch(line):
                word, *cells = match[4].split("\t")
                token = _Token(number, match[1], int(match[2]), int(match[3]), _unescape(word), cells)
                if sentence:
                    _append(text, "\n".join(sentence), token)
                    sentence.clear()
                _check(token, text, sum(len(one.columns) for one in declared))
                tokens.append(token)
            elif line.strip() and not line.startswith("#"):
                raise InputError(f"cannot read {show(line)}. Write it like: 1-1<tab>0-5<tab>Plant<tab>Claim")
    return declared, text.decode("utf-16-le"), tokens


def _append(text: bytearray, sentence: str, first: _Token) -> None:
    """Add a sentence at the offset of its first token."""
    if first.start > 2 * limits.CHARACTERS:
        raise InputError(f"the offset {first.start} is over the limit of {limits.CHARACTERS:,} characters.")
    text += (" " * (first.start - len(text) // 2) + sentence.lstrip()).encode("utf-16-le")


def _check(token: _Token, text: bytearray, width: int) -> None:
    covered = text[2 * token.start : 2 * token.end].decode("utf-16-le", "replace")
    if _unescape(covered) != _unescape(token.word):
        raise InputError(
            f"the token is {show(token.word)}, but the #Text at its offsets is {show(covered)}. "
            "Export the document again."
        )
    if len(token.cells) < width or not all(token.cells[:width]) or "".join(token.cells[width:]).strip("_ "):
        raise InputError(f"does not have the {width} filled columns that the header declares. Correct it.")


def _features(layer: _Declared) -> list[str]:
    """Return the plain features. A slot takes two columns, and a relation's last names its spans' layer."""
    before = ["", *layer.columns]
    return [
        name
        for previous, name in zip(before, layer.columns, strict=False)
        if name and not name.startswith(("ROLE_", "BT_")) and not previous.startswith("ROLE_")
    ]


def _stacked(cell: str) -> list[tuple[str, str]]:
    """Return the value and the id of each annotation in a cell such as `Claim[1]|Premise[2]`."""
    parts = re.findall(r"(?:\\.|[^|])+", cell)
    ids = [re.search(r"\[(\d+)\]$", part) for part in parts]
    return [(part[: id.start()], id[1]) if id else (part, "") for part, id in zip(parts, ids, strict=True)]


def _values(layer: _Declared, cells: list[str], index: int, id: str) -> dict[str, str]:
    """Return the features of one annotation in a stack. Some programs list only those that have a value."""
    values = {}
    for name in _features(layer):
        stack = _stacked(cells[layer.columns.index(name)])
        own = [value for value, other in stack if other == id] if id else [v for v, _ in stack[index:]]
        if own and own[0] not in ("*", "_"):
            values[name] = _unescape(own[0])
    return values


def _spans(
    layer: _Declared, token: _Token, cells: list[str], ruler: Ruler, report: Report
) -> list[Annotation]:
    for name, cell in zip(layer.columns, cells, strict=True):
        if name.startswith("ROLE_") and cell.strip("*_|[]0123456789"):
            report.note(f"the slots of {show(layer.name)} were left out. The kit reads layers of relations.")
    start, end = position(ruler, token.start), position(ruler, token.end)
    stack = max((_stacked(cell) for cell in cells if cell != "_"), key=len)
    return [
        Annotation(_key(layer.name, id or f"{token.id}/{i}"), start, end, _values(layer, cells, i, id))
        for i, (_, id) in enumerate(stack)
    ]


def _relations(
    layer: _Declared, token: _Token, cells: list[str], at: dict[tuple[str, str], list[str]]
) -> Iterator[Annotation]:
    """Yield the relations that end on a token. The last column says where each was drawn from."""
    base = layer.columns[-1].removeprefix("BT_")

    def span(token: str, id: str | None) -> str:
        there = at[base, token]
        if id and id != "0":
            there = [key for key in there if key == _key(base, id)]
        elif len(there) > 1:
            there = [key for key in there if "/" in key]  # the one that needs no id
        if len(there) != 1 and not base.endswith(".Token"):
            raise InputError(f"a relation does not name one span on the token {show(token)}. Correct it.")
        return there[0] if there else token

    for i, source in enumerate(cells[-1].split("|")):
        if not (match := _SOURCE.fullmatch(source)):
            raise InputError(
                f"cannot read {show(source)} as the start of a relation. Write it like 1-2[3_4]."
            )
        ends = span(match[1], match[2]), span(token.id, match[3])
        yield Annotation(None, 0, 0, _values(layer, cells, i, ""), ends)


def _key(layer: str, id: str) -> str:
    return f"{layer}[{id}]"


def _unescape(text: str) -> str:
    return re.sub(r"\\([\\\[\]|_;*tnrfb]|->)", lambda match: _CONTROLS.get(match[1], match[1]), text)
