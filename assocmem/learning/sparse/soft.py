"""Sparse soft constraints: in some order, each entry is regressed on a few earlier ones.

Divided by its spread, each residual is noise of unit size that is independent of the earlier ones.
That is Vecchia's approximation to a Gaussian.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...engine.native.vectors import dot, subtract_multiple
from ...graph.sparse_whitening import SparseWhitening
from ...inputs import Bools, Floats, Ints
from ...jit import entry
from ..cleaning import Cleaned
from ..covariance import Covariance, components
from .basis import as_matrix

_MESSAGE_DEGREE = 3  # times the fan-in: the most edges of a message node
_FOLDS = 4
# A regression chooses among the entries that are most like its own, and some others.
_NEAR, _RANDOM = 128, 128
_BLOCK = 256


def sparse_covariance(
    cleaned: Cleaned, fan_in: int, rng: np.random.Generator
) -> tuple[Covariance, Floats, Callable[[Bools], Covariance]]:
    """The model, the z-scores of the examples held out, and a refit to some examples."""
    dense, count = cleaned.covariance, len(cleaned.rows)
    rows = (cleaned.rows - dense.mean) / dense.scale
    order = rng.permutation(rows.shape[1])  # early entries then lie far apart, and span long gaps

    def fit(some: Bools) -> SparseWhitening:
        return _regress_in_order(rows[some], cleaned.weights[some], order, fan_in, rng)

    scores, energy, folds = np.empty(rows.shape), np.empty(count), rng.permutation(count) % _FOLDS
    for fold in np.unique(folds):
        whitening, own = fit(folds != fold), folds == fold
        force = whitening.precision(rows[own])
        scores[own], energy[own] = force / whitening.norms, np.mean(force * rows[own], axis=1)

    def refit(some: Bools) -> Covariance:
        return replace(dense, whitening=fit(some), energy=energy[some])

    return refit(np.full(count, True)), scores, refit


def _regress_in_order(
    rows: Floats, weights: Floats, order: Ints, fan_in: int, rng: np.random.Generator
) -> SparseWhitening:
    """The covariance is that of the rows plus the identity, which is the dense model's ridge."""
    n, most = len(order), min(fan_in, len(order))
    root = rows * np.sqrt(weights / weights.sum())[:, None]
    if len(root) > n:
        variances, axes = components(root)
        root = np.sqrt(variances)[:, None] * axes
    root = np.ascontiguousarray(root.T[order])
    variances = np.vecdot(root, root) + 1
    units = (root / np.sqrt(variances)[:, None]).astype(np.float32)
    free = np.full(n, _MESSAGE_DEGREE * fan_in - 1)
    chosen, scratch = np.zeros(most, np.int64), np.empty((most + 2, _NEAR + _RANDOM))
    least_gain = 2 / len(rows)  # Akaike's criterion
    entries, edges = [order[:0]] * n, [variances[:0]] * n
    for start in range(0, n, _BLOCK):
        likeness = np.abs(units[start : start + _BLOCK] @ units[: start + _BLOCK].T)
        for place in range(start, min(start + _BLOCK, n)):
            others = np.flatnonzero(free[:place])
            if len(others) > _NEAR + _RANDOM:
                others = others[np.argpartition(-likeness[place - start, others], _NEAR)]
                others = np.append(others[:_NEAR], rng.choice(others[_NEAR:], _RANDOM, False))
            found = entry(_choose)(root, variances, place, others, least_gain, chosen, scratch)
            parents = others[chosen[:found]]
            free[parents] -= 1
            members = np.append(parents, place)
            factor = np.linalg.cholesky(root[members] @ root[members].T + np.eye(len(members)))
            entries[order[place]] = order[members]
            edges[order[place]] = np.linalg.inv(factor)[-1]
    return SparseWhitening(as_matrix(entries, edges, n))


def _choose(
    root: Floats,
    variances: Floats,
    target: int,
    others: Ints,
    least_gain: float,
    chosen: Ints,
    scratch: Floats,
) -> int:
    """Orthogonal least squares. Fills `chosen` with places in `others`, and counts them."""
    count, length, left = len(others), root.shape[1], variances[target]
    covariance, variance = scratch[-1, :count], scratch[-2, :count]
    for at in range(count):
        covariance[at] = dot(root[others[at]], root[target], length)
        variance[at] = variances[others[at]]
    for step in range(len(chosen) - 1):
        best, gain = -1, least_gain * left
        for at in range(count):
            if covariance[at] ** 2 > gain * variance[at]:
                best, gain = at, covariance[at] ** 2 / variance[at]
        if best < 0:
            return step
        chosen[step], left, column = best, left - gain, scratch[step, :count]
        for at in range(count):
            column[at] = dot(root[others[at]], root[others[best]], length)
        for before in range(step):
            subtract_multiple(column, scratch[before], scratch[before, best])
        size = np.sqrt(variance[best])
        along = covariance[best] / size
        for at in range(count):
            column[at] /= size
            covariance[at] -= along * column[at]
            variance[at] -= column[at] ** 2
        variance[best] = np.inf
    return len(chosen) - 1
