"""Fixed-point arithmetic in Python's own integers, which neither round nor overflow."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Fixed:
    """`levels` times 2^`exponent`. `levels` is an array of Python integers."""

    levels: Any
    exponent: int = 0

    @classmethod
    def of(cls, values: Any) -> Fixed:
        """Exactly these floats or booleans."""
        ratios = [value.as_integer_ratio() for value in np.array(values, float, ndmin=1).tolist()]
        common = max((below for _, below in ratios), default=1)
        levels = np.array([top * (common // below) for top, below in ratios], object)
        return cls(levels, 1 - common.bit_length())

    def floats(self) -> Any:
        return np.ldexp(self.levels.astype(float), self.exponent)

    def _in(self, exponent: int) -> Any:
        return (
            self.levels << (self.exponent - exponent) if exponent < self.exponent else self.levels
        )

    def _aligned(self, other: Fixed) -> tuple[Any, Any, int]:
        exponent = min(self.exponent, other.exponent)
        return self._in(exponent), other._in(exponent), exponent

    def __getitem__(self, places: Any) -> Fixed:
        return Fixed(self.levels[places], self.exponent)

    def __add__(self, other: Fixed) -> Fixed:
        a, b, exponent = self._aligned(other)
        return Fixed(a + b, exponent)

    def __neg__(self) -> Fixed:
        return Fixed(-self.levels, self.exponent)

    def __abs__(self) -> Fixed:
        return Fixed(abs(self.levels), self.exponent)

    def __sub__(self, other: Fixed) -> Fixed:
        return self + -other

    def __mul__(self, other: Fixed) -> Fixed:
        return Fixed(self.levels * other.levels, self.exponent + other.exponent)

    def __gt__(self, other: Fixed) -> Any:
        a, b, _ = self._aligned(other)
        return a > b

    def where(self, mask: Any, otherwise: Fixed) -> Fixed:
        a, b, exponent = self._aligned(otherwise)
        return Fixed(np.where(mask, a, b), exponent)

    def at_least(self, other: Fixed) -> Fixed:
        return self.where(self > other, other)

    def summed(self, nodes: Any, count: int) -> Fixed:
        """The total at each of `count` nodes."""
        totals, used = np.zeros(count, object), np.flatnonzero(self.levels)
        np.add.at(totals, nodes[used], self.levels[used])
        return Fixed(totals, self.exponent)

    def rounded(self, exponent: int, bits: int, divisor: Fixed | None = None) -> Fixed:
        """To the nearest multiple of 2^`exponent`, ties to even, and clipped to `bits`."""
        divisor = divisor or ONE
        top, below, _ = self._aligned(Fixed(divisor.levels, divisor.exponent + exponent))
        twice, even = 2 * top + below, 2 * below
        nearest, most = twice // even, 2 ** (bits - 1) - 1
        nearest = np.where(twice % even == 0, nearest & -2, nearest)
        return Fixed(np.minimum(np.maximum(nearest, -most), most), exponent)


ZERO, HALF, ONE = Fixed.of(0), Fixed.of(0.5), Fixed.of(1)
