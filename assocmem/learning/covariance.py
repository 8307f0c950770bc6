"""A shrunk covariance, and what it says of each example had that example been held out.

Holding one example out changes the precision matrix by a term of rank one (Sherman and Morrison),
so one decomposition serves for all examples and for every ridge.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..graph.whitening import DenseWhitening, Whitening
from ..inputs import Bools, Floats

_RIDGES = 10 ** np.arange(-10, 2, 0.25)  # relative to the mean eigenvalue
_FILL_STEPS, _FILL_TOLERANCE = 25, 1e-3
_BLOCK = 400_000  # cells at a time, to save memory


@dataclass(frozen=True)
class Covariance:
    """B ((x - mean) / scale) is white noise."""

    mean: Floats
    scale: Floats
    whitening: Whitening
    spectrum: Floats  # the variances of all components, for entries divided by `scale`
    pull: Floats  # (examples,): each example's weight over their number
    leverage: Floats  # (examples,)
    energy: Floats  # (examples,): the mean square of B x, for each example held out
    is_truncated: bool

    @classmethod
    def of(cls, rows: Floats, weights: Floats, scale: Floats, rank: int | None) -> Covariance:
        """The ridge is the one under which held-out examples are likeliest."""
        pull, n = weights / weights.sum(), rows.shape[1]
        mean = pull @ rows
        centred = (rows - mean) / scale
        spectrum, axes = components(centred * np.sqrt(pull)[:, None])
        variances, axes = spectrum[:rank], axes[:rank]
        power = (centred @ axes.T) ** 2
        is_truncated = len(variances) < len(spectrum)
        rest = (np.vecdot(centred, centred) - power.sum(axis=1)).clip(0) * is_truncated

        ridges = spectrum.mean() * _RIDGES
        along = power @ (1 / (variances[:, None] + ridges))
        spare = (1 - pull[:, None] * (along + 1)).clip(1e-12)
        energy = (along + rest[:, None] / ridges / spare) / spare
        volume = np.log1p(variances[:, None] / ridges).sum(axis=0) + np.log(spare).mean(axis=0)
        best = np.argmin(n * np.log(ridges * (pull @ energy)) + volume)

        ridge = ridges[best]
        whitening = DenseWhitening.of(axes, variances / ridge)
        held_out = pull, 1 - spare[:, best], energy[:, best] / n
        return cls(
            mean, scale * np.sqrt(ridge), whitening, spectrum / ridge, *held_out, is_truncated
        )

    def predict(
        self, rows: Floats, unknown: Bools, are_examples: bool, rng: np.random.Generator
    ) -> Prediction:
        """Predict each cell from the known others of its row, with that row held out."""
        deviation, score, fills, draws = np.empty(rows.shape), np.empty(rows.shape), [], []
        leverage = self.leverage if are_examples else np.zeros(len(rows))
        # Held out, a row has the precision matrix B'B + gain * own own', where own is B'B x.
        gains = (
            self.pull / (1 - leverage) if are_examples and not self.is_truncated else 0 * leverage
        )
        step = 1 + _BLOCK // rows.shape[1]
        for block in (slice(at, at + step) for at in range(0, len(rows), step)):
            own = self.whitening.precision((rows[block] - self.mean) / self.scale)
            gain, hidden = gains[block, None], unknown[block]
            diagonal = self.whitening.norms**2 + gain * own**2
            force, shift, noise = own / (1 - leverage[block, None]), *np.zeros((2, *own.shape))
            if len(some := np.flatnonzero(hidden.any(axis=1))):
                parts: Any = (part[some] for part in (force, hidden, diagonal, own, gain))
                shift[some], force[some] = self._fill(*parts)
                # Bare means would agree too well with the cells that they were predicted from.
                noise[hidden] = rng.normal(0, np.sqrt(np.median(self.energy) / diagonal[hidden]))
                force[some] += self.whitening.precision(noise[some])
            scale = self.scale[np.nonzero(hidden)[1]]
            fills.append(rows[block][hidden] - shift[hidden] * scale)
            draws.append(fills[-1] + noise[hidden] * scale)
            deviation[block], score[block] = (
                force / diagonal * self.scale,
                force / np.sqrt(diagonal),
            )
        return Prediction(deviation, score, np.concatenate(fills), np.concatenate(draws))

    def _fill(
        self, force: Floats, unknown: Bools, diagonal: Floats, own: Floats, gain: Floats
    ) -> tuple[Floats, Floats]:
        """Conjugate gradients. Returns the shift of the unknown cells, and the force left."""
        shift, inverse = np.zeros(force.shape), unknown / diagonal
        direction = force * inverse
        slope = np.vecdot(force, direction)
        goal = _FILL_TOLERANCE**2 * slope
        for _ in range(_FILL_STEPS):
            if not (moving := slope > goal).any():
                break
            response = self.whitening.precision(direction)
            response += own * (gain * np.vecdot(own, direction)[:, None])
            step = (moving * slope / np.vecdot(direction, response).clip(1e-300))[:, None]
            shift += step * direction
            force -= step * response
            descent = force * inverse
            last, slope = slope, np.vecdot(force, descent)
            direction = descent + (slope / last.clip(1e-300))[:, None] * direction
        return shift, force


@dataclass(frozen=True)
class Prediction:
    deviation: Floats  # like the rows: of each known cell from its prediction
    score: Floats  # the same as a z-score
    fills: Floats  # like rows[unknown]: the conditional means
    draws: Floats  # the same, with each cell's noise added


def components(rows: Floats) -> tuple[Floats, Floats]:
    """The non-zero eigenvalues of rows' rows, falling, and their eigenvectors as rows."""
    is_wide = len(rows) < rows.shape[1]
    values, vectors = np.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    kept = np.flatnonzero(values > 1e-13 * values[-1])[::-1]
    values, axes = values[kept], vectors.T[kept]
    return values, (axes / np.sqrt(values)[:, None]) @ rows if is_wide else axes
