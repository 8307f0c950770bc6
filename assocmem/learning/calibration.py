"""Setting a soft memory's thresholds from held-out examples, clean and damaged."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..graph.whitening import Whitening
from ..inputs import Bools, Floats
from ..recall.soft_plan import SoftConstraints
from ..verdict.calibration import Entries, Levels
from ..verdict.soft import SoftJudge
from .columns import limits, quantiles
from .trials import Trial, Trials

# Each entry's tail is drawn toward the usual one as if by this many examples.
_PRIOR_EXAMPLES = 20
_FOLDS, _KEPT_SURPRISES = 5, 2000
# The share of clean cues that are searched for errors. It is the larger only where most cues with
# moderate errors would otherwise pass.
_SEARCHED = 0.08, 0.02
_COVERED = 0.95
_ROOM = 1.2  # between a limit and the trial cues that must pass it, as those are few
_MARGIN = 0.3  # spreads by which a new value may pass the range of the examples
# Two entries that move as one have a coupling of 2. The search for rivals deals with those.
_A_PAIR = 2.1


@dataclass(frozen=True)
class Model:
    """Soft constraints before calibration. `scores` and `energy` are of examples held out."""

    offset: Floats
    scale: Floats
    spread: Floats
    whitening: Whitening
    scores: Floats
    energy: Floats

    def scaled(self, values: Floats) -> Floats:
        return (values - self.offset) / self.scale

    def constraints(self, entries: Entries, levels: Levels, surprises: Floats) -> SoftConstraints:
        judge = SoftJudge(self.whitening, entries, levels)
        return SoftConstraints(self.whitening.graph(), judge, self.offset, self.scale, surprises)


@dataclass(frozen=True)
class Examples:
    values: Floats  # with no gap
    known: Bools  # the cells that were neither missing nor set aside
    unchecked: Bools
    share_a_unit: bool

    def entries(self, model: Model, scores: Floats, some: Bools | slice = slice(None)) -> Entries:
        """As `some` of the examples show them."""
        seen = np.where(self.known[some], self.values[some], np.nan)
        ends, hard = limits(seen, self.share_a_unit)
        margin = np.outer([-_MARGIN, _MARGIN], model.spread * model.scale)
        usual = np.where(np.isfinite(hard), hard, ends + margin)
        common, usual = (model.scaled(ends) for ends in (self._common, usual))
        tails = _tails(scores[some], self.known[some])
        norms = model.whitening.norms
        return Entries(norms, model.spread, *tails, common, usual, hard, self.unchecked)

    @cached_property
    def _common(self) -> Floats:
        return np.array(quantiles(np.where(self.known, self.values, np.nan), 0.005, 0.995))

    def judged(self, model: Model) -> tuple[Floats, Floats]:
        """Each one's surprise and misfit. It must not widen the tails by which it is judged."""
        count, n = self.values.shape
        surprises, misfits = np.zeros((2, count))
        for fold in range(min(_FOLDS, count)):
            own, scores = np.arange(count) % _FOLDS == fold, model.scores
            if count < n:  # then the noise levels set the z-scores, and it shaped those too
                squares = scores**2 + 0.1
                scores = scores * np.sqrt(squares.mean(axis=0) / squares[~own].mean(axis=0))
            entries, values = self.entries(model, scores, ~own), model.scaled(self.values[own])
            surprises[own] = entries.surprise(scores[own], values)
            misfits[own] = entries.misfits(scores[own], values, self.known[own]).sum(axis=1)
        return surprises, misfits


