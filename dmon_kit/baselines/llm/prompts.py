"""The two prompts: turning a document into questions, and a reply into links."""

import hashlib
import json
import re
import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from jinja2 import StrictUndefined, Template, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from dmon_kit.baselines.llm.settings import LLMSettings
from dmon_kit.common.errors import InputError
from dmon_kit.data.document import NONE, Document, Link

T = TypeVar("T")
Cell = tuple[int, int]
Units = list[dict[str, Any]]  # as a template sees them

# What could open a chat format's marker, such as <|im_end|>, </s> or [INST], and Unicode's own line ends.
_MARKER = re.compile(r"<(?=[^\s\d.=])|\[(?=/?[A-Z_]{3,}\])|[\x85\u2028\u2029]")
# Where a list of links may start: "[[2,", "[{" or "[]", but not the "[2]" of a reply's prose.
_LINKS = re.compile(r'\[\s*(?=\[\s*"?-?\d+"?\s*,|\{|\])')


@dataclass(frozen=True, eq=False)
class Question:
    """One request, and the cells of the relationship matrix that its reply settles."""

    messages: list[dict[str, str]]
    cells: list[Cell]
    limit: int  # of the reply's tokens
    choices: Sequence[str] = ()  # the only replies that make sense, if they are few


class Reading(NamedTuple):
    """What a reply says."""

    links: list[Link]
    dropped: int = 0  # listed links that name no such cell or label, or contradict an earlier one


class Prompt(ABC):
    """A template, filled with a corpus's labels and with shots from its training split."""

    def __init__(self, settings: LLMSettings, train: Sequence[Document], labels: Sequence[str]) -> None:
        self.settings = settings
        self.labels = {escaped(label): label for label in labels}
        self._common = {"labels": list(self.labels)[1:], "rooted": all(doc.rooted for doc in train)}
        self._template = _open(Path(settings.template))
        self._instructions = self._fill("instructions")
        shots = self._shots(shuffled(train, settings.seed, lambda doc: doc.id))[: settings.shots]
        if len(shots) < settings.shots:
            raise InputError(f"The training split gives {len(shots)} shots. Ask for fewer.")
        examples = [(self._question(_units(doc), cells), reply) for doc, cells, reply in shots]
        self._turns = [turn for example in examples for turn in example]

    @abstractmethod
    def questions(self, doc: Document) -> list[Question]:
        """Return questions that cover each cell off the diagonal once."""

    @abstractmethod
    def read(self, question: Question, reply: str, *, cut_off: bool = False) -> Reading | None:
        """Return the links in `reply`, or None if it holds no whole answer to the question."""

    @abstractmethod
    def _shots(self, docs: list[Document]) -> list[tuple[Document, list[Cell], str]]:
        """Return examples to show: a document, the cells that are asked about, and the right reply."""

    def _question(self, units: Units, cells: list[Cell]) -> str:
        pair = {"source": units[cells[0][0]], "target": units[cells[0][1]]} if len(cells) == 1 else {}
        return self._fill("question", units=units, **pair)

    def _messages(self, units: Units, cells: list[Cell]) -> list[dict[str, str]]:
        """The instructions open the first turn, because some chat formats have no system role."""
        turns = [*self._turns, self._question(units, cells)]
        turns[0] = f"{self._instructions}\n\n{turns[0]}"
        return [{"role": "assistant" if k % 2 else "user", "content": turn} for k, turn in enumerate(turns)]

    def _label(self, word: str) -> str | None:
        alike = (label for name, label in self.labels.items() if word.casefold() == name.casefold())
        return self.labels.get(word) or next(alike, None)

    def _fill(self, block: str, **values: Any) -> str:
        try:
            context = self._template.new_context(self._common | values)
            return "".join(self._template.blocks[block](context)).strip()
        except (TemplateError, TypeError) as error:
            raise InputError(
                f"{self.settings.template}, block {block}: {error}. "
                f"A {self.settings.prompt} template can use: {', '.join(self._common | values)}."
            ) from None


class PairPrompt(Prompt):
    """One question for each ordered pair. The shots are linked and unlinked pairs in turn."""

    def questions(self, doc: Document) -> list[Question]:
        limit, choices, units = self.settings.reply_tokens or 16, list(self.labels), _units(doc)
        return [Question(self._messages(units, [cell]), [cell], limit, choices) for cell in _cells(doc)]

    def read(self, question: Question, reply: str, *, cut_off: bool = False) -> Reading | None:
        line, line_end, _ = _after_thought(reply).partition("\n")
        bare = re.sub(r"^\W*(label|answer)\W*:", "", line, flags=re.IGNORECASE).strip(" \r\"'`*.!")
        label = self._label(line) or self._label(bare)
        alike = [name for name in self.labels if name.casefold().startswith(bare.casefold())]
        if label is None or (cut_off and not line_end and len(alike) > 1):  # it may be a longer label's start
            return None
        return Reading([] if label == NONE else [Link(*question.cells[0], label)])

    def _shots(self, docs: list[Document]) -> list[tuple[Document, list[Cell], str]]:
        def one_of_each(part: list[Document], linked: bool) -> Iterable[tuple[Document, list[Cell], str]]:
            for doc in part:
                labels = {(link.source, link.target): link.label for link in doc.links}
                if cells := [cell for cell in _cells(doc) if (cell in labels) == linked]:
                    cell = shuffled(cells, f"{self.settings.seed} {doc.id}", str)[0]
                    yield doc, [cell], escaped(labels.get(cell, NONE))

        turns = zip_longest(one_of_each(docs, True), one_of_each(docs[::-1], False))
        return [shot for both in turns for shot in both if shot]


