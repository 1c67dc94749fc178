"""A language model as a system: it takes its shots from train, and counts the replies that fail."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dmon_kit.baselines.llm.prompts import Cell, Question, make_prompt, shuffled
from dmon_kit.baselines.llm.replies import CUT_OFF, UNREADABLE, Reply, ReplyCache
from dmon_kit.baselines.llm.service import ServedModel, approve
from dmon_kit.baselines.llm.settings import OPENAI, TEMPLATES, LLMSettings, Service, server_of
from dmon_kit.common.errors import InputError
from dmon_kit.common.settings import Values, short
from dmon_kit.data.document import Document
from dmon_kit.data.metrics import score
from dmon_kit.training.system import BuiltIn, Prediction, Run, Splits

Questions = dict[Question, str]  # each with its key in the cache

SHARES = (0, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5)  # of dev's pairs that a threshold links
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
        """Look for each local model. Show what each service would be asked, and stop if that is too much."""
        for name in {run.settings.model for run in runs if not run.settings.service}:
            from dmon_kit.training.backbone.hub import check_present

            check_present("model", name)
        bills: dict[int, tuple[Any, list[Question]]] = {}
        for run in (run for run in runs if run.settings.service):
            corpus = run.load_corpus()
            model = run.build(run, corpus.labels)
            model.fit(corpus.splits["train"], corpus.splits["dev"], run.settings.seed)
            splits = model.select({name: corpus.splits[name] for name in ["dev", *corpus.test_splits]})
            _, _, missing = model._look_up([doc for docs in splits.values() for doc in docs])
            bills.setdefault(id(run.settings.service), (run.settings, []))[1].extend(missing.values())
        for settings, questions in bills.values():
            approve(settings.service, questions)
            if questions:
                ServedModel(settings.service, settings)  # which needs the client's package and the key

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
        """A small model seldom makes a link its likeliest answer, but may still rank linked pairs higher."""
        exchanges = self._replies(dev)
        odds = [_log_odds(reply)[0] for each in exchanges for reply in each.values() if not reply.failure]
        if not odds:
            raise InputError("The model scored no pair of dev, so no threshold can be chosen. Add documents.")

        def macro_f1(threshold: float) -> float:
            self.threshold = threshold
            return score(dev, (found[0] for found in map(self._read, dev, exchanges)))["macro_f1"]

        self.threshold = max(np.quantile(odds, 1 - np.array(SHARES)).tolist(), key=macro_f1)
        self.notes["found"]["log_odds_threshold"] = round(self.threshold, 4)

    def select(self, splits: Splits) -> Splits:
        """Only test documents are paid for. A larger subset of the same seed holds the smaller one."""
        seed, size = self.settings.seed, self.settings.documents
        drawn = {name: shuffled(docs, seed, lambda doc: doc.id)[:size] for name, docs in splits.items()}
        names = [name for name in drawn if name != "dev"] or list(drawn)
        return {name: sorted(drawn[name], key=lambda doc: doc.id) for name in names}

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
    def _backend(self) -> Any:
        if self.settings.service:
            return ServedModel(self.settings.service, self.settings)
        from dmon_kit.baselines.llm.local import LocalModel

        return LocalModel(self.settings.model, self.device, likelihoods=self.settings.likelihoods)

    @cached_property
    def _cache(self) -> ReplyCache:
        """Each corpus has a file of replies, so that runs side by side seldom share one."""
        settings, file = self.settings, self.run.folder / f"work/replies-{self.run.data.fingerprint}.sqlite"
        model = [settings.revision, self.run.config["model"], settings.server, settings.reasoning]
        return ReplyCache(file, json.dumps([*model, "likelihoods"] if settings.likelihoods else model))

    def _look_up(self, docs: list[Document]) -> tuple[list[Questions], dict[str, Reply], dict[str, Question]]:
        """Return each document's questions with their keys, the cached replies, and what is left to ask."""
        asked = [{q: self._cache.key(q) for q in self.prompt.questions(doc)} for doc in docs]
        questions = {key: question for each in asked for question, key in each.items()}
        replies = self._cache.get(questions)
        return asked, replies, {key: question for key, question in questions.items() if key not in replies}

    def _replies(self, docs: list[Document]) -> list[dict[Question, Reply]]:
        """Return each document's questions with their replies, asking for those that the cache lacks."""
        asked, replies, missing = self._look_up(docs)
        if missing:
            replies |= self._backend.ask(missing, self._cache)
        return [{question: replies[key] for question, key in each.items()} for each in asked]

    def _read(self, doc: Document, exchanges: dict[Question, Reply]) -> tuple[Prediction, list[Reply], int]:
        """Return the prediction, the replies and the number of invalid links. A failure links nothing."""
        links, replies, dropped = [], [], 0
        failed: set[Cell] = set()
        for question, reply in exchanges.items():
            if self.settings.likelihoods and not reply.failure:
                odds, best = _log_odds(reply)
                reply = replace(reply, text=question.choices[best if odds > self.threshold else 0])
            if reading := self.prompt.read(question, reply.text, cut_off=reply.failure == CUT_OFF):
                links += reading.links
                dropped += reading.dropped
                replies.append(replace(reply, failure=None))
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


def _log_odds(reply: Reply) -> tuple[float, int]:
    """Return the log-odds of any link against "none", and the likeliest link's place among the choices."""
    none, *links = json.loads(reply.text)
    return float(np.logaddexp.reduce(links) - none), 1 + int(np.argmax(links))
