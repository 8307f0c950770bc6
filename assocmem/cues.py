"""Taking cues from users."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError
from .inputs import Floats, real_array, without_infinity


def names_of(values: Any) -> list[Any] | None:
    """The column names of a DataFrame or the index of a Series, unless they just count."""
    index = getattr(values, "columns", getattr(values, "index", None))
    if index is None or callable(index):
        return None
    names = list(index)
    return None if names == list(range(len(names))) else names


def column_order(names: Sequence[Any] | None, labels: Sequence[Any] | None) -> list[int] | None:
    """Where each of the memory's entries is among the cue's columns; None for "in order"."""
    if names is None or labels is None or len(names) != len(labels):
        return None
    given, known = [_key(name) for name in names], [_key(label) for label in labels]
    if set(given) != set(known):
        given, known = ([str(key).casefold() for key in keys] for keys in (given, known))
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


class Given(NamedTuple):
    """The form in which a user passed cues."""

    single: bool
    order: list[int] | None  # where each of the memory's entries was

    def restored(self, rows: Floats) -> Floats:
        """Rows in the memory's order, put back in the user's."""
        return rows if self.order is None else rows[:, np.argsort(self.order)]


def as_cues(
    cues: Any, size: int, labels: Sequence[Any] | None, keep_infinity: bool = False
) -> tuple[Floats, Given]:
    """(cues, size) rows in the memory's order."""
    values = real_array("cues", cues, dims=(1, 2), missing=True)
    if values.shape[-1] != size:
        fix = "transpose them" if values.shape[0] == size else "check that this is the right memory"
        raise InputError(f"cues must be rows of {size} entries, got shape {values.shape}; {fix}")
    order = column_order(names_of(cues), labels)
    rows = (values if keep_infinity else without_infinity(values)).reshape(-1, size)
    return rows if order is None else rows.take(order, axis=1), Given(values.ndim == 1, order)
