"""Fitting examples that lie in a subspace exactly, or up to rounding."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..inputs import Floats, rms
from ..memory.constraints import ONLY_THE_EXAMPLES, Memory
from ..noise import Noise
from ..precision import rounding_of
from .subspace import Centred, candidates, complement, decompose, random_rows

_EPS = float(np.finfo(float).eps)
# Entries whose spreads differ by over this factor are taken to be in different units.
OTHER_UNITS = 20


class _Fit(NamedTuple):
    axes: Floats
    noise: Noise
    offset: Floats | None
    scale: Floats | None
    spectrum: Floats

    @property
    def free_entries(self) -> int:
        return int(np.sum(np.einsum("rj,rj->j", self.axes, self.axes) > 0.99))

    @property
    def noise_share(self) -> float:
        return max(self.noise.typical / self.noise.signal, 10 * _EPS)


def fit_exact(
    rows: Floats, rank: int | None, rng: np.random.Generator, on_few_entries: bool = False
) -> Memory | None:
    """The memory of the smallest subspace that holds the examples, if there is one.

    Constraints that leave out most entries count only with `on_few_entries`.
    """
    mean = rows.mean(axis=0)
    spread = Centred(rows, mean, np.ones(len(mean))).spread()
    varies = spread > 8 * _EPS * np.abs(mean)
    if not varies.any():
        return None
    usual, size = float(np.median(spread[varies])), np.hypot(mean, spread)
    own = np.where(varies, spread, np.where(size > 0, size, usual))
    # An entry that dwarfs the rest would be left with a nearly empty column.
    has_large = spread.max() > OTHER_UNITS * usual
    fit = _fit(
        rows, mean, size, np.maximum(own, usual) if has_large else None, rank, on_few_entries
    )
    if spread[varies].min() < usual / OTHER_UNITS:
        # An error in a small entry would go unseen. But it may be small because it is only noise.
        even = _fit(rows, mean, size, own, rank, on_few_entries)
        if even and fit:
            is_sound = even.noise_share < 10 * fit.noise_share
            fit = even if is_sound and even.free_entries <= fit.free_entries else fit
        fit = fit or even
    if fit is None:
        return None
    axes = fit.axes
    if rank is not None and rank > len(axes):  # which constraints to give up is a free choice
        axes = np.vstack([axes, random_rows(rank - len(axes), axes, rng)])
    graph = complement(axes, rng)
    return Memory(graph, offset=fit.offset, scale=fit.scale, noise=fit.noise, spectrum=fit.spectrum)


def _fit(
    rows: Floats,
    mean: Floats,
    size: Floats,
    scale: Floats | None,
    rank: int | None,
    on_few_entries: bool,
) -> _Fit | None:
    count, n = rows.shape
    examples = Centred(rows, mean, np.ones(n) if scale is None else scale)
    chosen = slice(None, None, -(-count // int(np.clip(2e6 // n, 40, 500))))
    some, centre = examples.part(chosen), mean / examples.unit
    for axes, leverage, singular in candidates(examples, float(rms(size / examples.unit)), chosen):
        m = n - len(axes)
        if rank is not None and len(axes) > rank:
            continue
        if not on_few_entries and np.median(1 - np.einsum("rj,rj->j", axes, axes)) < 0.02 * m / n:
            continue  # these constraints only say that some entries are constant
        # Leave-one-out residuals: what each example would leave, had it been held out.
        leverage = leverage + 1 / count
        held_out = _off_subspace(some, axes) / np.maximum(1 - leverage, 1e-3)
        typical = float(np.median(held_out))
        linear = _off_subspace(centre, axes) <= 3 * typical + 10 * _EPS * rms(centre)
        signal = float(np.median(rms(some + centre if linear else some)))
        noise = Noise(typical, float(min(held_out.max(), 10 * typical)), signal)
        if noise.is_rounding and np.median(leverage) < 1 - 1e-6:
            return _Fit(axes, noise, None if linear else mean, scale, singular / np.sqrt(count))
    return None


def _off_subspace(rows: Floats, axes: Floats) -> Floats:
    """The rms by which each row misses the constraints."""
    rank, n = axes.shape
    return np.asarray(rms(rows - rows @ axes.T @ axes) * np.sqrt(n / (n - rank)))


def fit_span(rows: Floats, rng: np.random.Generator) -> Memory:
    """The memory of the examples themselves and their combinations."""
    n = rows.shape[1]
    singular, axes_up_to = decompose(Centred(rows, np.zeros(n), np.ones(n)))
    if singular[0] == 0:
        raise InputError("examples must not all be zero")
    rank = int(np.sum(singular > singular[0] * _EPS * max(rows.shape)))
    signal = float(np.median(rms(rows)))
    coarse = signal * float(
        np.median([rounding_of(row, 6) for row in rows[:: 1 + len(rows) // 20]])
    )
    return Memory(
        complement(axes_up_to(rank), rng),
        noise=Noise(coarse, 3 * coarse, signal),
        spectrum=singular / np.sqrt(len(rows)),
        remark=ONLY_THE_EXAMPLES,
    )
