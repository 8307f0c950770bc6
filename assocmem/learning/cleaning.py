"""Learning from examples that have gaps and gross errors.

Each pass fits a covariance, predicts every cell with its row held out, and from that revises the
fills, the suspects, each entry's noise level and each row's weight.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..inputs import Bools, Floats, rms
from .columns import Columns, quantiles
from .covariance import Covariance, Prediction

_LEAST_PASSES, _SORTING_PASSES, _MOST_PASSES = 3, 9, 40
# Cells this many spreads from the median would swamp the first fit: any cell, or the few of a row.
_SWAMPING, _SWAMPING_ALONE = 1e4, 30
# The least noise level of an entry, relative to their rms. Pixels that were constant so far vary.
_LEAST_NOISE, _LEAST_PIXEL_NOISE = 0.03, 0.3


@dataclass(frozen=True)
class Cleaned:
    rows: Floats  # with the unknown cells drawn from their predictions
    unknown: Bools  # gaps and suspects
    weights: Floats
    spread: Floats
    covariance: Covariance
    prediction: Prediction


def clean(given: Floats, columns: Columns, rng: np.random.Generator) -> Cleaned:
    gaps, far, unknown, rows = _first_guess(given, columns)
    weights, noise, last = np.ones(len(rows)), np.ones(rows.shape[1]), np.inf
    done = 0
    while True:
        done += 1
        spread = _spread(rows, columns)
        covariance = Covariance.of(rows, weights, spread * noise, None)
        prediction = covariance.predict(rows, unknown, True, rng)
        found = gaps | _suspects(given, unknown, prediction, columns, far)
        known = ~(unknown | found)
        noise = np.sqrt(
            weights @ (known * (prediction.deviation / spread) ** 2) / known.sum(axis=0).clip(1)
        )
        level = float(np.log(noise + 1e-9).mean())
        is_sorted = np.sum(found != unknown) <= 0.02 * np.sum(unknown & ~gaps)
        is_steady = (is_sorted or done >= _SORTING_PASSES) and last - level < 0.05
        if (done >= _LEAST_PASSES and is_steady) or done == _MOST_PASSES:
            return Cleaned(rows, unknown, weights, spread, covariance, prediction)
        least = _LEAST_PIXEL_NOISE if columns.share_a_unit else _LEAST_NOISE
        noise = np.hypot(noise, least * rms(noise) + 1e-12)
        weights = _weights(np.vecdot(np.abs(prediction.deviation), known / (spread * noise)), known)
        noise = np.ones(len(noise)) if _has_exact_constraints(covariance) else noise / rms(noise)
        if np.any(found != unknown):
            del prediction
            prediction = covariance.predict(rows, found, True, rng)
        rows, unknown, last = given.copy(), found, level
        rows[unknown] = prediction.draws
        del covariance, prediction


def screen(given: Floats, cleaned: Cleaned, columns: Columns, rng: np.random.Generator) -> Bools:
    """The suspects among further examples, which were not learned from."""
    gaps, far, unknown, rows = _first_guess(given, columns)
    for _ in range(_SORTING_PASSES):
        prediction = cleaned.covariance.predict(rows, unknown, False, rng)
        found = gaps | _suspects(given, unknown, prediction, columns, far)
        if np.sum(found != unknown) <= 0.02 * np.sum(unknown & ~gaps):
            break
        unknown = found
    return found & ~gaps


def _first_guess(given: Floats, columns: Columns) -> tuple[Bools, Bools, Bools, Floats]:
    """The gaps, the cells that are far out in their column, those to set aside, and the rows."""
    gaps, away = np.isnan(given), np.abs(given - columns.median)
    far_out = away > _SWAMPING_ALONE * columns.spread
    alone = far_out.sum(axis=1, keepdims=True) <= max(2, given.shape[1] // 5)
    unknown = gaps | (far_out & alone) | (away > _SWAMPING * columns.spread)
    return gaps, _outlying(away, columns), unknown, np.where(unknown, columns.median, given)


def _spread(rows: Floats, columns: Columns) -> Floats:
    spread = np.maximum(rows.std(axis=0), columns.spread / 2)
    return np.full(len(spread), rms(spread)) if columns.share_a_unit else spread


def _suspects(
    given: Floats, unknown: Bools, prediction: Prediction, columns: Columns, far: Bools
) -> Bools:
    """Those that still deviate grossly, and each row's worst new ones."""
    deviation = np.abs(prediction.deviation)
    deviation[unknown] = np.abs(given[unknown] - prediction.fills)
    gross = _outlying(deviation, columns)
    scores = np.where(gross & ~unknown, np.abs(prediction.score), 0)
    # An error makes its neighbours deviate too. A rare but real state is explained by its row.
    worst = gross & (scores >= 0.7 * scores.max(axis=1, keepdims=True))
    unexplained = far & (deviation > np.abs(given - columns.median) / 2)
    return np.asarray((gross & unknown) | worst | unexplained)


def _outlying(deviation: Floats, columns: Columns) -> Bools:
    """The deviations that lie beyond where the tail of the others would end."""
    usual = np.maximum(quantiles(deviation, 0.9)[0], 1e-7 * columns.spread)
    varies = usual > columns.jump
    usual = np.maximum(usual, rms(usual) if columns.share_a_unit else columns.jump)
    relative = deviation / usual
    by_row = quantiles(relative.T, 0.7)[0]
    relative /= np.fmax(by_row / max(np.nanmedian(by_row), 0.1), 1)[:, None]
    pool = (relative[:, varies] if varies.any() else relative).reshape(-1, 1)
    low, high = np.concatenate(quantiles(pool[:: 1 + len(pool) // 200_003], 0.75, 0.96))
    # For Gaussian noise this is 8 standard deviations, and for Student's t(3) it is 25 widths.
    end = max(high, 1.2) * np.clip(high / max(low, 1e-9), 1.7, 2.5) ** 2.5
    return np.asarray((relative > end) | columns.is_gross(deviation))


def _weights(sizes: Floats, known: Bools) -> Floats:
    """As for a multivariate t with 4 degrees of freedom, but no one cell sets a row's noise."""
    n, noise = known.shape[1], (sizes / known.sum(axis=1).clip(1)) ** 2
    return np.asarray(np.minimum((4 + n) / (4 + n * noise / max(np.median(noise), 1e-300)), 2))


def _has_exact_constraints(covariance: Covariance) -> bool:
    """Then each entry is predicted perfectly, which says nothing of its noise."""
    return bool(np.median(covariance.spectrum) > 1e3)
