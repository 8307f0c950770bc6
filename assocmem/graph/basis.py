"""Another basis of a graph's constraints, in which they are well conditioned."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..inputs import Floats, own_generator, reciprocal
from ..precision import SUM_ROUNDOFF, rounding_of
from .dense import Dense
from .graph import Graph
from .low_rank import LowRank, is_low
from .operator import Operator

# The most pairs of nodes for which an orthonormal table is made, if the graph has none.
_MOST_PAIRS_SPARSE, _MOST_PAIRS = 4e6, 3e7
_EPS = float(np.finfo(float).eps)
# Columns whose norms differ by over this factor are taken to be in different units.
_OTHER_UNITS = 20
# But a column this far below the median may be only the rounding of a B that was computed.
_ROUNDOFF = 1e-11
# The noise floor is 4 leaks. Past recall's aim of 1e-9, a generous one could hide real errors.
_HARMLESS_LEAK = 1e-9 / 4


@dataclass(frozen=True)
class Basis:
    """`graph` has the same constraints as orthonormal rows or, if it is too large, as unit rows.

    There, a residual has the units of a message's entries, however B was scaled or mixed.
    """

    graph: Graph
    sparse: Graph | None = None  # the given edges with unit rows, if they are sparse
    scale: Floats | None = None  # in both graphs, message nodes hold their entry over this
    rounding: float = 0.0  # of the given weights, relative to them
    condition: float = 1.0  # the factor by which the change of basis magnifies that

    @property
    def leak(self) -> float:
        """How much of a valid message can reach r through rounding in B, relative to it."""
        if self.condition <= 1:
            return self.rounding
        stored = min(max(self.rounding, _EPS) * self.condition, 1e-3)
        # Even weights with all their digits come from sums, as does the change of basis.
        computed = min(SUM_ROUNDOFF * self.condition, _HARMLESS_LEAK)
        return max(self.rounding, stored, computed)


def basis_of(graph: Graph, balance: bool = False) -> Basis:
    """With `balance`, columns of very different norms are first brought to like units."""
    sample = graph.operator.sample()
    coarse = rounding_of(sample, fewest_digits=5, varied_only=True)
    if not graph.is_sparse and graph.is_orthonormal:
        return Basis(graph, rounding=coarse)
    scale = _balancing_scale(graph) if balance else None
    unit = _with_unit_rows(graph, scale)
    sparse = unit if graph.is_sparse else None
    most = max(len(sample), _MOST_PAIRS_SPARSE if sparse else _MOST_PAIRS)
    if graph.m * graph.n > most:
        return Basis(unit, sparse, scale, coarse)
    rows, condition = _orthonormal_rows(unit.operator.matrix()[unit.row_norms > 0], coarse)
    return Basis(Graph(Dense(rows)), sparse, scale, coarse, condition)


def compact(basis: Basis) -> Basis:
    """Where a table's messages have a low rank, an implicit graph in its place."""
    B, (m, n) = basis.graph.operator, basis.graph.shape
    if not (isinstance(B, Dense) and m < n and is_low(n - m, n) and B.is_orthonormal):
        return basis
    return replace(basis, graph=Graph(LowRank.complement_of(null_axes(B))))


def null_axes(B: Operator) -> Floats:
    """Orthonormal rows that span the valid messages of an orthonormal B."""
    m, n = B.shape
    axes = own_generator().standard_normal((n - m, n))
    for _ in range(2):  # the second pass removes the rounding that the first magnified
        axes = np.linalg.qr((axes - B.adjoint(B.forward(axes))).T)[0].T
    return axes


def _with_unit_rows(graph: Graph, scale: Floats | None) -> Graph:
    if scale is not None:
        graph = Graph(graph.operator.scaled(np.ones(graph.m), scale))
    return Graph(graph.operator.scaled(reciprocal(graph.row_norms), np.ones(graph.n)))


def _balancing_scale(graph: Graph) -> Floats | None:
    """Sinkhorn's scaling: unit rows and equal columns, in turn. None if they are about equal."""
    scale = np.ones(graph.n)
    is_real = graph.column_norms > _ROUNDOFF * np.median(graph.column_norms)
    for step in range(12):
        norms = _with_unit_rows(graph, scale if step else None).column_norms
        filled = (norms > 0) & is_real
        if norms.max() < (2 if step else _OTHER_UNITS) * norms[filled].min():
            break
        scale[filled] *= norms.max() / norms[filled]
    return scale / np.median(scale) if step else None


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
