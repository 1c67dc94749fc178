"""What determines a language model's answers. A service's address and key are not among it."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator, model_validator

from dmon_kit.common.errors import InputError
from dmon_kit.common.settings import Count, Flag, Parameters, Rate, Settings, Whole

TEMPLATES = Path(__file__).with_name("templates")
OPENAI = "openai"


class Service(Parameters):
    """An OpenAI-compatible service, and how much to ask of it. None of this reaches a record."""

    base_url: str = Field(repr=False)
    key_variable: str | None = Field(default=None, repr=False)  # the environment variable with its key
    max_requests: Whole = 1000
    max_tokens: Whole = 2_000_000
    concurrency: Count = 4
    timeout: Rate = 120  # seconds for one request
    retries: Whole = 3
    _spent: int = 0  # tokens, over all runs that share this object

    @field_validator("base_url", mode="after")
    @classmethod
    def _bare_address(cls, base_url: str) -> str:
        server_of(base_url)
        return base_url


class LLMSettings(Settings):
    """The seed draws the shots and the subset of documents."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: Annotated[str, Field(min_length=1)]  # a Hugging Face name, a folder, or a service's name for it
    server: str | None = None  # None runs the model here; otherwise see `server_of`
    prompt: Literal["pair", "document"]
    template: str  # an absolute path, so that a run's id follows the file's content
    shots: Whole = 2
    documents: Count | None = None  # of each test split; None takes all
    reply_tokens: Count | None = None  # None: 16 for a pair; for a document, 32 and 20 more for each unit
    reasoning: bool = False  # such models reject `max_tokens` and a temperature
    likelihoods: Flag = None  # weigh the labels' likelihoods against a threshold chosen on dev
    service: Service | None = Field(None, exclude=True)

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.reasoning and not self.reply_tokens:
            raise ValueError("A reasoning model needs room to think: set reply_tokens, to 2000 for example")
        if self.likelihoods and (self.service or self.prompt != "pair"):
            raise ValueError('likelihoods goes with a local model and prompt="pair" only')
        if not Path(self.template).is_file():
            raise ValueError(f"There is no template file {self.template}. Check the path")
        return self


def server_of(base_url: str) -> str:
    """Return "openai" or a digest, which tells two services apart in a record without naming them."""
    try:
        url = urlsplit(base_url)
        sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        sound = False
    if not sound:
        raise InputError("base_url is not an address. Write it like http://localhost:8000/v1.")
    if "@" in url.netloc or url.query or url.fragment:
        raise InputError(
            "base_url holds a password or a query, and notebooks save their parameters. "
            "Give the bare address, put the key in an environment variable, and name that in key_variable."
        )
    if (url.scheme, url.hostname) == ("https", "api.openai.com"):
        return OPENAI
    return hashlib.sha256(base_url.rstrip("/").encode()).hexdigest()[:6]