def calibrate(
    model: Model, without: Callable[[Bools], Model], examples: Examples, rng: np.random.Generator
) -> SoftConstraints:
    """`without` fits the model again, with some examples held out for trial recall."""
    (count, n), (surprises, misfits) = examples.values.shape, examples.judged(model)
    kept = np.quantile(surprises, np.linspace(0, 1, min(count, _KEPT_SURPRISES)))
    gates = np.quantile(surprises, 1 - np.array(_SEARCHED))

    held_out = rng.permutation(count) < np.clip(count // 5, 1, 200)
    rest = without(held_out) if count >= 5 else model
    lenient = Levels(float(gates[0]), float(np.median(rest.energy)))
    on_trial = rest.constraints(examples.entries(rest, model.scores), lenient, kept)
    trials = Trials(on_trial, examples.values[held_out], examples.known[held_out], rng)
    moderate, replaced = trials.moderate(), trials.replaced()
    shuffled = trials.shuffled(examples.values)
    noise_factor, gap_factor = _std_factors(trials.scattered_gaps(), trials.long_gaps())
    change_weight, most_misfit, passed = _misfit_rule(misfits, [moderate, replaced], shuffled)

    typical, worst = np.quantile(model.energy, [0.5, 0.995]).tolist()
    levels = Levels(
        gate=float(np.clip(np.quantile(moderate.surprise, 0.2), *gates)),
        energy=typical,
        # Few examples show too little of the tail, which for Gaussian noise is known.
        most_energy=max(1.2 * worst / typical, 1 + 6 / n**0.5),
        most_misfit=most_misfit,
        foreign_passed=passed,
        change_weight=change_weight,
        most_coupling=_most_coupling([trials.spikes(), moderate, replaced], trials.bursts()),
        noise_factor=noise_factor,
        gap_factor=gap_factor,
    )
    return model.constraints(examples.entries(model, model.scores), levels, kept)


def _tails(scores: Floats, known: Bools) -> tuple[Floats, Floats]:
    """The width and the degrees of freedom of each entry's t, by its second and fourth moments."""
    squares, counts = np.minimum(scores**2, 900), known.sum(axis=0).clip(1)
    fourth, pooled = np.einsum("ij,ij->j", squares, squares), counts + _PRIOR_EXAMPLES
    variance = np.maximum((squares.sum(axis=0) + _PRIOR_EXAMPLES) / pooled, 0.5)
    kurtosis = (fourth + _PRIOR_EXAMPLES * np.median(fourth / counts)) / pooled / variance**2
    freedom = np.minimum(4 + 6 / np.maximum(kurtosis - 3, 1e-3), 30)
    return np.sqrt(variance * (freedom - 2) / freedom), freedom


def _std_factors(scattered: Trial, long: Trial) -> tuple[float, float]:
    """The least factors, from 1 up, under which twice the std covers enough of the fills."""

    def needed(ratios: Floats, share: float, most: float) -> float:
        return float(np.clip(np.quantile(ratios, share), 1, most)) if len(ratios) else 1.0

    squares, own, added = scattered.fills()
    noise = needed(squares / 4 / (own + added), _COVERED, 2.5)
    squares, own, added = long.fills()
    return noise, needed((squares / 4 / noise - own) / added.clip(1e-9), _COVERED, 9)


def _misfit_rule(clean: Floats, damaged: list[Trial], shuffled: Trial) -> tuple[float, ...]:
    """The weight of changes and the limit that best tell damaged cues from foreign ones, and the
    share of the foreign ones that pass all the same."""
    usual, rules = float(np.quantile(clean, 0.96)), []
    for weight in (1.0, 0.5, 0.25, 0.1):
        *ours, foreign = (
            trial.found["misfit"] - (1 - weight) * trial.found["of_changes"]
            for trial in (*damaged, shuffled)
        )
        limit = max(usual, (usual + 2 * float(np.quantile(foreign, 0.05))) / 3)
        passed = float(np.mean(foreign <= limit))
        merit = np.mean(_ROOM * np.concatenate(ours) <= limit) - 3 * passed
        rules.append((merit, weight, limit, passed))
    return max(rules)[1:]


def _most_coupling(scattered: list[Trial], bursts: Trial) -> float:
    """Low enough to catch wrong answers to bursts, if that spares answers to scattered errors."""
    coupling = bursts.found["coupling"]
    fooled = coupling[bursts.is_wrong() & (coupling > _A_PAIR)]
    right = [trial.found["coupling"][~trial.is_wrong()] for trial in scattered]
    spared = np.quantile(np.concatenate([*right, [0.0]]), 0.95)
    return float(max(_A_PAIR, _ROOM * spared, 0.8 * fooled.min(initial=np.inf)))
