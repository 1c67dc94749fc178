"""The cells of a CSV, TSV or Excel file or of a DataFrame, found under a header wherever it stands."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from dmon_kit.common.errors import InputError, require
from dmon_kit.data.formats import limits, records
from dmon_kit.data.formats.report import FileError, NoDocumentsError, Report, library_errors, show
from dmon_kit.data.formats.source import File, unpacked_size

COLUMNS: dict[str, tuple[str, ...]] = {  # of a table of units, each with other names that people give it
    "document": ("doc", "document id", "doc id", "text id"),
    "unit": ("unit id", "id"),
    "text": ("unit text",),
    "target": ("targets", "target id", "target unit", "parent"),
    "label": ("labels", "relation", "link label"),
}
COLUMNS |= dict.fromkeys(["confidence", "type", "start", "end", "attributes"], ())
COLUMNS |= dict.fromkeys(["document_text", "document_attributes", "type_confidence", "split"], ())
OTHER_COLUMNS = {"source": ("source id", "source unit"), "pairs": ()}  # of tables without a column of text
FORMULA = re.compile(r"'*[\s=+\-@]")  # a spreadsheet would compute such a cell, or trim it
_HEADER_WITHIN = 50  # rows
_EXCEL_ROWS = 2**20
Columns = Mapping[str, str | int]  # the kit's name for a column -> the user's header, or its number
Row = tuple[str, dict[str, str]]  # its place, such as "a.csv, line 5", and its filled cells by column
_Grid = list[tuple[str, list[str]]]  # the place and the cells of each row that has any


class Sheet(NamedTuple):
    """The table in a text file or a DataFrame, or in one sheet of a workbook."""

    name: str
    place: str  # of the header
    columns: list[str]
    rows: list[Row]


def read(file: File, report: Report, given: Columns) -> Iterator[Sheet]:
    """Yield each table that has a header. A sheet's title train, dev or test becomes its rows' `split`."""
    if file.value is not None:
        grids = {file.id: _frame(file)}
    else:
        grids = _workbook(file) if file.ends_in((".xlsx", ".xlsm")) else {file.id: _delimited(file, given)}
    tables = [title for title, grid in grids.items() if _header(grid, given)[0]]
    if not tables:
        first = next((grid[0][1] for grid in grids.values() if grid), [])
        headers = re.split(r"[,;\t|]", ",".join(first))
        raise NoDocumentsError(f"has no header that the kit knows. {cure('text', headers)}")
    for title, grid in grids.items():
        if title in tables:
            start = _header(grid, given)[1]
            named = len(tables) > 1 and title.lower() in ("train", "dev", "test")
            split = {"split": title.lower()} if named else {}
            with report.at(grid[start][0]):
                columns = _columns(grid[start][1], given)
                rows = [(place, split | row) for place, row in _rows(grid[start:], columns, file, report)]
                yield Sheet(title if tables[1:] else file.id, grid[start][0], columns, rows)
        elif grid:
            report.note(f"the sheet {title!r} has no header that the kit knows, and was passed over.")


def is_header(line: str) -> bool:
    """Whether a line of text names a column of texts, and one of their ids."""
    names = set(_names(re.split(r"[,;\t|]", line), {}))
    return "text" in names and bool(names & {"unit", "document"})


def cure(column: str, headers: list[str]) -> str:
    """Return the advice for a table that lacks a column."""
    found = ", ".join(show(header.strip()) for header in headers[:30] if header.strip())
    return (
        f"Its columns are [{found}]. The kit's are document, unit, text, target and label: rename yours, or "
        f"map them as in columns={{{column!r}: 'HEADER'}} (--columns {column}=HEADER)."
    )


def _delimited(file: File, given: Columns) -> _Grid:
    csv.field_size_limit(max(csv.field_size_limit(), limits.FILE_BYTES))
    lines = list(file.lines())

    def fit(delimiter: str) -> tuple[int, int]:
        """Return how many known columns the header has under a delimiter, and how many in all."""
        with suppress(csv.Error, IndexError):
            rows = csv.reader(lines[:_HEADER_WITHIN], delimiter=delimiter, skipinitialspace=True)
            grid = [("", cells) for cells in rows if any(cells)]
            known, index = _header(grid, given)
            return known, len(grid[index][1])
        return 0, 0

    delimiter = max("\t,;|", key=fit)  # the tab comes first, since it leaves a single column's commas alone
    if not fit(delimiter)[0]:
        return [(str(file), [line]) for line in file.head()[:1]]  # for the message that lists its headers
    for quotes in ('"', None) if delimiter == "\t" else ('"',):  # many TSV files never quote
        reader = csv.reader(lines, delimiter=delimiter, quotechar=quotes, skipinitialspace=True, strict=True)
        grid, number = [], 1
        with suppress(csv.Error):
            for cells in reader:
                if any(cells) and not re.fullmatch(r"```\w*", "".join(cells)):  # as around a pasted table
                    grid.append((f"{file}, line {number}", cells))
                number = reader.line_num + 1
            return grid
    raise FileError(
        f"{file}, line {number}: a quotation mark is not closed where its cell ends. "
        'Put the whole cell in "quotes", and double the ones inside it.'
    )


def _workbook(file: File) -> dict[str, _Grid]:
    openpyxl, data = require("openpyxl", "excel"), io.BytesIO(file.content())
    grids, cure = {}, "Save it again as .xlsx or CSV."
    with library_errors("is not a readable workbook", cure), warnings.catch_warnings(action="ignore"):
        if unpacked_size(zipfile.ZipFile(data)) > limits.FILE_BYTES:
            raise InputError(f"unpacks to over the limit of {limits.FILE_BYTES >> 20} MiB a file. Split it.")
        for sheet in openpyxl.load_workbook(data, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs declare too few rows
            grids[sheet.title] = [
                (f"{file}, sheet {sheet.title!r}, line {number}", cells)
                for number, row in enumerate(islice(sheet.values, _EXCEL_ROWS), 1)
                if any(cells := list(map(_text, row)))
            ]
    return grids


def _frame(file: File) -> _Grid:
    """A row is named by its label. A Series holds texts, and its labels are their documents' ids."""
    frame = file.value
    if frame.ndim == 1:
        frame = frame.to_frame("text").assign(document=list(frame.index))
    elif named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    rows = zip(file.value.index, frame.astype(object).where(frame.notna(), None).to_numpy(), strict=True)
    header = (str(file), list(map(str, frame.columns)))
    return [header, *((f"{file}, row {label}", list(map(_text, row))) for label, row in rows)]


