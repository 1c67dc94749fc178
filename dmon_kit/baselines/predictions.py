"""Predictions that were made elsewhere, as a system."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from dmon_kit.common.errors import InputError
from dmon_kit.common.files import find_path, folders_tried
from dmon_kit.common.hashing import digest_of_path
from dmon_kit.common.settings import Settings
from dmon_kit.data.document import Document, each_document
from dmon_kit.data.predictions import read_predictions
from dmon_kit.training.system import BuiltIn, Splits


class Predictions(BuiltIn[Settings]):
    """A path in any format, a DataFrame or documents. It is scored on each split that it has documents of.

    `options` are those of `read`. Its run is named by its contents, so an edited file is another run.
    """

    seeded = False

    def __init__(self, source: Any, **options: Any) -> None:
        super().__init__(Settings(), [])
        self.__name__, self._options = "Predictions", options
        if isinstance(source, str | Path):
            if not find_path(source).exists():
                raise InputError(
                    f"There are no predictions at {source}.{folders_tried(source)} Check the path."
                )
            self._source: Any = find_path(source).resolve()
            self.__name__ = self._source.name
        else:
            self._source = source if hasattr(source, "iloc") else list(each_document(source))

    def __contents__(self) -> list[Any]:
        """Return what the hash is made of."""
        if isinstance(source := self._source, Path):
            files = [source] if source.is_file() else sorted(source.rglob("*"))
            return [self._options, list(map(digest_of_path, files))]
        return [self._options, source.to_csv() if hasattr(source, "iloc") else source]

    def select(self, splits: Splits) -> Splits:
        whole = replace(self.run, limit=None, search=False, folds=None).load_corpus()
        found = read_predictions(self._source, whole.splits, **self._options)
        self._answers = {doc.id: doc for docs in found.values() for doc in docs}
        if not (
            covered := {k: docs for k, docs in splits.items() if all(doc.id in self._answers for doc in docs)}
        ):
            raise InputError(
                f"{self.__name__} covers only {', '.join(found)}. Add the predictions for a test split."
            )
        return covered

    def predict(self, doc: Document) -> Document:
        return self._answers[doc.id]
