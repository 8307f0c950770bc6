"""Loops over arrays for compiled code. numpy's own operators would allocate."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from ...inputs import Floats
from ...jit import routine


@routine
def clear(values: NDArray[Any]) -> None:
    for i in range(len(values)):
        values[i] = 0


@routine
def copy(target: NDArray[Any], values: NDArray[Any]) -> None:
    for i in range(len(target)):
        target[i] = values[i]


@routine
def add(target: NDArray[Any], values: NDArray[Any]) -> None:
    for i in range(len(target)):
        target[i] += values[i]


@routine
def multiply(target: NDArray[Any], values: NDArray[Any]) -> None:
    for i in range(len(target)):
        target[i] *= values[i]


@routine
def dot(a: Floats, b: Floats, count: int) -> float:
    """Of the first `count` entries."""
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@routine
def subtract_multiple(target: Any, values: Any, factor: Any) -> None:
    for i in range(len(target)):
        target[i] -= factor * values[i]
