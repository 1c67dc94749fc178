"""Where predictions come from: a model, a run record, or documents that hold them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dmon_kit.common.errors import InputError
from dmon_kit.common.files import find_path, folders_tried
from dmon_kit.data.corpora import NAMES, load_corpus
from dmon_kit.data.document import Corpus, Document, labels_of
from dmon_kit.data.metrics import confusion
from dmon_kit.experiments.records import Record, with_links
from dmon_kit.experiments.results import LISTED
from dmon_kit.experiments.runs import Run
from dmon_kit.experiments.systems import results_folder
from dmon_kit.experiments.variants import variant
from dmon_kit.ready import is_shipped

if TYPE_CHECKING:
    from dmon_kit.dmon.predictor import RelationModel

Splits = Mapping[str, Sequence[Document]]


@dataclass(frozen=True)
class Answer:
    """What a system made of one document."""

    predicted: Document
    towers: dict[str, Document] = field(default_factory=dict)  # what each of two would have answered alone
    probabilities: dict[str, np.ndarray] = field(default_factory=dict)  # (n, n, labels) by tower
    margins: dict[str, np.ndarray] = field(default_factory=dict)  # (n, n) by tower
    typed: bool = False  # whether the types of `predicted` are the system's own, and not the document's


class Source:
    """Gives no answers; its subclasses do."""

    def __init__(self, name: str = "", labels: Sequence[str] = (), settings: Any = None) -> None:
        self.name, self.labels = name, list(labels)
        self.title = name  # for a run, what it was
        self.settings: dict[str, Any] = settings or {}

    def covers(self, split: str, doc: Document) -> bool:
        return False

    def answer(self, split: str, doc: Document) -> Answer | None:
        return None

    @property
    def reach(self) -> dict[str, int]:
        """How many cells each tower reads on either side: the widest kernel of each of its three layers.

        Of a user's own tower that is not known.
        """
        if "kernels" not in self.settings or self.settings.get("tower"):
            return {}
        k = self.settings["kernels"]
        cells = max(k[:2]) // 2 + max(k[2:4]) // 2 + k[4] // 2
        return {name: cells for name in ("head", "tail") if self.settings.get("towers") in (name, "both")}


class Live(Source):
    """A model, which predicts a document when it is first shown."""

    def __init__(self, model: "RelationModel") -> None:
        settings = model.settings
        name = f"{settings.encoder} encoder on {Path(settings.backbone).name}"
        decoding = {"threshold": model.threshold, **asdict(model.structure)}
        super().__init__(name, model.labels, settings.model_dump() | decoding)
        self.model = model

    def covers(self, split: str, doc: Document) -> bool:
        return True

    def answer(self, split: str, doc: Document) -> Answer:
        from dmon_kit.dmon.voter import margin
        from dmon_kit.views.explorer.scores import scores_of

        scores = scores_of(self.model, doc)
        logits = scores.towers
        alone = logits if len(logits) == 2 else {}
        return Answer(
            self.model.decode(doc, scores, types=True),
            {name: self.model.link(doc, {name: y}) for name, y in alone.items()},
            {name: y.softmax(-1).numpy() for name, y in logits.items()},
            {name: margin(y).numpy() for name, y in logits.items()},
            typed=scores.types is not None,
        )


class Stored(Source):
    """Answers that were given earlier, by split and document id."""

    def __init__(self, name: str, answers: dict[tuple[str, str], Answer], settings: Any = None) -> None:
        docs = (doc for one in answers.values() for doc in (one.predicted, *one.towers.values()))
        super().__init__(name, labels_of(docs), settings)
        if not answers:
            raise InputError(f"None of these documents is in the {name}. Give the ones it was made from.")
        self.answers = answers

    def covers(self, split: str, doc: Document) -> bool:
        return (split, doc.id) in self.answers

    def answer(self, split: str, doc: Document) -> Answer | None:
        answer = self.answers.get((split, doc.id))
        return answer if answer and _words(answer.predicted) == _words(doc) else None


def _words(doc: Document) -> list[tuple[int, str]]:
    return [(unit.start, unit.text) for unit in doc.units]


def find_run(given: Any, results: str | Path | None) -> Run | Record | None:
    """Return the run that `given` is or names: one that a table of scores has listed, or a record on disk."""
    if isinstance(given, Run | Record):
        return given
    if (
        not isinstance(given, str)
        or not re.fullmatch(r"[\w+-]+-[0-9a-f]{12}", given)
        or find_path(given).exists()
    ):
        return None
    folder = results_folder(results)
    for found in [None if results else LISTED.get(given), *folder.glob(f"*/*/{given}.json")]:
        if isinstance(found, Run) and found.path.exists():
            return replace(found)  # a copy, so that the list keeps no model in memory
        if isinstance(found, Path) and found.exists():
            return Record.read(found)
    raise InputError(
        f"There is no record of the run {given} in {folder}. Train it, or give results= its folder."
    )


def corpus_of(run: Run | Record) -> Corpus:
    """Return the corpus that a run was made from."""
    if isinstance(run, Run) and isinstance(run.corpus, Corpus):
        return run.corpus
    if run.config["corpus"] not in NAMES:
        raise InputError(
            f"The run {run.id} was made from a corpus of your own. Give it: dk.explore(corpus, run)."
        )
    return load_corpus(run.config["corpus"], protocol=run.config["protocol"])


def open_model(model: Any, docs: object, splits: Splits) -> Source:
    """Return the source for whatever `explore` was given as its model. Nothing is ever trained."""
    if model is None:
        return Source()
    if isinstance(model, str | Path):
        model = _open_path(model)
    source = _source_of(model, docs, splits)
    if isinstance(model, Run | Record):
        name = variant(model.system, model.profile, model.config)
        source.title = f"{name}, seed {model.config['seed']} ({model.id})"
    return source


def _source_of(model: Any, docs: object, splits: Splits) -> Source:
    if isinstance(model, Run):
        model = model.model if model.model_folder.exists() else model.record
    if isinstance(model, Record):
        return _from_record(model, docs if isinstance(docs, Corpus) else None, splits)
    if isinstance(model, Document):
        model = [model]
    if isinstance(model, Sequence) and all(isinstance(doc, Document) for doc in model):
        return _from_documents(model, splits)

    from dmon_kit.dmon.predictor import RelationModel

    if not isinstance(model, RelationModel):
        raise InputError(
            f"Cannot explore with a {type(model).__name__}. Give a relation model, a run or its id, "
            "a record, the path of a model or record, or a list of predicted documents."
        )
    return Live(model)


def _open_path(given: str | Path) -> Any:
    if (path := find_path(given)).is_file():
        return Record.read(path)
    if not path.exists() and not is_shipped(given):
        raise InputError(f"There is no record or saved model {path}.{folders_tried(path)} Check the path.")

    from dmon_kit.ready.pipeline import load

    return load(given)


def _from_documents(predicted: Sequence[Document], splits: Splits) -> Stored:
    by_id = {doc.id: doc for doc in predicted}
    if len(by_id) < len(predicted):
        raise InputError("The predicted documents hold an id twice. Give one prediction for each document.")
    answers = {}
    for split, docs in splits.items():
        for doc in (doc for doc in docs if doc.id in by_id):
            if [(u.start, u.end) for u in doc.units] != [(u.start, u.end) for u in by_id[doc.id].units]:
                raise InputError(
                    f"The prediction for {doc.id!r} has other units than the document. Explore it alone."
                )
            given = by_id[doc.id]
            pairs = list(zip(doc.units, given.units, strict=True))
            units = [replace(own, label=new.label, confidence=new.confidence) for own, new in pairs]
            typed = any(new.label and (new.label != own.label or new.confidence) for own, new in pairs)
            answers[split, doc.id] = Answer(replace(doc, units=units, links=given.links), typed=typed)
    return Stored("list of predictions", answers)


def _from_record(record: Record, corpus: Corpus | None, splits: Splits) -> Stored:
    origin = f"{record.config.get('corpus')!r} (protocol {record.config.get('protocol')!r})"
    cure = f"It was made from {origin}; load that corpus."
    if record.task != "relations":
        raise InputError(f"The record {record.id} holds units, not links. Give a relation model's record.")
    if corpus and corpus.fingerprint != record.data:
        raise InputError(f"The record {record.id} does not belong to this corpus {corpus.name!r}. {cure}")
    answers = {}
    for split, docs in splits.items():
        # Loose documents, and those that were dealt into folds, are looked for in all of the record's splits.
        named = "folds" not in record.config and (corpus or split in ("train", *record.predictions))
        for doc in docs:
            homes = [
                s for s, ids in record.predictions.items() if doc.id in ids and (s == split or not named)
            ]
            if not homes:
                continue
            home = homes[0] if corpus and named else next((s for s in homes if _fits(record, s, doc)), None)
            if home is None and corpus:
                continue
            if home is None:
                raise InputError(f"The record {record.id} scored another document named {doc.id!r}. {cure}")
            towers = {name: with_links([doc], t.predictions[home])[0] for name, t in record.towers.items()}
            (predicted,) = with_links([doc], record.predictions[home])
            if types := record.types.get(home, {}).get(doc.id):
                pairs = zip(doc.units, types, strict=True)
                predicted = replace(predicted, units=[replace(u, label=t, confidence=None) for u, t in pairs])
            answers[split, doc.id] = Answer(predicted, towers, typed=bool(types))
    return Stored(f"record {record.id}", answers, record.config | record.found)


def _fits(record: Record, split: str, doc: Document) -> bool:
    """A record holds no text, but its counts give away a document's size and its gold links."""
    counts = record.counts.get(split, {}).get(doc.id)
    try:
        (predicted,) = with_links([doc], record.predictions[split])
        if counts is None:
            return True
        if not any(link.confidence is None for link in doc.links):  # no gold to compare
            return sum(counts) == len(doc.units) ** 2
        labels = labels_of([doc, predicted]) if doc.rooted else record.labels
        return confusion(doc, predicted, labels).ravel().tolist() == counts
    except ValueError:  # a link that leaves the units, or a label that the record does not know
        return False
