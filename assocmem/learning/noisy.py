"""Fitting examples that lie only near a subspace: rank and scaling are chosen by trial recall."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..inputs import Floats, rms
from ..memory.constraints import Memory
from ..noise import ROUNDING_LEVEL, Noise
from .subspace import complement

_HELD_OUT, _TRIAL_CUES, _WRONG_SHARE = 200, 48, 0.1
# A memory is of use if recall leaves less than this share of the damage.
_USEFUL = 0.75


@dataclass(frozen=True)
class _Components:
    """Principal components of the examples under one scaling of the entries."""

    mean: Floats
    scale: Floats | None
    spectrum: Floats
    axes: Floats

    @classmethod
    def of(cls, mean: Floats, covariance: Floats, scale: Floats | None) -> _Components:
        scaled = covariance if scale is None else covariance / np.outer(scale, scale)
        variances, axes = np.linalg.eigh(scaled)
        return cls(mean, scale, np.sqrt(variances[::-1].clip(0)), axes.T[::-1])

    def noise(self, rank: int, held_out: Floats) -> Noise:
        centred = (held_out - self.mean) / (1.0 if self.scale is None else self.scale)
        left, signal = rms(centred @ self.axes[rank:].T), float(np.median(rms(centred)))
        typical = max(float(np.median(left)), 1.01 * ROUNDING_LEVEL * signal)
        # One spoilt example must not make every cue look fine.
        return Noise(typical, float(np.clip(np.quantile(left, 0.99), typical, 5 * typical)), signal)

    def memory(self, rank: int, noise: Noise) -> Memory:
        B = complement(self.axes[:rank], np.random.default_rng(0))
        return Memory(B, offset=self.mean, scale=self.scale, noise=noise, spectrum=self.spectrum)


class _Trial:
    """Held-out examples, and copies with a tenth of the entries replaced at random."""

    def __init__(self, rows: Floats, held_out: Floats, rng: np.random.Generator) -> None:
        self.held_out, self.truth = held_out, np.resize(held_out, (_TRIAL_CUES, rows.shape[1]))
        low, high = np.quantile(rows[:: -(-len(rows) // 500)], [0.001, 0.999])
        wrong = rng.random(self.truth.shape).argsort(axis=1) < _WRONG_SHARE * rows.shape[1]
        self.cues = np.where(wrong, rng.uniform(low, high, wrong.shape), self.truth)
        self.damage = self._distance(self.cues)

    def _distance(self, messages: Floats) -> float:
        return float(np.mean(np.log(rms(messages - self.truth) + 1e-300)))

    def score(self, components: _Components, rank: int) -> float:
        """The typical share of the damage that recall leaves."""
        memory = components.memory(rank, components.noise(rank, self.held_out))
        recalled = memory.recall(self.cues, rounds=80).message
        return float(np.exp(self._distance(recalled) - self.damage))


def fit_noisy(rows: Floats, rank: int | None, rng: np.random.Generator) -> Memory | None:
    """None if no rank is given and none is of use."""
    count, n = rows.shape
    spare = min(_HELD_OUT, count // 5, count - 1 - (rank or 1))
    if rank is None and spare < 2:
        return None
    order = rng.permutation(count)
    held_out = rows[order[: max(spare, 1)]]
    mean, covariance = _moments(rows[order[len(held_out) :]] if spare > 0 else rows)
    trial = _Trial(rows, held_out, rng)
    most = min(n - 1 - n // 10, count - len(held_out) - 1)
    options = [_Components.of(mean, covariance, scale) for scale in _scalings(covariance)]

    chosen = rank or _plain_edge(options[0].spectrum[: min(n, count - len(held_out) - 1)])
    if chosen:
        scores = {(i, chosen): trial.score(option, chosen) for i, option in enumerate(options)}
    else:
        scores = _search(trial, options, most)
    # Within the trial's own noise, the simpler scaling and the lower rank win.
    best = min(scores.values())
    scaling, found = min(key for key, score in scores.items() if score <= 1.015 * best)
    if not chosen and (best > _USEFUL or (count < n and found > 0.7 * most)):
        return None
    noise = options[scaling].noise(found, held_out)
    return _Components.of(*_moments(rows), options[scaling].scale).memory(found, noise)


def _moments(rows: Floats) -> tuple[Floats, Floats]:
    mean = rows.mean(axis=0)
    centred = rows - mean
    return mean, centred.T @ centred / len(rows)


def _scalings(covariance: Floats) -> list[Floats | None]:
    """None; one that spares nearly constant entries, as images have; and equal variances."""
    spread = np.sqrt(covariance.diagonal())
    if spread.max() <= 3 * spread.min():
        return [None]
    least = np.quantile(spread[spread > 1e-9 * spread.max()], 0.05)
    return [None, np.hypot(spread, spread.mean()), np.maximum(spread, least)]


def _plain_edge(spectrum: Floats) -> int | None:
    """The rank at which a signal clearly gives way to flat noise, if it does."""
    falls = spectrum[:-1] > 2 * spectrum[1:]
    for edge in np.flatnonzero(falls[: int(0.9 * len(falls))])[::-1] + 1:
        if spectrum[edge] < 3 * np.median(spectrum[edge:]):
            return int(edge)
    return None


def _search(trial: _Trial, options: list[_Components], most: int) -> dict[tuple[int, int], float]:
    """Scores by (scaling, rank): each scaling at doubling ranks, then finer around the best."""
    scores: dict[tuple[int, int], float] = {}
    for scaling, option in enumerate(options):
        rank, best = max(1, most // 256), np.inf
        while True:
            score = scores[scaling, rank] = trial.score(option, rank)
            best = min(best, score)
            if rank >= most or score > 1.5 * best:
                break
            rank = min(2 * rank, most)
    scaling, rank = min(scores, key=lambda key: scores[key])
    for nearby in {min(max(round(rank * factor), 1), most) for factor in (0.7, 1.4)} - {rank}:
        scores[scaling, nearby] = trial.score(options[scaling], nearby)
    return scores
