"""The HTTP client against a scripted server."""

import json
import os
import re
import sqlite3
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

import dmon_kit as dk
from dmon_kit.baselines.llm.service import PATIENCE
from dmon_kit.baselines.llm.settings import server_of
from dmon_kit.common.errors import InputError
from dmon_kit.experiments.records import Record

pytest.importorskip("openai")

RIGHT = '[[2, 1, "support"]]'


def error(status, message="", **fields):
    return status, {"error": {"message": message, **fields}}


def about(name, request):
    return f'"{name} a"' in request["messages"][-1]["content"]


def test_right_answers_score_full_marks_and_are_not_asked_for_twice(server, served):
    server.script = lambda request: RIGHT
    run = served()
    record = run.finish().record
    assert record.metrics["test"]["macro_f1"] == record.metrics["test"]["macro_f1_answered"] == 100
    assert {headers["Authorization"] for headers in server.headers} == {"Bearer made-up-secret"}
    assert server.requests[0].keys() == {"model", "messages", "max_tokens", "temperature"}
    run.path.unlink()
    assert served().finish().record.found == record.found
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("answer", "reason", "attempts"),
    [
        (lambda server: error(429, type="rate_limit_exceeded"), "no reply", 2),
        (lambda server: error(500), "no reply", 2),
        pytest.param(lambda server: None, "no reply", 2, id="time-out", marks=pytest.mark.slow),
        (lambda server: (200, b"<html>"), "no reply", 1),
        (lambda server: (200, {"choices": []}), "no reply", 1),
        (lambda server: error(400, code="context_length_exceeded"), "prompt too long", 1),
        (lambda server: error(400, code="content_filter"), "refused", 1),
        (lambda server: error(400, "max_tokens or model output limit was reached."), "cut off", 1),
        (lambda server: server.completion(None), "empty", 1),
        (lambda server: server.completion(RIGHT[:-1], "length"), "cut off", 1),
        (lambda server: '[[2, 1, "support"', "unreadable", 1),
    ],
)
def test_a_failed_reply_links_nothing_and_is_counted(server, served, answer, reason, attempts):
    server.script = lambda request: answer(server) if about("one", request) else RIGHT
    record = served({"timeout": 60 if answer(server) else 3}).finish().record
    assert record.predictions["test"]["one"] == []
    assert record.found["splits"]["test"]["failures"] == {reason: 1}
    assert sum(about("one", request) for request in server.requests) == attempts
    metrics = record.metrics["test"]
    assert metrics["failure_rate"] == pytest.approx(100 / 3)
    assert metrics["macro_f1"] == pytest.approx((100 * 48 / 49 + 80) / 2)
    assert metrics["macro_f1_answered"] == 100


def test_answered_cells_with_the_pair_prompt(server, served):
    """Asked about b, the model is unreadable but for `one`, where it links b to both a and c."""

    def script(request):
        source = request["messages"][-1]["content"].splitlines()[0]
        return "support" if "one b" in source else "hm" if ' b"' in source else "none"

    server.script = script
    metrics = served(prompt="pair").finish().metrics["test"]
    assert metrics["failure_rate"] == pytest.approx(100 * 4 / 18)
    assert metrics["macro_f1_answered"] == pytest.approx(100 * (42 / 43 + 2 / 3) / 2)


def test_no_answered_score_without_an_answer(server, served):
    server.script = lambda request: "I would rather not."
    metrics = served().finish().metrics["test"]
    assert metrics["failure_rate"] == 100
    assert "macro_f1_answered" not in metrics


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_passing_error_is_retried(server, served, status):
    server.script = lambda request: error(status) if len(server.requests) == 1 else RIGHT
    assert served().finish().metrics["test"]["failure_rate"] == 0
    assert len(server.requests) == 4


def test_running_again_mends_an_outage_and_asks_only_for_the_missing_replies(server, served):
    server.script = lambda request: error(500) if about("two", request) else RIGHT
    run = served().finish()
    assert (run.done, run.metrics["test"]["failure_rate"]) == (False, pytest.approx(100 / 3))
    server.script = lambda request: RIGHT
    server.requests.clear()
    run = served().finish()
    assert [about("two", request) for request in server.requests] == [True]
    assert (run.done, Record.read(run.path).metrics["test"]["macro_f1"]) == (True, 100)


