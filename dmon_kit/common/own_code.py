"""Naming a user's class or object by what it does, so that an edited one is another run."""

import dis
import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, Self

# A run may change what its code refers to, such as a list that it logs to. That is no edit.
_BEFORE_A_RUN: dict[str, str] = {}


class OwnCode(str):
    """The name of a user's `value`, such as "Attention@1a2b3c4d", which also holds that value."""

    value: Any

    def __new__(cls, value: Any, name: str = "") -> Self:
        if not name:
            named = value.func if isinstance(value, partial) else value
            found = _Hasher().digest(value)[:8]
            name = f"{getattr(named, '__name__', type(named).__name__)}@{_BEFORE_A_RUN.get(found, found)}"
        self = super().__new__(cls, name)
        self.value = value
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnCode, (self.value, str(self))

    def after_run(self) -> None:
        """Keep this name for the state that a run has left the value in."""
        _BEFORE_A_RUN[_Hasher().digest(self.value)[:8]] = self.rpartition("@")[2]


class _Hasher:
    """Follows a value through its methods, its bases and the globals that they use, up to any library.

    It reads compiled code, since a class written in a cell has no source file. Comments and layout
    therefore do not count, and the version of Python does.
    """

    def __init__(self) -> None:
        self.known: dict[int, tuple[Any, str]] = {}  # holding each value keeps its id from being reused

    def digest(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str):
            return hashlib.sha256(ascii(value).encode()).hexdigest()
        if type(value) is bytes:
            return hashlib.sha256(value).hexdigest()
        if id(value) not in self.known:
            self.known[id(value)] = value, "itself"
            parts = [type(value).__name__, *map(self.digest, self.parts(value))]
            self.known[id(value)] = value, hashlib.sha256(" ".join(parts).encode()).hexdigest()
        return self.known[id(value)][1]

    def parts(self, value: Any) -> list[Any]:
        match value:
            case _ if type(value) in (list, tuple):
                return list(value)
            case _ if type(value) is dict:
                return list(value.items())
            case set() | frozenset():
                return sorted(map(self.digest, value))
            case ModuleType():
                return [value.__name__, {} if _is_library(value.__name__) else _members(value)]
            case type() if _is_library(value.__module__):
                return [value.__qualname__]
            case type():
                return [value.__name__, value.__bases__, _members(value)]
            case FunctionType() if _is_library(value.__globals__.get("__name__", "")):
                return [value.__qualname__, getattr(value, "__wrapped__", None)]  # it may be a decorator
            case FunctionType():
                used = dict(_used(value.__code__, value.__globals__))
                return [value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__, used]
            case CodeType():
                names = value.co_names, value.co_varnames, value.co_freevars
                return [value.co_code, value.co_exceptiontable, value.co_consts, names]
            case CellType():
                with suppress(ValueError):  # not yet filled
                    return [value.cell_contents]
                return []
            case MethodType():
                return [value.__func__, value.__self__]
            case staticmethod() | classmethod():
                return [value.__func__]
            case property():
                return [value.fget, value.fset]
            case cached_property():
                return [value.func]
            case _ if (torch := sys.modules.get("torch")) and torch.is_tensor(value):
                return [str(value.dtype), value.detach().cpu().double().numpy()]
        return [type(value), getattr(value, "__dict__", {}).get("__wrapped__"), *_state(value)]


def _state(value: Any) -> list[Any]:
    """Return what pickle would keep of an object; nothing of an open file or a lock."""
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:
        return [getattr(value, "__dict__", None)]
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _members(holder: type | ModuleType) -> dict[str, Any]:
    """Leave out what Python itself notes on a class or module, such as its line number."""
    return {
        name: member
        for name, member in vars(holder).items()
        if not name.startswith("__") or isinstance(member, FunctionType | staticmethod | classmethod)
    }


def _used(code: CodeType, namespace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the globals that `code` reads, and the user's own modules that it imports."""
    for step in dis.get_instructions(code):
        name = step.argval
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in namespace:
            yield name, namespace[name]
        elif step.opname == "IMPORT_NAME" and name and not _is_library(name):
            with suppress(ImportError):
                yield name, importlib.import_module(name)
        elif isinstance(name, CodeType):
            yield from _used(name, namespace)


def _is_library(module: str) -> bool:
    """Whether a module is Python's, the kit's or an installed package's."""
    package = module.partition(".")[0]
    if package in ("", "__main__"):
        return False
    if package == "dmon_kit" or package in sys.stdlib_module_names:
        return True
    spec = sys.modules[package].__spec__ if package in sys.modules else importlib.util.find_spec(package)
    places = [spec.origin or "", *(spec.submodule_search_locations or [])] if spec else []
    return any("site-packages" in place or "dist-packages" in place for place in places)
