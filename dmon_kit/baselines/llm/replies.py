"""A model's replies, and the file that keeps them so that nothing is asked or paid for twice."""

import hashlib
import json
import sqlite3
import threading
from dataclasses import asdict, dataclass
from pathlib import Path

from dmon_kit.baselines.llm.prompts import Question
from dmon_kit.common.errors import InputError

FORMAT = 1

# Why a reply counts as failed. Replies with the first two reasons are not kept: asking again may help.
NO_REPLY, REFUSED = "no reply", "refused"
CUT_OFF, EMPTY, TOO_LONG, UNREADABLE = "cut off", "empty", "prompt too long", "unreadable"


@dataclass(frozen=True)
class Reply:
    text: str = ""
    failure: str | None = None
    seconds: float = 0.0
    tokens: int = 0  # read and written
    model: str = ""  # the name that a service gives to what answered


class ReplyCache:
    """The replies of one `speaker`, by question. Threads and processes may share the file."""

    def __init__(self, path: Path, speaker: str) -> None:
        self.speaker = speaker
        self.hits = 0
        self._lock = threading.Lock()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(path, timeout=60, check_same_thread=False)
        try:
            if self._db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise sqlite3.DatabaseError("a newer dmon_kit wrote it")
            self._db.executescript(
                "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT) WITHOUT ROWID;"
                f"PRAGMA user_version = {FORMAT};"
            )
        except sqlite3.DatabaseError as error:
            self.close()
            raise InputError(f"Cannot use the reply cache {path}: {error}. Move it to start anew.") from None

    def key(self, question: Question) -> str:
        asked = [self.speaker, question.messages, question.limit, question.choices]
        return hashlib.sha256(json.dumps(asked).encode()).hexdigest()[:32]

    def get(self, key: str) -> Reply | None:
        with self._lock:
            row = self._db.execute("SELECT reply FROM replies WHERE key = ?", [key]).fetchone()
            self.hits += bool(row)
        return Reply(**json.loads(row[0])) if row else None

    def put(self, replies: dict[str, Reply]) -> None:
        rows = [
            (k, json.dumps(asdict(r))) for k, r in replies.items() if r.failure not in (NO_REPLY, REFUSED)
        ]
        with self._lock, self._db:
            self._db.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?)", rows)

    def close(self) -> None:
        with self._lock:
            self._db.close()
