"""The comparison with language models: its parameters, its rows, and the records that it has."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from dmon_kit.experiments.dmon import faithful_rows
from dmon_kit.experiments.jobs import absolute
from dmon_kit.experiments.llm_job import LLMJob
from dmon_kit.experiments.records import Record
from dmon_kit.experiments.study import Row, Study, jobs_of
from dmon_kit.relations.llm.service import Service
from dmon_kit.relations.llm.settings import OPENAI, TEMPLATES, LLMSettings, PromptKind, Whole, server_of
from dmon_kit.settings import Count, Rate

LOCAL_MODELS = {
    "demo": "google/flan-t5-small",
    "cpu": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "paper": "Qwen/Qwen2.5-7B-Instruct",
}
_GPT35 = re.compile(r"gpt[\W_]*3[\W_]*5", re.IGNORECASE)


class LLMStudy(Study):
    """The parameters of `07_llm_comparison`; docs/llm.md explains each."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: str | None = None
    base_url: str | None = Field(None, repr=False)
    prompt: PromptKind | None = None
    template: str | None = None
    shots: Whole = 2
    documents: Count | Literal["all"] | None = None
    seed: Whole = 0
    reply_tokens: Count | None = None
    reasoning: bool = False
    max_requests: Whole = 1000
    max_tokens: Whole = 2_000_000
    concurrency: Count = 4
    timeout: Rate = 120

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.base_url and not self.model:
            raise ValueError("With a base_url, set model to the service's name for the model")
        if self.reasoning and not self.reply_tokens:
            raise ValueError("A reasoning model needs room to think: set reply_tokens, to 4000 for example")
        if self.template and not self.prompt:
            raise ValueError('With a template, set prompt to its kind: "pair" or "document"')
        if self.template and not Path(self.template).expanduser().is_file():
            raise ValueError(f"There is no template file {self.template}. Check the path")
        return self

    def llm_jobs(self) -> dict[str, LLMJob]:
        """Return the job for each corpus. They share one service, and with it one cap."""
        model = LOCAL_MODELS[self.profile]
        prompt = self.prompt or ("document" if self.base_url else "pair")
        settings = LLMSettings.checked(
            model=self.model if self.base_url else absolute(self.model or model),
            server=server_of(self.base_url) if self.base_url else None,
            prompt=prompt,
            template=absolute(self.template or TEMPLATES / f"{prompt}.jinja"),
            **self.model_dump(include={"shots", "seed", "reply_tokens", "reasoning"}),
        )
        limits = self.model_dump(include={"max_requests", "max_tokens", "concurrency", "timeout"})
        service = Service(self.base_url, **limits) if self.base_url else None
        return {
            corpus: LLMJob(
                system="llm",
                settings=settings.model_copy(update={"documents": self._subset(corpus)}),
                corpus=self.source(corpus),
                profile=self.profile,
                results=self.folder,
                service=service,
            )
            for corpus in self.corpora
        }

    def _subset(self, corpus: str) -> int | None:
        """Return how many documents of each test set are asked about; None for all."""
        if self.documents:
            return None if self.documents == "all" else self.documents
        if self.profile == "demo":
            return 3
        return 30 if (self.profile, corpus) == ("cpu", "scidtb") else None  # all would take over an hour

    def run(self, rows: Iterable[Row]) -> None:
        """Ask a service first, here and after showing the cost: a sweep would go on past a wrong key."""
        rows = list(rows)
        served = [job for job in jobs_of(rows) if isinstance(job, LLMJob) and job.service]
        if self.train and served and (service := served[0].service):
            service.approve(question for job in served for question in job.unanswered())
            for job in served:
                job.run()
        super().run(rows)


def rows(study: LLMStudy) -> list[Row]:
    """Return the language model that `study` asks for, then the rows that it is compared with."""
    jobs = study.llm_jobs()
    name = name_of(jobs[study.corpora[0]].config)
    return [Row(name, {corpus: [job] for corpus, job in jobs.items()}), *comparison_rows(study)]


def comparison_rows(study: Study) -> list[Row]:
    """Return both floors, DMON and dmon-plus. Only `demo` trains a model for this table's sake."""
    demo = study.profile == "demo"
    dmon = replace(study.row("DMON ({encoder} encoder)", "dmon"), optional=not demo)
    plus = replace(study.row("dmon-plus", "dmon-plus"), optional=not demo)
    faithful = [row for row in faithful_rows(study) if not demo or any(map(row.records, study.corpora))]
    return [*study.floors(), dmon, *faithful, plus]


def llm_records(study: Study, corpus: str) -> list[Record]:
    """Return every language model's run on `corpus` in this profile, whichever study asked for it."""
    wanted = ("llm", study.describe(corpus).fingerprint, LLMSettings.revision)
    records = map(Record.read, sorted((study.folder / "runs").glob("*-llm-*.json")))
    return [record for record in records if (record.system, record.data, record.revision) == wanted]


def gpt35_records(study: Study) -> list[Record]:
    """Return the runs that OpenAI itself says a GPT-3.5 model answered; see `found["served_as"]`."""
    return [
        record
        for corpus in study.corpora
        for record in llm_records(study, corpus)
        if record.config["server"] == OPENAI
        and (names := record.found["served_as"])
        and all(name.startswith("gpt-3.5") for name in names)
    ]


def name_of(config: dict[str, Any]) -> str:
    """Name a run in a table. A local server answers to any name, so only OpenAI's word makes it GPT-3.5."""
    model, server = config["model"].rpartition("/")[2], config["server"]
    if server != OPENAI and _GPT35.search(model):
        model = f"unverified model {hashlib.sha256(model.encode()).hexdigest()[:4]}"
    where = {None: "local", OPENAI: "OpenAI"}.get(server, f"server {server}")
    details = [where, f"{config['prompt']} prompt", f"{config['shots']}-shot"]
    details += [f"{name} {config[name]}" for name in ("seed", "reply_tokens") if config[name]]
    details += ["reasoning"] * config["reasoning"]
    details += [] if config["template"].startswith(f"{config['prompt']}.jinja@") else ["own template"]
    return f"{model} ({', '.join(details)})"
