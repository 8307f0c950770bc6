"""A digest of all that a user's protocol runs, so that a sweep can tell when it was edited.

It is taken from the live objects and not from files, since a notebook has no file, and a file
may be newer than what was imported from it.
"""

from __future__ import annotations

import dis
import functools
import hashlib
import importlib.util
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..protocols.base import Protocol

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range)
# What Python keeps on a class for its own use.
_BOOKKEEPING = {
    "__annotate_func__",
    "__annotations__",
    "__annotations_cache__",
    "__dataclass_fields__",
    "__dataclass_params__",
    "__dict__",
    "__doc__",
    "__firstlineno__",
    "__module__",
    "__slotnames__",
    "__weakref__",
    "_abc_impl",
}


def fingerprint(protocol: Protocol | None) -> str:
    """Twelve hexadecimal digits, or "" for a protocol that comes with the package."""
    package = _package(type(protocol).__module__)
    if protocol is None or package == "assocmem":
        return ""
    return _Walk(package).digest(protocol)[:12]


class _Walk:
    """Follows a value to the code and data that it uses. It stops at installed libraries."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._seen: dict[int, tuple[Any, str]] = {}  # it holds the value, so that ids stay unique

    def digest(self, value: Any) -> str:
        if isinstance(value, _PLAIN):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "cycle"
            parts = [type(value).__name__, *map(self.digest, self._parts(value))]
            self._seen[id(value)] = value, hashlib.sha256(repr(parts).encode()).hexdigest()
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, list | tuple):
            yield from value
        elif isinstance(value, set | frozenset):
            yield from sorted(map(self.digest, value))
        elif isinstance(value, Mapping):
            yield from value.items()
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield from (str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
        elif isinstance(value, ModuleType):
            yield value.__name__  # a function adds the attributes that it names
        elif isinstance(value, FunctionType):
            yield from self._function(value)
        elif isinstance(value, type):
            yield value.__name__
            if self._is_users(value.__module__):
                yield value.__bases__
                yield {k: v for k, v in vars(value).items() if k not in _BOOKKEEPING}
        elif wrapped := _wrapped(value):
            yield from wrapped
        elif self._is_users(type(value).__module__):
            yield from (type(value), object.__getstate__(value))
        else:
            yield _pickled(value)

    def _function(self, function: FunctionType) -> Iterator[Any]:
        # A library's decorator may hold the user's function in its closure.
        yield [_content(cell) for cell in function.__closure__ or ()]
        if not self._is_users(function.__globals__.get("__name__", "")):
            yield from (function.__module__, function.__qualname__)
            return
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        steps = [step for code in _nested(function.__code__) for step in dis.get_instructions(code)]
        names = sorted({step.argval for step in steps if step.opcode in dis.hasname})
        loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        used = {name: function.__globals__.get(name) for name in sorted(loaded)}
        yield used
        modules = [*used.values(), *map(_content, function.__closure__ or ())]
        for module in modules:  # the list grows by the submodules that it names
            if isinstance(module, ModuleType) and self._is_users(module.__name__):
                yield (named := {name: vars(module).get(name) for name in names})
                known = set(map(id, modules))
                modules += [value for value in named.values() if id(value) not in known]
        for step in steps:
            if step.opname == "IMPORT_NAME":  # it may not have been imported yet
                yield from _sources(step.argval or self._package)

    def _is_users(self, module: str) -> bool:
        if _package(module) in (self._package, "__main__"):
            return True
        if _package(module) == "assocmem" or _package(module) in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(module), "__file__", None)
        return file is None or not _is_installed(file)


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _is_installed(file: str) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return any(Path(file).is_relative_to(folder) for folder in folders)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return None


def _wrapped(value: Any) -> list[Any]:
    """What a method, a property, a partial or a decorator's object stands for."""
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, functools.cached_property):
        return [value.func]
    if isinstance(value, property):
        return [value.fget]
    return [getattr(value, name) for name in ("py_func", "__wrapped__") if hasattr(value, name)]


def _pickled(value: Any) -> bytes:
    try:
        return hashlib.sha256(pickle.dumps(value)).digest()
    except Exception:  # such as a lock or an open file, which holds no constant
        return b""


def _sources(module: str) -> Iterator[bytes]:
    """The files of the user's module or package of that name."""
    try:
        spec = importlib.util.find_spec(_package(module))
    except ValueError:  # it was made in memory
        return
    if spec and spec.has_location and spec.origin and spec.name != "assocmem":
        origin, is_package = Path(spec.origin), bool(spec.submodule_search_locations)
        if not _is_installed(spec.origin):
            files = sorted(origin.parent.rglob("*.py")) if is_package else [origin]
            yield from (file.read_bytes() for file in files)