@pytest.mark.parametrize(
    ("answer", "cure"),
    [
        (error(401, "Incorrect API key: made-up-secret, sk-ab***yz"), "refused the key"),
        (error(404, code="model_not_found"), "has no model 'm', or has retired it"),
        ((400, {"detail": "Server is pinned to 'other'; requested 'm'."}), "has no model 'm'"),
        (error(429, type="insufficient_quota", code="any"), "Add credit"),
        (error(400, "Unsupported parameter: 'max_tokens'"), "Set reasoning to True"),
        (
            error(400, "max_tokens is too large: 9000. This model supports at most 4096."),
            "Lower reply_tokens",
        ),
    ],
)
def test_a_hopeless_error_stops_at_the_first_request(server, served, answer, cure):
    server.script = lambda request: answer
    run = served({"concurrency": 4, "retries": 0})
    with pytest.raises(InputError, match=cure) as caught:
        run.finish()
    assert len(server.requests) == 1
    assert not run.path.exists()
    assert "made-up-secret" not in str(caught.value) and "sk-ab" not in str(caught.value)
    assert caught.value.__suppress_context__


def test_a_run_stopped_by_the_quota_resumes(server, served):
    server.script = lambda r: error(429, type="insufficient_quota") if len(server.requests) == 6 else "none"
    run = served({"retries": 0}, prompt="pair")
    with pytest.raises(InputError, match="quota"):
        run.finish()
    assert len(server.requests) == 6
    assert run.finish().metrics["test"]["failure_rate"] == 0
    assert len(server.requests) == 19


@pytest.mark.parametrize(("prompt", "sent"), [("pair", PATIENCE), ("document", 3)])
def test_a_broken_service_leaves_no_record(server, served, prompt, sent):
    server.script = lambda request: error(500, "out of memory")
    run = served({"retries": 0}, prompt=prompt)
    with pytest.raises(InputError, match=r"no answer.*out of memory"):
        run.finish()
    assert len(server.requests) == sent
    assert not run.path.exists()


def test_the_token_cap_holds_when_the_estimate_was_too_low(server, served):
    server.script = lambda request: server.completion("none", tokens=600)
    with pytest.raises(InputError, match="1,200 tokens"):
        served({"max_tokens": 1000}, prompt="pair").finish()
    assert len(server.requests) == 2


def test_requests_run_side_by_side(server, served):
    both = threading.Barrier(2, timeout=30)
    server.script = lambda request: RIGHT if len(server.requests) == 1 or both.wait() >= 0 else None
    assert served({"concurrency": 2, "retries": 0}).finish().metrics["test"]["macro_f1"] == 100


def test_a_reasoning_model_gets_no_temperature_and_a_limit_that_ollama_knows(server, served):
    served(reasoning=True, reply_tokens=999).finish()
    request = server.requests[0]
    assert request.keys() == {"model", "messages", "max_completion_tokens", "max_tokens"}
    assert request["max_completion_tokens"] == request["max_tokens"] == 999


def test_a_service_that_rejects_the_older_limit_is_asked_without_it(server, served):
    server.script = lambda r: (
        error(400, "Unsupported parameter: 'max_tokens'") if "max_tokens" in r else RIGHT
    )
    assert served(reasoning=True, reply_tokens=999).finish().metrics["test"]["macro_f1"] == 100
    assert ["max_tokens" in request for request in server.requests] == [True, False, False, False]


def test_a_service_that_rejects_the_newer_limit_is_no_reasoning_model(server, served):
    server.script = lambda request: error(400, "Unrecognized request argument: max_completion_tokens")
    with pytest.raises(InputError, match="Set reasoning to False"):
        served(reasoning=True, reply_tokens=999).finish()


def test_the_manuals_example_has_its_stated_size_and_stays_under_the_caps(server, real_corpus):
    page = (Path(__file__).parents[3] / "docs/llm.md").read_text("utf-8")
    requests, limit = (
        int(re.search(pattern, page)[1]) for pattern in (r"(\d+) requests", r"reply_tokens (\d+)")
    )
    for name in ("abstrct", "cdcp", "scidtb"):
        real_corpus(name)
    server.script = lambda request: error(401)
    asked = {"documents": "all", "reasoning": True, "reply_tokens": limit}
    for cap, outcome in [(requests - 1, "Nothing was sent"), (requests, "needs a key")]:
        with pytest.raises(InputError, match=outcome):
            service = dk.Service(base_url=server.url, max_requests=cap)
            dk.Study(profile="cpu").sweep("llm", model="m", service=service, **asked)


def test_neither_key_nor_address_is_stored(server, served, results, capsys):
    server.script = lambda request: server.completion("[] made-up-secret", model="/home/weights.gguf")
    run = served()
    run.finish()
    stored = b"".join(file.read_bytes() for file in results.rglob("*") if file.is_file())
    everything = stored.decode("latin-1") + str(capsys.readouterr()) + repr(run)
    assert "made-up-secret" not in everything and "127.0.0.1" not in everything
    assert "weights.gguf" not in run.path.read_text()


