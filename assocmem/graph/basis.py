"""A memory's constraints in the form that suits default recall and the verdict."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..inputs import Bools, Floats
from ..precision import rounding, sample_of
from ..protocols.base import reciprocal
from .graph import Graph

# A sparse graph with at most this many possible edges also gets a dense, orthonormal basis.
_SMALL = 4e6
_EPS = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Frame:
    """`graph` has the user's constraints as orthonormal rows or, if large and sparse, unit rows.

    There, a residual has the units of a message's entries, however B was scaled or mixed.
    """

    graph: Graph
    sparse: Graph | None  # the user's edges with unit rows, if they are sparse
    leak: float  # how much of a valid message can reach r through rounding in B, relative to it

    @property
    def is_dense(self) -> bool:
        """Whether `graph` is a dense orthonormal basis."""
        return not self.graph.is_sparse

    @cached_property
    def protected(self) -> Bools:
        """The entries at which an error leaves any mark."""
        return self.graph.column_norms > 1e-9

    @cached_property
    def is_lattice(self) -> bool:
        """Whether B'B takes few values, as with Hadamard rows or weights of 0 and 1."""
        if self.sparse is not None:
            weights = self.sparse.weights.data
            sizes = np.abs(weights[:: 1 + len(weights) // 800])
        else:
            B = self.graph.weights
            sizes = np.abs(B[:, :4].T @ B[:, :200])
        return bool(len(np.unique(np.round(sizes / (sizes.mean() or 1), 3))) <= 0.3 * sizes.size)

    @cached_property
    def is_uneven(self) -> bool:
        """Whether some columns are much weaker than others, or neighbours are much alike."""
        B, norms = self.graph.weights, self.graph.column_norms
        alike = np.abs(np.einsum("ij,ij->j", B[:, 1:], B[:, :-1])) > 0.6 * norms[1:] * norms[:-1]
        return bool(norms.min() < 0.4 * norms.max() or alike.sum() > 0.3 * len(alike))

    @cached_property
    def is_generic(self) -> bool:
        """Whether the subspace looks drawn at random, so that any m columns are independent."""
        m, n = self.graph.shape
        if self.sparse or self.is_lattice or not 64 <= n <= 4000 or m == n:
            return False
        overlaps = self.graph.weights.T @ self.graph.weights
        usual = np.sqrt(m * (n - m) / n**3)
        weight = overlaps.diagonal().copy()
        np.fill_diagonal(overlaps, 0)
        # A random subspace has Gaussian overlaps, of which neighbours are unrelated.
        neighbours = np.abs(np.mean(overlaps[1:, 1:] * overlaps[:-1, :-1])) / usual**2
        return bool(
            np.abs(overlaps).max() < 6.5 * usual
            and np.abs(weight - m / n).max() < 8 * usual
            and np.mean(np.abs(overlaps) < 1e-3 * usual) < 2e-3 + 1 / n
            and neighbours < 0.1
        )


def frame_of(graph: Graph) -> Frame:
    weights = graph.weights.data if graph.is_sparse else graph.weights.ravel(order="F")
    sizes = np.abs(weights[sample_of(len(weights))])
    varied = len(np.unique(sizes)) > sizes.size / 2  # 1/32 is short, but it was not rounded
    coarse = rounding(sizes, fewest_digits=5) if varied else 0.0
    if not graph.is_sparse and graph.is_orthonormal:
        return Frame(graph, None, coarse)
    rows = np.flatnonzero(graph.row_norms)
    unit = (graph.weights * reciprocal(graph.row_norms)[:, None]).astype(float)
    sparse = None
    if graph.is_sparse:
        sparse = Graph(unit if len(rows) == graph.m else unit.tocsr()[rows])
        if graph.m * graph.n > _SMALL:
            return Frame(sparse, sparse, coarse)
        unit = unit.toarray()
    basis, condition = _orthonormal_rows(unit[rows], coarse)
    return Frame(
        Graph(basis).stored_dense(), sparse, min(max(coarse, _EPS) * condition, max(1e-3, coarse))
    )


def _orthonormal_rows(B: Floats, coarse: float) -> tuple[Floats, float]:
    """A basis of the rows of B, and the factor by which it magnifies their rounding."""
    negligible = max(_EPS * max(B.shape), 3 * coarse)
    if len(B) <= B.shape[1]:
        basis, triangle = np.linalg.qr(B.T)
        if np.abs(triangle.diagonal()).min() > 1e-3:
            magnified = np.linalg.norm(np.linalg.inv(triangle))
            if magnified * negligible < 1e-2:
                return basis.T, float(magnified / np.sqrt(len(B)))
    _, singular, basis = np.linalg.svd(B, full_matrices=False)
    kept = singular > negligible * singular[0]
    return basis[kept], float(np.sqrt(np.mean(singular[kept] ** -2.0)))
