"""The import paths that the notebooks of version 0.1 use, in terms of today's `Study` and views.

Nothing in the kit imports this. The package turns to it for a module that it does not have.
"""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

import pandas as pd
from IPython import get_ipython
from pydantic import ConfigDict

from dmon_kit import views
from dmon_kit.experiments import studies
from dmon_kit.experiments.catalogue import ARCHITECTURES
from dmon_kit.experiments.claims import POINTWISE
from dmon_kit.experiments.parameters import check_spelling
from dmon_kit.experiments.records import Record
from dmon_kit.experiments.results import LISTED, record_of
from dmon_kit.llm.settings import Service
from dmon_kit.segmentation.settings import SOURCES


@dataclass(frozen=True)
class Row:
    name: str
    system: Any
    changes: dict[str, Any] = field(default_factory=dict)
    optional: bool = False  # shown where it has records, and never trained


class Study(studies.Study):
    def row(self, name: str, system: str, **changes: Any) -> Row:
        return Row(name, system, changes)

    def floors(self) -> list[Row]:
        return [Row("", "always-none"), Row("", "position-only")]

    def run(self, rows: Iterable[Row]) -> None:
        wanted = [{"system": row.system, **row.changes} for row in rows if not row.optional]
        self.sweep(variants={str(k): changes for k, changes in enumerate(wanted)}) if wanted else None

    def scores(self, rows: Iterable[Row] | Mapping[str, Row]) -> pd.DataFrame:
        found = []
        for row in rows.values() if isinstance(rows, Mapping) else rows:
            scores = self.sweep(row.system, variants={row.name: row.changes}, train=False)
            found.append(scores.dropna(subset="macro_f1") if row.optional else scores)
        return pd.concat([scores for scores in found if len(scores)])


class OneRun(Study):
    system: str = "dmon"
    encoder: str | None = None
    protocol: str = "paper"
    seed: int = 0
    epochs: int | None = None
    backbone: str | None = None
    limit: int | None = None

    def job(self) -> Any:
        return LISTED[self._sweep(train=False).run[0]]

    def finish(self) -> Record:
        return record_of(self._sweep(keep_models=True).iloc[0])

    def _sweep(self, **how: Any) -> pd.DataFrame:
        given = self.model_dump(
            include={"encoder", "epochs", "backbone", "limit", "protocol"}, exclude_defaults=True
        )
        changes = ({"encoder": "pair"} if self.system == "dmon" else {}) | (self.settings or {}) | given
        return self.sweep(self.system, variants={"": changes}, corpus=self.corpora[0], seed=self.seed, **how)


class OwnData(Study):
    data: Path | None = None
    texts: Path | None = None
    export: Path | None = None


class Visit(Study):
    corpus: str = "sample"
    record: str | None = None


class LLMStudy(Study):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    ASKED: ClassVar[set[str]] = {
        "model",
        "prompt",
        "template",
        "shots",
        "documents",
        "seed",
        "reply_tokens",
        "reasoning",
    }

    model: str | None = None
    base_url: str | None = None
    prompt: str | None = None
    template: str | None = None
    shots: int = 2
    documents: Any = None
    seed: int = 0
    reply_tokens: int | None = None
    reasoning: bool = False
    max_requests: int = 1000
    max_tokens: int = 2_000_000
    concurrency: int = 4
    timeout: float = 120

    def asked(self) -> dict[str, Any]:
        service = self.base_url and Service(**self.model_dump(include=set(Service.model_fields)))
        return self.model_dump(include=self.ASKED) | {"service": service}


class SegmentationStudy(Study):
    chosen: Any = None

    def __init__(self, embeddings: Any = None, **parameters: Any) -> None:
        parameters["chosen"] = (
            embeddings.replace(",", " ").split() if isinstance(embeddings, str) else embeddings
        )
        super().__init__(**parameters)
        self._tasks.add("segmentation")


def start(kind: type[Study], /, **parameters: Any) -> Any:
    check_spelling(getattr(get_ipython(), "user_ns", {}))
    return kind(**parameters)


def _dmon(rows: dict[str, tuple[str, dict[str, Any]]]) -> Any:
    return lambda study: {key: Row(name, "dmon", changes) for key, (name, changes) in rows.items()}


_DMON: dict[str, tuple[str, dict[str, Any]]] = {"dmon": ("DMON ({encoder} encoder)", {})}
_WINDOWS = {
    f"window {w}": (f"Window {w}" if w else "Full tensor", {"window": w}) for w in (3, 5, 9, 13, None)
}
_TOWERS: dict[str, tuple[str, dict[str, Any]]] = _DMON | {
    "head answers": ("w/o voter (head tower answers)", {"answers": "head"}),
    "tail answers": ("w/o voter (tail tower answers)", {"answers": "tail"}),
    "no tail": ("w/o T (head tower trained alone)", {"towers": "head"}),
    "no head": ("w/o H (tail tower trained alone)", {"towers": "tail"}),
    "no towers": ("w/o H+T (no towers)", {"system": "pair-classifier"}),
    "pointwise": ("Kernels of size 1", POINTWISE),
    "pointwise, position": ("Kernels of size 1, told i, j and n", POINTWISE | {"position": "absolute"}),
}
_SHUFFLES = _DMON | {
    name: (name.replace("+", " + "), {"shuffle": name}) for name in ("ord", "rad", "ord+rad")
}
_SHUFFLES |= {
    "window 5": _WINDOWS["window 5"],
    "rad, window 5": ("rad, window 5", {"shuffle": "rad", "window": 5}),
}


