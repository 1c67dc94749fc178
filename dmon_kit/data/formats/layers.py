"""INCEpTION's and WebAnno's annotations lie in layers. One layer of spans gives the units of a document."""

import math
import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.data.document import Document
from dmon_kit.data.formats import records
from dmon_kit.data.formats.draft import Draft
from dmon_kit.data.formats.report import Report, show

_BUILT_IN = ("de.tudarmstadt.", "org.dkpro.")
_TECHNICAL = re.compile(r"uima\.|(de\.tudarmstadt|org\.dkpro)\..*\.(segmentation|metadata|webanno|pdf|xml)\.")
_LABEL_NAMES = ("label", "labels", "value", "type")


@dataclass
class Annotation:
    """A span of the text, or a relation that is drawn from one span to another."""

    key: Hashable
    start: int
    end: int
    features: dict[str, Any]  # those that have a value
    ends: tuple[Hashable, Hashable] | None = None


@dataclass
class Layer:
    """The annotations of one type."""

    name: str  # in full, such as webanno.custom.Argument
    text_features: list[str]  # one of them is the label
    annotations: list[Annotation] = field(default_factory=list)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


def document(id: str, text: str, layers: list[Layer], wanted: str | None, report: Report) -> Document:
    """Return the spans of the chosen layers and the relations among them.

    `wanted` lists layers, each with the feature that holds its labels if need be: "Argument:kind,Link".
    """
    asked = dict(part.strip().partition(":")[::2] for part in wanted.split(",")) if wanted else {}
    named = [layer for layer in layers if asked.keys() & {layer.name, layer.short_name}]
    used = [layer for layer in layers if layer.annotations and not _TECHNICAL.match(layer.name)]
    for name in asked.keys() - {name for layer in layers for name in (layer.name, layer.short_name)}:
        if not named and not all(layer.name.startswith(_BUILT_IN) for layer in used):
            raise unknown("layer", name, [layer.short_name for layer in used])
        report.note(f"has no layer {show(name)}.")
    relations = _of_kind(named, True) or _of_kind(used, True)
    spans = _of_kind(named, False)
    if not asked or (named and all(layer in relations for layer in named)):
        spans = _choose(_of_kind(used, False), relations)
        if used and not spans:
            names = [layer.short_name for layer in used]
            raise InputError(f"has only the layers {names}. Name that of the units with layer= (--layer).")
    keys = [span.key for layer in spans for span in layer.annotations]
    draft = Draft(id, text, keys, report, from_tool=True)
    left_out = Counter({layer.short_name: len(layer.annotations) for layer in used})
    for layer in spans + relations:
        kept = [one for one in layer.annotations if draft.keys.issuperset(one.ends or ())]
        left_out[layer.short_name] -= len(kept)
        given = asked.get(layer.name) or asked.get(layer.short_name)
        feature = _label_feature(layer, given, report) if kept else ""
        several = len(relations if layer in relations else spans) > 1
        for one in kept:
            _add(draft, one, feature, layer.short_name if several and not feature else "")
    if +left_out:
        report.note(
            f"these annotations are not units or links between them, and were left out: {dict(+left_out)}."
        )
    return draft.finish()


def _of_kind(layers: list[Layer], relations: bool) -> list[Layer]:
    return [one for one in layers if one.annotations and bool(one.annotations[0].ends) == relations]


def _choose(spans: list[Layer], relations: list[Layer]) -> list[Layer]:
    """Prefer the project's own layers, and among those the one with relations. Grammar is never meant."""
    own = [layer for layer in spans if not layer.name.startswith(_BUILT_IN)]
    spans = own or [layer for layer in spans if not re.search(r"\.(lexmorph|syntax)\.", layer.name)]
    ends = {key for layer in relations for one in layer.annotations for key in one.ends or ()}
    linked = [layer for layer in spans if any(span.key in ends for span in layer.annotations)] or spans
    if len(linked) > 1:
        names = sorted(layer.short_name for layer in linked)
        raise InputError(
            f"has several layers of spans: {names}. Name those that hold the units, as in "
            f"layer={','.join(names[:2])!r} (--layer)."
        )
    return linked


def _label_feature(layer: Layer, given: str | None, report: Report) -> str:
    features = [name for name in layer.text_features if name not in ("attributes", "confidence")]
    if given and given not in features:
        raise unknown(f"feature of {layer.short_name}", given, features)
    if usual := given or next((name for name in features if name.lower() in _LABEL_NAMES), None):
        return usual
    if len(features) > 1:
        report.note(
            f"the labels of {show(layer.short_name)} were taken from the first of its features {features}. "
            f"To choose, pass layer={f'{layer.short_name}:{features[1]}'!r} (--layer)."
        )
    return features[0] if features else ""


def _add(draft: Draft, annotation: Annotation, feature: str, default_label: str) -> None:
    features = dict(annotation.features)
    label, confidence = str(features.pop(feature, default_label)), None
    number = str(features.get("confidence"))
    if re.fullmatch(r"-?\d+(\.\d+)?([eE]-?\d+)?", number) and math.isfinite(float(number)):
        confidence = float(features.pop("confidence"))
    if annotation.ends:
        if features:
            draft.report.note(f"a relation's features {show(sorted(features))} were left out.")
        draft.add_link(*annotation.ends, label, confidence)
    else:
        if "attributes" in features:
            features |= records.note_attributes(str(features.pop("attributes")))
        draft.add_unit(annotation.key, (annotation.start, annotation.end), label, features, confidence)
