"""Random numbers that are a function of (seed, cue, purpose, round, node or edge).

They carry no state, so threads and the order of a batch cannot change them.
"""

from __future__ import annotations

import hashlib
import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs import Floats
from ..jit import helper
from .scalar import log, sine

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_ONE = np.float64(1).view(np.uint64)


def cue_keys(cues: Floats, seed: int) -> NDArray[np.uint64]:
    """A key from each cue's values. Copies of a cue in one batch get different keys."""
    seen: Counter[bytes] = Counter()
    keys = []
    for cue in cues:
        digest = hashlib.blake2b(np.nan_to_num(cue).tobytes(), digest_size=16).digest()
        keys.append(hashlib.blake2b(b"%b %d %d" % (digest, seen[digest], seed), digest_size=8))
        seen[digest] += 1
    return np.array([int.from_bytes(key.digest()) for key in keys], np.uint64)


@helper
def mix(key: Any, index: Any) -> Any:
    """Output number `index` of the SplitMix64 generator that starts at `key`."""
    bits = key + (np.uint64(index) + np.uint64(1)) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * _MIXERS[0]
    bits = (bits ^ (bits >> np.uint64(27))) * _MIXERS[1]
    return bits ^ (bits >> np.uint64(31))


@helper
def uniform_at(stream: Any, index: Any) -> Any:
    """In [0, 1)."""
    return _fraction(mix(stream, index))


@helper
def _fraction(bits: Any) -> Any:
    """The top bits as a number in [0, 1). Most SIMD units cannot convert a 64-bit integer."""
    return np.uint64(bits >> np.uint64(12) | _ONE).view(np.float64) - 1


@helper
def normal_at(stream: Any, index: Any) -> Any:
    """Box and Muller's method, from two parts of one draw."""
    bits = mix(stream, index)
    radius = np.sqrt(np.abs(2 * log(1 - _fraction(bits))))
    return radius * sine(math.pi * (_fraction(bits << np.uint64(40)) - 0.5 + 2.0**-25))


def node_keys(keys: NDArray[np.uint64], side: int, count: int) -> Floats:
    """(cues, count): a key for each node, as a whole number that a float holds exactly."""
    # Faults use the streams from 8 upward.
    bits = mix(mix(keys[:, None], np.array([side])), np.arange(count, dtype=np.uint64))
    return np.asarray(bits >> np.uint64(11), float)


@helper
def uniform(key: float, t: int, draw: int = 0) -> float:
    """Draw a number from [0, 1), in a kernel. The same arguments give the same number.

    Parameters
    ----------
    key : float
        The node's own, from `Problem.keys`.
    t : int
        The round.
    draw : int
        Give each draw of one round its own.

    Returns
    -------
    float
    """
    return float(uniform_at(mix(np.uint64(key), t), 2 * draw))


@helper
def normal(key: float, t: int, draw: int = 0) -> float:
    """Draw a number from the standard normal distribution, in a kernel.

    Parameters
    ----------
    key, t, draw
        As in `uniform`.

    Returns
    -------
    float
    """
    return float(normal_at(mix(np.uint64(key), t), 2 * draw + 1))
