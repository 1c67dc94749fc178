"""What a table's rows are: units, whole texts, links between known units, or documents as lists of pairs."""

import ast
import math
from collections import Counter
from collections.abc import Iterator, Mapping

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import NONE, Document, labels_of
from dmon_kit.data.formats import sheets, table
from dmon_kit.data.formats.draft import Draft, joined
from dmon_kit.data.formats.report import Report, library_errors, show
from dmon_kit.data.formats.sheets import Columns, Sheet
from dmon_kit.data.formats.source import File

TEXTS, LINKS = "table of texts", "table of links"


def read(
    file: File, report: Report, given: Columns, gold: Mapping[str, Document] | None
) -> Iterator[Document]:
    """Yield the documents of a CSV, TSV or Excel file or of a DataFrame, in the order of their first rows."""
    for sheet in sheets.read(file, report, given):
        with report.at(sheet.place):
            columns = set(sheet.columns)
            if columns >= {"annotation_id", "annotator"}:
                raise InputError("is Label Studio's CSV, which drops the relations. Export it as JSON.")
            if columns >= {"pairs", "label"}:
                report.formats[str(file)] = "table of pairs"
                yield from _pairs(sheet, report)
            elif columns >= {"source", "target"} and not columns >= {"unit", "text"}:
                report.formats[str(file)] = LINKS
                yield from _links(sheet, gold, report)
            elif "text" in columns and not columns & {"unit", "target"}:
                report.formats[str(file)] = TEXTS
                yield from _texts(sheet, report)
            else:
                yield from table.read(sheet, report)


def _texts(sheet: Sheet, report: Report) -> Iterator[Document]:
    """Yield a document without units for each row. Its other cells become its attributes."""
    ids = set()
    for number, (place, row) in enumerate(sheet.rows, 1):
        with report.at(place):
            if (id := table.plain_id(row.pop("document", "")) or f"{sheet.name}-{number}") in ids:
                advice = sheets.cure("unit", sheet.columns)
                raise InputError(f"{show(id)} names two texts. If each row is a unit, number them. {advice}")
            ids.add(id)
            yield Draft(id, row.pop("text", ""), [], report).finish(dict(row))


def _pairs(sheet: Sheet, report: Report) -> Iterator[Document]:
    """Yield a document for each row, which lists its n x n pairs of units and their labels, 0 for none."""
    cure = "List all n x n pairs, each as two units with a tab between them, and a label for each."
    for number, (place, row) in enumerate(sheet.rows, 1):
        with report.at(place), library_errors("is no matrix of pairs", cure):
            pairs, labels = ast.literal_eval(row["pairs"]), ast.literal_eval(row["label"])
            n = math.isqrt(len(pairs))
            units = [pair.split("\t")[1] for pair in pairs[:n]]
            if len(labels) != n * n or pairs != [f"{head}\t{tail}" for head in units for tail in units]:
                raise InputError(f"the pairs and labels are not those of {n} units, row by row. {cure}")
            text, spans = joined(dict(enumerate(map(str.strip, units))))
            id = table.plain_id(row.get("document", "")) or f"{sheet.name}-{number}"
            draft = Draft(id, text, spans, report, from_tool=True)
            for i, span in spans.items():
                draft.add_unit(i, span)
            for cell, label in enumerate(labels):
                if label not in (0, "0", NONE):
                    draft.add_link(*divmod(cell, n), str(label))
            yield draft.finish({"split": row["split"]} if "split" in row else {})


def _links(sheet: Sheet, gold: Mapping[str, Document] | None, report: Report) -> Iterator[Document]:
    """Yield the gold documents that the rows name, with the rows' links in place of their answers."""
    if gold is None:
        raise InputError("is a table of links, which holds no texts. Score it with dk.score (dmon score).")
    # A spreadsheet takes the zeros off an id such as 00195.
    short = Counter(id.lstrip("0") for id in gold)
    by_id = {id.lstrip("0"): doc for id, doc in gold.items() if short[id.lstrip("0")] == 1} | dict(gold)
    labels = labels_of(gold.values())[1:]
    only_label = labels[0] if len(labels) == 1 and "label" not in sheet.columns else ""
    drafts: dict[str, Draft] = {}
    for place, row in sheet.rows:
        with report.at(place):
            id, label = row.get("document", "").strip(), row.get("label", only_label).strip()
            if not (doc := by_id.get(id) or by_id.get(table.plain_id(id))):
                raise unknown_document(id, gold)
            if doc.id not in drafts:
                drafts[doc.id] = Draft.of(doc.without_answers(), report)
            if label.casefold() in ("", NONE, only_label.casefold()) and not row.get("target", "").strip():
                continue  # the row says that a unit has no target
            source, target = _unit(row, "source", doc), _unit(row, "target", doc)
            if label.casefold() != NONE:
                drafts[doc.id].add_link(source, target, label, table.confidence(row, "confidence"))
    yield from (draft.finish() for draft in drafts.values())


def unknown_document(id: str, gold: Mapping[str, Document]) -> InputError:
    """Return the error for a prediction about a document that is not being scored."""
    return InputError(
        f"the document {show(id)} is not among the gold documents, such as {show(next(iter(gold)))}. "
        "Correct the id, or leave out the predictions for other splits."
    )


def _unit(row: dict[str, str], column: str, doc: Document) -> int:
    cell, n = table.plain_id(row.get(column, "")), len(doc.units)
    if not (cell.isdecimal() and len(cell) < 10 and int(cell) < n):
        cure = "If yours count from 1, subtract 1." if cell == str(n) else "Correct it."
        raise InputError(f"the {column} {show(cell)} is no unit of {show(doc.id)} (0 to {n - 1}). {cure}")
    return int(cell)
