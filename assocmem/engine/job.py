"""Jobs: compiled functions that are called by address, with their arguments laid out in memory.

A caller is then compiled once for all jobs, and any thread can run one without Python.
"""

from __future__ import annotations

import functools
import zlib
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from .. import jit
from ..inputs import Ints
from .native.intrinsics import intrinsic

_WORDS = 512
_compiled: dict[tuple[Any, int], Any] = {}


class Job(NamedTuple):
    function: int
    arguments: Ints  # they point into arrays that the caller must keep alive


def job(function: Any, *arguments: Any) -> Job:
    """`function(pointer, part, parts)` finds the tuple of `arguments` at `pointer[0]`."""
    words = np.empty(_WORDS, np.int64)
    variant = f"{function.__name__} {type(arguments[0]).__name__}"
    key = function, jit.entry(_lay_out, variant)(words, arguments)
    if key not in _compiled:
        kind = numba.typeof(arguments)
        signature = types.void(types.CPointer(kind), types.intp, types.intp)
        decorator = functools.partial(numba.cfunc, signature, **jit.NO_ALLOCATION)
        _compiled.setdefault(key, jit.build(decorator, function, str(kind)))
    return Job(_compiled[key].address, words)


def _lay_out(words: Ints, arguments: Any) -> Any:
    return _store(words, arguments)


@intrinsic
def _store(typing: Any, words: Any, value: Any) -> Any:
    """Returns a number that stands for the value's type, which `numba.typeof` is slow to find."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        assert context.get_abi_sizeof(args[1].type) <= 8 * _WORDS
        data = context.make_array(words)(context, builder, args[0]).data
        builder.store(args[1], builder.bitcast(data, args[1].type.as_pointer()))
        return context.get_constant(types.int64, zlib.crc32(str(value).encode()))

    return types.int64(words, value), emit
