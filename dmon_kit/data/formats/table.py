"""Tables of units, as people type them: document, unit, text, target, label."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document
from dmon_kit.data.formats import records, sheets
from dmon_kit.data.formats.draft import RELATED, Draft
from dmon_kit.data.formats.losses import Losses
from dmon_kit.data.formats.report import Report, show
from dmon_kit.data.formats.sheets import Columns, Row, Sheet, cure
from dmon_kit.data.formats.source import File

_BLANK = {"", "-", "_", "\u2013", "\u2014", "none", "null", "nan", "na", "n/a"}
_NO_TARGET = _BLANK | {"0", "-1", "root"}  # unless a unit has that name
_FORMULA = r"'*[\s=+\-@]"  # a spreadsheet would compute such a cell, or trim it


def read(file: File, report: Report, columns: Columns) -> Iterator[Document]:
    """Yield the documents of a CSV, TSV or Excel file, in the order of their first rows."""
    for sheet in sheets.read(file, report, columns):
        with report.at(sheet.place):
            if "document" not in sheet.columns:
                advice = cure("document", sheet.columns)
                report.note(f"has no column 'document', and was read as one document. {advice}")
            if "target" not in sheet.columns and set(sheet.columns) - sheets.COLUMNS.keys() - {""}:
                report.note(f"has no column 'target', so no links were read. {cure('target', sheet.columns)}")
            docs = _group(sheet, report)
            linked = (
                row for rows in docs.values() for _, row in rows if _key(row, "target") not in _NO_TARGET
            )
            labels = {word for row in linked for word in _words(row.get("label", "").casefold())}
            for id, rows in docs.items():
                with report.at(sheet.place, rows[0][0]):
                    yield _document(id, rows, labels, sheet, report)


def _id(cell: str) -> str:
    """Return an id, with a whole number written plainly: spreadsheets turn 10 into 10.0 or 1E+01."""
    cell = unicodedata.normalize("NFC", cell).strip()
    if re.fullmatch(r"[0-9](\.[0-9]+)?[eE]\+0?[0-4]", cell):  # larger ones have lost digits
        cell = f"{Decimal(cell):f}"
    return re.sub(r"^([0-9]+)\.0+$", r"\1", cell)


def _key(row: dict[str, str], column: str) -> str:
    return _id(unicodedata.normalize("NFKC", row.get(column, ""))).casefold()


def _words(cell: str) -> list[str]:
    return [word.strip() for word in re.split(r"[,;|\r\n]", cell) if word.strip()]


def _group(sheet: Sheet, report: Report) -> dict[str, list[Row]]:
    """Return each document's rows. An empty document cell, as under a merged one, repeats the last."""
    docs: dict[str, list[Row]] = {}
    spellings: dict[str, str] = {}
    id = "" if "document" in sheet.columns else sheet.name
    for number, cells in sheet.rows:
        row = {column: re.sub(f"^'(?={_FORMULA})", "", cell) for column, cell in cells.items()}
        with report.at(sheet.place, number):
            if not (id := _id(row.get("document", "")) or id):
                raise InputError("the first row names no document. Fill in its name.")
            if (first := spellings.setdefault(id.casefold(), id)) != id:
                raise InputError(
                    f"the documents {show(first)} and {show(id)} differ only in case. Rename one."
                )
            docs.setdefault(id, []).append((number, row))
    return docs


