"""The formats that the kit reads, and how a file's name and first lines tell them apart."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document
from dmon_kit.data.formats import (
    aif,
    brat,
    cdcp,
    conll,
    doccano,
    jsonl,
    label_studio,
    microtexts,
    records,
    scidtb,
    sheets,
    table_layouts,
    token_lines,
    webanno,
    xmi,
)
from dmon_kit.data.formats.draft import Draft
from dmon_kit.data.formats.report import NoDocumentsError, Report
from dmon_kit.data.formats.source import File

PLAIN = "plain text"
CURE = "docs/formats.md lists the formats, and format= (--input-format) names a file's own."


@dataclass(frozen=True)
class Reader:
    """How to read one format. `read` gets the file, the report, and the choices that `options` names."""

    title: str
    read: Callable[..., Iterable[Document]]
    suffixes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    partner: str = ""  # a second file beside the first; * stands for the first's name without its suffix
    one_document: bool = False  # so the file is named after that, and not after a split


def _plain(file: File, report: Report, format: str | None) -> list[Document]:
    lines = file.head()
    if not format and sum("\t" in line.strip() for line in lines) > max(1, len(lines) / 2):
        report.note(f"has columns, but was read as plain text without units. {CURE}")
    return [Draft(file.id, file.text(), [], report).finish()]


def _in_memory(file: File, report: Report) -> Iterator[Document]:
    """Yield copies of documents that have passed the checks of a file. A bare text is named by its place."""
    for number, given in enumerate(file.value if isinstance(file.value, Iterable) else [file.value], 1):
        with report.at(f"{file}, item {number}"):
            doc = Document(f"text-{number}", given) if isinstance(given, str) else given
            if not isinstance(doc, Document):
                raise InputError(f"is a {type(doc).__name__}. Give a path, a DataFrame, texts or documents.")
            yield Draft.of(doc, report).finish(dict(doc.attributes))


_JSON = (".jsonl", ".ndjson", ".json")
_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".txt")
_CONLL = (".conll", ".dat", ".bio", ".iob", ".txt", ".tsv")
_STUDIO = partial(conll.read, label_studio=True)
IN_MEMORY = Reader("documents", _in_memory)
READERS = {  # a file whose content does not tell is of the first format with its suffix
    "cdcp": Reader("CDCP", cdcp.read, (".ann.json",), partner="*.txt", one_document=True),
    "brat": Reader("brat", brat.read, (".ann",), partner="*.txt", one_document=True),
    "scidtb": Reader("SciDTB", scidtb.read, (".dep",), one_document=True),
    "jsonl": Reader("JSON Lines", jsonl.read, _JSON),
    "text": Reader(PLAIN, _plain, (".txt", ".md"), ("format",)),
    "csv": Reader("table", table_layouts.read, _TABLES, ("columns", "gold")),
    "conll": Reader("CoNLL", conll.read, _CONLL, ("columns",)),
    "doccano": Reader("doccano", doccano.read, _JSON),
    "doccano-graphemes": Reader("doccano", partial(doccano.read, by_grapheme=True), _JSON),
    "label-studio": Reader("Label Studio", label_studio.read, _JSON, ("columns", "annotator", "wanted")),
    "label-studio-conll": Reader("Label Studio's CoNLL", _STUDIO, _CONLL, ("columns",)),
    "aif": Reader("AIF", aif.read, _JSON, partner="*.txt"),
    "xaif": Reader("xAIF", aif.read, _JSON, partner="*.txt"),
    "xmi": Reader("UIMA XMI", xmi.read, (".xmi", ".xml"), ("layer",), xmi.TYPE_SYSTEM, one_document=True),
    "webanno-tsv": Reader("WebAnno TSV", webanno.read, (".tsv",), ("layer",), one_document=True),
    "microtexts": Reader("Microtexts", microtexts.read, (".xml",), partner="*.txt", one_document=True),
}
SUFFIXES = tuple(suffix for reader in READERS.values() for suffix in reader.suffixes)


def recognise(file: File) -> str:
    """Return a file's format, looking inside where its name leaves a doubt."""
    suffix = file.path.suffix.lower()
    named = next((format for format, reader in READERS.items() if file.ends_in(reader.suffixes)), "")
    if suffix and not named:
        raise InputError(f"is not of a kind that the kit reads. {CURE}")
    if named in ("cdcp", "brat", "scidtb") or suffix in (".xlsx", ".xlsm", ".md"):
        return named
    lines = file.head()
    first, start = "".join(lines[:1]).lstrip(), "".join(lines)
    if not lines and named != "text":
        raise NoDocumentsError("is empty, and so holds no documents.")
    if first.startswith(webanno.HEADER):
        return "webanno-tsv"
    if first.startswith("<") and (kind := re.search(r"<arggraph\b|http:///uima/cas\.ecore", start)):
        return "microtexts" if kind[0] == "<arggraph" else "xmi"
    if suffix == ".xml":
        raise NoDocumentsError("is XML of another kind than UIMA's XMI or the Microtexts' graphs.")
    if re.match(r"__label__\w+\t.+\t", first):
        raise NoDocumentsError(
            "has a labelled pair of units on each line, as AbstRCT's pair files do, and does not say which "
            "document a pair is from. Use the corpus's brat files."
        )
    if first.startswith(("{", "[")) and (format := _kind_of_json(file)):
        return format
    if named in ("", "text", "csv") and sheets.is_header(first):
        return "csv"
    if (named == "conll" or suffix in ("", ".txt", ".tsv")) and token_lines.look_tagged(lines):
        return "label-studio-conll" if token_lines.from_label_studio(lines) else "conll"
    return named or ("jsonl" if first.startswith(("{", "[")) else "csv")


def _kind_of_json(file: File) -> str:
    """Go by the first record that tells: one whose lists are empty may be of any format."""
    objects = []
    with suppress(InputError):  # the reader says what is wrong
        first = islice(records.each(file, Report(strict=False)), 20)
        objects = [record for _, record in first if isinstance(record, dict)]
    for record in objects:
        if "units" in record and "text" in record:
            return "jsonl"
        if "AIF" in record:
            return "xaif"
        if "edges" in record and (record.get("nodes") == [] or "nodeID" in str(record.get("nodes"))):
            return "aif"
        if isinstance(record.get("data"), dict) and "text" not in record:
            return "label-studio"
        if doccano.recognises(record):
            return "doccano"
        if "%FEATURE_STRUCTURES" in record:
            raise NoDocumentsError("is UIMA CAS JSON. Export it as UIMA CAS XMI.")
        if record.keys() >= {"annotation_id", "annotator"}:
            raise InputError("is Label Studio's JSON-MIN, which drops the relations. Export it as JSON.")
    return "jsonl" if any("text" in record for record in objects) else ""
