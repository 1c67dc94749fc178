"""Tables of units, as people type them: document, unit, text, target, label."""

import csv
import difflib
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import RELATED, Document, units_with_links
from dmon_kit.data.formats import records, sheets
from dmon_kit.data.formats.draft import Draft
from dmon_kit.data.formats.losses import Losses
from dmon_kit.data.formats.report import Report, show
from dmon_kit.data.formats.sheets import Row, Sheet, cure

_BLANK = {"", "-", "_", "\u2013", "\u2014", "none", "null", "nan", "na", "n/a"}
_NO_TARGET = _BLANK | {"0", "-1", "root"}  # unless a unit has that name


def read(sheet: Sheet, report: Report) -> Iterator[Document]:
    """Yield the documents of a table whose rows are units."""
    others = set(sheet.columns) - sheets.COLUMNS.keys() - {""}
    for name in sorted(others):  # as an attribute, a misspelt or second target column would lose its links
        for column in difflib.get_close_matches(name.lower(), ("document", "target", "label"), 1, 0.8):
            raise InputError(
                f"the column {show(name)} is nearly {column!r}. Use that name for one column, which "
                "may list several values, and a clearly different name for anything else."
            )
    for column in ("unit", "text"):
        if column not in sheet.columns:
            raise InputError(f"has no column {column!r}. {cure(column, sheet.columns)}")
    if "document" not in sheet.columns:
        advice = cure("document", sheet.columns)
        report.note(f"has no column 'document', and was read as one document. {advice}")
    if "target" not in sheet.columns and others:
        report.note(f"has no column 'target', so no links were read. {cure('target', sheet.columns)}")
    linked = (row for _, row in sheet.rows if _key(row, "target") not in _NO_TARGET)
    labels = {word for row in linked for word in _words(row.get("label", "").casefold())}
    for id, rows in _group(sheet, report).items():
        with report.at(rows[0][0]):
            yield _document(id, rows, labels, report)


@lru_cache(maxsize=4096)
def plain_id(cell: str) -> str:
    """Return an id, with a whole number written plainly: spreadsheets turn 10 into 10.0 or 1E+01."""
    cell = unicodedata.normalize("NFC", cell).strip()
    if re.fullmatch(r"[0-9](\.[0-9]+)?[eE]\+0?[0-4]", cell):  # larger ones have lost digits
        cell = f"{Decimal(cell):f}"
    return re.sub(r"^([0-9]+)\.0+$", r"\1", cell)


def _key(row: dict[str, str], column: str) -> str:
    return plain_id(unicodedata.normalize("NFKC", row[column])).casefold() if column in row else ""


def _words(cell: str) -> list[str]:
    return [word.strip() for word in re.split(r"[,;|\r\n]", cell) if word.strip()]


def _group(sheet: Sheet, report: Report) -> dict[str, list[Row]]:
    """Return each document's rows. An empty document cell, as under a merged one, repeats the last."""
    docs: dict[str, list[Row]] = {}
    spellings: dict[str, str] = {}
    id = "" if "document" in sheet.columns else sheet.name
    for place, row in sheet.rows:
        with report.at(place):
            if not (id := plain_id(row.get("document", "")) or id):
                raise InputError("the first row names no document. Fill in its name.")
            if (first := spellings.setdefault(id.casefold(), id)) != id:
                raise InputError(f"the ids {show(first)} and {show(id)} differ only in case. Rename one.")
            docs.setdefault(id, []).append((place, row))
    return docs


def _document(id: str, rows: list[Row], labels: set[str], report: Report) -> Document:
    units: dict[str, Row] = {}  # a unit's first row, and the cells of all its rows
    links: list[tuple[str, Row]] = []
    key = ""
    for place, row in rows:
        with report.at(place):
            text = row.get("text", "").strip()
            if not (_key(row, "unit") or text or _key(row, "target") or _key(row, "label")):
                continue  # only about the document
            if not _key(row, "unit") and (text or not key):
                raise InputError("the row has no unit. Give it a number or name in the column 'unit'.")
            key = _key(row, "unit") or key
            first, cells = units.setdefault(key, (place, {}))
            for column in row.keys() & {"text", "type"}:
                if row[column].strip() and cells.get(column, row[column]).strip() != row[column].strip():
                    where = first.split(", ")[-1]
                    raise InputError(f"the unit {show(key)} has another {column} on {where}. Renumber one.")
            cells.update({column: cell for column, cell in row.items() if cell.strip()} | cells)
            links.append((key, (place, row)))

    whole = {column: cell for _, row in reversed(rows) for column, cell in row.items()}
    text = whole.get("document_text", "")
    if not text.strip() and any("text" in cells for _, cells in units.values()):
        text = " ".join(cells["text"].strip() for _, cells in units.values() if "text" in cells)
        units = {key: (place, cells | {"start": "", "end": ""}) for key, (place, cells) in units.items()}
        if all(key.isdecimal() for key in units) and list(units) != sorted(units, key=lambda k: (len(k), k)):
            report.note(f"the units of {show(id)} are not numbered in order; the rows' order counts.")
    if not (units or text or "document_attributes" in whole):
        raise InputError(f"the document {show(id)} has no unit. Fill in the row, or remove it.")
    draft = Draft(id, text, units, report)

    for key, (place, row) in links:
        with report.at(place):
            if unit_type := _add_links(draft, key, row, labels):
                units[key][1].setdefault("type", unit_type)
    end = 0
    for key, (place, cells) in units.items():
        with report.at(place):
            span = _, end = _locate(text, key, cells, end)
            own = {column: cell.strip() for column, cell in cells.items() if column not in sheets.COLUMNS}
            own |= _attributes(cells, "attributes")
            draft.add_unit(key, span, cells.get("type"), own, confidence(cells, "type_confidence"))
    split = whole.get("split", "").strip()
    return draft.finish(({"split": split} if split else {}) | _attributes(whole, "document_attributes"))


