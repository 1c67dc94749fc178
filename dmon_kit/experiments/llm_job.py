"""The job that asks a language model about the test documents, and counts the replies that fail."""

import json
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dmon_kit.document import Corpus, Document
from dmon_kit.experiments.jobs import Job
from dmon_kit.experiments.relation_jobs import link_fields
from dmon_kit.experiments.statistics import macro_f1
from dmon_kit.relations.llm.prompts import Cell, Prompt, Question, make_prompt, shuffled
from dmon_kit.relations.llm.replies import UNREADABLE, Reply, ReplyCache
from dmon_kit.relations.llm.service import ServedModel, Service
from dmon_kit.relations.llm.settings import OPENAI, LLMSettings


@dataclass
class Outcome:
    """What came of one document's questions."""

    gold: Document
    predicted: Document
    replies: list[Reply]
    failed: set[Cell] = field(default_factory=set)
    dropped: int = 0


@dataclass(frozen=True, kw_only=True)
class LLMJob(Job[LLMSettings]):
    task = "relations"

    service: Service | None = None  # None runs the model in this process

    def unanswered(self) -> list[Question]:
        """Return the questions that running this job would send."""
        if self.path.exists():
            return []
        corpus = self._load_corpus()
        prompt = make_prompt(self.settings, corpus)
        with closing(self._cache()) as cache:
            return [q for key, q in self._questions(corpus, prompt, cache).items() if not cache.get(key)]

    def execute(self, corpus: Corpus, device: str | None) -> tuple[dict[str, Any], Any]:
        prompt = make_prompt(self.settings, corpus)
        with closing(self._cache()) as cache:
            questions = self._questions(corpus, prompt, cache)
            replies = {key: reply for key in questions if (reply := cache.get(key))}
            if missing := {key: question for key, question in questions.items() if key not in replies}:
                replies |= self._model(device).ask(missing, cache)
            outcomes = {
                split: [
                    _outcome(doc, prompt, [(q, replies[cache.key(q)]) for q in prompt.questions(doc)])
                    for doc in docs
                ]
                for split, docs in self._subsets(corpus).items()
            }

        fields = link_fields(corpus, {split: [o.predicted for o in each] for split, each in outcomes.items()})
        found: dict[str, Any] = {"splits": {}}
        for split, metrics in fields["metrics"].items():
            metrics |= _failure_metrics(outcomes[split], corpus.labels)
            found["splits"][split] = _observations(outcomes[split])
        if self.settings.server == OPENAI:  # another server may answer with the path of its weights
            found["served_as"] = sorted({reply.model for reply in replies.values()} - {""})
        return fields | {"found": found}, None

    def _subsets(self, corpus: Corpus) -> dict[str, list[Document]]:
        """A larger subset of the same seed holds the smaller one, so its replies are used again."""
        seed, size = self.settings.seed, self.settings.documents
        drawn = {s: shuffled(corpus.splits[s], seed, lambda doc: doc.id)[:size] for s in corpus.test_splits}
        return {split: sorted(docs, key=lambda doc: doc.id) for split, docs in drawn.items()}

    def _questions(self, corpus: Corpus, prompt: Prompt, cache: ReplyCache) -> dict[str, Question]:
        docs = (doc for subset in self._subsets(corpus).values() for doc in subset)
        return {cache.key(question): question for doc in docs for question in prompt.questions(doc)}

    def _cache(self) -> ReplyCache:
        """A file for each corpus, so that jobs which run side by side seldom share one."""
        speaker = [self.settings.revision, *(self.config[name] for name in ("model", "server", "reasoning"))]
        return ReplyCache(
            self.results / "work" / f"replies-{self.data.fingerprint}.sqlite", json.dumps(speaker)
        )

    def _model(self, device: str | None) -> Any:
        if self.service:
            return ServedModel(self.service, self.settings)
        from dmon_kit.relations.llm.local import LocalModel

        return LocalModel(self.settings.model, device)


def _outcome(doc: Document, prompt: Prompt, exchanges: list[tuple[Question, Reply]]) -> Outcome:
    """A failed reply predicts no link for its cells."""
    links, replies, dropped = [], [], 0
    failed: set[Cell] = set()
    for question, reply in exchanges:
        if reading := None if reply.failure else prompt.read(question, reply.text):
            links += reading.links
            dropped += reading.dropped
            replies.append(reply)
        else:
            failed.update(question.cells)
            replies.append(replace(reply, failure=reply.failure or UNREADABLE))
    return Outcome(doc, replace(doc, links=links), replies, failed, dropped)


def _failure_metrics(outcomes: list[Outcome], labels: list[str]) -> dict[str, float]:
    """Return the share of failed replies and, if any reply was an answer, macro-F1 without the failed cells.

    The diagonal is never asked about. It counts as in `macro_f1`, except in a document with no answer.
    """
    from dmon_kit.metrics import confusion

    failures = [bool(reply.failure) for outcome in outcomes for reply in outcome.replies]
    metrics = {"failure_rate": 100 * sum(failures) / max(len(failures), 1)}
    if all(failures):
        return metrics
    counts = []
    for o in outcomes:
        if not o.failed or not all(reply.failure for reply in o.replies):
            asked = [link for link in o.gold.links if (link.source, link.target) not in o.failed]
            counts.append(confusion(replace(o.gold, links=asked), o.predicted, labels))
            counts[-1][0, 0] -= len(o.failed)  # where the failed cells now lie
    return metrics | {"macro_f1_answered": float(macro_f1(np.sum(counts, 0)))}


def _observations(outcomes: list[Outcome]) -> dict[str, Any]:
    """Times are those of the replies when they were made, so a resumed run reports the same."""
    replies = [reply for outcome in outcomes for reply in outcome.replies]
    return {
        "requests": len(replies),
        "tokens": sum(reply.tokens for reply in replies),
        "failures": dict(Counter(reply.failure for reply in replies if reply.failure)),
        "dropped_links": sum(outcome.dropped for outcome in outcomes),
        "seconds_per_document": round(sum(reply.seconds for reply in replies) / len(outcomes), 4),
    }
