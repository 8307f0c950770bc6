"""The nearest valid message."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import Floats, rms
from .basis import basis_of
from .graph import Graph


def project(graph: Graph, rows: Floats) -> Floats:
    """Each row's projection on the x with B x = 0."""
    basis = basis_of(graph).graph
    B = basis.operator
    if basis.is_orthonormal:
        for _ in range(2):  # the second pass removes what rounding left
            rows = rows - B.adjoint(B.forward(rows))
        return rows * (basis.m < basis.n)
    from scipy.sparse.linalg import lsmr

    linear, found = B.to_linear_operator(), rows.copy()
    for row in found:
        for _ in range(2):
            row -= lsmr(linear, linear @ row, atol=1e-9, btol=1e-9, maxiter=3000)[0]
        if not _is_valid(basis, row[None]):
            return _by_factoring(basis, rows)
    return found


def _is_valid(graph: Graph, rows: Floats) -> bool:
    return bool(np.all(rms(graph.operator.forward(rows)) <= 1e-14 * rms(rows)))


def _by_factoring(graph: Graph, rows: Floats) -> Floats:
    """For a badly conditioned graph. Those are long and thin, so their factors stay sparse."""
    from scipy.sparse import block_array, eye_array
    from scipy.sparse.linalg import splu

    B, (m, n), ridge = graph.operator.to_scipy(), graph.shape, 1e-14
    system: Any = [[ridge * eye_array(n), B.T], [B, -ridge * eye_array(m)]]
    factors, found = splu(block_array(system, format="csc")), rows.copy()
    for _ in range(8):
        found -= factors.solve(np.vstack([np.zeros((n, len(rows))), B @ found.T]))[:n].T
        found[rms(found) < 1e-12 * rms(rows)] = 0  # the only message is zero
        if _is_valid(graph, found):
            return found
    raise InputError(f"{graph} is too badly conditioned to find its messages; bring your own")
