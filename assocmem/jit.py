"""How the package compiles: one set of flags, and a disk cache that cannot go stale."""

from __future__ import annotations

import functools
import hashlib
import pickle
import re
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

from .errors import InputError

F = TypeVar("F", bound=Callable[..., Any])

# Without "nnan" and "ninf", which would hide a blow-up from the observer.
ARITHMETIC: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
}
# Code that allocates nothing can do without reference counts on its arrays.
NO_ALLOCATION: dict[str, Any] = {**ARITHMETIC, "_nrt": False}
# A call would copy every field of every array in its arguments.
INLINED: dict[str, Any] = {**NO_ALLOCATION, "forceinline": True}
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def helper(function: F) -> F:
    """A decorator that lets kernels call your function.

    Parameters
    ----------
    function : callable
        One that numba can compile.

    Returns
    -------
    callable
        The same. Python can still call it too.
    """
    return cast(F, register_jitable(forceinline=True, **ARITHMETIC)(function))


def routine(function: F) -> F:
    """A function for compiled code alone. Unlike a helper, it is compiled once for all callers."""
    return cast(F, numba.njit(**_NO_WRAPPERS, **INLINED)(function))


def subroutine(function: F) -> F:
    """A routine that is too long to inline at each call."""
    return cast(F, numba.njit(**_NO_WRAPPERS, **NO_ALLOCATION)(function))


@functools.cache
def _source_digest() -> bytes:
    """Of every file that holds compiled code: kernels, and whatever imports the compiler."""
    sources = (file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))
    compiled = re.compile(rb"jit import|import jit|numba|@staticmethod")
    return hashlib.sha256(b"".join(filter(compiled.search, sources))).digest()


def build(decorator: Callable[..., Any], function: Any, key: str | None, **bindings: Any) -> Any:
    """Compile a copy of `function` that sees `bindings` as globals; cache it if `key` is given.

    numba's cache looks at the defining file alone, and processes that save different variants
    of one function can overwrite each other. So each variant of each state of the source gets a
    name, and thereby cache files, of its own.
    """
    if numba.config.DISABLE_JIT:
        raise InputError("assocmem cannot run without its compiler; unset NUMBA_DISABLE_JIT")
    variant = f"{key}, {numba.config.BOUNDSCHECK}".encode()
    suffix = hashlib.sha256(_source_digest() + variant).hexdigest()[:16]
    copy = types.FunctionType(function.__code__, {**function.__globals__, **bindings})
    copy.__qualname__ = f"{function.__name__}_{suffix}"
    return decorator(cache=key is not None and _has_sound_cache(copy))(copy)


def _has_sound_cache(function: Any) -> bool:
    """Remove cache files that a crash has damaged. numba would fail on them in every run."""
    try:
        folder = Path(FunctionCache(function).cache_path)
    except RuntimeError:  # numba found no folder that it can write to
        return False
    for path in folder.glob(f"*.{function.__qualname__}-*.nb[ic]"):
        try:
            with path.open("rb") as file:
                for _ in range(2 if path.suffix == ".nbi" else 1):  # an index follows its version
                    pickle.load(file)
        except Exception:
            path.unlink(missing_ok=True)
    return True


@functools.cache
def entry(function: F, variant: str = "", allocates: bool = False) -> F:
    """`function` compiled to be called from Python, with one set of argument types a variant.

    One that `allocates` counts references, so it should leave its loops to routines.
    """
    flags = ARITHMETIC if allocates else NO_ALLOCATION
    decorator = functools.partial(numba.njit, nogil=True, no_cfunc_wrapper=True, **flags)
    return cast(F, build(decorator, function, variant))
