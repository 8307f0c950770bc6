"""Small functions for kernels. Those on scalars have no branches, so nodes run in SIMD."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..jit import helper

_LN2 = math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12))


@helper
def soft(value: float, threshold: float) -> float:
    """Move `value` towards zero by `threshold`, stopping at zero."""
    return value - min(max(value, -threshold), threshold)


@helper
def weighted_sum(weights: Any, values: Any) -> float:
    """Over a node's edges. numpy's would allocate."""
    total = 0.0
    for k in range(len(weights)):
        total += weights[k] * values[k]
    return total


@helper
def exp(x: float) -> float:
    """e^x to a relative 1e-13, for x clipped to [-300, 300]. libm's is a call, and never SIMD."""
    x = min(max(x, -300.0), 300.0)
    twos = np.rint(x / _LN2)
    y = x - twos * _LN2
    y2 = y * y
    y4 = y2 * y2
    c = _TAYLOR
    low = c[0] + c[1] * y + (c[2] + c[3] * y) * y2
    middle = c[4] + c[5] * y + (c[6] + c[7] * y) * y2
    high = c[8] + c[9] * y + (c[10] + c[11] * y) * y2
    power = np.int64((np.int64(np.int32(twos)) + 1023) << 52).view(np.float64)
    return float((low + (middle + high * y4) * y4) * power)
