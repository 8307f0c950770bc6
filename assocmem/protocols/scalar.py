"""Small functions for kernels. Those on scalars have no branches, so nodes run in SIMD."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..jit import helper

_LN2 = math.log(2)
_ROOT_OF_HALF = np.sqrt(0.5).view(np.int64)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12))


@helper
def soft(value: float, threshold: float) -> float:
    """The soft threshold: move a number towards zero, and stop at zero.

    Parameters
    ----------
    value : float
        The number.
    threshold : float
        How far to move it.

    Returns
    -------
    float

    Examples
    --------
    >>> import assocmem as am
    >>> am.soft(3.0, 1.0), am.soft(-0.5, 1.0)
    (2.0, 0.0)
    """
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


@helper
def log(x: Any) -> Any:
    """ln x to 1e-12, for a positive x that is not subnormal."""
    bits = np.float64(x).view(np.int64)
    twos = (bits - _ROOT_OF_HALF) >> 52
    rest = np.int64(bits - (twos << 52)).view(np.float64)
    s = (rest - 1) / (rest + 1)
    z = s * s
    series = 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * (1 / 11 + z / 13)))))
    return np.int32(twos) * _LN2 + 2 * s * series


@helper
def sine(x: Any) -> Any:
    """sin x to 1e-7, for x from -pi/2 to pi/2."""
    z, c = -x * x, _TAYLOR
    return x * (c[1] + z * (c[3] + z * (c[5] + z * (c[7] + z * (c[9] + z * c[11])))))
