"""Could other entries explain the cue as well? These tests are the observer's, off the graph."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph.basis import Frame
from ..inputs import Bools, Floats

_DENSE_LIMIT = 4e6


def is_unique(frame: Frame, support: Bools) -> bool:
    """Whether the columns of `support` are independent, and no other column lies in their span."""
    if np.any(support & ~frame.protected):
        return False
    if not support.any():
        return True
    tolerance = max(1e-7, 30 * frame.leak)
    if frame.sparse is None:
        return _spans_no_other(frame.graph.weights, support, frame.protected, tolerance)
    B, joined = frame.sparse.weights, frame.sparse.adjacency
    untouched = joined[:, np.flatnonzero(support)].sum(axis=1) == 0
    enclosed = (untouched.astype(np.float32) @ joined == 0) & frame.protected
    core = _peel(joined, np.flatnonzero(enclosed))
    if not support[core].any():
        return True
    block = B[:, core]
    block = block.tocsr()[np.unique(block.indices)]
    if block.shape[0] * block.shape[1] <= _DENSE_LIMIT:
        return _spans_no_other(block.toarray(), support[core], frame.protected[core], tolerance)
    return _spans_no_other_sparse(block.tocsc(), support[core], tolerance)


def sparsest_equivalent(frame: Frame, error: Floats, missing: Bools) -> Floats:
    """Where the columns in use are dependent, a solver ends between equally good answers.

    This slides along each dependence to the end at which the most entries vanish.
    """
    from scipy.linalg import qr, solve_triangular

    used = np.flatnonzero((error != 0) & ~missing)
    if not frame.is_dense or missing.any() or not 1 < len(used) <= frame.graph.m:
        return error
    triangle, order = qr(frame.graph.weights[:, used], mode="r", pivoting=True)
    rank = int(np.sum(np.abs(triangle.diagonal()) > 1e-9))
    in_terms_of_others = solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:])
    error = error.copy()
    for extra, factors in zip(order[rank:], in_terms_of_others.T, strict=True):
        involved = np.abs(factors) > 1e-9
        entries, null = (
            used[np.append(order[:rank][involved], extra)],
            np.append(factors[involved], -1),
        )
        ends = error[entries] / null
        together = np.isclose(ends[:, None], ends, rtol=1e-6, atol=0)
        end = int(together.sum(axis=1).argmax())
        if together[end].sum() > max(1, np.sum(ends == 0)):
            error[entries] = np.where(together[end], 0, error[entries] - ends[end] * null)
    return error


def _peel(joined: Any, columns: Any) -> Any:
    """Drop columns that have a row to themselves, again and again: they are in no dependence."""
    while len(columns):
        block = joined[:, columns]
        alone = (block.sum(axis=1) == 1).astype(np.float32) @ block > 0
        if not alone.any():
            break
        columns = columns[~alone]
    return columns


def _spans_no_other(B: Floats, support: Bools, protected: Bools, tolerance: float) -> bool:
    if support.sum() > len(B):
        return False
    norms = np.sqrt(np.einsum("ij,ij->j", B, B))
    basis, triangle = np.linalg.qr(B[:, support] / norms[support])
    if np.abs(triangle.diagonal()).min() < tolerance:
        return False
    probes = np.random.default_rng(0).standard_normal((3, len(B)))
    outside = np.abs((probes - probes @ basis @ basis.T) @ B).max(axis=0)
    return bool(np.all((outside > tolerance * norms) | support | ~protected))


def _spans_no_other_sparse(B: Any, support: Bools, tolerance: float) -> bool:
    from scipy.sparse.linalg import lsmr

    B = B * (1 / np.sqrt(B.power(2).sum(axis=0)))
    inside = B.tocsc()[:, np.flatnonzero(support)]
    rng = np.random.default_rng(0)

    def solve(target: Floats) -> Any:
        return lsmr(inside, target, atol=1e-13, btol=1e-13, conlim=1e12, maxiter=3000)[0]

    known = rng.standard_normal(inside.shape[1])
    if np.abs(solve(inside @ known) - known).max() > 1e-4:
        return False
    probes = rng.standard_normal((2, B.shape[0]))
    outside = np.abs([(probe - inside @ solve(probe)) @ B for probe in probes]).max(axis=0)
    return bool(np.all((outside > tolerance) | support))
