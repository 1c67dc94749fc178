"""Noting what a user's code reads while it runs, so that its records count only while all that is the same.

Each name of a user's code has a ledger, `code/NAME.jsonl`, beside the records. A line holds a path with the
hash of its contents, or else something that cannot be known to stay the same, such as a server's answer.
"""

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from dmon_kit.common.files import as_path
from dmon_kit.common.hashing import Hasher, digest_of_path, is_library
from dmon_kit.common.own_code import OwnCode

_FILES = ("open", "os.mkdir", "os.listdir", "os.scandir", "sqlite3.connect")  # Python's audit events
_OUTSIDE = {
    "socket.connect": "asks a server",
    "subprocess.Popen": "runs a program",
    "os.system": "runs a program",
}
_NOT_THE_USERS = (sys.prefix, sys.base_prefix, "/proc/", "/sys/", "/dev/", "/etc/")
_watches: list["_Watch"] = []  # of the runs in progress


def up_to_date(code: OwnCode, folder: Path, *, strict: bool = True) -> OwnCode:
    """Return `code` under the first of its numbers for which all in the ledger is known to be the same.

    Without `strict`, it is enough that nothing is known to have changed.
    """
    path = _ledger(code, folder)
    for line in dict.fromkeys(path.read_text("utf-8").splitlines()) if path.exists() else ():
        what, digest = json.loads(line)
        if digest is None and strict:
            return up_to_date(code.again(what), folder)
        if digest and digest != digest_of_path(as_path(what)):
            return up_to_date(code.again(f"{what} has changed"), folder)
    return code


@contextmanager
def watching(codes: Sequence[OwnCode], folder: Path) -> Iterator[None]:
    """Keep the ledgers of `codes` during a run."""
    if not codes:
        yield
        return
    hasher, watch = Hasher(), _Watch([_ledger(code, folder) for code in codes])
    hasher.digest([code.value for code in codes])
    for reason in sorted(hasher.unknown):
        watch.note(reason, None)
    # Compiled code opens files unseen, so those that the user's code names count too, unless it writes them.
    named = {text: digest_of_path(Path(text)) for text in hasher.texts if os.path.isfile(text)}  # noqa: PTH113
    _listen()
    _watches.append(watch)
    try:
        yield
    finally:
        _watches.remove(watch)
        for text in named.keys() - watch.seen:
            watch.note(text, named[text])
        for code in codes:
            code.after_run()


@cache
def _listen() -> None:
    """Python cannot remove a hook, so all runs share one."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if _watches and (event in _FILES or event in _OUTSIDE):
            for watch in _watches:
                watch.hear(event, arguments, sys._getframe(1))

    sys.addaudithook(hear)


class _Watch:
    def __init__(self, ledgers: list[Path]) -> None:
        self.ledgers, self.listening = ledgers, True
        self.seen: set[str] = set()

    def hear(self, event: str, arguments: tuple[Any, ...], caller: FrameType) -> None:
        if not self.listening:
            return
        self.listening = False  # this opens files itself
        try:
            if (libraries := _libraries_below_the_user(caller)) is None:
                return
            if event in _FILES:
                writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT)
                made = event == "os.mkdir" and not os.path.exists(arguments[0])  # noqa: PTH110
                if event != "os.mkdir" or made:
                    self.opened(arguments[0], reads=not (writes or made))
            # The hub's files are noted as they are read, and libraries run programs to count the cores.
            elif "huggingface_hub" not in libraries and (event == "socket.connect" or not libraries):
                self.note(f"it {_OUTSIDE[event]}, whose answers may change", None)
        finally:
            self.listening = True

    def opened(self, target: Any, *, reads: bool) -> None:
        name = "" if isinstance(target, int) else os.fsdecode(target or ".")
        if not name or name in self.seen or str(Path(name).absolute()).startswith(_NOT_THE_USERS):
            return
        self.seen.add(name)
        path = Path(name)
        # What the run writes is none of its inputs, and neither is the hub's key.
        if reads and path.name != "token":
            for file in path.parent.glob("*") if path.name == "config.json" else [path]:  # a model's folder
                self.note(str(file), digest_of_path(file))

    def note(self, what: str, digest: str | None) -> None:
        """Write at once, since a run that is killed leaves a checkpoint that depends on this too."""
        if Path(what).is_relative_to(Path.home()):  # a ledger travels with the records, and names no user
            what = f"~/{Path(what).relative_to(Path.home()).as_posix()}"
        for ledger in self.ledgers:
            ledger.parent.mkdir(parents=True, exist_ok=True)
            with ledger.open("a", encoding="utf-8") as stream:
                stream.write(json.dumps([what, digest]) + "\n")


def _libraries_below_the_user(frame: FrameType | None) -> set[str] | None:
    """Return the installed packages between the user's code and `frame`, or None if it has no such caller."""
    packages: set[str] = set()
    while frame:
        module = frame.f_globals.get("__name__", "")
        if module.startswith(("importlib", "linecache", "dmon_kit.experiments")):
            return None
        if not is_library(module):
            return packages - sys.stdlib_module_names
        packages.add(module.partition(".")[0])
        frame = frame.f_back
    return None


def _ledger(code: OwnCode, folder: Path) -> Path:
    return folder / "code" / (re.sub(r"[^\w@.]", "_", code) + ".jsonl")
