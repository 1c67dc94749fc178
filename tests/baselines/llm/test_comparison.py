"""Sweeping a language model, and its table, figure and verdict."""

import json

import pandas as pd
import pytest

import dmon_kit as dk
from dmon_kit.baselines.llm.settings import TEMPLATES, server_of
from dmon_kit.common.errors import InputError
from dmon_kit.experiments import claims
from dmon_kit.experiments.records import Record, with_links
from dmon_kit.experiments.systems import make_run

pytest.importorskip("openai")


@pytest.fixture
def study():
    return dk.Study(profile="cpu", corpus="sample")


@pytest.fixture
def ask(server, study):
    """Ask the scripted server about the sample."""

    def run(caps=None, **settings):
        service = dk.Service(base_url=server.url, **caps or {})
        return study.sweep("llm", **{"model": "m", "service": service} | settings)

    return run


@pytest.fixture
def ask_openai(ask, monkeypatch):
    """The run is marked as OpenAI's, and its requests still go to the scripted server."""
    monkeypatch.setattr("dmon_kit.baselines.llm.system.server_of", lambda _: "openai")
    return lambda **settings: ask(model="gpt-3.5-turbo", **settings)


def test_the_default_is_local():
    assert [make_run("cdcp", name, "llm").settings.service for name in ("demo", "cpu", "paper")] == [None] * 3


@pytest.mark.parametrize("cap", [{"max_requests": 11}, {"max_tokens": 100}])
def test_a_cap_stops_the_run_before_any_request(ask, server, cap):
    with pytest.raises(InputError, match=r"12 requests, about [\d,]+ prompt tokens.*Nothing was sent"):
        ask(cap)
    assert not server.requests


def test_the_bill_leaves_out_what_is_answered(ask, server, capsys):
    ask(documents=5)
    ask({"max_requests": 7}, documents="all")
    ask({"max_requests": 0}, documents="all")
    assert "To send: 7 requests" in capsys.readouterr().out
    assert len(server.requests) == 12


def test_without_train_nothing_is_sent(ask, server):
    assert list(dk.views.llm_table(ask(train=False)).frame["sample test"]) == ["not run"]
    assert not server.requests


def test_other_rows_are_scored_on_the_same_documents(ask, study, server, sample):
    server.script = lambda request: '[[2, 1, "attack"]]'
    whole, part, floor = ask(documents="all"), ask(documents=4), study.sweep("position-only")
    scores = pd.concat([whole, part, floor])
    subset, position = Record.read(part.record[0]), Record.read(floor.record[0])
    gold = [doc for doc in sample.splits["test"] if doc.id in subset.predictions["test"]]
    lines = dk.views.llm_table(scores).frame.to_dict("records")
    rows = {(row["Documents"], row["System"].partition(" (")[0]): row for row in lines}
    expected = dk.score(gold, with_links(gold, position.predictions["test"]))["macro_f1"]
    assert rows["4", "Position only"]["sample test"].mean == pytest.approx(expected)
    assert rows["all", "Position only"]["sample test"].mean == pytest.approx(
        position.metrics["test"]["macro_f1"]
    )
    cells = sum(len(doc.units) ** 2 for doc in gold)
    dots = dk.views.llm_figure(scores).axes[1].lines[0].get_xdata()  # the share of cells linked
    asked, _, truth = dots[-3:]
    assert asked == pytest.approx(100 * 4 / cells)
    assert truth == pytest.approx(100 * sum(len(doc.links) for doc in gold) / cells)


def test_an_edited_template_is_another_run(ask, study, server, tmp_path):
    own = tmp_path / "own.jinja"
    for word in ("Enumerate", "Spell out"):
        own.write_text((TEMPLATES / "document.jinja").read_text().replace("List", word))
        ask(prompt="document", template=str(own), documents=1)
        assert word in server.requests[-1]["messages"][-1]["content"]
    assert "Spell out" in dk.views.example_prompt(prompt="document", template=str(own))
    names = dk.views.llm_table(study.recorded("llm")).frame.System
    assert names[names.str.contains("own template")].nunique() == 2


def test_a_local_server_cannot_pass_for_gpt35(ask, server):
    server.script = lambda request: server.completion("[]", model="gpt-3.5-turbo-0613")
    scores = ask(model="gpt-3.5-turbo", documents=1)
    table = dk.views.llm_table(scores)
    assert table.frame.System[0].startswith("unverified model")
    assert claims.gpt35_rows(scores).empty


@pytest.mark.parametrize(("served_as", "count"), [("gpt-3.5-turbo-0125", 1), ("gpt-4o", 0)])
def test_gpt35_is_what_openai_says_it_is(ask_openai, server, served_as, count):
    server.script = lambda request: server.completion("[]", model=served_as)
    assert len(claims.gpt35_rows(ask_openai(documents=1))) == count


def test_one_full_run_of_gpt35_gets_a_verdict_and_no_trial_displaces_it(ask_openai, server, tiny):
    every = [[i, j, "attack"] for i in range(1, 12) for j in range(1, 12) if i != j]
    server.script = lambda request: server.completion(json.dumps(every), model="gpt-3.5-turbo-0125")
    for documents in (2, "all", 3):
        ask_openai(documents=documents)
    trained = dk.Study(profile="cpu", corpus="sample", seeds=2, settings=tiny)
    trained.sweep("dmon")
    findings = claims.judge_claims(trained).set_index("claim").loc["DMON beats GPT-3.5"]
    (found,) = findings.dropna(subset="verdict").itertuples()
    assert (found.documents, found.seeds, found.verdict) == (12, 2, "supported")


def test_servers_are_told_apart():
    assert (
        server_of("http://127.0.0.1:1/v1")
        == server_of("http://127.0.0.1:1/v1/")
        != server_of("http://127.0.0.1:2/v1")
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"service": "http://127.0.0.1/v1"}, "set model"),
        ({"service": "127.0.0.1:80", "model": "m"}, "not an address"),
        ({"service": "http://me:hidden@127.0.0.1/v1", "model": "m"}, "bare address"),
        ({"prompt": "pairs"}, "'pair' or 'document'"),
        ({"prompt": "pair", "template": "missing.jinja"}, "no template file"),
        ({"reasoning": True}, "reply_tokens"),
        ({"documents": 0}, "documents"),
    ],
)
def test_wrong_settings(study, settings, message):
    with pytest.raises(InputError, match=message) as caught:
        study.sweep("llm", train=False, **settings)
    assert "hidden" not in str(caught.value)
