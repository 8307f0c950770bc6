"""Soft constraints with few edges each."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..inputs import Bools, Floats, Ints, own_generator, require_room
from .graph import Graph
from .sparse import Sparse
from .storage import unpack_operator
from .whitening import Whitening

_POWER_STEPS = 6


class SparseWhitening(Whitening):
    """A square, invertible scipy sparse `B`. Row j says how entry j follows from a few others."""

    def __init__(self, B: Any) -> None:
        self._operator = Sparse(B)
        self._columns = self._operator.to_scipy()
        self._precision = (self._columns.T @ self._columns).tocsr()
        self.n = B.shape[1]
        self.work = self._columns.nnz + self.n**2 // 4  # the verdict inverts a block of B'B
        self.norms = np.sqrt(self._precision.diagonal())
        self.joined = np.diff(self._precision.indptr) > 1

    @classmethod
    def unpack(cls, arrays: Mapping[str, Any]) -> SparseWhitening:
        n = len(arrays["start"]) - 1
        return cls(unpack_operator(n, n, arrays).to_scipy())

    def pack(self) -> dict[str, Any]:
        return self._operator.pack()

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseWhitening, (self._columns,)  # scipy cannot pickle its factors

    def graph(self) -> Graph:
        return Graph(self._columns)

    def precision(self, rows: Floats) -> Floats:
        return self._operator.adjoint(self._operator.forward(rows))

    @cached_property
    def _factors(self) -> Any:
        from scipy.sparse.csgraph import connected_components
        from scipy.sparse.linalg import splu

        # Each node is a strong component of its own, so their numbers put B in triangular order.
        order = np.argsort(connected_components(self._columns, connection="strong")[1])
        triangle = self._columns[order][:, order].tocsc()
        return order, splu(triangle, "NATURAL", diag_pivot_thresh=0)

    def _solve(self, rows: Floats, trans: str = "N") -> Floats:
        order, factors = self._factors
        solved = np.empty(rows.shape)
        solved[:, order] = factors.solve(rows[:, order].T, trans).T
        return solved

    def colour(self, rows: Floats) -> Floats:
        return self._solve(rows)

    def axes(self, count: int) -> Floats:
        """By subspace iteration."""
        axes = own_generator().standard_normal((min(2 * count + 10, self.n), self.n))
        for _ in range(_POWER_STEPS):
            axes = np.linalg.qr(self._solve(self._solve(axes, "T")).T)[0].T
        mixtures = np.linalg.svd(self._solve(axes, "T"), full_matrices=False)[0]
        return np.asarray(mixtures[:, :count].T @ axes)

    def overlaps(self, some: Ints, others: Ints) -> Floats:
        return np.asarray(self._precision[some][:, others].toarray())

    def given_the_rest(self, nodes: Ints) -> tuple[Floats, Callable[[Floats], Floats]]:
        from scipy.linalg import lapack

        count = len(nodes)
        require_room(f"the uncertainty of {count:,} entries", 24 * count**2, "leave fewer missing")
        block = self.overlaps(nodes, nodes)
        block.flat[:: count + 1] *= 1 + 1e-13  # exact constraints leave it nearly singular
        root = lapack.dtrtri(np.linalg.cholesky(block), lower=True)[0]
        return np.einsum("ij,ij->j", root, root), lambda columns: root.T @ (root @ columns)

    def stand_ins(self, nodes: Ints, variances: Floats) -> Bools:
        return np.bincount(self._precision[nodes].indices, minlength=self.n) > 0

    def padded(self, own: Bools) -> Whitening:
        from scipy.sparse import block_diag, eye_array

        B = block_diag([self._columns, eye_array(int(np.sum(~own)))], format="csr")
        order = np.argsort(np.argsort(~own, kind="stable"))
        return SparseWhitening(B[order][:, order])
