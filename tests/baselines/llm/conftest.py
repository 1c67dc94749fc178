"""A scripted chat service on a local port, and a corpus small enough to score by hand."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dmon_kit.baselines.llm.settings import TEMPLATES, LLMSettings, Service
from dmon_kit.data.document import Corpus, Document, Link, Unit
from dmon_kit.experiments.systems import make_run


class Scripted(ThreadingHTTPServer):
    """`script(request)` returns a reply's text, (status, body), or None to hang until the test ends."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers, self.over = [], [], threading.Event()
        self.script = lambda request: "[]"

    @staticmethod
    def completion(content, finish_reason="stop", tokens=50, model="served"):
        choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
        return 200, {"model": model, "choices": [choice], "usage": {"total_tokens": tokens}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        answer = self.server.script(request)
        if answer is None:
            self.server.over.wait()
            return
        status, body = self.server.completion(answer) if isinstance(answer, str) else answer
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret-for-openai")
    monkeypatch.setenv("OWN_KEY", "made-up-secret")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Scripted() as scripted:
        threading.Thread(target=scripted.serve_forever, args=[0.01]).start()
        yield scripted
        scripted.over.set()
        scripted.shutdown()


@pytest.fixture(scope="session")
def document():
    def build(name, texts, links=()):
        units, start = [], 0
        for text in texts:
            units.append(Unit(start, start + len(text), text))
            start += len(text) + 1
        return Document(name, " ".join(texts), units, [Link(*link) for link in links])

    return build


@pytest.fixture(scope="session")
def small(document):
    """Three units a document, each named after it; the second supports the first."""

    def docs(*names):
        return [document(name, [f"{name} {k}" for k in "abc"], [(1, 0, "support")]) for name in names]

    return Corpus(
        "small", {"train": docs("t1", "t2"), "dev": docs("d1"), "test": docs("one", "two", "three")}
    )


@pytest.fixture(scope="session")
def llm_settings():
    def build(prompt="document", **changes):
        return LLMSettings(
            **{"model": "m", "prompt": prompt, "template": str(TEMPLATES / f"{prompt}.jinja")} | changes
        )

    return build


@pytest.fixture
def served(server, small):
    """Make a run that asks the scripted server about the small corpus."""

    def build(limits=None, **changes):
        usual = {
            "max_tokens": 10**6,
            "concurrency": 1,
            "timeout": 60,
            "retries": 1,
            "key_variable": "OWN_KEY",
        }
        service = Service(base_url=server.url, **usual | (limits or {}))
        return make_run(small, "cpu", "llm", **{"model": "m", "service": service} | changes)

    return build
