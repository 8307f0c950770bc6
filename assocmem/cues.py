"""Taking cues from users."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from datetime import date, time
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError
from .inputs import Floats, real_array, without_infinity


def names_of(values: Any) -> list[Any] | None:
    """The column labels of a DataFrame, or the index of a Series."""
    index = getattr(values, "columns", getattr(values, "index", None))
    return None if index is None or callable(index) else list(index)


def labels_of(values: Any) -> list[Any] | None:
    """The same, unless they just count the columns."""
    names = names_of(values)
    return None if names is None or _just_count(names) else names


def _just_count(names: Sequence[Any]) -> bool:
    return list(names) == list(range(len(names)))


def without_times(values: Any) -> tuple[Any, dict[int, Floats]]:
    """A DataFrame less its columns of dates and times, and those by their place, as numbers."""
    if not hasattr(values, "iloc") or (values.ndim == 1 and values.dtype != object):
        return values, {}
    if values.ndim == 1:  # one row of such a table
        numbers, found = without_times(values.to_frame().T.infer_objects())
        return numbers.iloc[0], found
    times = {}
    for place, dtype in enumerate(values.dtypes):
        if dtype.kind not in "MmO":
            continue
        column = values.iloc[:, place]
        if dtype.kind in "Mm" or str(dtype).startswith("period"):
            times[place] = np.where(column.isna(), np.nan, column.array.asi8)
        elif len(some := column.dropna()) and isinstance(some.iloc[0], date | time):
            times[place] = np.full(len(column), np.nan)
    kept = [place for place in range(values.shape[1]) if place not in times]
    return values.iloc[:, kept] if times else values, times


def column_order(names: Sequence[Any] | None, labels: Sequence[Any] | None) -> list[int] | None:
    """Where each of the memory's entries is among the cue's columns; None for "in order"."""
    if names is None or (labels is not None and len(names) != len(labels)):
        return None
    if labels is None or _just_count(names):  # positions are labels too, if both sides use them
        labels = range(len(names)) if labels is None else labels
        if set(names) != set(labels):
            return None
    given, known = [_key(name) for name in names], [_key(label) for label in labels]
    if set(given) != set(known):
        given, known = list(map(name_key, names)), list(map(name_key, labels))
    if given == known or not set(given) & set(known):
        return None
    if len(set(known)) == len(known) and set(given) == set(known):
        place = {name: index for index, name in enumerate(given)}
        return [place[name] for name in known]
    if all(
        a == b or (a not in known and b not in given) for a, b in zip(given, known, strict=True)
    ):
        return None  # some were renamed, and none was moved
    absent = [label for label, key in zip(labels, known, strict=True) if key not in given]
    problem = f"none named {absent[0]!r}" if absent else "a repeated name out of place"
    raise InputError(
        f"the cue's columns must have the memory's names, got {problem}; "
        "add or rename that column, or drop the header"
    )


def _key(name: Any) -> Any:
    """428, 428.0 and "428.0" name the same wavelength."""
    try:
        return float(name) + 0.0 if float(name) == float(name) else str(name)
    except (TypeError, ValueError):
        return str(name).strip()


def name_key(name: Any) -> Any:
    """The same for names that differ only in case, or in how a system stores their letters."""
    key = _key(name.replace(",", ".") if isinstance(name, str) else name)
    return unicodedata.normalize("NFKC", key).casefold() if isinstance(key, str) else key


class Given(NamedTuple):
    """The form in which a user passed cues."""

    single: bool
    order: list[int] | None  # where each of the memory's entries was
    times: dict[int, Floats]  # the columns that were set aside

    def restored(self, rows: Floats, is_message: bool = True) -> Floats:
        """Rows in the memory's order, put back in the user's. Only a message has the times."""
        rows = rows if self.order is None else rows[:, np.argsort(self.order)]
        for place, column in self.times.items():
            rows = np.insert(rows, place, column if is_message else 0.0, axis=1)
        return rows


def as_cues(
    cues: Any, size: int, labels: Sequence[Any] | None, keep_infinity: bool = False
) -> tuple[Floats, Given]:
    """(cues, size) rows in the memory's order."""
    cues, times = without_times(cues)
    values = real_array("cues", cues, dims=(1, 2), missing=True)
    if values.shape[-1] != size:
        fix = "transpose them" if values.shape[0] == size else "check that this is the right memory"
        raise InputError(f"cues must be rows of {size} entries, got shape {values.shape}; {fix}")
    order = column_order(names_of(cues), labels)
    rows = (values if keep_infinity else without_infinity(values)).reshape(-1, size)
    return rows if order is None else rows.take(order, axis=1), Given(
        values.ndim == 1, order, times
    )
