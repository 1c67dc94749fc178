"""The hash of a value and of all that it refers to, with a list of whatever could not be looked into."""

import copyreg
import dis
import hashlib
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from types import (
    CellType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MethodType,
    ModuleType,
)
from typing import Any
from weakref import WeakKeyDictionary

# What Python and pydantic note on a class or module: its place, or what follows from the rest.
_NOTES = {
    *("__builtins__", "__cached__", "__dict__", "__doc__", "__file__", "__firstlineno__", "__loader__"),
    *("__module__", "__path__", "__signature__", "__slotnames__", "__spec__", "__weakref__", "_abc_impl"),
    *("__pydantic_core_schema__", "__pydantic_parent_namespace__", "__pydantic_serializer__"),
    *("__pydantic_setattr_handlers__", "__pydantic_validator__", "__warningregistry__"),
}
# Locks, the caches that libraries keep in weak dictionaries, and the slots of a class that is written in C.
_WITHOUT_CONTENT = (type(threading.Lock()), type(threading.RLock()), WeakKeyDictionary, GetSetDescriptorType)
_CALLS_BY_NAME = ("eval", "exec", "globals", "__import__")  # these reach code that no one can list


class Hasher:
    """Follows a value through its methods, its bases and the globals that they use, up to any library.

    It reads compiled code, since a class written in a cell has no source file. Comments and layout
    therefore do not count, and the versions of Python and of the libraries do.
    """

    def __init__(self) -> None:
        self.known: dict[int, tuple[Any, str]] = {}  # holding each value keeps its id from being reused
        self.unknown: set[str] = set()  # what may change without changing the hash, in words
        self.texts: set[str] = set()  # some may name files
        self.modules: set[str] = set()  # the user's own

    def digest(self, value: Any) -> str:
        if isinstance(value, str | os.PathLike):
            self.texts.add(str(value))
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
            case _ if type(value) in (dict, MappingProxyType):
                return list(value.items())
            case set() | frozenset():
                return sorted(map(self.digest, value))
            case ModuleType():
                return [value.__name__, self.library(value.__name__) or _members(value)]
            case type() if library := self.library(_module_of(value)):
                return [value.__qualname__, library]
            case type():
                return [value.__name__, type(value), value.__bases__, _members(value)]
            case FunctionType() if library := self.library(value.__globals__.get("__name__", "")):
                # One that a decorator or a factory has made holds the user's functions and values.
                made = "<locals>" in value.__code__.co_qualname and not _is_a_librarys_own(value)
                return [value.__qualname__, library, *([value.__closure__, vars(value)] if made else [])]
            case FunctionType():
                used = dict(self.used(value.__code__, value.__globals__))
                defaults = value.__defaults__, value.__kwdefaults__
                return [value.__code__, defaults, value.__closure__, vars(value), used]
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
            case _ if hasattr(type(value), "__contents__"):
                return value.__contents__()
            case _ if isinstance(value, _WITHOUT_CONTENT) or value is sys.stdout or value is sys.stderr:
                return []
            case _ if (torch := sys.modules.get("torch")) and torch.is_tensor(value):
                return [str(value.dtype), value.detach().cpu().double().numpy()]
        return [type(value), *self.state(value)]

    def state(self, value: Any) -> list[Any]:
        """Return what pickle would keep of an object, and what it might leave out of a user's own."""
        attributes = getattr(value, "__dict__", {})
        own = not is_library(_module_of(type(value)))
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            reduced = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:
            self.unknown.add(f"it holds a {type(value).__name__}, whose contents cannot be compared")
            return []
        if isinstance(reduced, str):  # it is known by a name, as a function behind functools.cache is
            return [reduced, attributes.get("__wrapped__")]
        kept = [list(part) if isinstance(part, Iterator) else part for part in reduced[2:]]
        return [*reduced[:2], *kept, attributes if own else None]

    def used(self, code: CodeType, namespace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """Yield the globals and environment variables that `code` reads, and the modules that it imports."""
        if {"environ", "getenv"} & set(code.co_names):
            names = [*code.co_consts, *map(namespace.get, code.co_names)]
            yield "environ", [os.environ.get(name) for name in names if isinstance(name, str)]
        for step in dis.get_instructions(code):
            name = step.argval
            is_global = step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
            if (is_global and name in _CALLS_BY_NAME) or name == "import_module":
                self.unknown.add(f"it calls {name}, which may reach any code")
            elif is_global and name in namespace:
                yield name, namespace[name]
            elif step.opname == "IMPORT_NAME":
                relative = f"{namespace.get('__package__') or ''}.{name}".strip(".")
                for module in dict.fromkeys(filter(None, [name, relative])):
                    with suppress(ImportError):
                        yield module, self.library(module) or importlib.import_module(module)
            elif isinstance(name, CodeType):
                yield from self.used(name, namespace)

    def library(self, module: str) -> str:
        """Return the name and version of the library that has `module`, or "" if it is the user's own."""
        if is_library(module):
            return _version(module.partition(".")[0])
        self.modules.add(module)
        return ""


def is_library(module: str) -> bool:
    """Whether a module is Python's, the kit's or an installed package's."""
    package = module.partition(".")[0]
    if package in ("", "__main__"):
        return False
    if package == "dmon_kit" or package in sys.stdlib_module_names:
        return True
    spec = sys.modules[package].__spec__ if package in sys.modules else importlib.util.find_spec(package)
    places = [spec.origin or "", *(spec.submodule_search_locations or [])] if spec else []
    return any("site-packages" in place or "dist-packages" in place for place in places)


@cache
def _version(package: str) -> str:
    """A package that was installed from a folder or from git may change and keep its version number."""
    if package == "dmon_kit" or package in sys.stdlib_module_names:
        return package
    found = map(metadata.distribution, _distributions().get(package, []))
    return " ".join(
        [
            package,
            *(
                f"{one.version} {one.read_text('direct_url.json') and one.read_text('RECORD')}"
                for one in found
            ),
        ]
    )


_distributions = cache(metadata.packages_distributions)


def _is_a_librarys_own(function: FunctionType) -> bool:
    """Whether a library has this function under its name, be it behind one of its own decorators."""
    return is_library(function.__module__ or "") and "<locals>" not in function.__qualname__


def _module_of(kind: type) -> str:
    """A type that is written in C, such as that of Cython's functions, may have no name there."""
    return kind.__module__ if isinstance(kind.__module__, str) else "builtins"


def _members(holder: type | ModuleType) -> dict[str, Any]:
    return {name: member for name, member in vars(holder).items() if name not in _NOTES}


def digest_of_path(path: Path) -> str:
    """Return the hash of a file's contents, or of the names in a folder, or "missing"."""
    if path.is_file():
        about = path.stat()
        return _digest_of_file(path.absolute(), (about.st_mtime_ns, about.st_ctime_ns, about.st_size))
    names = "/".join(sorted(entry.name for entry in path.iterdir())) if path.is_dir() else None
    return "missing" if names is None else hashlib.sha256(os.fsencode(names)).hexdigest()


@cache
def _digest_of_file(path: Path, _state: object) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
