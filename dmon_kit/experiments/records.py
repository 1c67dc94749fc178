"""The run record: one JSON file that holds all that a table or figure needs from a run."""

import json
import os
import platform
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ValidationError, model_validator

from dmon_kit.baselines.llm.replies import NO_REPLY
from dmon_kit.common.errors import InputError
from dmon_kit.common.files import write_text
from dmon_kit.common.settings import explain
from dmon_kit.common.version import __version__
from dmon_kit.data.document import Document, Link
from dmon_kit.data.metrics import macro_f1

FORMAT = 1

Task = Literal["relations", "segmentation"]


class Scored(BaseModel):
    """What one system predicted and how it scored, by split and then by document id."""

    metrics: dict[str, dict[str, float]] = {}
    predictions: dict[str, dict[str, list[list[Any]]]] = {}  # [source, target, label] or [start, end]
    counts: dict[str, dict[str, list[int]]] = {}  # a confusion matrix over `labels`, gold row after gold row


class Record(Scored):
    """A finished run. It holds no corpus text and no path."""

    format: int = FORMAT
    id: str
    task: Task
    system: str
    profile: str
    revision: int
    data: str  # the corpus's fingerprint
    config: dict[str, Any]  # inputs only
    labels: list[str] = []  # the classes that `macro_f1` averages over
    types: dict[str, dict[str, list[str | None]]] = {}  # of each unit, where the system predicts them
    towers: dict[str, Scored] = {}  # what "head" and "tail" would each have answered alone
    found: dict[str, Any] = {}  # what the run chose or observed, such as its best epoch
    curve: list[dict[str, int | float]] = []
    seconds: float = 0.0
    environment: dict[str, Any] = {}

    @model_validator(mode="after")
    def _without_unused_tags(self) -> Self:
        """Version 0.1 counted a tag that neither side uses as an F1 of 0 in a segmenter's `macro_f1`."""
        for split, docs in self.counts.items() if self.task == "segmentation" else ():
            counts = np.sum(list(docs.values()), 0).reshape(len(self.labels), -1)
            if not (counts.sum(0) + counts.sum(1)).all():
                self.metrics[split]["macro_f1"] = float(macro_f1(counts))
        return self

    @property
    def final(self) -> bool:
        """False if a service left requests without a reply, which running again then asks for."""
        return not any(NO_REPLY in split["failures"] for split in self.found.get("splits", {}).values())

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Open a record, or say what is wrong with the file."""
        try:
            fields = json.loads(Path(path).read_text("utf-8"))
            if fields["format"] <= FORMAT:
                return cls(**fields)
        except OSError as error:
            raise InputError(f"Cannot open the record {path}: {error.strerror}. Check the path.") from None
        except (ValueError, KeyError, TypeError) as error:
            why = explain(error) if isinstance(error, ValidationError) else repr(error)
            raise InputError(
                f"The record {path} is damaged: {why} Restore it, or delete it to run again."
            ) from None
        raise InputError(
            f"{path} has format {fields['format']}; this version reads {FORMAT}. Upgrade dmon_kit."
        )

    def write(self, path: Path) -> None:
        """Write one field a line, the short ones first, so that `head` shows what the run was."""
        fields = self.model_dump()
        bulky = ("predictions", "types", "counts", "towers")
        names = [
            *(name for name in fields if name not in Scored.model_fields and name not in bulky),
            "metrics",
            *bulky,
        ]
        lines = [
            f'"{name}": {json.dumps(fields[name], separators=(",", ":"), allow_nan=False)}' for name in names
        ]
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")

    def __repr__(self) -> str:
        return f"<Record {self.id}>"


def read_record(path: Path) -> Record:
    """Return `Record.read(path)`, reading a file only once: many cells of a table ask for the same one."""
    return _read_once(path, path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=1024)
def _read_once(path: Path, _modified: int) -> Record:
    return Record.read(path)


def with_links(docs: Iterable[Document], predictions: dict[str, list[list[Any]]]) -> list[Document]:
    """Return `docs` with the links that a record holds for one split."""
    return [replace(doc, links=[Link(*link) for link in predictions[doc.id]]) for doc in docs]


def environment() -> dict[str, Any]:
    """Describe the software and the processor, without naming the machine."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "dmon_kit": __version__,
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in ("torch", "transformers", "scikit-learn")},
        "system": f"{platform.system()} {platform.machine()}",
        "processor": names[0] if names else platform.processor(),
        "cores": os.cpu_count(),
    }
