"""The cells of a CSV, TSV or Excel file, found under a header wherever it stands."""

import csv
import difflib
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from dmon_kit.common.errors import InputError, require
from dmon_kit.data.formats import limits
from dmon_kit.data.formats.report import FileError, NoDocumentsError, Report, show
from dmon_kit.data.formats.source import File, unpacked_size

COLUMNS = {  # a column -> other names that people give it
    "document": ("doc", "document id", "doc id", "text id"),
    "unit": ("unit id", "id"),
    "text": ("unit text",),
    "target": ("targets", "target id", "target unit", "parent"),
    "label": ("labels", "relation", "link label"),
    "confidence": (),
    "type": ("unit type",),
    "start": (),
    "end": (),
    "attributes": (),
    "document_text": (),
    "document_attributes": (),
    "type_confidence": (),
    "split": (),
}
_HEADER_WITHIN = 50  # rows
_EXCEL_ROWS = 2**20
Columns = Mapping[str, str | int]  # the kit's name for a column -> the user's header, or its number
Row = tuple[int, dict[str, str]]  # a line number, and the filled cells by column
_Rows = Iterable[tuple[int, list[str]]]  # each with its line or row number


@dataclass(frozen=True)
class Sheet:
    """The table in a text file, or in one sheet of a workbook."""

    name: str
    place: str
    columns: list[str]
    rows: list[Row]
    split: str = ""  # the title of a workbook's sheet, if that is train, dev or test


def read(file: File, report: Report, given: Columns) -> Iterator[Sheet]:
    """Yield the table of a text file, or those of a workbook's sheets that have a header."""
    if in_excel := file.path.suffix.lower() in (".xlsx", ".xlsm"):
        grids = [(title, f"{file}, sheet {title!r}", rows) for title, rows in _workbook(file)]
    else:
        grids = [(file.id, str(file), _delimited(file, given))]
    tables = sum(_header(rows, given)[0] >= 2 for _, _, rows in grids)
    if not tables:
        cells = (rows[0][1] for _, _, rows in grids if rows)
        first = next(cells, []) if in_excel else re.split(r"[,;\t|]", "".join(file.head()[:1]))
        raise NoDocumentsError(f"has no header that the kit knows. {cure('text', first)}")
    for title, place, rows in grids:
        with report.at(place):
            if _header(rows, given)[0] >= 2:
                split = title.lower() if tables > 1 and title.lower() in ("train", "dev", "test") else ""
                yield Sheet(
                    title if tables > 1 else file.id, place, *_table(place, rows, given, report), split
                )
            elif rows:
                report.note("has no header with the columns unit and text, and was passed over.")


def is_header(line: str) -> bool:
    """Whether a line of text names the two columns that every table needs."""
    return {"unit", "text"} <= set(_names(re.split(r"[,;\t|]", line), {}))


def cure(column: str, headers: list[str]) -> str:
    """Return the advice for a table that lacks a column."""
    found = ", ".join(show(header.strip()) for header in headers[:30] if header.strip())
    return (
        f"Its columns are [{found}]. The kit's are document, unit, text, target and label: rename yours, or "
        f"map them as in columns={{{column!r}: 'HEADER'}} (--columns {column}=HEADER)."
    )


def _delimited(file: File, given: Columns) -> list[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.FILE_BYTES))

    def known_columns(delimiter: str) -> int:
        with suppress(csv.Error):
            rows = csv.reader(
                islice(file.lines(), _HEADER_WITHIN), delimiter=delimiter, skipinitialspace=True
            )
            return _header(enumerate(rows), given)[0]
        return 0

    delimiter = max(",;\t|", key=known_columns)
    if known_columns(delimiter) < 2:
        return []
    number = 1
    for quotes in ('"', None) if delimiter == "\t" else ('"',):  # many TSV files never quote
        reader = csv.reader(
            file.lines(), delimiter=delimiter, quotechar=quotes, skipinitialspace=True, strict=True
        )
        rows, number = [], 1
        with suppress(csv.Error):
            for cells in reader:
                if any(cells):
                    rows.append((number, cells))
                number = reader.line_num + 1
            return rows
    raise FileError(
        f"{file}, line {number}: a quotation mark is not closed where its cell ends. "
        'Put the whole cell in "quotes", and double the ones inside it.'
    )


