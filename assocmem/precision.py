"""Telling from numbers how finely they were rounded, as by a text file or by float32."""

from __future__ import annotations

import math

import numpy as np

from .inputs import Floats
from .jit import helper

_SAMPLE = 32
_MOST_DIGITS = 13


@helper
def sample_of(count: int) -> slice:
    """A few evenly spaced places out of that many."""
    return slice(0, count, max(1, count // _SAMPLE))


@helper
def rounding(some: Floats, fewest_digits: int) -> float:
    """A bound on a sample's rounding error, relative to its rms; 0 if it is exact.

    Whole numbers and short decimals are taken to be exact. Most entries decide, so that wrong
    entries of another precision do not hide the rounding of the rest.
    """
    used = singles = 0
    for value in some:
        if abs(value) > 0:  # neither zero nor missing
            used += 1
            singles += abs(value) < 1e38 and np.float64(np.float32(value)) == value
    quorum = 0.35 * used
    bound = 6e-8 if singles > quorum else 0.0
    too_few, digits = 0, _MOST_DIGITS + 1
    while digits - too_few > 1:  # most samples end this search at its first guess
        guess = _MOST_DIGITS if digits > _MOST_DIGITS else (too_few + digits) // 2
        too_few, digits = (too_few, guess) if _ending(some, guess) > quorum else (guess, digits)
    if digits <= _MOST_DIGITS:
        bound = max(bound, 0.5 * math.pow(10, 1 - digits))
    if bound == 0 or digits < fewest_digits - 1 or _ending(some, fewest_digits - 1) > 0.9 * used:
        return 0.0
    return 0.0 if _in_units(some) else bound


@helper
def _ending(some: Floats, digits: int) -> int:
    """How many values end within that many significant digits."""
    count = 0
    for value in some:
        if abs(value) > 0:
            shifted = abs(value) / _leading_place(abs(value)) * math.pow(10, digits - 1)
            count += abs(shifted - np.rint(shifted)) < 1e-15 * shifted
    return count


@helper
def _leading_place(size: float) -> float:
    return math.pow(10, np.floor(math.log10(size)))


@helper
def _in_units(some: Floats) -> bool:
    """Whole numbers. Rounding to a number of digits would leave the longest ending in zero."""
    largest = 1.0
    for value in some:
        if abs(value) > 0:
            if value != np.rint(value) or abs(value) >= 2**24:
                return False
            largest = max(largest, abs(value))
    longest = in_tens = 0
    for value in some:
        if abs(value) >= _leading_place(largest):
            longest += 1
            in_tens += int(value) % 10 == 0
    return in_tens < longest or longest < 3
