"""Soft constraints: B = (covariance)^(-1/2), for a covariance that is I plus a term of low rank."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..inputs import Floats, Ints, frozen
from .graph import Graph
from .low_rank import LowRank

# Up to this many entries, a table of B'B is quicker than its factor.
_TABLE = 2000


class Whitening:
    """B = I - F'F, for a `factor` F with orthogonal rows. B'B is the precision matrix."""

    def __init__(self, factor: Floats) -> None:
        self.factor = frozen(factor)
        self.rank, self.n = factor.shape

    @classmethod
    def of(cls, axes: Floats, variances: Floats) -> Whitening:
        """For the covariance I + axes' diag(variances) axes."""
        return cls(np.sqrt(1 - 1 / np.sqrt(1 + variances))[:, None] * axes)

    def graph(self) -> Graph:
        """In whichever form makes a round cheaper."""
        if 2 * self.rank < self.n:
            return Graph(LowRank(self.factor, self.n))
        return Graph(np.eye(self.n) - self.factor.T @ self.factor)

    @cached_property
    def _root(self) -> Floats:
        """(n, rank): R, where B'B = I - RR'."""
        lengths = np.einsum("rj,rj->r", self.factor, self.factor)
        return np.ascontiguousarray(self.factor.T * np.sqrt(2 - lengths))

    @cached_property
    def _table(self) -> Floats:
        return np.eye(self.n) - self._root @ self._root.T

    @cached_property
    def norms(self) -> Floats:
        """Of B's columns. 1 / norm is an entry's standard deviation, given all the others."""
        return np.asarray(np.sqrt(np.maximum(1 - np.vecdot(self._root, self._root), 1e-15)))

    def precision(self, rows: Floats) -> Floats:
        """B'B x for each row x."""
        if 2 * self.rank >= self.n:
            return rows @ self._table
        product = (rows @ self._root) @ self._root.T
        return np.subtract(rows, product, out=product)

    def colour(self, rows: Floats) -> Floats:
        """The inverse of B, for each row."""
        lengths = np.einsum("rj,rj->r", self.factor, self.factor)
        return np.asarray(rows + (rows @ self.factor.T / (1 - lengths)) @ self.factor)

    def overlaps(self, some: Ints, others: Ints) -> Floats:
        """A block of B'B."""
        if self.n <= _TABLE:
            return self._table[some][:, others]
        block: Floats = (some[:, None] == others) - self._root[some] @ self._root[others].T
        return block

    def given_the_rest(self, nodes: Ints) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The covariance of these entries, given all others: its diagonal, and its product."""
        if len(nodes) <= self.rank:
            covariance = _inverse(self.overlaps(nodes, nodes))
            return covariance.diagonal(), lambda columns: covariance @ columns
        root = self._root[nodes]  # Woodbury's identity
        weighted = root @ _inverse(np.eye(self.rank) - root.T @ root)
        return 1 + np.vecdot(
            weighted, root
        ), lambda columns: columns + weighted @ (root.T @ columns)


def _inverse(block: Floats) -> Floats:
    """Overwrites the block. Its entries are at most 1, so rounding can cost it this much."""
    block.flat[:: len(block) + 1] += 1e-14
    return np.asarray(np.linalg.inv(block), float)