def _workbook(file: File) -> list[tuple[str, list[tuple[int, list[str]]]]]:
    openpyxl = require("openpyxl", "excel")
    data = io.BytesIO(file.content())
    try:
        if unpacked_size(zipfile.ZipFile(data)) > limits.FILE_BYTES:
            raise InputError(f"unpacks to over the limit of {limits.FILE_BYTES >> 20} MiB a file. Split it.")
        grids = []
        with warnings.catch_warnings(action="ignore"):  # about styles and drop-down lists
            for sheet in openpyxl.load_workbook(data, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs declare too few rows
                rows = enumerate(islice(sheet.values, _EXCEL_ROWS), 1)
                cells = [(n, ["" if cell is None else str(cell) for cell in row]) for n, row in rows if row]
                grids.append((sheet.title, [(n, row) for n, row in cells if any(row)]))
        return grids
    except InputError:
        raise
    except Exception as error:  # openpyxl lets every kind of error out of a damaged workbook
        raise InputError(f"is not a readable workbook ({error}). Save it again as .xlsx or CSV.") from None


def _header(rows: _Rows, given: Columns) -> tuple[int, int, list[str]]:
    """Return how many known columns the likeliest header names, its line, and its column names."""
    named = ((number, _names(cells, given)) for number, cells in islice(rows, _HEADER_WITHIN))
    scored = ((len(COLUMNS.keys() & names), number, names) for number, names in named)
    return max(scored, key=lambda header: header[0], default=(0, 0, []))


def _names(cells: list[str], given: Columns) -> list[str]:
    """Return the kit's name for each column that it knows or was given, and the user's for the rest."""
    plain = list(map(_plain, cells))
    names: dict[str | None, str] = {}
    for column, others in COLUMNS.items():
        if column in given:
            names[_plain(column)] = f"original {column}"  # a header of that name is not the one meant
        else:
            names[next((name for name in map(_plain, (column, *others)) if name in plain), None)] = column
    names |= {_plain(str(header)): column for column, header in given.items() if column in COLUMNS}
    return [names.get(key, cell.strip()) for key, cell in zip(plain, cells, strict=True)]


def _plain(header: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header[:50])).casefold()


def _table(place: str, rows: _Rows, given: Columns, report: Report) -> tuple[list[str], list[Row]]:
    _, start, columns = _header(rows, given)
    while not columns[-1]:
        columns.pop()
    report.place = f"{place}, line {start}"
    header = next(cells for number, cells in rows if number == start)
    for column in COLUMNS:
        if column in given and column not in columns:
            raise InputError(f"has no column {show(given[column])}. {cure(column, header)}")
    for name in columns:  # as an attribute, a misspelt or second target column would lose its links
        for column in difflib.get_close_matches(name.lower(), ("document", "target", "label"), 1, 0.8):
            if name != column and column not in given and name not in COLUMNS:
                raise InputError(
                    f"the column {show(name)} is nearly {column!r}. Use that name for one column, which "
                    "may list several values, and a clearly different name for anything else."
                )
    for column in COLUMNS:
        if columns.count(column) > 1:
            raise InputError(f"two columns are named {column!r}. Rename or remove one.")
        if column in ("unit", "text") and column not in columns:
            raise InputError(f"has no column {column!r}. {cure(column, header)}")
    table = []
    for number, cells in rows:
        if number > start and cells != header and any(map(str.strip, cells)):
            with report.at(place, number):
                if beyond := "".join(cells[len(columns) :]).strip():
                    raise InputError(
                        f"{show(beyond)} stands beyond the last column. Name that column, "
                        'or put "quotes" around a text that holds the separator.'
                    )
                table.append(
                    (number, {key: cell for key, cell in zip(columns, cells, strict=False) if key and cell})
                )
    return columns, table
