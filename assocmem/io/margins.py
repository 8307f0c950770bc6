"""Is a first row of numbers a header? Is a first column of numbers a list of row names?"""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from ..cues import name_key
from ..errors import InputError
from ..inputs import Floats
from .table import Expect

_INDEX = re.compile(r"#|unnamed: 0|index|idx|no\.?|name|(\w+[ _])?id|row|sample|label", re.I)
_DATE = re.compile(r"date([ _]?time)?|time[ _]?stamp", re.I)


def is_index(name: str, column: Floats, is_first: bool = True) -> bool:
    """Whether its heading says that a column of numbers only identifies the rows."""
    whole = all(value.is_integer() for value in column.tolist())
    is_id = whole and (is_first or len(set(column)) == len(column) > 4)
    return bool(_DATE.fullmatch(name) or (is_id and (not name or _INDEX.fullmatch(name))))


def _compared(lines: Floats) -> tuple[bool, bool, bool, Any]:
    """Whether the first line is in order, alone in that, and far larger; each line's unevenness."""
    lines = np.nan_to_num(lines[:200, :1000], posinf=0, neginf=0).clip(-1e100, 1e100)
    sizes = np.abs(lines)
    steps, typical = np.diff(lines, axis=1), np.median(sizes, axis=1)
    ordered = np.all(steps > 0, axis=1) | np.all(steps < 0, axis=1)
    large = typical[0] > max(20 * np.quantile(sizes[1:], 0.75), 5 * typical[1:].max())
    uneven = steps.std(axis=1) / (np.abs(steps.mean(axis=1)) + 1e-150)
    return ordered[0], ordered[0] and ordered[1:].mean() < 0.2, large, uneven.clip(1e-6)


def is_header(line: int, values: Floats, corner: bool, is_second: bool, expect: Expect) -> bool:
    """For the first row of `values`. A `corner` has no number, where the rows below have one."""
    if (expect.header is not None and not is_second) or len(values) == 1:
        return bool(expect.header) and not is_second
    has_gaps, values = np.isnan(values[0]).any(), values[:, ~np.isnan(values[0])]
    row, count = values[0], values.shape[1]
    if count < 2 or np.isinf(row).any():
        return corner and not is_second and row.tolist() == [0]  # as pandas heads a Series
    ordered, alone, large, uneven = _compared(values)
    if is_second:
        sure, unclear = alone and large and count > 3, alone and (corner or count > 7)
    else:
        counts = count > 2 and row[0] in (0, 1, 2) and np.all(np.diff(row) == 1)
        sure = len(set(row)) == count and set(row) <= set(map(name_key, expect.labels or ()))
        sure |= (counts and (alone or corner)) or (ordered and count > 3 and large)
        sure |= corner and alone and count > 7
        unclear = (ordered and count > 3 and uneven[0] < 1e-3) or (alone and count > 7)
    unclear |= large and expect.size is None and len(values) > 8
    if has_gaps if sure else unclear:
        flags = f"--first-line {line + 1} or {line}" if is_second else "--header or --no-header"
        raise InputError(
            f"line {line} ({row[0]:g}, {row[1]:g}, ...) could be a header of numbers or data; "
            f"say which with {flags}"
        )
    return bool(sure)


def has_row_names(name: str | None, values: Floats, expect: Expect) -> bool:
    """For the first column of `values`, whose heading is `name`."""
    column, count, width, size = values[:, 0], len(values), len(values[0]), expect.size
    if width == size or (name and is_index(name, column)):
        return width != size
    whole, steps = is_index("", column), np.diff(column.clip(-1e100, 1e100))
    ordered, alone, large, uneven = _compared(values.T) if count > 3 else (False, False, False, [])
    axis = ordered and (large or uneven[0] < min(0.5, np.median(uneven[1:]) / 3))
    if size and (width == size + 1 or width == 2):  # a column too many, or one cue beside labels
        is_headed = name is not None and (width > size or ordered or not name)
        return is_headed or axis or (whole and len(set(column)) == count)
    if count > 4 and column[0] in (0, 1) and np.all(steps == 1):
        return True
    if expect.transpose:
        return bool(axis or alone or name == "")
    is_pandas = name == "" and whole and (column[0] in (0, 1) or steps.min(initial=1) == 1)
    if axis and count > 7 and not (size or is_pandas or expect.transpose is False):
        raise InputError(
            f"its first column ({column[0]:g}, {column[1]:g}, ...) looks like an axis; add "
            "--transpose if each other column is one example, --row-names if it only names the "
            "rows, or --no-row-names if it is data"
        )
    return name == ""
