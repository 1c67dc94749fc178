"""The run record: one JSON file that holds all that a table or figure needs from a run."""

import json
import os
import platform
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from dmon_kit.baselines.llm.replies import NO_REPLY, TOO_LONG, UNREADABLE
from dmon_kit.baselines.llm.settings import OPENAI
from dmon_kit.common.errors import InputError
from dmon_kit.common.files import write_text
from dmon_kit.common.settings import explain
from dmon_kit.common.version import __version__
from dmon_kit.data.document import Document, Link
from dmon_kit.experiments.migration import from_format_1
from dmon_kit.training.system import Task

FORMAT = 2
_TODAYS = b'{\n"format": %d,' % FORMAT  # how `Record.write` begins a file


class Scored(BaseModel):
    """What one system predicted and how it scored, by split and then by document id."""

    metrics: dict[str, dict[str, float]] = {}
    predictions: dict[str, dict[str, list[list[Any]]]] = {}  # [source, target, label] or [start, end]
    counts: dict[str, dict[str, list[int]]] = {}  # a confusion matrix over `labels`, gold row after gold row


class Summary(BaseModel):
    """The short fields of a record, which are all that a table of scores needs."""

    format: int = FORMAT
    id: str
    task: Task
    system: str
    profile: str
    revision: int
    data: str  # the corpus's fingerprint
    config: dict[str, Any]  # inputs only
    asked: dict[str, Any] = {}  # the recipe and the changes to the profile, of which a label is made
    labels: list[str] = []  # the classes that `macro_f1` averages over
    found: dict[str, Any] = {}  # what the run chose or observed, such as its best epoch
    curve: list[dict[str, int | float]] = []
    seconds: float = 0.0
    environment: dict[str, Any] = {}
    metrics: dict[str, dict[str, float]] = {}

    @property
    def final(self) -> bool:
        """False where a language model's score says more about its set-up than about the model.

        That is so if a request got no reply, if a prompt was too long for a server whose owner can widen
        its context, or if the model gave no whole reply at all. Running again asks for what is missing.
        """
        splits = self.found.get("splits", {}).values()
        failures = sum((Counter(split["failures"]) for split in splits), Counter[str]())
        if failures[NO_REPLY] or (failures[TOO_LONG] and self.config["server"] not in (None, OPENAI)):
            return False
        return not 0 < sum(split["requests"] for split in splits) == failures.total() - failures[UNREADABLE]

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Open a record, or say what is wrong with the file."""
        try:
            text = Path(path).read_bytes().removeprefix(BOM_UTF8)
            if text.startswith(_TODAYS):  # pydantic then builds no object for a field that `cls` lacks
                return cls.model_validate_json(text)
            fields = json.loads(text)
            if fields["format"] <= FORMAT:
                return cls(**from_format_1(fields) if fields["format"] == 1 else fields)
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

    def __repr__(self) -> str:
        return f"<Record {self.id}>"


class Record(Summary, Scored):
    """A finished run. It holds no corpus text and no path."""

    types: dict[str, dict[str, list[str | None]]] = {}  # of each unit, where the system predicts them
    towers: dict[str, Scored] = {}  # what "head" and "tail" would each have answered alone

    def write(self, path: Path) -> None:
        """Write one field a line, the short ones first, so that `head` shows what the run was."""
        fields = self.model_dump()
        lines = [
            f'"{name}": {json.dumps(fields[name], separators=(",", ":"), allow_nan=False)}'
            for name in [*Summary.model_fields, "predictions", "types", "counts", "towers"]
        ]
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def read_record(path: Path) -> Record:
    """Return `Record.read(path)`, reading a file only once: many cells of a table ask for the same one."""
    return _read_once(Record, path, _version_of(path))


def read_summary(path: Path) -> Summary:
    return _read_once(Summary, path, _version_of(path))


def _version_of(path: Path) -> object:
    return path.exists() and (path.stat().st_mtime_ns, path.stat().st_ino)


@lru_cache(maxsize=8192)
def _read_once(kind: Any, path: Path, _version: object) -> Any:
    return kind.read(path)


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
