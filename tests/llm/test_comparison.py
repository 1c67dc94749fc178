"""The study, its table and its figure."""

import subprocess
import sys
from dataclasses import replace

import pytest

import dmon_kit as dk
from dmon_kit.errors import InputError
from dmon_kit.experiments import llm
from dmon_kit.experiments.records import with_links
from dmon_kit.notebook import start
from dmon_kit.relations.llm.settings import TEMPLATES, server_of
from dmon_kit.views.llm import PUBLISHED, example_prompt, llm_figure, llm_table

pytest.importorskip("openai")


@pytest.fixture
def ask(server):
    """Run a study of the sample against the scripted server, training nothing."""

    def run(**parameters):
        study = llm.LLMStudy(
            **{"profile": "cpu", "corpus": "sample", "model": "m", "base_url": server.url} | parameters
        )
        study.run(llm.rows(study)[:1])
        return study

    return run


def test_the_default_is_local_and_trains_nothing_on_real_corpora():
    asked, *others = llm.rows(llm.LLMStudy(profile="cpu"))
    assert [job.service for jobs in asked.jobs.values() for job in jobs] == [None] * 3
    assert [row.name for row in others if not row.optional] == ["Always none", "Position only"]


@pytest.mark.parametrize("cap", [{"max_requests": 11}, {"max_tokens": 100}])
def test_a_cap_stops_the_run_before_any_request(ask, server, cap):
    with pytest.raises(InputError, match=r"12 requests, about [\d,]+ prompt tokens.*Nothing was sent"):
        ask(**cap)
    assert not server.requests


def test_the_bill_leaves_out_what_is_answered(ask, server, capsys):
    ask(documents=5)
    ask(documents="all", max_requests=7)
    ask(documents="all", max_requests=0)
    assert "To send: 7 requests" in capsys.readouterr().out
    assert len(server.requests) == 12


def test_without_train_nothing_is_sent(ask, server):
    assert {row["Macro-F1"] for row in llm_table(ask(train=False)).rows} == {"not run"}
    assert not server.requests


def test_other_rows_are_scored_on_the_same_documents(ask, server, sample):
    server.script = lambda request: '[[2, 1, "attack"]]'
    ask(documents="all")
    study = ask(documents=4)
    study.run(study.floors())
    (subset,), (position,) = llm.rows(study)[0].records("sample"), study.floors()[1].records("sample")
    gold = [doc for doc in sample.splits["test"] if doc.id in subset.predictions["test"]]
    rows = {(row["Documents"], row["System"].partition(" (")[0]): row for row in llm_table(study).rows}
    expected = dk.score(gold, with_links(gold, position.predictions["test"]))["macro_f1"]
    assert rows["4 of 12", "Position only"]["Macro-F1"].mean == pytest.approx(expected)
    assert rows["all 12", "Position only"]["Macro-F1"].mean == pytest.approx(
        position.metrics["test"]["macro_f1"]
    )
    cells = sum(len(doc.units) ** 2 for doc in gold)
    assert rows["4 of 12", "m"]["attack (%)"].mean == pytest.approx(100 * 4 / cells)
    assert rows["4 of 12", "The gold labels"]["none (%)"].mean == pytest.approx(
        100 - 100 * sum(len(doc.links) for doc in gold) / cells
    )
    texts = [text.get_text() for ax in llm_figure(study).axes for text in ax.texts]
    assert f"{subset.metrics['test']['macro_f1']:.1f} (0% failed)" in texts


def test_an_edited_template_is_another_run(ask, server, tmp_path, sample):
    own = tmp_path / "own.jinja"
    for word in ("Enumerate", "Spell out"):
        own.write_text((TEMPLATES / "document.jinja").read_text().replace("List", word))
        study = ask(prompt="document", template=str(own), documents=1)
        assert word in server.requests[-1]["messages"][-1]["content"]
    assert "Spell out" in example_prompt(study, sample)
    assert len({row["System"] for row in llm_table(study).rows if "own template" in row["System"]}) == 2


def test_a_local_server_cannot_pass_for_gpt35(ask, server):
    server.script = lambda request: server.completion("[]", model="gpt-3.5-turbo-0613")
    study = ask(model="gpt-3.5-turbo", documents=1)
    table = llm_table(study)
    assert table.rows[0]["System"].startswith("unverified model")
    assert "not tested" in table.notes[-1]
    assert llm.gpt35_records(study) == []


@pytest.mark.parametrize(("served_as", "count"), [("gpt-3.5-turbo-0125", 1), ("gpt-4o", 0)])
def test_gpt35_is_what_openai_says_it_is(served_job, server, sample, served_as, count):
    """The job is marked as OpenAI's, and its requests still go to the scripted server."""
    server.script = lambda request: server.completion("[]", model=served_as)
    replace(served_job(server="openai", model="gpt-3.5-turbo", documents=1), corpus=sample).run()
    assert [r.found["served_as"] for r in llm.gpt35_records(llm.LLMStudy())] == [[served_as]] * count


def test_servers_are_told_apart():
    assert (
        server_of("http://127.0.0.1:1/v1")
        == server_of("http://127.0.0.1:1/v1/")
        != server_of("http://127.0.0.1:2/v1")
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"base_url": "http://127.0.0.1/v1"}, "set model"),
        ({"base_url": "127.0.0.1:80", "model": "m"}, "not an address"),
        ({"base_url": "http://me:hidden@127.0.0.1/v1", "model": "m"}, "bare address"),
        ({"prompt": "pairs"}, "'pair' or 'document'"),
        ({"prompt": "pair", "template": "missing.jinja"}, "no template file"),
        ({"reasoning": True}, "reply_tokens"),
        ({"documents": 0}, "documents"),
    ],
)
def test_wrong_parameters(parameters, message):
    with pytest.raises(InputError, match=message) as caught:
        llm.rows(start(llm.LLMStudy, **parameters))
    assert "hidden" not in str(caught.value)


@pytest.mark.slow
def test_the_table_needs_neither_corpora_nor_torch(monkeypatch):
    monkeypatch.delenv("DMON_DATA", raising=False)
    code = (
        "import sys; from dmon_kit.views.llm import llm, llm_table;"
        "print(llm_table(llm.LLMStudy(profile='cpu', train=False)).csv());"
        "assert not {'torch', 'openai'} & sys.modules.keys()"
    )
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert f'Glaucoma,all,"{PUBLISHED}",12.03' in out