def _attributes(row: dict[str, str], column: str) -> dict[str, Any]:
    return records.parse_attributes(row[column]) if row.get(column, "").strip() else {}


def _locate(text: str, key: str, cells: dict[str, str], after: int) -> tuple[int, int]:
    """Return a unit's span: at its offsets if its words stand there, or else where they next occur."""
    words, offsets = cells.get("text", "").strip(), [_key(cells, "start"), _key(cells, "end")]
    if all(re.fullmatch(r"[0-9]{1,12}", offset) for offset in offsets):
        start, end = map(int, offsets)
        if text[start:end].strip() == words:
            return start, end
    if not words:
        raise InputError(f"the unit {show(key)} has no text. Fill it in, or remove the row.")
    if (start := text.find(words, after)) < 0:
        raise InputError(f"{show(words)} is not in document_text after the unit above. Correct either.")
    return start, start + len(words)


def _add_links(draft: Draft, source: str, row: dict[str, str], link_labels: set[str]) -> str | None:
    """Add a row's links. Return its label instead if that names the unit's type, as "claim" does."""
    cell, label = _key(row, "target"), row.get("label", "").strip()
    if cell in _NO_TARGET and cell not in draft.keys:
        if label.casefold() in _BLANK:
            return None
        if label.casefold() in link_labels:
            raise InputError(f"the label {show(label)} has no target. Name a unit there, or clear the label.")
        draft.report.note(f"the label {show(label)} has no target, and was read as the unit's type.")
        return label
    parts = [cell] if cell in draft.keys else map(plain_id, _words(re.sub(r"[&[\]]|\band\b", ",", cell)))
    targets = [plain_id(word) for part in parts for word in ([part] if part in draft.keys else part.split())]
    labels = _words(label) if len(targets) > 1 else [label]
    if len(labels) < 2:
        labels = [label or ("" if link_labels else RELATED)] * len(targets)
    if not targets or len(labels) != len(targets):
        raise InputError(f"has {len(targets)} targets and {len(labels)} labels. Give one label, or one each.")
    for target, label in zip(targets, labels, strict=True):
        draft.add_link(source, target, label, confidence(row, "confidence"))
    return None


def confidence(row: dict[str, str], column: str) -> float | None:
    """Return the number in a cell, if it has one."""
    if (cell := _key(row, column)) in _BLANK:
        return None
    number = re.fullmatch(r"-?[0-9]*[.,]?[0-9]+(e[+-]?[0-9]+)?", cell)
    if not number or not math.isfinite(value := float(cell.replace(",", "."))):
        raise InputError(f"the confidence {show(cell)} is not a number. Write it like 0.9, or clear it.")
    return value


def write(docs: Iterable[Document], path: Path, losses: Losses) -> None:
    """Write a CSV file with a row for each link, and one for each unit that links to nothing."""
    rows = (row for doc in docs for row in _rows(doc, losses.unique_id(doc, plain_id(doc.id))))
    _write_rows(rows, [column for column in sheets.COLUMNS if column != "split"], path)


def write_units(docs: Iterable[Document], path: Path, losses: Losses) -> None:
    """Write each unit without its answers, under the number by which a table of links names it."""
    rows = (
        {"split": doc.attributes.get("split"), "document": doc.id, "unit": i, "text": unit.text}
        for doc in docs
        for i, unit in enumerate(doc.units)
    )
    _write_rows(rows, ["split", "document", "unit", "text"], path)


def _write_rows(rows: Iterable[dict[str, Any]], columns: list[str], path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as stream:  # Excel needs the mark to see UTF-8
        writer = csv.DictWriter(stream, columns)
        writer.writeheader()
        writer.writerows({column: _cell(value) for column, value in row.items()} for row in rows)


def _rows(doc: Document, id: str) -> list[dict[str, Any]]:
    rows = []
    for i, unit, link in units_with_links(doc):
        row = {"document": id, "unit": i + 1, "text": unit.text, "start": unit.start, "end": unit.end}
        row |= {"type": unit.label, "attributes": unit.attributes, "type_confidence": unit.confidence}
        if link:
            row |= {"target": link.target + 1, "label": link.label, "confidence": link.confidence}
        rows.append(row)
    first, *rest = rows or [{"document": id}]
    attributes = doc.attributes if doc.text else records.dump(doc.attributes)  # never a bare row
    return [first | {"document_text": doc.text, "document_attributes": attributes}, *rest]


def _cell(value: Any) -> Any:
    """Return a value for the CSV writer; an apostrophe keeps a spreadsheet from computing a text."""
    if isinstance(value, dict):
        return records.dump(value) if value else None
    return f"'{value}" if isinstance(value, str) and sheets.FORMULA.match(value) else value