@pytest.mark.parametrize("variable", ["OWN_KEY", "UNSET_KEY", "pasted-in-place-of-a-name"])
def test_a_malformed_or_missing_key_is_neither_sent_nor_quoted(server, served, monkeypatch, variable):
    monkeypatch.setenv("OWN_KEY", "two\nlines")
    with pytest.raises(InputError, match="key is not set") as caught:
        served({"key_variable": variable}).finish()
    assert not server.requests
    assert not re.search("lines|pasted", str(caught.value))


@pytest.fixture
def openai_account(monkeypatch):
    for name in ("ORG_ID", "PROJECT_ID", "ADMIN_KEY"):
        monkeypatch.setenv(f"OPENAI_{name}", f"{name}-for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: header-for-openai")


@pytest.mark.parametrize("variable", [None, "OWN_KEY"])
def test_another_service_gets_nothing_that_is_meant_for_openai(server, served, openai_account, variable):
    served({"key_variable": variable}).finish()
    sent = "".join(map(str, server.headers))
    assert "for-openai" not in sent
    assert ("made-up-secret" in sent) == bool(variable)
    assert os.environ["OPENAI_API_KEY"] == "secret-for-openai"


def test_openai_gets_its_key_organisation_and_project(server, served, openai_account, monkeypatch):
    monkeypatch.setattr("dmon_kit.baselines.llm.system.server_of", lambda _: "openai")  # the scripted server
    served({"key_variable": None}).finish()
    sent = [server.headers[0][name] for name in ("Authorization", "OpenAI-Organization", "OpenAI-Project")]
    assert sent == ["Bearer secret-for-openai", "ORG_ID-for-openai", "PROJECT_ID-for-openai"]


def test_only_openais_own_encrypted_address_counts_as_openai():
    others = ["http://api.openai.com", "https://api.openai.com.example", "https://a.example/api.openai.com"]
    assert server_of("https://api.openai.com/v1") == "openai" not in map(server_of, others)


def test_a_larger_context_mends_a_prompt_that_was_too_long(server, served):
    server.script = lambda r: error(400, code="context_length_exceeded") if about("two", r) else RIGHT
    assert not served().finish().done
    server.script = lambda request: RIGHT
    assert served().finish().metrics["test"]["macro_f1"] == 100
    assert len(server.requests) == 4


def test_a_prompt_that_an_old_cache_calls_too_long_is_asked_again(server, served, results):
    served().finish().path.unlink()
    with closing(sqlite3.connect(next(results.rglob("*.sqlite")))) as db, db:
        db.execute("UPDATE replies SET reply = ?", [json.dumps({"failure": "prompt too long"})])
    server.script = lambda request: RIGHT
    assert served().finish().metrics["test"]["macro_f1"] == 100


@pytest.mark.parametrize(
    ("last", "final"),
    [
        (lambda server: server.completion("Let me see", "length"), False),
        (lambda server: error(400, code="content_filter"), False),
        (lambda server: server.completion(""), False),
        (lambda server: "I would rather not.", True),
        (lambda server: RIGHT, True),
    ],
)
def test_a_run_without_one_whole_reply_is_not_final(server, served, last, final):
    server.script = lambda r: last(server) if about("two", r) else server.completion("Let me", "length")
    assert served().finish().done == final


@pytest.mark.parametrize(("prompt", "answer"), [("document", RIGHT), ("pair", "support")])
def test_a_reply_that_is_cut_off_after_its_answer_counts(server, served, prompt, answer):
    server.script = lambda request: server.completion(f"{answer}\n\nThis is because the", "length")
    record = served(prompt=prompt).finish().record
    assert (record.final, record.metrics["test"]["failure_rate"]) == (True, 0)
    assert [1, 0, "support"] in record.predictions["test"]["one"]


@pytest.mark.parametrize("served_model", [False, True])
def test_a_missing_model_or_client_stops_a_sweep_before_any_run(
    server, small, results, tmp_path, monkeypatch, served_model
):
    monkeypatch.setitem(sys.modules, "openai", None)
    (tmp_path / "empty").mkdir()
    asked = {"model": "m", "service": server.url} if served_model else {"model": str(tmp_path / "empty")}
    variants = {"floor": {"system": "always-none"}, "model": {"system": "llm", **asked}}
    with pytest.raises(InputError, match=r"\[openai\]" if served_model else "is not a model folder"):
        dk.Study(corpus=small).sweep(variants=variants)
    assert not list(results.rglob("*.json"))


def test_a_damaged_cache_is_named(served, small, results):
    (results / "cpu/work").mkdir(parents=True)
    (results / f"cpu/work/replies-{small.fingerprint}.sqlite").write_text("not a database " * 20)
    with pytest.raises(InputError, match=r"replies-.*Move it"):
        served().finish()
