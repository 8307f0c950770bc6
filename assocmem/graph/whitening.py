"""Soft constraints: a square B that turns messages into white noise."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..inputs import Bools, Floats, Ints, frozen
from .graph import Graph
from .low_rank import LowRank

# Up to this many entries, a table of B'B is quicker than its factor.
_TABLE = 2000


class Whitening(ABC):
    """What learning, recall and the verdict need of B. B'B is the precision matrix."""

    n: int
    work: int  # for one cue, relative to other whitenings
    norms: Floats  # of B's columns. 1 / norm is an entry's standard deviation, given all the others
    joined: Bools  # the entries that share a constraint with another

    @abstractmethod
    def graph(self) -> Graph:
        """The graph that recall runs on."""

    @abstractmethod
    def precision(self, rows: Floats) -> Floats:
        """B'B x for each row x."""

    @abstractmethod
    def colour(self, rows: Floats) -> Floats:
        """The inverse of B, for each row."""

    @abstractmethod
    def axes(self, count: int) -> Floats:
        """(count, n): the covariance's leading eigenvectors."""

    @abstractmethod
    def overlaps(self, some: Ints, others: Ints) -> Floats:
        """A block of B'B."""

    @abstractmethod
    def given_the_rest(self, nodes: Ints) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The covariance of these entries, given all others: its diagonal, and its product."""

    @abstractmethod
    def stand_ins(self, nodes: Ints, variances: Floats) -> Bools:
        """The entries whose change could explain what changing `nodes` does.

        `variances` are those of the corrections in question, given the entries that were kept.
        """

    @abstractmethod
    def padded(self, own: Bools) -> Whitening:
        """With independent entries of unit variance wherever `own` is False."""

    @abstractmethod
    def pack(self) -> dict[str, Any]:
        """The arrays of a saved file, by name."""


class DenseWhitening(Whitening):
    """B = I - F'F, for a `factor` F with orthogonal rows: the covariance's inverse square root."""

    def __init__(self, factor: Floats) -> None:
        self.factor = frozen(factor)
        self.rank, self.n = factor.shape
        self.work, self.joined = factor.size, np.any(factor != 0, axis=0)
        self.norms = np.sqrt(np.maximum(1 - np.vecdot(self._root, self._root), 1e-15))

    @classmethod
    def of(cls, axes: Floats, variances: Floats) -> DenseWhitening:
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

    def precision(self, rows: Floats) -> Floats:
        if 2 * self.rank >= self.n:
            return rows @ self._table
        product = (rows @ self._root) @ self._root.T
        return np.subtract(rows, product, out=product)

    def colour(self, rows: Floats) -> Floats:
        lengths = np.einsum("rj,rj->r", self.factor, self.factor)
        return np.asarray(rows + (rows @ self.factor.T / (1 - lengths)) @ self.factor)

    def overlaps(self, some: Ints, others: Ints) -> Floats:
        if self.n <= _TABLE:
            return self._table[some][:, others]
        block: Floats = (some[:, None] == others) - self._root[some] @ self._root[others].T
        return block

    def given_the_rest(self, nodes: Ints) -> tuple[Floats, Callable[[Floats], Floats]]:
        if len(nodes) <= self.rank:
            covariance = _inverse(self.overlaps(nodes, nodes))
            return covariance.diagonal(), lambda columns: covariance @ columns
        root = self._root[nodes]  # Woodbury's identity
        weighted = root @ _inverse(np.eye(self.rank) - root.T @ root)
        return 1 + np.vecdot(
            weighted, root
        ), lambda columns: columns + weighted @ (root.T @ columns)

    def axes(self, count: int) -> Floats:
        factor = self.factor[:count]
        return np.asarray(factor / np.linalg.norm(factor, axis=1, keepdims=True))

    def stand_ins(self, nodes: Ints, variances: Floats) -> Bools:
        # Two entries can stand in for each other only if one of them has a short column.
        return np.full(self.n, True) if np.any(variances > 1.3) else self.norms**2 < 0.8

    def padded(self, own: Bools) -> Whitening:
        factor = np.zeros((self.rank, len(own)))
        factor[:, own] = self.factor
        return DenseWhitening(factor)

    def pack(self) -> dict[str, Any]:
        return {"factor": self.factor}


def _inverse(block: Floats) -> Floats:
    """Overwrites the block. Its entries are at most 1, so rounding can cost it this much."""
    block.flat[:: len(block) + 1] += 1e-14
    return np.asarray(np.linalg.inv(block), float)
