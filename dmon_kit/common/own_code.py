"""Naming a user's class, function or object by what it does, so that an edited one is another run."""

from functools import partial
from typing import Any, Self

from dmon_kit.common.hashing import Hasher

# A run may change what its code refers to, such as a list that it logs to. That is no edit.
_BEFORE_A_RUN: dict[str, str] = {}


class OwnCode(str):
    """The name of a user's `value`, such as "Attention@1a2b3c4d", which also holds that value.

    If a file that the same code reads has changed, a number joins the name: "Attention@1a2b3c4d.2".
    """

    value: Any
    named_here = True  # False in a copy that went to another process, where the hash may differ
    why_again = ""  # why the records under the number before this one do not count

    def __new__(cls, value: Any, name: str = "") -> Self:
        if not name:
            named = value.func if isinstance(value, partial) else value
            found = Hasher().digest(value)[:8]
            name = f"{getattr(named, '__name__', type(named).__name__)}@{_BEFORE_A_RUN.get(found, found)}"
        self = super().__new__(cls, name)
        self.value = value
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnCode, (self.value, str(self)), {"named_here": False, "why_again": self.why_again}

    @property
    def digest(self) -> str:
        return self.rpartition("@")[2].partition(".")[0]

    @property
    def edited(self) -> bool:
        """Whether the value, or something that it refers to, has changed since it got this name."""
        return self.named_here and OwnCode(self.value).digest != self.digest

    def again(self, why: str) -> "OwnCode":
        """Return the same code under the next number."""
        number = int(self.rpartition("@")[2].partition(".")[2] or 1)
        code = OwnCode(self.value, f"{self.rpartition('@')[0]}@{self.digest}.{number + 1}")
        code.why_again = why
        return code

    def after_run(self) -> None:
        """Keep this name for the state that a run has left the value in."""
        _BEFORE_A_RUN[Hasher().digest(self.value)[:8]] = self.digest
