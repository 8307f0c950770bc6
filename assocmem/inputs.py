"""Checks on what users pass in. Each returns the value in the form that the package works on."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

# Squares of values beyond these limits leave the range of float64.
LARGEST, SMALLEST = 1e100, 1e-100


def real_array(name: str, value: Any, *, dims: tuple[int, ...], missing: bool = False) -> Floats:
    """`value` as a C-ordered float64 array, which may share its memory: never write to it.

    With `missing`, it may hold NaN and infinity.
    """
    array = _as_floats(name, value)
    if array.ndim not in dims:
        wanted = " or ".join(f"{count}-D" for count in dims)
        raise InputError(f"{name} must be {wanted}, got shape {array.shape}; reshape it")
    if array.size == 0:
        raise InputError(f"{name} must not be empty, got shape {array.shape}; pass some values")
    low, high = (np.fmin, np.fmax) if missing else (np.minimum, np.maximum)
    peak = max(-low.reduce(array, axis=None), high.reduce(array, axis=None))
    if not peak <= LARGEST:
        bad = ~(np.abs(array) <= LARGEST) & (np.isfinite(array) if missing else True)
        if bad.any():
            index = [int(i) for i in np.argwhere(bad)[0]]
            fix = "mark a missing entry with NaN" if missing else "remove, fill in or rescale it"
            raise InputError(
                f"{name} must be finite and at most {LARGEST:g} in size, "
                f"got {array[tuple(index)]} at index {index}; {fix}"
            )
    if 0 < peak < SMALLEST:
        raise InputError(f"{name} must reach {SMALLEST:g} in size, got {peak:g}; rescale it")
    return array


def without_infinity(values: Floats) -> Floats:
    """An infinite entry says no more than a missing one."""
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if np.count_nonzero(infinite) else values


def _as_floats(name: str, value: Any) -> Floats:
    if hasattr(value, "toarray"):
        require_room(name, 8 * math.prod(value.shape), "pass fewer rows at a time")
        value = value.toarray()
    try:
        array = np.asarray(value)
        if array.dtype == object and hasattr(value, "to_numpy"):
            array = value.to_numpy(dtype=float, na_value=np.nan)  # pandas' nullable columns
        if array.dtype.kind in "biufO":
            floats = np.asarray(array, dtype=np.float64, order="C")
            return np.where(value.mask, np.nan, floats) if hasattr(value, "filled") else floats
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be real numbers in rows of equal length, got {type(value).__name__} "
            f"({error}); pass a numeric array"
        ) from None
    fix = "stack the real and imaginary parts" if array.dtype.kind == "c" else "pass numbers"
    raise InputError(f"{name} must be real numbers, got dtype {array.dtype}; {fix}")


def whole(name: str, value: Any, low: int = 0, high: float = math.inf) -> int:
    """`value` as an int from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, (int, numbers.Integral)):
        raise InputError(f"{name} must be a whole number, got {value!r}")
    if not low <= int(value) <= high:
        rule = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be {rule}, got {value}")
    return int(value)


def number(name: str, value: Any, *, positive: bool = False, high: float = math.inf) -> float:
    """`value` as a finite float that is not negative and at most `high`."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        result = float(value)
        if math.isfinite(result) and 0 <= result <= high and (result > 0 or not positive):
            return result
    rule = "above 0" if positive else "of at least 0"
    limit = "" if high == math.inf else f" and at most {high:g}"
    raise InputError(f"{name} must be a finite number {rule}{limit}, got {value!r}")


def one_of(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, got {value!r}")


def size_in_words(size: float) -> str:
    power = min(int(math.log10(max(size, 1)) // 3), 5)
    return f"{size / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def require_room(what: str, size: float, way_out: str) -> None:
    """Refuse work that needs over half of this machine's memory (taken as 16 GB on Windows)."""
    known = hasattr(os, "sysconf")
    limit = (os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if known else 16e9) / 2
    if size > limit:
        raise InputError(
            f"{what} would take {size_in_words(size)}, over the limit of {size_in_words(limit)} "
            f"(half of this machine's memory); {way_out}"
        )


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view."""
    view = array.view()
    view.setflags(write=False)
    return view


def rms(values: Floats) -> Floats:
    """The root mean square along the last axis."""
    if values.shape[-1] <= 10_000:
        energy = np.vecdot(values, values)
    else:  # BLAS would start threads, and leave them spinning against ours
        energy = np.einsum("...i,...i->...", values, values)
    return cast(Floats, np.sqrt(energy / values.shape[-1]))


def reciprocal(values: Any) -> Floats:
    """1 / values, and 0 for a node with no edges."""
    return np.asarray(np.divide(1.0, values, out=np.zeros(np.shape(values)), where=values > 0))


def own_generator(stream: int = 0) -> np.random.Generator:
    """Fixed random numbers for probes. A plain seed may be the one that made the user's data."""
    return np.random.default_rng([0x9E3779B9, stream])


class ReadOnly(Mapping[str, Any]):
    """Unlike a mapping proxy, it can be pickled."""

    def __init__(self, items: dict[str, Any]) -> None:
        self._items = items

    def __getitem__(self, name: str) -> Any:
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)