def _text(cell: Any) -> str:
    if isinstance(cell, dict | list):
        return records.dump(cell)
    return "" if cell is None else str(cell)


def _header(grid: Iterable[tuple[str, list[str]]], given: Columns) -> tuple[int, int]:
    """Return how many known columns the likeliest header names, and its index.

    A header names at least two, unless it is the first row or a single cell, and names the column `text`.
    """
    best = (0, 0)
    for index, (_, cells) in enumerate(islice(grid, _HEADER_WITHIN)):
        known = (COLUMNS | OTHER_COLUMNS).keys() & _names(cells, given)
        only_text = "text" in known and (index == 0 or len(cells) == 1)
        if len(known) > best[0] and (len(known) > 1 or only_text):
            best = (len(known), index)
    return best


def _names(cells: list[str], given: Columns) -> list[str]:
    """Return the kit's name for each column that it knows or was given, and the user's for the rest."""
    plain = list(map(_plain, cells))
    names: dict[str | None, str] = {}
    known = COLUMNS if "text" in plain or "text" in given else COLUMNS | OTHER_COLUMNS
    for column, others in known.items():
        if column in given:
            names[_plain(column)] = f"original {column}"  # a header of that name is not the one meant
        else:
            names[next((name for name in map(_plain, (column, *others)) if name in plain), None)] = column
    names |= {_plain(str(header)): column for column, header in given.items()}
    has_units = "unit" in given or {"document", "target"} & {names.get(key) for key in plain}
    if names.get("id") == "unit" and not has_units:
        names["id"] = "document"  # of a table of texts
    return [names.get(key, cell.strip()) for key, cell in zip(plain, cells, strict=True)]


@lru_cache(maxsize=256)
def _plain(header: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header[:50])).casefold()


def _columns(header: list[str], given: Columns) -> list[str]:
    columns = _names(header, given)
    while not columns[-1]:
        columns.pop()
    for column in COLUMNS | OTHER_COLUMNS:
        if column in given and column not in columns:
            raise InputError(f"has no column {show(given[column])}. {cure(column, header)}")
        if columns.count(column) > 1:
            raise InputError(f"two columns are named {column!r}. Rename or remove one.")
    return columns


def _rows(grid: _Grid, columns: list[str], file: File, report: Report) -> Iterator[Row]:
    """Yield the rows under the header, without the apostrophe that guards a formula in a file."""
    for place, cells in grid:
        if beyond := "".join(cells[len(columns) :]).strip():
            with report.at(place):
                raise InputError(
                    f"{show(beyond)} stands beyond the last column. Name that column, "
                    'or put "quotes" around a text that holds the separator.'
                )
        elif cells != grid[0][1] and any(map(str.strip, cells)):
            if file.value is None:
                cells = [cell[1:] if cell[:1] == "'" and FORMULA.match(cell, 1) else cell for cell in cells]
            yield place, {name: cell for name, cell in zip(columns, cells, strict=False) if name and cell}
