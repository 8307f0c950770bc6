"""Soft constraints from noisy examples, which may have gaps and gross errors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..inputs import Bools, Floats, require_room
from ..memory.soft import SoftMemory
from ..verdict.calibration import UNCHECKED, restored
from .calibration import Examples, Model, calibrate
from .cleaning import Cleaned, clean, screen
from .columns import Columns, clocks, constants_hold
from .covariance import Covariance
from .sparse.soft import sparse_covariance
from .spectrum import noise_beyond, signal_rank

# More examples than this add next to nothing to a covariance, so they are only screened.
_CELLS, _EXAMPLES_AN_ENTRY = 2_000_000, 20
# How far a constant entry may be from its value, relative to that.
_CONSTANT = 1e-3


@dataclass(frozen=True)
class NoisyFit:
    """A covariance of the `modelled` columns. The others are constant, or clocks."""

    columns: Columns
    modelled: Bools
    unchecked: Bools
    examples: Floats  # those that were learned from, in all columns and with no gap
    known: Bools  # their cells that were neither missing nor set aside
    cleaned: Cleaned
    suspects: Bools  # of all examples

    @classmethod
    def of(cls, rows: Floats, distinct: Bools, rng: np.random.Generator) -> NoisyFit | None:
        """None if there is too little to compare."""
        n = rows.shape[1]
        most, usable = max(_CELLS // n, _EXAMPLES_AN_ENTRY * n), np.flatnonzero(distinct)
        chosen = np.sort(rng.choice(usable, most, replace=False)) if len(usable) > most else usable
        given = rows if len(chosen) == len(rows) else rows[chosen]
        columns, unchecked = Columns.of(given), clocks(given)
        away = np.abs(given - columns.median)
        modelled = np.any((away > 0) & ~columns.is_gross(away), axis=0) & ~unchecked
        if not (columns.share_a_unit or constants_hold(away)):
            unchecked = ~modelled
        del away
        if modelled.sum() < 2 or len(given) < 3:
            return None
        side = min(given.shape)
        require_room("learning", 48 * side**2 + 160 * given.size, "pass fewer examples")
        cleaned = clean(
            given if modelled.all() else given.compress(modelled, axis=1), columns[modelled], rng
        )
        known, suspects = ~np.isnan(given), np.zeros(rows.shape, bool)
        suspects[np.ix_(chosen, modelled)] = cleaned.unknown & known[:, modelled]
        others = np.setdiff1d(np.arange(len(rows)), chosen)
        for start in range(0, len(others), most):
            block = np.ix_(others[start : start + most], modelled)
            suspects[block] = screen(rows[block], cleaned, columns[modelled], rng)
        constant = ~modelled & ~unchecked
        suspects[:, constant] = columns[constant].is_gross(
            rows[:, constant] - columns.median[constant]
        )
        known &= ~suspects[chosen]
        examples = cleaned.rows
        if not modelled.all():
            examples = np.where(known, given, columns.median)
            examples[:, modelled] = cleaned.rows
        return cls(columns, modelled, unchecked, examples, known, cleaned, suspects)

    @property
    def has_structure(self) -> bool:
        """Whether the other entries predict an entry better than its mean does."""
        return bool(self.predictability > 0.01 + 2 / np.sqrt(np.sum(~self.cleaned.unknown)))

    @property
    def predictability(self) -> float:
        """The mean log of the factor by which the other entries cut an entry's variance."""
        rows, known = self.cleaned.rows, ~self.cleaned.unknown
        away = (rows - rows.mean(axis=0)) * len(rows) / (len(rows) - 1)
        left, total = (
            np.sum(known * x**2, axis=0) for x in (self.cleaned.prediction.deviation, away)
        )
        gains = -np.log((left / total.clip(1e-300)).clip(1e-6, 1.2)[total > 0])
        return float(gains.mean())

    @property
    def may_be_exact(self) -> bool:
        """Whether most entries are predicted to several digits."""
        deviation = np.abs(self.cleaned.prediction.deviation) / self.cleaned.spread
        return bool(np.median(deviation[~self.cleaned.unknown]) < 1e-3)

    @property
    def is_a_series(self) -> bool:
        """Whether successive examples deviate alike. Holding one out then hides too little."""
        signs = np.sign(self.cleaned.prediction.score[:2000]) * ~self.cleaned.unknown[:2000]
        return bool(len(signs) >= 50 and np.mean(signs[1:] * signs[:-1]) > 0.15)

    def filled(self) -> Floats:
        """The examples, with no noise added in the cells that were set aside."""
        rows = self.examples.copy()
        rows[~self.known & self.modelled] = self.cleaned.prediction.fills
        return rows

    def memory(self, rank: int | None, fan_in: int | None, rng: np.random.Generator) -> SoftMemory:
        cleaned = self.cleaned
        covariance, scores = cleaned.covariance, cleaned.prediction.score
        count, modelled = len(cleaned.rows), int(self.modelled.sum())
        if rank is not None:
            covariance, scores = self._refit(slice(None), rank, rng)
        by_entry = float(np.median(covariance.whitening.norms**-2))
        if fan_in is not None:
            covariance, scores, refit = sparse_covariance(cleaned, fan_in, rng)
        model = self._model(covariance, scores, slice(None))

        def without(held_out: Bools) -> Model:
            if fan_in is not None:
                return self._model(refit(~held_out), scores[~held_out], ~held_out)
            return self._model(*self._refit(~held_out, rank, rng), ~held_out)

        examples = Examples(self.examples, self.known, self.unchecked, self.columns.share_a_unit)
        constraints = calibrate(model, without, examples, rng)
        gain = covariance.scale[0] / model.scale[self.modelled][0]
        variances = covariance.spectrum * gain**2
        rank = rank or signal_rank(variances, by_entry, count, modelled)
        noise = noise_beyond(rank, variances, count, modelled)
        return SoftMemory(constraints, rank, noise, np.sqrt(variances))

    def _refit(
        self, some: Bools | slice, rank: int | None, rng: np.random.Generator
    ) -> tuple[Covariance, Floats]:
        rows, scale = self.cleaned.rows[some], self.cleaned.covariance.scale
        covariance = Covariance.of(rows, self.cleaned.weights[some], scale, rank)
        return covariance, covariance.predict(rows, np.zeros(rows.shape, bool), True, rng).score

    def _model(self, covariance: Covariance, scores: Floats, some: Bools | slice) -> Model:
        """In all columns, and scaled so that a typical example's z-scores have unit size."""
        modelled, known = self.modelled, ~self.cleaned.unknown[some]
        squares = np.vecdot(scores**2, known) / known.sum(axis=1).clip(1)
        # Exact constraints make all z-scores vanish, but not the energy.
        gain = float(np.sqrt(max(np.median(squares), np.median(covariance.energy))))
        offset, spread, scale = self._by_entry(covariance, gain)
        scores = restored(scores, covariance.energy * known.sum(axis=1), known) / gain
        whitening = covariance.whitening
        if not modelled.all():
            whitening = whitening.padded(modelled)
            scores = _padded(scores, modelled)
        energy = covariance.energy * modelled.sum() / np.sum(~self.unchecked) / gain**2
        return Model(offset, scale, spread / scale, whitening, scores, energy)

    def _by_entry(self, covariance: Covariance, gain: float) -> tuple[Floats, Floats, Floats]:
        """The offset, spread and scale of all columns, modelled or not."""
        modelled, offset, own = self.modelled, self.columns.median.copy(), covariance.scale * gain
        offset[modelled] = covariance.mean
        spread = np.where(offset != 0, _CONSTANT * np.abs(offset), _CONSTANT * own.min())
        scale = spread.copy()
        if self.columns.share_a_unit:
            spread[:], scale[:] = self.cleaned.spread[0], np.min(own / covariance.whitening.norms)
        width = np.ptp(self.examples[:, self.unchecked], axis=0) / 2
        wide = UNCHECKED * np.where(width > 0, width, np.median(self.cleaned.spread))
        spread[self.unchecked] = scale[self.unchecked] = wide
        spread[modelled], scale[modelled] = self.cleaned.spread, own
        return offset, spread, scale


def _padded(rows: Floats, modelled: Bools) -> Floats:
    padded = np.zeros((len(rows), len(modelled)))
    padded[:, modelled] = rows
    return padded
