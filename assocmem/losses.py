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
# What a receiver has in place of a lost message.
NO_LOSS, ZERO, LAST = range(3)
_WORD = 2**32 - 1


@helper
def stream_of(key: Any, fault: int, side: int, t: int) -> Any:
    """The random numbers of one fault, in one layer and round."""
    return mix(key, 8 * t + 2 * fault + side)


@helper
def chance_at(stream: Any, message: Any, drop: float) -> tuple[Any, Any, Any]:
    """What `is_lost` needs for the edges of one message node: two words of key, and the odds."""
    bits = np.int64(mix(stream, message))
    return bits & _WORD, bits >> 32 & _WORD, np.int64(min(drop * 2.0**32, _WORD))


@helper
def draw(constraint: Any, low: Any, high: Any) -> Any:
    """A random word. SIMD units can multiply in 32 bits."""
    x = (constraint * 0x9E3779B1 + low) & _WORD
    x = (x ^ x >> 16) * 0x7FEB352D & _WORD
    return (x ^ x >> 15 ^ high) * 0x846CA68B & _WORD


@helper
def is_lost(chance: Any, constraint: Any) -> Any:
    return draw(np.int64(constraint), chance[0], chance[1]) < chance[2]


@np.errstate(over="ignore")
def lost_on(key: Any, side: int, t: int, drop: float, messages: Any, constraints: Any) -> Bools:
    """For the edges between these nodes, whether what layer `side` sent in round `t` is lost."""
    stream = stream_of(np.uint64(key), DROP, side, t)
    return np.asarray(is_lost(chance_at(stream, messages, drop), constraints))
