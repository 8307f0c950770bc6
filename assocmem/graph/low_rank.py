"""Weights that are the identity less a term of low rank, stored in O(n x rank)."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..inputs import Floats, Ints, frozen, real_array, whole
from .operator import Operator


def is_low(rank: int, n: int) -> bool:
    """Whether messages of this rank are better kept through their own axes than a table."""
    return n > 256 and 4 * rank <= n


class LowRank(Operator):
    """The first m rows of I - F'F, for a `factor` F of shape (rank, n)."""

    def __init__(self, factor: Floats, m: int) -> None:
        self.factor = frozen(real_array("the factor of B", factor, dims=(2,)))
        n = factor.shape[1]
        self.shape = whole("m", m, 1, n), n

    @classmethod
    def complement_of(cls, axes: Floats) -> LowRank:
        """Orthonormal rows that span all that is orthogonal to the orthonormal rows of `axes`.

        I - F'F is then a block Householder reflection, which swaps the span of `axes` with that
        of the last coordinates (Schreiber and Parlett 1988).
        """
        rank, n = axes.shape
        left, cosines, right = np.linalg.svd(axes[:, n - rank :])
        shrink = 1 / np.sqrt(1 + cosines[:, None])
        factor = (shrink * left.T) @ axes
        factor[:, n - rank :] += shrink * right
        return cls(factor, n - rank)

    def forward(self, values: Floats) -> Floats:
        m = self.shape[0]
        product: Floats = (values @ self.factor.T) @ self.factor[:, :m]
        return np.subtract(values[:, :m], product, out=product)

    def adjoint(self, values: Floats) -> Floats:
        m = self.shape[0]
        product: Floats = -(values @ self.factor[:, :m].T) @ self.factor
        product[:, :m] += values
        return product

    def columns(self, nodes: Ints) -> Floats:
        return self._lines_of(nodes, self.shape[0]).T

    def rows(self, nodes: Ints) -> Floats:
        return self._lines_of(nodes, self.shape[1])

    def _lines_of(self, nodes: Ints, width: int) -> Floats:
        block: Floats = -self.factor[:, nodes].T @ self.factor[:, :width]
        on_diagonal = np.flatnonzero(nodes < width)
        block[on_diagonal, nodes[on_diagonal]] += 1
        return block

    @cached_property
    def _null_space(self) -> Floats | None:
        (m, n), rank = self.shape, len(self.factor)
        # Only a reflection has its null space in its other rows.
        if n - m != rank or not self.is_orthonormal:
            return None
        return frozen(np.ascontiguousarray(self._lines_of(np.arange(m, n), n).T))

    def null_space(self) -> Floats | None:
        return self._null_space

    def overlaps(self, nodes: Ints) -> Floats:
        if self._null_space is None:
            return super().overlaps(nodes)
        return self.normal(nodes)(np.eye(len(nodes)))

    def normal(self, nodes: Ints) -> Callable[[Floats], Floats]:
        if self._null_space is None:
            return super().normal(nodes)
        axes = self._null_space[nodes]
        return lambda values: values - values @ axes @ axes.T

    def squared_norms(self) -> tuple[Floats, Floats]:
        factor, m = self.factor, self.shape[0]
        diagonal = 1 - 2 * np.einsum("rj,rj->j", factor[:, :m], factor[:, :m])

        def squares(across: Floats, along: Floats) -> Floats:
            sums: Floats = np.einsum("rj,rj->j", across @ across.T @ along, along)
            sums[:m] += diagonal
            return sums

        rows = np.ones(m) if self.is_orthonormal else squares(factor, factor[:, :m])
        columns = squares(factor[:, :m], factor)
        # Those sums cancel for a nearly empty column.
        weak = np.flatnonzero(columns < 1e-6)
        columns[weak] = np.sum(self.columns(weak) ** 2, axis=0)
        return rows.clip(0), columns

    def pack(self) -> dict[str, Any]:
        return {"factor": self.factor}