class DocumentPrompt(Prompt):
    """One question for each document. The shots have links and are no longer than the median such one."""

    def questions(self, doc: Document) -> list[Question]:
        limit, cells = self.settings.reply_tokens or 32 + 20 * len(doc.units), _cells(doc)
        return [Question(self._messages(_units(doc), cells), cells, limit)] if cells else []

    def read(self, question: Question, reply: str, *, cut_off: bool = False) -> Reading | None:
        items = _json_list(_after_thought(reply), cut_off)
        if items is None:
            return None
        cells, dropped = set(question.cells), 0
        found: dict[Cell, str] = {}
        for item in items:
            cell, label = self._link(item)
            if cell not in cells or label is None or found.setdefault(cell, label) != label:
                dropped += 1
        if dropped and not found:
            return None
        return Reading([Link(*cell, label) for cell, label in found.items() if label != NONE], dropped)

    def _link(self, item: Any) -> tuple[Cell, str | None]:
        match item:
            case [source, target, str(label)] | {"source": source, "target": target, "label": str(label)}:
                if re.fullmatch(r"\d{1,6} \d{1,6}", f"{source} {target}"):
                    return (int(source) - 1, int(target) - 1), self._label(escaped(label))
        return (0, 0), None

    def _shots(self, docs: list[Document]) -> list[tuple[Document, list[Cell], str]]:
        def reply(doc: Document) -> str:
            links = sorted((link.source + 1, link.target + 1, escaped(link.label)) for link in doc.links)
            return (
                "[" + ", ".join(f'[{source}, {target}, "{label}"]' for source, target, label in links) + "]"
            )

        linked = [doc for doc in docs if doc.links]
        median = statistics.median([len(doc.units) for doc in linked] or [0])
        return [(doc, _cells(doc), reply(doc)) for doc in linked if len(doc.units) <= median]


def make_prompt(settings: LLMSettings, train: Sequence[Document], labels: Sequence[str]) -> Prompt:
    return (PairPrompt if settings.prompt == "pair" else DocumentPrompt)(settings, train, labels)


def escaped(text: str) -> str:
    """Return the inside of a JSON string: one line that can end neither its quotes nor its turn."""
    return _MARKER.sub(lambda sign: f"\\u{ord(sign[0]):04x}", json.dumps(text, ensure_ascii=False)[1:-1])


def shuffled(items: Iterable[T], seed: int | str, name: Callable[[T], str]) -> list[T]:
    """Shuffle by hash, so that the order is the same in every version of Python."""
    return sorted(items, key=lambda item: hashlib.sha256(f"{seed} {name(item)}".encode()).digest())


def _units(doc: Document) -> Units:
    """A template gets nothing but escaped text, so an edited one cannot forget to escape it."""
    return [{"number": i + 1, "text": f'"{escaped(unit.text)}"'} for i, unit in enumerate(doc.units)]


def _cells(doc: Document) -> list[Cell]:
    return [(i, j) for i, j in permutations(range(len(doc.units)), 2)]


def _after_thought(reply: str) -> str:
    """A thought is no answer, even if it was cut off before its end."""
    return reply.rpartition("</think>")[2].partition("<think>")[0].lstrip()


def _json_list(reply: str, cut_off: bool) -> list[Any] | None:
    """Read the first list of links, be it after prose, in a code fence or in an object; else an empty one."""
    found = None
    for start in _LINKS.finditer(reply):
        try:
            if found := json.JSONDecoder().raw_decode(reply, start.start())[0]:
                break
        except (ValueError, RecursionError):
            if cut_off:  # inside the list, so some links are missing
                return None
    return found


def _open(path: Path) -> Template:
    cure = "Start from a copy of a file in dmon_kit/baselines/llm/templates."
    try:
        jinja = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        template = jinja.from_string(path.read_text("utf-8-sig"))
    except (OSError, UnicodeError, TemplateError) as error:
        line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
        raise InputError(f"Cannot read the template {path}{line}: {error} {cure}") from None
    if not {"instructions", "question"} <= template.blocks.keys():
        raise InputError(f"The template {path} needs the blocks `instructions` and `question`. {cure}")
    return template
