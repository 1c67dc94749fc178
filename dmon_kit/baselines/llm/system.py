"""A language model as a system: it takes its shots from train, and counts the replies that fail."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from dmon_kit.baselines.llm.prompts import Cell, Question, make_prompt, shuffled
from dmon_kit.baselines.llm.replies import UNREADABLE, Reply, ReplyCache
from dmon_kit.baselines.llm.service import ServedModel
from dmon_kit.baselines.llm.settings import OPENAI, LLMSettings
from dmon_kit.data.document import Document
from dmon_kit.training.system import BuiltIn, Prediction, Splits


@dataclass(repr=False, kw_only=True)
class LanguageModel(BuiltIn[LLMSettings]):
    cache: Path  # the file of replies
    name: str  # the model's in that file: a folder goes by its content, not by its path

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        self.prompt = make_prompt(self.settings, train, self.labels)
        self.notes = {"found": {"splits": {}}, "metrics": {}}

    def select(self, splits: Splits) -> Splits:
        """Only test documents are paid for. A larger subset of the same seed holds the smaller one."""
        seed, size = self.settings.seed, self.settings.documents
        drawn = {name: shuffled(docs, seed, lambda doc: doc.id)[:size] for name, docs in splits.items()}
        names = [name for name in drawn if name != "dev"] or list(drawn)
        return {name: sorted(drawn[name], key=lambda doc: doc.id) for name in names}

    def unanswered(self, docs: Iterable[Document]) -> list[Question]:
        """Return the questions that predicting `docs` would send."""
        with closing(self._open_cache()) as cache:
            return [question for key, question in self._questions(docs, cache).items() if not cache.get(key)]

    def predict(self, doc: Document) -> Document:
        return next(self.predict_many([doc]))

    def predict_many(self, docs: Iterable[Document]) -> Iterator[Document]:
        docs = list(docs)
        read = list(map(self._read, docs, self._replies(docs)))
        if docs and "split" in docs[0].attributes:
            counted = [reply for _, own, _ in read for reply in own]
            self._note(docs[0].attributes["split"], counted, sum(n for *_, n in read), len(docs))
        return (predicted for predicted, *_ in read)

    @cached_property
    def _speaker(self) -> Any:
        if self.settings.service:
            return ServedModel(self.settings.service, self.settings)
        from dmon_kit.baselines.llm.local import LocalModel, LocalScorer

        return (LocalScorer if self.settings.likelihoods else LocalModel)(self.settings.model, self.device)

    def _replies(self, docs: Sequence[Document]) -> list[dict[Question, Reply]]:
        """Return each document's questions with their replies, asking for those that the cache lacks."""
        with closing(self._open_cache()) as cache:
            questions = self._questions(docs, cache)
            replies = {key: reply for key in questions if (reply := cache.get(key))}
            if missing := {key: question for key, question in questions.items() if key not in replies}:
                replies |= self._speaker.ask(missing, cache)
        return [{q: replies[cache.key(q)] for q in self.prompt.questions(doc)} for doc in docs]

    def _open_cache(self) -> ReplyCache:
        settings = self.settings
        speaker = [settings.revision, self.name, settings.server, settings.reasoning]
        return ReplyCache(self.cache, json.dumps(speaker + ["likelihoods"] * bool(settings.likelihoods)))

    def _questions(self, docs: Iterable[Document], cache: ReplyCache) -> dict[str, Question]:
        return {cache.key(question): question for doc in docs for question in self.prompt.questions(doc)}

    def _read(self, doc: Document, exchanges: dict[Question, Reply]) -> tuple[Prediction, list[Reply], int]:
        """Return the prediction, the replies and the number of invalid links. A failure links nothing."""
        links, replies, dropped = [], [], 0
        failed: set[Cell] = set()
        for question, reply in exchanges.items():
            if reading := None if reply.failure else self.prompt.read(question, reply.text):
                links += reading.links
                dropped += reading.dropped
                replies.append(reply)
            else:
                failed.update(question.cells)
                replies.append(replace(reply, failure=reply.failure or UNREADABLE))
        predicted = Prediction(
            doc.id, doc.text, doc.units, links, doc.attributes, unanswered=frozenset(failed)
        )
        return predicted, replies, dropped

    def _note(self, split: str, replies: Sequence[Reply], dropped: int, documents: int) -> None:
        """Times are those of the replies when they were made, so a resumed run reports the same."""
        found, failures = self.notes["found"], Counter(reply.failure for reply in replies if reply.failure)
        self.notes["metrics"][split] = {"failure_rate": 100 * failures.total() / max(len(replies), 1)}
        found["splits"][split] = {
            "requests": len(replies),
            "tokens": sum(reply.tokens for reply in replies),
            "failures": dict(failures),
            "dropped_links": dropped,
            "seconds_per_document": round(sum(reply.seconds for reply in replies) / documents, 4),
        }
        if self.settings.server == OPENAI:  # another server may answer with the path of its weights
            found["served_as"] = sorted({*found.get("served_as", []), *(r.model for r in replies)} - {""})
