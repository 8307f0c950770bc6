"""Which messages are lost: a function of the cue's key, the round and the two ends of an edge.

Compiled deliveries call these with numbers, and inspection with arrays, so both see one answer.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .inputs import Bools
from .jit import helper
from .protocols.chance import mix

DROP, UPDATE, NODE_NOISE, EDGE_NOISE = range(4)
_ODD = np.uint32(0x9E3779B1), np.uint32(0x7FEB352D), np.uint32(0x846CA68B)


@helper
def stream_of(key: Any, fault: int, side: int, t: int) -> Any:
    """The random numbers of one fault, in one layer and round."""
    return mix(key, 8 * t + 2 * fault + side)


@helper
def odds_of(drop: float) -> Any:
    """A chance in the form that `is_lost` takes."""
    return np.uint32(min(drop * 2.0**32, 2.0**32 - 1))


@helper
def is_lost(bits: Any, constraint: Any, odds: Any) -> Any:
    """`bits` is `mix(stream, message node)`. In 32 bits, which SIMD units can multiply."""
    x = np.uint32(np.uint32(constraint) * _ODD[0] + np.uint32(bits))
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(16))) * _ODD[1])
    x = np.uint32(x ^ (x >> np.uint32(15)) ^ np.uint32(bits >> np.uint64(32)))
    return np.uint32(x * _ODD[2]) < odds


@np.errstate(over="ignore")
def lost_on(key: Any, side: int, t: int, drop: float, messages: Any, constraints: Any) -> Bools:
    """For the edges between these nodes, whether what layer `side` sent in round `t` is lost."""
    bits = mix(stream_of(np.array(key, np.uint64, ndmin=1), DROP, side, t), np.array(messages))
    return np.asarray(is_lost(bits, np.array(constraints, ndmin=1), odds_of(drop)))
