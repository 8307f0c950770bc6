"""The constraints found so far, for compiled code that steers a set away from them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...inputs import Ints
from ...jit import routine

Shorts = NDArray[np.int16]


class Known(NamedTuple):
    """Their edges, by constraint and by entry."""

    row_start: Ints
    row_entries: Ints
    column_start: Ints
    column_rows: Ints

    @classmethod
    def of(cls, B: Any) -> Known:
        by_row, by_column = B.tocsr(), B.tocsc()
        parts = by_row.indptr, by_row.indices, by_column.indptr, by_column.indices
        return cls(*(part.astype(np.int64) for part in parts))

    def counters(self) -> Shorts:
        """Room for the number of entries that a set shares with each."""
        return np.zeros(len(self.row_start) - 1, np.int16)


@routine
def bar(new: int, known: Known, overlap: int, shared: Shorts, allowed: NDArray[Any]) -> None:
    """Close the entries that would lead to a known constraint."""
    allowed[new] = 0
    for edge in range(known.column_start[new], known.column_start[new + 1]):
        row = known.column_rows[edge]
        shared[row] += 1
        start, end = known.row_start[row], known.row_start[row + 1]
        if shared[row] == min(overlap, end - start - 1):
            for other in range(start, end):
                allowed[known.row_entries[other]] = 0
