"""Whole-number errors on a lattice graph can cancel in groups, which no test of rank reveals."""

from __future__ import annotations

import functools
import math

import numpy as np

from ..graph.basis import Frame
from ..inputs import Bools, Floats

# Past this many entries, a lattice's null vectors are too long to be met by chance.
_LARGEST_RISKY = 512
_CANDIDATES, _MOST_GROUPS = 128, 4000


@functools.cache
def l1_limit(n: int, m: int) -> float:
    """Donoho and Tanner's limit: how many random errors basis pursuit corrects in a large graph."""
    z = np.linspace(6, 1e-3, 2000)
    density = np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    tail = np.array([math.erfc(value / math.sqrt(2)) / 2 for value in z])
    constraints = 2 * density / (z + 2 * (density - z * tail))
    return m * float(np.interp(m / n, constraints, 1 - z * tail / density))


def may_be_coincidence(frame: Frame, error: Floats, support: Bools, wrong: Bools) -> bool:
    """Whether another error with no more non-zeros is at hand, or cannot be ruled out.

    `support` is `wrong` and the missing entries.
    """
    sizes = np.sort(np.abs(error[wrong]))
    if not frame.is_dense or not np.any(np.diff(sizes) < 1e-4 * sizes[1:]):
        return False  # without equal sizes, at most one entry cancels at a time
    m, n = frame.graph.shape
    missing = int(support.sum() - wrong.sum())
    if n <= _LARGEST_RISKY and len(sizes) > max(2, 0.85 * l1_limit(n - missing, m - missing)):
        return True
    B = frame.graph.weights
    basis, triangle = np.linalg.qr(B[:, support])
    inside = basis.T @ B
    nearness = np.where(support | ~frame.protected, -1, np.sum(inside**2, axis=0))
    outside = np.argsort(-nearness)[: min(_CANDIDATES, int(np.sum(nearness >= 0)))]
    probe = np.random.default_rng(0).standard_normal(m)
    marks = probe @ B[:, outside] - probe @ basis @ inside[:, outside]
    groups = _cancelling_groups(marks)
    # Each group, with these changes on the support, leaves r as it is.
    changes = np.linalg.solve(triangle, inside[:, outside] @ groups.T).T[:, wrong[support]]
    with np.errstate(divide="ignore", invalid="ignore"):
        amounts = np.sort(np.where(np.abs(changes) > 1e-6, error[wrong] / changes, np.nan), axis=1)
    for added in (2, 3, 4):
        rows = amounts[np.count_nonzero(groups, axis=1) == added]
        if len(sizes) >= added:
            low, high = rows[:, : len(sizes) - added + 1], rows[:, added - 1 :]
            if np.any(high - low < 1e-4 * np.abs(high)):
                return True
    return False


def _cancelling_groups(marks: Floats) -> Floats:
    """Rows of up to four +-1 that sum the marks to zero, found by matching sums of two."""
    count = len(marks)
    padded = np.append(marks, 0.0)
    first, second = (np.tile(index, 2) for index in np.triu_indices(count + 1, 1))
    signs = np.repeat([1.0, -1.0], len(first) // 2)
    sums = padded[first] + signs * padded[second]
    order = np.argsort(np.abs(sums))
    matches = np.flatnonzero(np.diff(np.abs(sums[order])) < 1e-11)[:_MOST_GROUPS]
    groups = np.zeros((len(matches), count + 1))
    for side, pairs in ((1, order[matches]), (-1, order[matches + 1])):
        flip = side * np.where(sums[pairs] < 0, -1, 1)
        groups[np.arange(len(matches)), first[pairs]] += flip
        groups[np.arange(len(matches)), second[pairs]] += flip * signs[pairs]
    return groups[:, :count]
