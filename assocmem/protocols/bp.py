"""Relaxed belief propagation: each edge carries a Gaussian belief about one entry's error."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..inputs import number
from ..jit import helper
from .base import EdgeOutput, EdgeProtocol, Problem, Setup, Values
from .mixture import PARTS, alphabet_parts, nonzero_values
from .scalar import exp


@dataclass(frozen=True)
class BP(EdgeProtocol):
    """Corrects more errors than any l1 method on a sparse graph, and needs no pool node.

    The prior says that a `share` of the entries is wrong, by a Gaussian of variance `spread` or
    by a value of `alphabet`. `spread` defaults to what r suggests, and `noise`, by which a
    constraint may be missed, to the cue's noise floor. What a node sends on an edge leaves out
    what came in on it, and `damping` is the part of that which is new.
    """

    share: float = 0.25
    spread: float | None = None
    alphabet: Sequence[float] | None = None
    noise: float | None = None
    damping: float = 0.8

    to_messages = ("value", "precision")  # a silent edge says nothing
    to_constraints = ("mean", "variance")
    patience = 60

    @staticmethod
    def constraint(state: Values, edges: Values, own: Values, shared: Values, t: int) -> EdgeOutput:
        residual, earlier, later = -own.target, shared.noise_variance, 0.0
        least = 1e-30 * shared.spread  # nothing is trusted past 15 digits
        for k in range(len(edges.weight)):
            residual += edges.weight[k] * edges.mean[k]
            edges.precision[k] = earlier
            earlier += _variance_through(edges, k, shared)
        # The others' variances are summed from both sides. Taking one from a total would cancel.
        for k in range(len(edges.weight) - 1, -1, -1):
            edges.value[k] = edges.mean[k] - residual / edges.weight[k]
            square = edges.weight[k] ** 2
            edges.precision[k] = square / (edges.precision[k] + later + square * least)
            later += _variance_through(edges, k, shared)
        return (residual,), ()

    @staticmethod
    def message(state: Values, edges: Values, own: Values, shared: Values, t: int) -> EdgeOutput:
        pull, firmness, degree = 0.0, 0.0, len(edges.weight)
        for k in range(degree):
            others_pull, others_firmness = pull, firmness
            for later in range(k + 1, degree):
                others_pull += edges.precision[later] * edges.value[later]
                others_firmness += edges.precision[later]
            mean, variance = _posterior(others_pull, others_firmness, own.weight, shared)
            new = shared.damping if edges.variance[k] > 0 else 1.0
            move = mean - edges.mean[k]
            edges.mean[k] += new * move
            edges.variance[k] += new * (variance - edges.variance[k] + (1 - new) * move * move)
            pull += edges.precision[k] * edges.value[k]
            firmness += edges.precision[k]
        return (_posterior(pull, firmness, own.weight, shared)[0],), ()

    def setup(self, problem: Problem) -> Setup:
        size = problem.graph.row_rms
        spread: Values = self.spread
        if spread is None and self.alphabet is not None:
            spread = np.mean(np.square(self.alphabet))
        elif spread is None:
            spread = np.maximum((problem.target_rms / size) ** 2 / self.share, 1e-250)
        parts = [(0.0, spread)] if self.alphabet is None else alphabet_parts(self.alphabet)
        noise = problem.noise if self.noise is None else self.noise
        shared = {
            "damping": self.damping * problem.caution**0.5,
            "noise_variance": np.square(noise),
            "spread": spread,
            "odds": self.share / (1 - self.share) / len(parts),
            "parts": len(parts),
        }
        for part, (centre, width) in enumerate(parts + [(0.0, 0.0)] * (PARTS - len(parts))):
            shared |= {f"centre_{part}": centre, f"spread_{part}": width}
        return Setup(shared, {"target": problem.target}, {"weight": problem.weight})

    def __post_init__(self) -> None:
        number("share", self.share, positive=True, high=0.99)
        number("damping", self.damping, positive=True, high=1)
        if self.spread is not None:
            number("spread", self.spread, positive=True)
        if self.noise is not None:
            number("noise", self.noise)
        if self.alphabet is not None:
            object.__setattr__(self, "alphabet", tuple(nonzero_values(self.alphabet).tolist()))


@helper
def _variance_through(edges: Values, k: int, shared: Values) -> float:
    """A node that has said nothing may well be wrong."""
    variance = edges.variance[k] if edges.variance[k] > 0 else shared.spread
    return float(edges.weight[k] ** 2 * variance)


@helper
def _posterior(pull: float, firmness: float, known: float, shared: Values) -> tuple[float, float]:
    """The error's mean and variance, from evidence of mean pull / firmness and that precision."""
    firmness = max(firmness, 0.0)  # noise on an edge can make it negative
    if known == 0:
        variance = 1 / (firmness + 0.01 / shared.spread)
        return pull * variance, variance
    # The prior's parts join one at a time, with weights relative to the likeliest so far.
    top, total, mean, scatter = 0.0, 1.0, 0.0, 0.0
    for part in range(int(shared.parts)):
        centre, spread = shared[5 + 2 * part], shared[6 + 2 * part]
        shrink = 1 / (1 + spread * firmness)
        own_mean = (centre + spread * pull) * shrink
        level = 0.5 * (pull * own_mean + centre * (pull - centre * firmness) * shrink)
        fade = exp(-abs(level - top))
        old, new = (fade, 1.0) if level > top else (1.0, fade)
        old, new, top = old * total, new * shared.odds * math.sqrt(shrink), max(top, level)
        total = old + new
        old, new = old / total, new / total
        scatter = old * scatter + new * (spread * shrink + old * (own_mean - mean) ** 2)
        mean = old * mean + new * own_mean
    return mean, scatter + 1e-32 * shared.spread
