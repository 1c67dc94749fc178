"""A model's replies, and the file that keeps them so that nothing is asked or paid for twice."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from dmon_kit.baselines.llm.prompts import Question
from dmon_kit.common.errors import InputError

FORMAT = 1

# Why a reply counts as failed.
NO_REPLY, REFUSED, TOO_LONG = "no reply", "refused", "prompt too long"
CUT_OFF, EMPTY, UNREADABLE = "cut off", "empty", "unreadable"
NOT_CACHED = (NO_REPLY, REFUSED, TOO_LONG)  # the model never saw the question, so asking again may help


@dataclass(frozen=True)
class Reply:
    text: str = ""
    failure: str | None = None
    seconds: float = 0.0
    tokens: int = 0  # read and written
    model: str = ""  # the name that a service gives to what answered


@dataclass
class ReplyCache:
    """One model's replies, by question. Threads and processes may share the file."""

    path: Path
    model: str  # all that determines a reply, but the question
    hits: int = 0

    def key(self, question: Question) -> str:
        asked = [self.model, question.messages, question.limit, question.choices]
        return hashlib.sha256(json.dumps(asked).encode()).hexdigest()[:32]

    def get(self, keys: Iterable[str]) -> dict[str, Reply]:
        """Return the stored replies, but not the "prompt too long" that older versions stored too."""
        with self._opened() as db:
            rows = [row for key in keys for row in db.execute("SELECT * FROM replies WHERE key = ?", [key])]
        self.hits += len(rows)
        replies = {key: Reply(**json.loads(reply)) for key, reply in rows}
        return {key: reply for key, reply in replies.items() if reply.failure not in NOT_CACHED}

    def put(self, replies: dict[str, Reply]) -> None:
        rows = [(k, json.dumps(asdict(r))) for k, r in replies.items() if r.failure not in NOT_CACHED]
        with self._opened() as db:
            db.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?)", rows)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as db, db:
                if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                    raise sqlite3.DatabaseError("a newer dmon_kit wrote it")
                if not version:
                    db.executescript(
                        "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT) WITHOUT ROWID;"
                        f"PRAGMA user_version = {FORMAT};"
                    )
                yield db
        except sqlite3.DatabaseError as error:
            raise InputError(f"Cannot use the cache {self.path}: {error}. Move it to start anew.") from None