def _main_rows(study: Study) -> dict[str, Row]:
    usual = "backbone" not in (study.settings or {})
    backbones = (
        "google-bert/bert-base-uncased",
        "FacebookAI/roberta-base",
        "allenai/scibert_scivocab_uncased",
    )
    rows = study.floors()
    rows += [
        Row("", "pair-classifier", {"backbone": b}) for b in backbones if usual and study.profile == "paper"
    ]
    rows += [
        Row("", name) for name in ("pair-classifier", "context-classifier", "biaffine", "dmon", "dmon-plus")
    ]
    rows += [
        Row("", "dmon", {"encoder": "pair"}, optional=True),
        *[Row("", "dmon-plus", {"recipe": "larger"})] * usual,
    ]
    return {str(k): row for k, row in enumerate(rows)}


def _main_tables(study: Study, rows: Mapping[str, Row]) -> dict[str, Any]:
    tables = views.main_tables(study.scores(rows), all_published=study.corpus == "all")
    return {study.output(name, name_corpus=False).name: table for name, table in tables.items()}


def _llm_rows(study: LLMStudy) -> list[Row]:
    trained = [Row("", name, optional=study.profile != "demo") for name in ("dmon", "dmon-plus")]
    return [
        Row("", "llm", study.asked()),
        *study.floors(),
        *trained,
        Row("", "dmon", {"encoder": "pair"}, True),
    ]


def _llm_scores(study: LLMStudy) -> pd.DataFrame:
    return pd.concat([study.scores(_llm_rows(study)), study.recorded("llm")])


def _segmentation_rows(study: SegmentationStudy) -> list[Row]:
    taggers = [Row("", a, {"embedding": e}) for e in study.chosen or study.embeddings for a in ARCHITECTURES]
    return [*(Row("", name) for name in (*_SEGMENTERS, "chain")), *taggers]


_SEGMENTERS = ("all-inside", "most-frequent-tag", "sentences", "segmenter")


def _segmenters(study: Study) -> pd.DataFrame:
    taggers = study.sweep(list(ARCHITECTURES), embedding=list(SOURCES), train=False)
    return pd.concat([study.sweep(list(_SEGMENTERS), train=False), taggers])


MODULES: dict[str, dict[str, Any]] = {
    "notebook": {"start": start},
    "experiments.study": {"Study": Study, "OneRun": OneRun, "OwnData": OwnData, "Row": Row},
    "experiments.dmon": {
        "main_rows": _main_rows,
        "tower_rows": _dmon(_TOWERS),
        "window_rows": _dmon(_WINDOWS),
        "shuffle_rows": _dmon(_SHUFFLES),
    },
    "experiments.llm": {"LLMStudy": LLMStudy, "rows": _llm_rows},
    "experiments.segmentation": {"SegmentationStudy": SegmentationStudy, "rows": _segmentation_rows},
    "views.dmon_figures": {
        "size_figure": views.size_figure,
        "shuffle_figure": views.shuffle_figure,
        "window_figure": lambda study, rows: views.window_figure(study.scores(rows)),
    },
    "views.dmon_tables": {
        "corpora_table": views.corpora_table,
        "main_tables": _main_tables,
        "ablation_table": lambda study, rows, title: views.ablation_table(study.scores(rows), title),
    },
    "views.run_views": {
        name: getattr(views, name) for name in ("confusion_matrices", "learning_curves", "score_table")
    },
    "views.search": {
        "search_table": lambda study: views.search_table(study.recorded("dmon-plus", search=True))
    },
    "views.llm": {
        "example_prompt": lambda study, sample: views.example_prompt(**study.asked()),
        "llm_table": lambda study: views.llm_table(_llm_scores(study)),
        "llm_figure": lambda study: views.llm_figure(_llm_scores(study)),
    },
    "views.segmentation": {
        "segmentation_table": lambda study: views.segmentation_table(_segmenters(study)),
        "low_cells_table": lambda study: views.low_cells_table(_segmenters(study)),
        "loss_curves": lambda study: views.loss_curves(_segmenters(study).query("system == 'baseline'")),
        "chain_table": lambda study: views.chain_table(study.sweep("chain", train=False)),
    },
    "views.explorer.visit": {"Visit": Visit},
    "views.report": {"write_report": views.write_report},
}


def create_module(spec: ModuleSpec) -> None:
    """With `exec_module`, this makes this module a loader for the import system."""


def exec_module(module: ModuleType) -> None:
    warnings.warn(
        f"{module.__name__} is deprecated, and keeps working. Today's notebooks use dk.Study and dk.views.",
        DeprecationWarning,
        stacklevel=2,
    )
    vars(module).update(MODULES[module.__name__.removeprefix("dmon_kit.")])
