"""Label Studio's JSON: tasks, each with its `data` and with annotations or predictions of it."""

import re
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, AliasPath, Field, FiniteFloat

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document
from dmon_kit.data.formats import annotators, records
from dmon_kit.data.formats.draft import UNTYPED, Draft
from dmon_kit.data.formats.losses import Losses
from dmon_kit.data.formats.offsets import Ruler, best_ruler, position, same_words
from dmon_kit.data.formats.report import Report, show
from dmon_kit.data.formats.sheets import Columns
from dmon_kit.data.formats.source import File

_PERSON = (AliasPath("completed_by", "email"), AliasPath("completed_by", "id"), "completed_by")
_ADDRESS = re.compile(r"(/data/(upload|local-files)/|(https?|s3|gs|azure-blob)://)\S+")


class _Span(records.Record):
    start: int
    end: int
    text: str | None = None
    labels: list[str] = Field([])


class _Region(records.Record):
    id: str | None = None
    value: _Span
    score: FiniteFloat | None = None
    notes: list[str] = Field([], validation_alias=AliasPath("meta", "text"))


class _Relation(records.Record):
    from_id: str
    to_id: str
    direction: Literal["right", "left", "bi"] = "right"
    labels: list[str] | None = None
    score: FiniteFloat | None = None


class _Annotation(records.Record):
    author: str | None = Field(None, validation_alias=AliasChoices(*_PERSON, "model_version"))
    was_cancelled: bool = False
    updated_at: str | None = None
    result: list[dict[str, Any]]


class _Task(records.Record):
    id: str | None = None
    data: dict[str, Any]
    annotations: list[_Annotation] | None = Field(
        None, validation_alias=AliasChoices("annotations", "completions")
    )
    predictions: list[_Annotation | int] | None = None  # an export may give only their ids

    def versions(self, predicted: bool) -> list[_Annotation]:
        """Return the predictions, or the annotations that were not skipped, with the latest last."""
        listed = (self.predictions if predicted else self.annotations) or []
        kept = [one for one in listed if isinstance(one, _Annotation) and not one.was_cancelled]
        return sorted(kept, key=lambda one: one.updated_at or "")


def read(
    file: File, report: Report, columns: Columns, annotator: str | None, wanted: str
) -> Iterator[Document]:
    """Yield a document for each task that has what is `wanted`. Predictions never pass for annotations."""
    tasks = records.validated(_Task, file, report)
    annotated = any(task.versions(predicted=False) for task in tasks.values())
    has_predictions = any(task.versions(predicted=True) for task in tasks.values())
    predicted = has_predictions and (not annotated or (wanted == "predictions" and annotator is None))
    exported = any(task.annotations is not None for task in tasks.values())  # by the tool, and not by the kit
    if predicted and (wanted == "annotations" or (wanted == "any" and exported)):
        raise InputError("holds predictions, but no submitted annotation. Submit some, and export again.")
    versions = {place: task.versions(predicted) for place, task in tasks.items()}
    _check(list(versions.values()), annotator)
    for number, (place, task) in enumerate(tasks.items(), 1):
        with report.at(place):
            own = [one for one in versions[place] if annotator in (None, one.author)]
            if not own and annotated and not predicted and wanted != "texts":
                whose = f" by {show(annotator)}" if annotator else ""
                report.note(f"has no annotation{whose}, and was left out.")
                continue
            if len(own) > 1:
                report.note(f"was annotated {len(own)} times by {show(own[0].author)}; the latest counts.")
            data = dict(task.data)
            id = data.pop(str(columns.get("document", "document")), None)
            if id is None and "document" in columns:
                raise InputError(f"has no field {show(columns['document'])}. Choose from {show(list(data))}.")
            id = str(task.id or f"{file.id}-{number}" if id is None else id)
            draft = _draft(id, _pop_text(data, columns), own[-1].result if own else [], predicted, report)
            yield draft.finish(records.with_attributes(data))


def _check(tasks: list[list[_Annotation]], annotator: str | None) -> None:
    """Refuse to choose between annotators, and to read a file whose annotations are no spans."""
    authors = sorted({str(one.author) for versions in tasks for one in versions})
    overlap = any(len({one.author for one in versions}) > 1 for versions in tasks)
    annotators.check_choice(annotator, authors, overlap=overlap)
    parts = [part for versions in tasks for one in versions for part in one.result]
    kinds = {_kind(part) for part in parts}
    if "HyperText" in kinds or (kinds and "labels" not in kinds):
        raise InputError(
            f"is an export of Label Studio with only annotations of the kinds {show(sorted(kinds))}. "
            "The kit reads spans that were marked with <Labels> on a <Text>."
        )


