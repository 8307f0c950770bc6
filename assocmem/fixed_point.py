"""Signed fixed-point numbers, held in floats. A float holds one of up to 53 bits exactly.

A format has `bits` and a `full_scale`. Its unit is full_scale / 2^(bits - 1), and its levels are
the whole numbers from 1 - 2^(bits - 1) to 2^(bits - 1) - 1.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

EXACT_BITS = 53


def levels_of(bits: int | None) -> float:
    return math.ldexp(1, bits - 1) if bits else 0.0


def above(size: Any) -> Any:
    """The least power of two above `size`; 1 for zero."""
    return np.ldexp(1.0, np.frexp(size)[1])


def scale_for(peak: Any, bits: int) -> Any:
    """The least power of two that, as a full scale, does not clip `peak`."""
    return above(peak / (1 - 2.0**-bits))


def significant(values: Any, bits: int, finest: Any = 0.0) -> Any:
    """Each value rounded to that many leading bits, but to no smaller unit than `finest`."""
    unit = np.maximum(above(np.abs(values)) / 2**bits, finest)
    return np.rint(values / unit) * unit


def scale_name(name: str) -> str:
    """The shared constant by which a set-up gives a state, or a number on an edge, its scale."""
    return f"{name}_full_scale"


@dataclass(frozen=True)
class Span:
    """Whole multiples of `unit` up to `largest` in size. Sums and products give their result's."""

    largest: Any
    unit: Any

    @classmethod
    def of(cls, values: Any) -> Span:
        """The tightest for each of these values. Zero is a multiple of any unit."""
        fraction, exponent = np.frexp(np.abs(values))
        digits = np.ldexp(fraction, EXACT_BITS).astype(np.int64)
        lowest = np.ldexp(1.0 * (digits & -digits), exponent - EXACT_BITS)
        return cls(np.abs(values), np.where(digits, lowest, np.inf))

    def __add__(self, other: Span) -> Span:
        return Span(self.largest + other.largest, np.minimum(self.unit, other.unit))

    def __mul__(self, other: Span) -> Span:
        return Span(self.largest * other.largest, self.unit * other.unit)

    def overall(self) -> Span:
        """One span for all the values."""
        return Span(np.max(self.largest, initial=0), np.min(self.unit, initial=np.inf))

    @property
    def bits(self) -> int:
        """The width of a signed word that holds any one of the values."""
        return 1 + int(np.frexp(np.max(self.largest / self.unit))[1])
