"""One client for any OpenAI-compatible service, with a cap on what it may spend."""

import os
import re
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from dmon_kit.baselines.llm.prompts import Question
from dmon_kit.baselines.llm.replies import CUT_OFF, EMPTY, NO_REPLY, REFUSED, TOO_LONG, Reply, ReplyCache
from dmon_kit.baselines.llm.settings import OPENAI, LLMSettings, Service
from dmon_kit.common.errors import InputError, require
from dmon_kit.common.progress import say, track

PATIENCE = 10  # errors in a row, each after its retries, before the service counts as broken
RESUME = "The replies so far are kept, so running again resumes."
SET_KEY = "Put OpenAI's key in OPENAI_API_KEY, or any key in the environment variable named by key_variable."
_NO_SUCH_MODEL = re.compile(r"model_not_found|(invalid|unknown) model|server is pinned to", re.IGNORECASE)
_CONTEXT = re.compile(r"context[ _](length|size|window)")
_REJECTS = r"(?i)(unsupported|unrecognized|unknown|extra_forbidden|both).{{0,60}}{}"


def approve(service: Service, questions: Iterable[Question]) -> None:
    """Show what `questions` may cost, and stop if that is over a cap. Nothing is sent."""
    sizes = [(_prompt_tokens(question), question.limit) for question in questions]
    read, written = sum(size[0] for size in sizes), sum(size[1] for size in sizes)
    bill = f"{len(sizes):,} requests, about {read:,} prompt tokens and at most {written:,} reply tokens"
    if len(sizes) > service.max_requests or read + written > service.max_tokens:
        raise InputError(
            f"This takes {bill}: more than max_requests = {service.max_requests:,} or max_tokens = "
            f"{service.max_tokens:,} allows. Nothing was sent. Raise the cap, or ask about fewer documents."
        )
    say(f"To send: {bill}.")


