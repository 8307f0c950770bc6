"""Telling from numbers how finely they were rounded, as by a text file or by float32."""

from __future__ import annotations

import math

import numpy as np

from .inputs import Floats, Ints
from .jit import helper

SAMPLE = 32
# What a long float64 sum can be off by, relative to the size of its terms.
SUM_ROUNDOFF = 2e-15
_MOST_DIGITS = 13


@helper
def draw_sample(values: Floats, with_zeros: bool, places: Ints) -> int:
    """Fill `places` with those of entries that are not missing, and count them.

    Steps of the golden ratio reach every entry once, and fall in with no pattern among them.
    """
    size, count, place = len(values), 0, 0
    step = int(0.618034 * size) + 1
    while math.gcd(step, size) > 1:
        step += 1
    for _ in range(size):
        if abs(values[place]) > 0 or (with_zeros and values[place] == 0):
            places[count] = place
            count += 1
            if count == len(places):
                break
        place += step
        while place >= size:
            place -= size
    return count


def rounding_of(values: Floats, fewest_digits: int, varied_only: bool = False) -> float:
    """`rounding` for a sample of many values.

    With `varied_only`, values that repeat count as exact: 1/32 is short, but it was not rounded.
    """
    places = np.zeros(SAMPLE, np.int64)
    some = np.abs(values[places[: draw_sample(values, False, places)]])
    if varied_only and len(np.unique(some)) <= len(some) / 2:
        return 0.0
    return rounding(some, fewest_digits)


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
