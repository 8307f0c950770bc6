"""Fitting examples that lie in a subspace exactly, or up to rounding."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import Floats, rms
from ..memory.constraints import ONLY_THE_EXAMPLES, Memory
from ..precision import rounding, sample_of
from ..verdict.tolerance import Noise

_BLOCK_ROWS = 8192
# A fall by this factor between two singular values is the edge of a subspace.
_GAP = 30
_EPS = float(np.finfo(float).eps)


def fit_exact(rows: Floats, rank: int | None) -> Memory | None:
    """The memory of the smallest subspace that holds the examples, if there is one."""
    count, n = rows.shape
    mean = rows.mean(axis=0)
    triangle = _triangle(rows, mean)
    spread = np.sqrt(np.einsum("ij,ij->j", triangle, triangle) / count)
    # An entry that dwarfs the rest would be left with a nearly empty column.
    uneven = spread.max() > 20 * np.median(spread) > 1e-12 * spread.max()
    scale = np.where(spread > 1e-12 * spread.max(), spread, np.median(spread)) if uneven else None
    unit = 1.0 if scale is None else scale
    _, singular, axes = np.linalg.svd(triangle / unit)
    singular = singular[: count - 1]  # removing the mean takes one dimension
    level = np.maximum(singular, _EPS * np.sqrt(count * n) * rms(np.hypot(mean, spread) / unit))
    for edge in np.flatnonzero(level[:-1] > _GAP * level[1:])[::-1] + 1:
        if rank is not None and not edge <= rank:
            continue
        B = axes[edge:]
        if rank is not None and rank > edge:  # which constraints to give up is a free choice
            mixing = np.random.default_rng(0).standard_normal((n - edge, n - rank))
            B = np.linalg.qr(mixing)[0].T @ B
        if np.median(np.einsum("ij,ij->j", B, B)) < 0.02 * len(B) / n:
            continue  # these constraints only say that some entries are constant
        some = (rows[:: -(-count // 500)] - mean) / unit
        # Leave-one-out residuals: what each example would leave, had it been held out.
        leverage = np.sum((some @ axes[:edge].T / singular[:edge]) ** 2, axis=1) + 1 / count
        held_out = rms(some @ B.T) / np.maximum(1 - leverage, 1e-3)
        typical = float(np.median(held_out))
        linear = rms(B @ (mean / unit)) <= 3 * typical + 10 * _EPS * rms(mean / unit)
        signal = float(np.median(rms(some + mean / unit if linear else some)))
        noise = Noise(typical, float(min(held_out.max(), 10 * typical)), signal)
        if noise.is_rounding and np.median(leverage) < 1 - 1e-6:
            offset, spectrum = None if linear else mean, singular / np.sqrt(count)
            return Memory(B, offset=offset, scale=scale, noise=noise, spectrum=spectrum)
    return None


def fit_span(rows: Floats) -> Memory:
    """The memory of the examples themselves and their combinations."""
    _, singular, axes = np.linalg.svd(rows)
    if singular[0] == 0:
        raise InputError("examples must not all be zero")
    rank = int(np.sum(singular > singular[0] * _EPS * max(rows.shape)))
    signal = float(np.median(rms(rows)))
    some = rows[:, sample_of(rows.shape[1])]
    coarse = signal * float(np.median([rounding(row, 6) for row in some]))
    return Memory(
        axes[rank:],
        noise=Noise(coarse, 3 * coarse, signal),
        spectrum=singular / np.sqrt(len(rows)),
        remark=ONLY_THE_EXAMPLES,
    )


def _triangle(rows: Floats, mean: Floats) -> Floats:
    """R of the centred examples, block by block. Unlike a covariance it keeps all the digits."""
    triangle: Any = np.zeros((0, rows.shape[1]))
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = np.vstack([triangle, rows[start : start + _BLOCK_ROWS] - mean])
        triangle = np.linalg.qr(block, mode="r") if len(block) > block.shape[1] else block
    return np.asarray(triangle)
