"""The one interface between the storage of a graph's weights and everything else."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..inputs import Floats, Ints, own_generator, require_room

# Work on a whole matrix goes by slices of about this many weights.
_SLICE = 4_000_000
# Past this many weights, norms that have no formula are estimated.
_EXACT_NORMS, _NORM_PROBES = 3e7, 32


class Operator(ABC):
    """An m x n matrix B. Vectors are rows, so that each method takes a batch.

    An implementation needs `forward` and `adjoint`, and overrides whatever else it can do faster.
    Pairs of values are for (constraint, message) nodes.
    """

    shape: tuple[int, int]
    # Whether each node has few edges. It decides which protocols suit the graph.
    is_sparse: ClassVar[bool] = False

    @abstractmethod
    def forward(self, values: Floats) -> Floats:
        """B x for each row x: (count, n) to (count, m)."""

    @abstractmethod
    def adjoint(self, values: Floats) -> Floats:
        """B' z for each row z: (count, m) to (count, n)."""

    def write(self, values: Floats, out: Floats, adjoint: bool) -> None:
        """Put one of those two products in `out`."""
        out[:] = self.adjoint(values) if adjoint else self.forward(values)

    def columns(self, nodes: Ints) -> Floats:
        """(m, len(nodes)): the weights at these message nodes."""
        return self._lines(self.forward, nodes, *self.shape).T

    def rows(self, nodes: Ints) -> Floats:
        """(len(nodes), n): the weights at these constraint nodes."""
        return self._lines(self.adjoint, nodes, *self.shape[::-1])

    def block(self, constraints: Ints, messages: Ints) -> Floats:
        """The weights between these nodes."""
        slices = np.array_split(messages, -(-len(messages) * self.shape[0] // _SLICE))
        return np.hstack([self.columns(nodes)[constraints] for nodes in slices])

    @staticmethod
    def _lines(product: Callable[[Floats], Floats], nodes: Ints, length: int, count: int) -> Floats:
        lines, step = np.empty((len(nodes), length)), max(1, _SLICE // max(length, count))
        for start in range(0, len(nodes), step):
            chosen = nodes[start : start + step]
            lines[start : start + step] = product(1.0 * (chosen[:, None] == np.arange(count)))
        return lines

    def matrix(self) -> Floats:
        """B as an array, which may be shared: never write to it."""
        m, n = self.shape
        way_out = "use graph.to_scipy()" if self.is_sparse else "use a smaller graph for this"
        require_room(f"a table of all {m:,} x {n:,} weights", 8 * m * n, way_out)
        return self.rows(np.arange(m))

    def to_scipy(self) -> Any:
        """B as a scipy CSC array, which may be shared: never write to it."""
        import scipy.sparse

        m, n = self.shape
        require_room(f"a list of all {m * n:,} edges", 40 * m * n, "use a smaller graph for this")
        return scipy.sparse.csc_array(self.matrix())

    def to_linear_operator(self) -> Any:
        """B as a scipy LinearOperator."""
        from scipy.sparse.linalg import LinearOperator

        return LinearOperator(
            self.shape,
            lambda x: self.forward(x.reshape(1, -1))[0],
            lambda z: self.adjoint(z.reshape(1, -1))[0],
            dtype=float,
        )

    def overlaps(self, nodes: Ints) -> Floats:
        """C'C, the Gram matrix of the columns C of these message nodes."""
        columns = self.columns(nodes)
        return columns.T @ columns

    def normal(self, nodes: Ints) -> Callable[[Floats], Floats]:
        """The product with C'C, for more nodes than `overlaps` could hold; it may keep float32."""

        def product(values: Floats) -> Floats:
            spread = np.zeros((len(values), self.shape[1]))
            spread[:, nodes] = values
            return self.adjoint(self.forward(spread))[:, nodes]

        return product

    def null_space(self) -> Floats | None:
        """(n, rank): an orthonormal basis of the x with B x = 0, if B is stored through one."""
        return None

    def overlap_energy(self, nodes: Ints) -> Floats | None:
        """For each column b outside C, at least |C'b|^2, if B's structure gives that cheaply."""
        return None

    def degrees(self) -> tuple[Ints, Ints]:
        """How many edges each node has. Without a stored table, every pair counts as joined."""
        m, n = self.shape
        return np.full(m, n), np.full(n, m)

    def pattern(self) -> Operator:
        """B with every weight set to one."""
        return _Ones(self.shape)

    def squared_norms(self) -> tuple[Floats, Floats]:
        """Of the rows and of the columns."""
        m, n = self.shape
        if m * n <= _EXACT_NORMS:
            B = self.matrix()
            return np.einsum("ij,ij->i", B, B), np.einsum("ij,ij->j", B, B)
        rows = np.ones(m) if self.is_orthonormal else _estimated_norms(self.forward, n)
        return rows, _estimated_norms(self.adjoint, m)

    @cached_property
    def is_orthonormal(self) -> bool:
        """Whether B B' = I, tested on one fixed random vector."""
        probe = own_generator().standard_normal((1, self.shape[0]))
        return bool(np.abs(self.forward(self.adjoint(probe)) - probe).max() < 1e-11)

    def scaled(self, rows: Floats, columns: Floats) -> Operator:
        """diag(rows) B diag(columns)"""
        return _Scaled(self, rows, columns)

    def sample(self) -> Floats:
        """Weights as the user gave them, which show how finely they were rounded. May be empty."""
        return np.zeros(0)

    def pack(self) -> dict[str, Any]:
        """The arrays of a saved file, by name."""
        return {"matrix": self.matrix()}


def _estimated_norms(product: Callable[[Floats], Floats], length: int) -> Floats:
    """From random signs. The spread that sampling alone explains is taken out again."""
    rng = own_generator()
    draws = (product(rng.choice([-1.0, 1.0], (1, length)))[0] ** 2 for _ in range(_NORM_PROBES))
    found: Floats = sum(draws, np.zeros(1)) / _NORM_PROBES
    usual = found.mean()
    explained = (found > usual / 20) & (found < 5 * usual)
    is_even = found[explained].var() < 1.3 * usual**2 * 2 / _NORM_PROBES if explained.any() else 0
    return np.where(explained & bool(is_even), usual, found)


class _Ones(Operator):
    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape = shape

    def forward(self, values: Floats) -> Floats:
        return np.repeat(values.sum(axis=1, keepdims=True), self.shape[0], axis=1)

    def adjoint(self, values: Floats) -> Floats:
        return np.repeat(values.sum(axis=1, keepdims=True), self.shape[1], axis=1)


class _Scaled(Operator):
    def __init__(self, inner: Operator, rows: Floats, columns: Floats) -> None:
        self.shape, self._inner, self._rows, self._columns = inner.shape, inner, rows, columns

    def forward(self, values: Floats) -> Floats:
        return self._inner.forward(values * self._columns) * self._rows

    def adjoint(self, values: Floats) -> Floats:
        return self._inner.adjoint(values * self._rows) * self._columns
