"""What determines a language model's answers. A service's address and key are not among it."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field

from dmon_kit.errors import InputError
from dmon_kit.settings import Count, Settings

TEMPLATES = Path(__file__).with_name("templates")
OPENAI = "openai"

PromptKind = Literal["pair", "document"]
Whole = Annotated[int, Field(ge=0)]


class LLMSettings(Settings):
    """The seed draws the shots and the subset of documents."""

    model: Annotated[str, Field(min_length=1)]  # a Hugging Face name, a folder, or a service's name for it
    server: str | None = None  # None runs the model here; otherwise see `server_of`
    prompt: PromptKind
    template: str  # an absolute path, so that a run's id follows the file's content
    shots: Whole = 2
    documents: Count | None = None  # of each test split; None takes all
    reply_tokens: Count | None = None  # None: 16 for a pair; for a document, 32 and 20 more for each unit
    reasoning: bool = False  # such models reject `max_tokens` and a temperature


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
            "Give the bare address, and put the key in OPENAI_API_KEY."
        )
    if url.hostname == "api.openai.com":
        return OPENAI
    return hashlib.sha256(base_url.rstrip("/").encode()).hexdigest()[:6]
