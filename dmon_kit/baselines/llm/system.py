"""A language model as a system: it takes its shots from train, and counts the replies that fail."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Any

from dmon_kit.baselines.llm.likelihoods import decided, thresholds
from dmon_kit.baselines.llm.prompts import Cell, Question, make_prompt, shuffled
from dmon_kit.baselines.llm.replies import UNREADABLE, Reply, ReplyCache
from dmon_kit.baselines.llm.service import ServedModel, approve
from dmon_kit.baselines.llm.settings import OPENAI, TEMPLATES, LLMSettings, Service, server_of
from dmon_kit.common.errors import InputError
from dmon_kit.common.settings import Values, short
from dmon_kit.data.document import Document
from dmon_kit.data.metrics import score
from dmon_kit.training.system import BuiltIn, Prediction, Run, Splits

_GPT35 = re.compile(r"gpt[\W_]*3[\W_]*5", re.IGNORECASE)


class LanguageModel(BuiltIn[LLMSettings]):
    name = "llm"
    in_title = ("model", "server", "prompt", "template", "shots", "reply_tokens", "reasoning", "likelihoods")
    settings_class = LLMSettings
    files = ("model", "template")
    seeded = False
    scores_dev = False

    @classmethod
    def complete(cls, usual: Values, changes: Values) -> Values:
        """None asks for the profile's model, prompt or number of documents."""
        changes = {name: value for name, value in changes.items() if value is not None}
        if isinstance(service := changes.get("service"), str):
            service = Service(base_url=service)
        if service and not changes.get("model"):
            raise InputError("With a base_url, set model to the service's name for the model.")
        if changes.get("template") and not changes.get("prompt"):
            raise InputError('With a template, set prompt to its kind: "pair" or "document".')
        prompt = changes.get("prompt") or ("document" if service else "pair")
        values = usual | {"prompt": prompt, "template": str(TEMPLATES / f"{prompt}.jinja")} | changes
        values |= {"service": service, "server": server_of(service.base_url) if service else None}
        return values | ({"documents": None} if values.get("documents") == "all" else {})

    @classmethod
    def check(cls, runs: Sequence[Run]) -> None:
        """Show what each service would be asked, and stop if that is over its caps."""
        bills: dict[int, tuple[Service, list[Question]]] = {}
        for run in runs:
            if service := run.settings.service:
                corpus = run.load_corpus()
                model = run.build(run, corpus.labels)
                model.fit(corpus.splits["train"], corpus.splits["dev"], run.settings.seed)
                splits = model.select({name: corpus.splits[name] for name in ["dev", *corpus.test_splits]})
                questions = model.unanswered(doc for docs in splits.values() for doc in docs)
                bills.setdefault(id(service), (service, []))[1].extend(questions)
        for service, questions in bills.values():
            approve(service, questions)

    @classmethod
    def title_of(cls, config: Values) -> str:
        """A local server answers to any name, so only OpenAI's word makes a model GPT-3.5."""
        model, server = short(config["model"]), config["server"]
        if server != OPENAI and _GPT35.search(model):
            model = f"unverified model {hashlib.sha256(model.encode()).hexdigest()[:4]}"
        where = {None: "local", OPENAI: "OpenAI"}.get(server, f"server {server}")
        details = [where, f"{config['prompt']} prompt", f"{config['shots']}-shot"]
        if config["reply_tokens"]:
            details.append(f"reply_tokens {config['reply_tokens']}")
        details += [name for name in ("reasoning", "likelihoods") if config.get(name)]
        if not config["template"].startswith(f"{config['prompt']}.jinja@"):
            details.append(f"own template {config['template'].rpartition('@')[2]}")
        return f"{model} ({', '.join(details)})"

    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        self.prompt = make_prompt(self.settings, train, self.labels)
        self.notes = {"found": {"splits": {}}, "metrics": {}}
        if self.settings.likelihoods:
            self._choose_threshold(self.select({"dev": dev})["dev"])

    def _choose_threshold(self, dev: list[Document]) -> None:
        exchanges = self._replies(dev)

        def macro_f1(threshold: float) -> float:
            self.threshold = threshold
            return score(dev, (found[0] for found in map(self._read, dev, exchanges)))["macro_f1"]

        self.threshold = max(thresholds(reply for each in exchanges for reply in each.values()), key=macro_f1)
        self.notes["found"]["log_odds_threshold"] = round(self.threshold, 4)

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
        # Each corpus has a file of replies, so that runs side by side seldom share one.
        file = self.run.folder / "work" / f"replies-{self.run.data.fingerprint}.sqlite"
        speaker = [settings.revision, self.run.config["model"], settings.server, settings.reasoning]
        return ReplyCache(file, json.dumps(speaker + ["likelihoods"] * bool(settings.likelihoods)))

    def _questions(self, docs: Iterable[Document], cache: ReplyCache) -> dict[str, Question]:
        return {cache.key(question): question for doc in docs for question in self.prompt.questions(doc)}

    def _read(self, doc: Document, exchanges: dict[Question, Reply]) -> tuple[Prediction, list[Reply], int]:
        """Return the prediction, the replies and the number of invalid links. A failure links nothing."""
        links, replies, dropped = [], [], 0
        failed: set[Cell] = set()
        for question, reply in exchanges.items():
            if self.settings.likelihoods and not reply.failure:
                reply = decided(question, reply, self.threshold)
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
