"""Weights stored as a list of edges."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..inputs import Floats, Ints, frozen, real_array, require_room
from .operator import Operator


class Edges(NamedTuple):
    """Flat edge arrays. Message node j has the edges from `start[j]` up to `start[j + 1]`."""

    start: NDArray[np.uint32]
    constraint: NDArray[np.uint32]
    weight: Floats

    def messages(self) -> Ints:
        """The message node of each edge."""
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))

    @classmethod
    def of(cls, columns: Any) -> Edges:
        """From a scipy CSC array, whose memory they share."""
        start, constraint = (
            index.astype(np.int32, copy=False).view(np.uint32)
            for index in (columns.indptr, columns.indices)
        )
        return cls(frozen(start), frozen(constraint), frozen(columns.data))


class Sparse(Operator):
    """`B` is a scipy sparse matrix or an array."""

    is_sparse = True

    def __init__(self, B: Any) -> None:
        self._columns = _checked_columns(B)
        self.shape = int(B.shape[0]), int(B.shape[1])

    def forward(self, values: Floats) -> Floats:
        return np.ascontiguousarray((self._columns @ values.T).T)

    def adjoint(self, values: Floats) -> Floats:
        return np.ascontiguousarray(values @ self._columns)

    def columns(self, nodes: Ints) -> Floats:
        return np.asarray(self._columns[:, nodes].toarray())

    def rows(self, nodes: Ints) -> Floats:
        return np.asarray(self._columns[nodes].toarray())

    def block(self, constraints: Ints, messages: Ints) -> Floats:
        return np.asarray(self._columns[:, messages][constraints].toarray())

    def to_scipy(self) -> Any:
        return self._columns

    def overlaps(self, nodes: Ints) -> Floats:
        columns = self._columns[:, nodes]
        return np.asarray((columns.T @ columns).toarray())

    def normal(self, nodes: Ints) -> Callable[[Floats], Floats]:
        columns = self._columns[:, nodes]
        gram = columns.T @ columns
        return lambda values: np.array([gram @ row for row in values])

    def degrees(self) -> tuple[Ints, Ints]:
        B = self._columns
        return np.bincount(B.indices, minlength=self.shape[0]), np.diff(B.indptr).astype(np.int64)

    def pattern(self) -> Operator:
        return Sparse(self._columns != 0)

    def squared_norms(self) -> tuple[Floats, Floats]:
        squares = self._columns.power(2)
        return squares.sum(axis=1), squares.sum(axis=0)

    def scaled(self, rows: Floats, columns: Floats) -> Operator:
        B = self._columns.copy()
        B.data *= rows[B.indices] * np.repeat(columns, np.diff(B.indptr))
        return Sparse(B)

    def sample(self) -> Floats:
        return np.asarray(self._columns.data)

    def pack(self) -> dict[str, Any]:
        return Edges.of(self._columns)._asdict()

    def __reduce__(self) -> tuple[Any, ...]:
        return Sparse, (self._columns,)  # a plain copy would be writable


def _checked_columns(B: Any) -> Any:
    """A read-only CSC copy, without duplicates or zeros."""
    import scipy.sparse

    if B.ndim != 2 or 0 in B.shape:
        raise InputError(f"B must be 2-D and not empty, got shape {B.shape}; reshape it")
    m, n = map(int, B.shape)
    require_room(f"a graph of {m:,} + {n:,} nodes", 100 * (m + n), "use a smaller one")
    try:
        # scipy's conversions trust the indices, and so do the kernels.
        if hasattr(B, "check_format"):
            B = B.copy()
            B.check_format(full_check=True)
        columns = scipy.sparse.csc_array(B)
    except ValueError as error:
        raise InputError(f"B is not a valid sparse matrix: {error}") from None
    weights = real_array("B's weights", columns.data, dims=(1,)) if columns.nnz else np.zeros(0)
    columns = scipy.sparse.csc_array((weights, columns.indices, columns.indptr), shape=(m, n))
    columns.sum_duplicates()
    columns.eliminate_zeros()
    if max(columns.nnz, m, n) >= 2**31:
        raise InputError(f"a sparse B must have under 2^31 edges, got {columns.nnz:,}")
    columns.indices = frozen(columns.indices.astype(np.int32, copy=False))
    columns.indptr = frozen(columns.indptr.astype(np.int32, copy=False))
    columns.data = frozen(columns.data)
    return columns
