"""Setting a soft memory's thresholds from held-out examples, clean and damaged."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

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

    def constraints(self, entries: Entries, levels: Levels, surprises: Floats) -> SoftConstraints:
        judge = SoftJudge(self.whitening, entries, levels)
        return SoftConstraints(self.whitening.graph(), judge, self.offset, self.scale, surprises)


def calibrate(
    model: Model,
    without: Callable[[Bools], Model],
    examples: Floats,
    known: Bools,
    unchecked: Bools,
    share_a_unit: bool,
    rng: np.random.Generator,
) -> SoftConstraints:
    """`without` fits the model again, with some examples held out for trial recall."""
    seen, count = np.where(known, examples, np.nan), len(examples)
    central = np.array(quantiles(seen, 0.005, 0.995))

    def entries_of(model: Model, scores: Floats, some: Bools | slice = slice(None)) -> Entries:
        ends, hard = limits(seen[some], share_a_unit)
        ends, hard, common = ((x - model.offset) / model.scale for x in (ends, hard, central))
        usual = np.where(np.isfinite(hard), hard, ends + np.outer([-0.3, 0.3], model.spread))
        tails = _tails(scores[some], known[some])
        return Entries(model.whitening.norms, model.spread, *tails, common, usual, hard, unchecked)

    # An example must not widen the very tails by which it is judged.
    surprises, misfits = np.zeros((2, count))
    for fold in range(min(_FOLDS, count)):
        own, scores = np.arange(count) % _FOLDS == fold, model.scores
        if count < len(unchecked):  # then the noise levels set the z-scores, and it shaped those too
            squares = scores**2 + 0.1
            scores = scores * np.sqrt(squares.mean(axis=0) / squares[~own].mean(axis=0))
        entries, values = entries_of(model, scores, ~own), (examples[own] - model.offset) / model.scale
        surprises[own] = entries.surprise(scores[own], values)
        misfits[own] = entries.misfits(scores[own], values, known[own]).sum(axis=1)
    kept = np.quantile(surprises, np.linspace(0, 1, min(count, _KEPT_SURPRISES)))
    gates = np.quantile(surprises, 1 - np.array(_SEARCHED))
    typical = float(np.median(model.energy))
    # Few examples show too little of the tail, which for Gaussian noise is known.
    most_energy = max(
        1.2 * np.quantile(model.energy, 0.995) / typical, 1 + 6 / len(unchecked) ** 0.5
    )
    levels = Levels(float(gates[0]), typical, float(most_energy))

    held_out = rng.permutation(count) < np.clip(count // 5, 1, 200)
    rest = without(held_out) if count >= 5 else model
    trial_levels = replace(levels, energy=float(np.median(rest.energy)))
    constraints = rest.constraints(entries_of(rest, model.scores), trial_levels, kept)
    trials = Trials(constraints, examples[held_out], known[held_out], rng)
    moderate, replaced, shuffled = trials.moderate(), trials.replaced(), trials.shuffled(examples)
    noise_factor, gap_factor = _std_factors(trials.scattered_gaps(), trials.long_gaps())
    change_weight, most_misfit = _misfit_rule(misfits, [moderate, replaced], shuffled)
    levels = replace(
        levels,
        gate=float(np.clip(np.quantile(moderate.surprise, 0.2), *gates)),
        most_misfit=most_misfit,
        change_weight=change_weight,
        most_coupling=_most_coupling([trials.spikes(), moderate, replaced], trials.bursts()),
        noise_factor=noise_factor,
        gap_factor=gap_factor,
    )
    return model.constraints(entries_of(model, model.scores), levels, kept)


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
    return noise, needed((squares / 4 / noise - own) / added.clip(1e-9), _COVERED - 0.02, 9)


def _misfit_rule(clean: Floats, damaged: list[Trial], shuffled: Trial) -> tuple[float, float]:
    """The weight of changed entries and the limit that best tell damaged cues from foreign ones."""
    usual, rules = float(np.quantile(clean, 0.96)), []
    for weight in (1.0, 0.5, 0.25, 0.1):
        *ours, foreign = (
            trial.found["misfit"] - (1 - weight) * trial.found["of_changes"]
            for trial in (*damaged, shuffled)
        )
        limit = max(usual, (usual + float(np.quantile(foreign, 0.05))) / 2)
        rules.append(
            (np.mean(np.concatenate(ours) <= limit) - 3 * np.mean(foreign <= limit), weight, limit)
        )
    return max(rules)[1:]


def _most_coupling(scattered: list[Trial], bursts: Trial) -> float:
    """Low enough to catch wrong answers to bursts, if that spares answers to scattered errors."""
    coupling = bursts.found["coupling"]
    fooled = coupling[bursts.is_wrong() & (coupling > _A_PAIR)]
    right = [trial.found["coupling"][~trial.is_wrong()] for trial in scattered]
    spared = np.quantile(np.concatenate([*right, [0.0]]), 0.99)
    return float(max(_A_PAIR, spared, 0.8 * fooled.min(initial=np.inf)))