def _kind(part: dict[str, Any]) -> str:
    """A region of HTML has the type of a region of text, but other offsets."""
    in_html = isinstance(part.get("value"), dict) and "startOffset" in part["value"]
    return "HyperText" if in_html else str(part.get("type"))


def _pop_text(data: dict[str, Any], columns: Columns) -> str:
    texts = [key for key, value in data.items() if isinstance(value, str)]
    key = str(columns.get("text", texts[0] if len(texts) == 1 else "text"))
    if key not in texts:
        raise InputError(
            f"has no text under {show(key)}. Choose from {show(texts)}, as in "
            "columns={'text': 'FIELD'} (--columns text=FIELD)."
        )
    return data.pop(key)


def _draft(id: str, text: str, result: list[dict[str, Any]], predicted: bool, report: Report) -> Draft:
    """Gather one version of a task. A score that a corrected region still carries is no confidence."""
    if _ADDRESS.fullmatch(text) and (result or text.startswith("/data/")):
        raise InputError(
            f"the task holds a file's address, {show(text)}, and not its text. Put the file's text in that "
            'field, or import the texts themselves, with valueType="text".'
        )
    regions: dict[str, _Region] = {}
    relations = []
    for number, part in enumerate(result, 1):
        if part.get("type") == "relation":
            relations.append(records.validate(_Relation, part))
        elif part.get("type") == "labels":
            region = records.validate(_Region, part)
            if (first := regions.setdefault(region.id or f"#{number}", region)) is not region:
                if (first.value.start, first.value.end) != (region.value.start, region.value.end):
                    raise InputError(f"two regions have the id {show(region.id)}. Rename one.")
                first.value.labels += region.value.labels  # from a second <Labels>
        else:
            report.note(f"a result of the kind {show(part.get('type'))} was left out.")
    draft = Draft(id, text, list(regions), report, from_tool=True)
    ruler = best_ruler(text, lambda ruler: [_agrees(text, one.value, ruler) for one in regions.values()])
    for key, region in regions.items():
        start, end = position(ruler, region.value.start), position(ruler, region.value.end)
        if not _agrees(text, region.value, ruler):
            report.error(
                f"the region {show(key)} quotes {show(region.value.text)}, but the text at its offsets "
                f"is {show(text[start:end])}. Mark it again, or restore the text that was annotated."
            )
        label, *others = region.value.labels or [UNTYPED]
        if others:
            report.note(f"the region {show(key)} has the labels {show([label, *others])}; the first counts.")
        attributes = records.note_attributes("\n".join(region.notes)) if region.notes else {}
        confidence = region.score if predicted else None
        draft.add_unit(key, (start, end), None if label == UNTYPED else label, attributes, confidence)
    for relation in relations:
        ends = relation.from_id, relation.to_id
        pairs = {"right": [ends], "left": [ends[::-1]], "bi": [ends, ends[::-1]]}[relation.direction]
        for (source, target), label in product(pairs, relation.labels or [""]):
            draft.add_link(source, target, label, relation.score if predicted else None)
    return draft


def _agrees(text: str, span: _Span, ruler: Ruler) -> bool:
    """Whether a span is the words that it quotes. Label Studio quotes a line break as a backslash and n."""
    covered = text[position(ruler, span.start) : position(ruler, span.end)]
    return span.text is None or same_words(covered.replace("\\n", " "), span.text.replace("\\n", " "))


def write(docs: Iterable[Document], path: Path, losses: Losses) -> None:
    """Write one array of tasks, each with the document's units and links as a prediction to correct."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.write("[")
        for number, doc in enumerate(docs):
            data = {"text": doc.text, "document": doc.id}
            prediction = {"model_version": "dmon_kit", "result": list(_result(doc, losses))}
            task = {"data": data | {"attributes": doc.attributes}, "predictions": [prediction]}
            stream.write(f"{',' if number else ''}\n{records.dump(task)}")
        stream.write("\n]\n")


def _result(doc: Document, losses: Losses) -> Iterator[dict[str, Any]]:
    def score(confidence: float | None) -> dict[str, float]:
        return {} if confidence is None else {"score": confidence}

    for i, unit in enumerate(doc.units):
        span = {"start": unit.start, "end": unit.end, "text": unit.text}
        region: dict[str, Any] = {"id": f"u{i}", "type": "labels", "from_name": "label", "to_name": "text"}
        region["value"] = span | {"labels": [losses.unit_type(doc, unit)]}
        if unit.attributes:
            region["meta"] = {"text": [records.dump(unit.attributes)]}
        yield region | score(unit.confidence)
    for link in doc.links:
        ends = {"from_id": f"u{link.source}", "to_id": f"u{link.target}", "direction": "right"}
        yield {"type": "relation", **ends, "labels": [link.label], **score(link.confidence)}
