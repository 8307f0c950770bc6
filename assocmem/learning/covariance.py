"""A shrunk covariance, and what it says of each example had that example been held out.

Holding one example out changes the precision matrix by a term of rank one (Sherman and Morrison),
so one decomposition serves for all examples and for every ridge.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..graph.whitening import Whitening
from ..inputs import Bools, Floats

_RIDGES = 10 ** np.arange(-10, 2, 0.25)  # relative to the mean eigenvalue
_FILL_STEPS, _FILL_TOLERANCE = 25, 1e-3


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
        whitening = Whitening.of(axes, variances / ridge)
        held_out = pull, 1 - spare[:, best], energy[:, best] / n
        return cls(
            mean, scale * np.sqrt(ridge), whitening, spectrum / ridge, *held_out, is_truncated
        )

    def predict(
        self, rows: Floats, unknown: Bools, are_examples: bool, rng: np.random.Generator
    ) -> Prediction:
        """Predict each cell from the known others of its row, with that row held out."""
        norms = self.whitening.norms
        scaled = (rows - self.mean) / self.scale
        own = self.whitening.precision(scaled)
        spare = 1 - self.leverage[:, None] if are_examples else np.ones((len(rows), 1))
        # Held out, a row has the precision matrix B'B + gain * own own'.
        gain = self.pull[:, None] / spare if are_examples and not self.is_truncated else 0 * spare
        diagonal, force = norms**2 + gain * own**2, own / spare
        filled, drawn = rows.copy(), rows.copy()
        if len(some := np.flatnonzero(unknown.any(axis=1))):
            parts = (part[some] for part in (force, unknown, diagonal, own, gain))
            shift, left = self._fill(*parts)
            # Bare means would agree too well with the cells that they were predicted from.
            noise = np.zeros(shift.shape)
            noise[unknown[some]] = rng.standard_normal(np.count_nonzero(unknown))
            noise *= np.sqrt(np.median(self.energy) / diagonal[some])
            force[some] = left + self.whitening.precision(noise)
            filled[some] -= shift * self.scale
            drawn[some] = filled[some] + noise * self.scale
        return Prediction(filled, drawn, force / diagonal * self.scale, force / np.sqrt(diagonal))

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
    """Each is shaped like the rows."""

    filled: Floats  # the rows, with each unknown cell at its conditional mean
    drawn: Floats  # the same, with that cell's noise added
    deviation: Floats  # of a known cell from its prediction
    score: Floats  # the same as a z-score


def components(rows: Floats) -> tuple[Floats, Floats]:
    """The non-zero eigenvalues of rows' rows, falling, and their eigenvectors as rows."""
    is_wide = len(rows) < rows.shape[1]
    values, vectors = np.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    kept = np.flatnonzero(values > 1e-13 * values[-1])[::-1]
    values, axes = values[kept], vectors.T[kept]
    return values, (axes / np.sqrt(values)[:, None]) @ rows if is_wide else axes