class ServedModel:
    def __init__(self, service: Service, settings: LLMSettings) -> None:
        self.service, self.settings = service, settings
        self._openai = require("openai", "openai")
        variable = service.key_variable or ("OPENAI_API_KEY" if settings.server == OPENAI else None)
        self._key = os.environ.get(variable, "").strip() if variable else ""
        # Neither value is quoted, here or by the HTTP library: either may be a key.
        if variable and not re.fullmatch(r"[!-~]+", self._key):
            raise InputError(f"The service's key is not set, or holds a space or an odd character. {SET_KEY}")
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._errors = 0  # in a row
        self._last_error = ""
        # Ollama knows only the older name of the limit, which OpenAI's reasoning models reject.
        self._both_limits = settings.reasoning and settings.server != OPENAI

    def ask(self, questions: dict[str, Question], cache: ReplyCache) -> dict[str, Reply]:
        """Answer `questions` by their keys, storing each reply as it comes."""
        replies: dict[str, Reply] = {}
        self._stopped.clear()

        def work(key: str) -> None:
            if self._stopped.is_set():
                return
            try:
                if (spent := self.service._spent) >= self.service.max_tokens:
                    raise InputError(f"The service has counted {spent:,} tokens: past max_tokens. {RESUME}")
                replies[key] = reply = self._request(client, questions[key])
                cache.put({key: reply})
                self._count(reply, questions[key])
            except BaseException:
                self._stopped.set()
                raise

        with self._client() as client, ThreadPoolExecutor(self.service.concurrency) as pool:
            try:
                first, *rest = questions
                work(first)  # alone, so that a wrong key or name costs one request
                for future in track(as_completed([pool.submit(work, k) for k in rest]), "replies", len(rest)):
                    future.result()
            finally:
                self._stopped.set()  # what is on its way is paid for, so the pool waits and stores it
        if all(reply.failure in (NO_REPLY, REFUSED) for reply in replies.values()) and not cache.hits:
            raise self._broken()  # a record of nothing but errors would say nothing of the model
        return replies

    def _client(self) -> Any:
        """The library would send any service the keys, organisation, project and headers meant for OpenAI."""
        service = self.service
        options = {"base_url": service.base_url, "timeout": service.timeout, "max_retries": service.retries}
        with patch.dict(os.environ):
            for name in list(os.environ):
                if name.startswith("OPENAI_") and self.settings.server != OPENAI:
                    del os.environ[name]
            return self._openai.OpenAI(api_key=self._key or "unset", **options)

    def _request(self, client: Any, question: Question) -> Reply:
        """The client itself tries again after a time-out, a lost connection, a 408, 409, 429 or 5xx."""
        both, old = self._both_limits, {"max_tokens": question.limit}
        reasoning = {"max_completion_tokens": question.limit} | (old if both else {})
        options = reasoning if self.settings.reasoning else old | {"temperature": 0}
        started = time.monotonic()
        try:
            response = client.chat.completions.with_raw_response.create(
                model=self.settings.model, messages=question.messages, **options
            )
        except self._openai.APIConnectionError as error:  # a time-out too
            self._last_error = error.message
            return Reply(failure=NO_REPLY)
        except self._openai.APIStatusError as error:
            rejected = re.search(_REJECTS.format("max_tokens"), error.response.text)
            if both and error.status_code in (400, 422) and rejected:
                self._both_limits = False
                return self._request(client, question)
            return Reply(failure=self._judge(error))
        return replace(self._read(response.http_response), seconds=time.monotonic() - started)

    def _read(self, response: Any) -> Reply:
        try:
            body = response.json()
            choice = body["choices"][0]
            text = self._hide_key(choice["message"].get("content") or "")
            tokens = int((body.get("usage") or {}).get("total_tokens") or 0)
        except (ValueError, LookupError, TypeError, AttributeError):
            self._last_error = "Its reply is no chat completion."
            return Reply(failure=NO_REPLY)
        failure = CUT_OFF if choice.get("finish_reason") == "length" else None if text.strip() else EMPTY
        return Reply(text, failure, tokens=tokens, model=str(body.get("model") or ""))

    def _judge(self, error: Any) -> str:
        """Raise where no request can succeed. Otherwise return why this one failed."""
        status, said = error.status_code, self._hide_key(" ".join(error.response.text.split()))
        self._last_error = f"{status} {said[:300]}"
        if cure := self._cure(status, said):
            raise InputError(f"{cure} {RESUME} The service said: {self._last_error}") from None
        if status in (408, 409, 429) or status >= 500:
            return NO_REPLY
        if "output limit was reached" in said:  # a reasoning model that had no room left to answer
            return CUT_OFF
        return TOO_LONG if _CONTEXT.search(said) else REFUSED

    def _cure(self, status: int, said: str) -> str | None:
        if status == 402 or "insufficient_quota" in said:
            return "The account's quota is used up. Add credit."
        if status in (401, 403):
            return f"The service {'refused the key' if self._key else 'needs a key'}. {SET_KEY}"
        if status == 404 or _NO_SUCH_MODEL.search(said):
            return (
                f"The service has no model {self.settings.model!r}, or has retired it. "
                "Name one that it lists, and check that base_url ends as its manual says, usually in /v1."
            )
        if status not in (400, 422) or _CONTEXT.search(said):  # a passing fault, or one of this prompt alone
            return None
        if re.search(r"max_(completion_)?tokens.{0,80}(too large|at most|less than|maximum|<=)", said):
            return "This model cannot give so long a reply. Lower reply_tokens."
        if self.settings.reasoning and re.search(_REJECTS.format("max_completion_tokens"), said):
            return "This service does not know a reasoning model's request. Set reasoning to False."
        if not self.settings.reasoning and re.search(_REJECTS.format("(max_tokens|temperature)"), said):
            return "This model rejects a plain request. Set reasoning to True and reply_tokens to 2000."
        return None

    def _count(self, reply: Reply, question: Question) -> None:
        with self._lock:
            if reply.failure in (NO_REPLY, REFUSED):
                self._errors += 1
            else:
                self._errors = 0
                self.service._spent += reply.tokens or _prompt_tokens(question) + len(reply.text) // 3
            if self._errors >= PATIENCE and not self._stopped.is_set():
                raise self._broken()

    def _broken(self) -> InputError:
        return InputError(
            f"The service gave no answer to the last {self._errors} requests. Check base_url and that the "
            f"server is up, or raise timeout and lower concurrency. {RESUME} "
            f"The last error: {self._last_error}"
        )

    def _hide_key(self, text: str) -> str:
        """Services quote a wrong key, whole or with its middle starred. A very short one is a placeholder."""
        text = re.sub(r"\bsk-[\w*-]+", "[key]", text)
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _prompt_tokens(question: Question) -> int:
    """A generous guess that needs no tokeniser: English runs at about four bytes a token."""
    return sum(len(turn["content"].encode()) // 3 + 8 for turn in question.messages)