def _document(id: str, rows: list[Row], labels: set[str], sheet: Sheet, report: Report) -> Document:
    units: dict[str, Row] = {}  # a unit's first line, and the cells of all its rows
    links: list[tuple[str, Row]] = []
    key = ""
    for number, row in rows:
        with report.at(sheet.place, number):
            text = row.get("text", "").strip()
            if not (_key(row, "unit") or text or _key(row, "target") or _key(row, "label")):
                continue  # only about the document
            if not _key(row, "unit") and (text or not key):
                raise InputError("the row has no unit. Give it a number or name in the column 'unit'.")
            key = _key(row, "unit") or key
            first, cells = units.setdefault(key, (number, {}))
            for column in row.keys() & {"text", "type"}:
                if row[column].strip() and cells.get(column, row[column]).strip() != row[column].strip():
                    raise InputError(
                        f"the unit {show(key)} has another {column} on line {first}. Renumber one."
                    )
            cells.update({column: cell for column, cell in row.items() if cell.strip()} | cells)
            links.append((key, (number, row)))

    whole = {column: cell for _, row in reversed(rows) for column, cell in row.items()}
    text = whole.get("document_text", "")
    if not text.strip() and any("text" in cells for _, cells in units.values()):
        text = " ".join(cells["text"].strip() for _, cells in units.values() if "text" in cells)
        units = {key: (number, cells | {"start": "", "end": ""}) for key, (number, cells) in units.items()}
        if all(key.isdecimal() for key in units) and list(units) != sorted(units, key=lambda k: (len(k), k)):
            report.note(
                f"the units of {show(id)} are not in the order of their numbers; the rows' order counts."
            )
    if not (units or text or "document_attributes" in whole):
        raise InputError(f"the document {show(id)} has no unit. Fill in the row, or remove it.")
    draft = Draft(id, text, list(units), report)

    for key, (number, row) in links:
        with report.at(sheet.place, number):
            if unit_type := _add_links(draft, key, row, labels):
                units[key][1].setdefault("type", unit_type)
    end = 0
    for key, (number, cells) in units.items():
        with report.at(sheet.place, number):
            start, end = _locate(text, key, cells, end)
            own = {column: cell.strip() for column, cell in cells.items() if column not in sheets.COLUMNS}
            own |= _attributes(cells, "attributes")
            draft.add_unit(
                key, start, end, cells.get("type"), own, _confidence(_key(cells, "type_confidence"))
            )
    split = whole.get("split", "").strip() or sheet.split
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
    targets = (
        [cell] if cell in draft.keys else [_id(part) for part in _words(re.sub(r"&|\band\b", ",", cell))]
    )
    targets = [
        word for part in targets for word in ([part] if part in draft.keys else map(_id, part.split()))
    ]
    labels = _words(label) if len(targets) > 1 else [label]
    if len(labels) < 2:
        labels = [label or ("" if link_labels else RELATED)] * len(targets)
    if not targets or len(labels) != len(targets):
        raise InputError(f"has {len(targets)} targets and {len(labels)} labels. Give one label, or one each.")
    for target, label in zip(targets, labels, strict=True):
        draft.add_link(source, target, label, _confidence(_key(row, "confidence")))
    return None


def _confidence(cell: str) -> float | None:
    if cell in _BLANK:
        return None
    number = re.fullmatch(r"-?[0-9]*[.,]?[0-9]+(e[+-]?[0-9]+)?", cell)
    if not number or not math.isfinite(value := float(cell.replace(",", "."))):
        raise InputError(f"the confidence {show(cell)} is not a number. Write it like 0.9, or clear it.")
    return value


def write(docs: Iterable[Document], path: Path, losses: Losses) -> None:
    """Write a CSV file with a row for each link, and one for each unit that links to nothing."""
    columns = [column for column in sheets.COLUMNS if column != "split"]
    with path.open("w", encoding="utf-8-sig", newline="") as stream:  # Excel needs the mark to see UTF-8
        writer = csv.DictWriter(stream, columns)
        writer.writeheader()
        for doc in docs:
            id = losses.unique_id(doc, _id(doc.id))
            rows = list(_rows(doc)) or [{}]
            attributes = doc.attributes if doc.text else records.dump(doc.attributes)  # never a bare row
            rows[0] |= {"document_text": doc.text, "document_attributes": attributes}
            for row in rows:
                writer.writerow({column: _cell(value) for column, value in (row | {"document": id}).items()})


def _rows(doc: Document) -> Iterator[dict[str, Any]]:
    links: list[list[dict[str, Any]]] = [[] for _ in doc.units]
    for link in doc.links:
        links[link.source].append(
            {"target": link.target + 1, "label": link.label, "confidence": link.confidence}
        )
    for i, unit in enumerate(doc.units):
        cells: dict[str, Any] = {
            "unit": i + 1,
            "text": unit.text,
            "type": unit.label,
            "start": unit.start,
            "end": unit.end,
        }
        cells |= {"attributes": unit.attributes, "type_confidence": unit.confidence}
        yield from (cells | link for link in links[i] or [{}])


def _cell(value: Any) -> Any:
    """Return a value for the CSV writer; an apostrophe keeps a spreadsheet from computing a text."""
    if isinstance(value, dict):
        return records.dump(value) if value else None
    return f"'{value}" if isinstance(value, str) and re.match(_FORMULA, value) else value


def write_units(docs: Iterable[Document], path: Path, losses: Losses) -> None:
    """Write each unit without its answers, under the number by which a table of links names it."""
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["split", "document", "unit", "text"])
        for doc in docs:
            for i, unit in enumerate(doc.units):
                writer.writerow(map(_cell, [doc.attributes.get("split"), doc.id, i, unit.text]))
