"""UIMA's XMI, as INCEpTION and WebAnno export and import it. dkpro-cassis reads and writes the files."""

import re
import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

from dmon_kit.common.errors import InputError, require
from dmon_kit.data.document import Document
from dmon_kit.data.formats import layers, markup, records
from dmon_kit.data.formats.layers import Annotation, Layer
from dmon_kit.data.formats.losses import Losses, file_for_each
from dmon_kit.data.formats.report import Report, library_errors
from dmon_kit.data.formats.source import File

TYPE_SYSTEM = "TypeSystem.xml"
_ANNOTATION, _STRING = "uima.tcas.Annotation", "uima.cas.String"
_ENDS = ("Governor", "Dependent")  # a relation is drawn from the first to the second
_ID = "{http://www.omg.org/XMI}id"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read(file: File, report: Report, layer: str | None) -> Iterator[Document]:
    """Yield the file's one document. Without a type system, every feature is read as text."""
    cassis, root = require("cassis", "inception"), markup.parse(file)
    _drop_absent_members(root, report)
    cure = f"Export it again, together with its {TYPE_SYSTEM}."
    with (
        library_errors("is no XMI that fits its type system", cure),
        warnings.catch_warnings(action="ignore"),
    ):
        types = _declared_types(file.partner) if file.partner else _types_in(root)
        cas = cassis.load_cas_from_xmi(tostring(root, "unicode"), types)  # only what `markup` has accepted
        found = _layers(cas)
    if cas.sofa_string is None:
        raise InputError("holds no text in its first view. Export it again.")
    if len(cas.sofas) > 1:
        report.note("has several views, of which the first was read.")
    if others := sum(("next" if "sofa" in one.attrib else "target") in one.attrib for one in root):
        report.note(f"{others} links in slots or chains were left out. The kit reads layers of relations.")
    yield layers.document(file.id, cas.sofa_string, found, layer, report)


def _drop_absent_members(root: Element, report: Report) -> None:
    """A script that removes annotations may leave their ids in the view, which cassis refuses."""
    ids = {element.get(_ID) for element in root}
    for view in root.iterfind("{http:///uima/cas.ecore}View"):
        members = view.get("members", "").split()
        if absent := len(set(members) - ids):
            report.note(f"lists {absent} annotations that it does not hold.")
            view.set("members", " ".join(filter(ids.__contains__, members)))


@lru_cache(maxsize=1)  # a folder's files share one, and it is slow to load
def _declared_types(file: File) -> Any:
    with Report().at(file):
        root = markup.parse(file)
    return require("cassis", "inception").load_typesystem(tostring(root, "unicode"))


def _types_in(root: Element) -> Any:
    """Return a type system with the types and features that a file uses."""
    types = require("cassis", "inception").TypeSystem()
    slots = {element.get(_ID) for element in root if "target" in element.attrib}
    spans = {element.tag for element in root if "end" in element.attrib}
    for element in root:
        name = re.sub(r"^\{http:///(uima/noNamespace\.)?|ecore\}", "", element.tag).replace("/", ".")
        if name.startswith("uima.cas."):
            continue
        if not types.contains_type(name, True):
            other = "uima.cas.AnnotationBase" if "sofa" in element.attrib else "uima.cas.TOP"
            types.create_type(name, _ANNOTATION if element.tag in spans else other)
        kind = types.get_type(name)
        ranges = {child.tag: "uima.cas.StringArray" for child in element}
        for feature, value in element.items():
            to_slots = "sofa" in element.attrib and slots.issuperset(value.split() or ["-"])
            other = "uima.cas.FSArray" if to_slots else _STRING
            ranges[feature] = _ANNOTATION if feature in (*_ENDS, "next") else other
        for feature in sorted(ranges.keys() - {_ID, "sofa", "begin", "end"}):
            if not (kind.get_feature(feature) or kind.get_feature(f"{feature}_")):  # cassis renames "type"
                types.create_feature(kind, feature, ranges[feature])
    return types


def _layers(cas: Any) -> list[Layer]:
    found = []
    for kind in sorted(cas.typesystem.get_types(), key=lambda kind: kind.name):
        if not cas.typesystem.is_instance_of(kind.name, _ANNOTATION):
            continue
        own = [feature for feature in kind.all_features if feature.name not in ("sofa", "begin", "end")]
        texts = [f for f in own if cas.typesystem.is_instance_of(f.rangeType.name, _STRING)]
        texts += [feature for feature in own if feature.rangeType.name == "uima.cas.StringArray"]
        found.append(Layer(kind.name, [feature.name.removesuffix("_") for feature in texts]))
    by_name = {layer.name: layer for layer in found}
    for one in sorted(cas.select(_ANNOTATION), key=lambda one: one.xmiID):
        if one.type.name in by_name:
            by_name[one.type.name].annotations.append(_annotation(one))
    return found


def _annotation(one: Any) -> Annotation:
    values = {}
    for feature in one.type.all_features:
        value = one.get(feature.name)
        if feature.rangeType.name == "uima.cas.StringArray" and value is not None:
            value = ", ".join(filter(None, value.elements or ())) or None
        if isinstance(value, str | int | float) and feature.name not in ("begin", "end"):
            values[feature.name.removesuffix("_")] = value
    ends = None
    if all(map(one.type.get_feature, _ENDS)):
        ends = getattr(one.Governor, "xmiID", None), getattr(one.Dependent, "xmiID", None)  # one may be unset
    return Annotation(one.xmiID, one.begin or 0, one.end or 0, values, ends)


def write(docs: Iterable[Document], path: Path, losses: Losses) -> None:
    """Write a file for each document, in the layers of INCEpTION's basic span and relation project."""
    cassis = require("cassis", "inception")
    types = cassis.TypeSystem()
    span, relation = (types.create_type(name, _ANNOTATION) for name in ("custom.Span", "custom.Relation"))
    for kind in (span, relation):
        types.create_feature(kind, "label", _STRING)
        types.create_feature(kind, "confidence", "uima.cas.Double")
    types.create_feature(span, "attributes", _STRING)
    for end in _ENDS:
        types.create_feature(relation, end, span)
    for doc, file in file_for_each(docs, path, ".xmi", losses):
        losses.leave_out(doc, "a document's attributes")
        cas = cassis.Cas(types, sofa_string=_legal(doc.text, doc, losses), sofa_mime="text")
        spans = [span(begin=unit.start, end=unit.end) for unit in doc.units]
        for one, unit in zip(spans, doc.units, strict=True):
            one.attributes = _legal(records.dump(unit.attributes), doc, losses) if unit.attributes else None
        relations = [
            relation(begin=target.begin, end=target.end, Governor=source, Dependent=target)
            for source, target in ((spans[link.source], spans[link.target]) for link in doc.links)
        ]
        parts: list[Any] = [*doc.units, *doc.links]
        for one, part in zip(spans + relations, parts, strict=True):
            one.label = part.label and _legal(part.label, doc, losses)
            one.confidence = None if part.confidence is None else float(part.confidence)
            cas.add(one)
        cas.to_xmi(file, pretty_print=True)
        if file != path and not (path / TYPE_SYSTEM).exists():
            types.to_xml(path / TYPE_SYSTEM)


def _legal(text: str, doc: Document, losses: Losses) -> str:
    if _NOT_XML.search(text):
        losses.add("control characters: written as spaces", doc)
    return _NOT_XML.sub(" ", text)
