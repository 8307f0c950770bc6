"""Relaxed belief propagation: each edge carries a Gaussian belief about one entry's error."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..inputs import number
from ..jit import helper
from .base import EdgeOutput, EdgeProtocol, Problem, Setup, Values
from .mixture import PARTS, alphabet_parts, nonzero_values
from .scalar import exp

# The prior variance of a missing entry, over that of an error.
_MISSING = 100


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
    message_edge_state = ("pull", "firmness", "known")  # the evidence of a node's other edges
    patience = 60

    @staticmethod
    def constraint(state: Values, edges: Values, own: Values, shared: Values, t: int) -> EdgeOutput:
        residual, earlier, later = -own.target, shared.noise_variance, 0.0
        for k in range(len(edges.weight)):
            residual += edges.weight[k] * edges.mean[k]
            # A node that has said nothing may well be wrong.
            variance = edges.variance[k] if edges.variance[k] > 0 else shared.spread
            variance *= edges.weight[k] ** 2
            edges.value[k], edges.precision[k] = variance, earlier
            earlier += variance
        # The others' variances are summed from both sides. Taking one from a total would cancel.
        for k in range(len(edges.weight) - 1, -1, -1):
            variance, edges.value[k] = edges.value[k], residual
            edges.precision[k] += later
            later += variance
        return (residual,), ()

    @staticmethod
    def constraint_edge(edge: Values, weight: float, shared: Values, t: int) -> tuple[float, ...]:
        residual, others = edge.value, edge.precision
        # Nothing is trusted past 15 digits.
        return edge.mean - residual / weight, 1 / (others / weight**2 + 1e-30 * shared.spread)

    @staticmethod
    def message(state: Values, edges: Values, own: Values, shared: Values, t: int) -> EdgeOutput:
        pull = firmness = later_pull = later_firmness = 0.0
        for k in range(len(edges.weight)):
            precision, value = edges.precision[k], edges.value[k]
            edges.pull[k], edges.firmness[k], edges.known[k] = pull, firmness, own.weight
            pull, firmness = pull + precision * value, firmness + precision
        for k in range(len(edges.weight) - 1, -1, -1):
            precision, value = edges.precision[k], edges.value[k]
            edges.pull[k] += later_pull
            edges.firmness[k] += later_firmness
            later_pull, later_firmness = later_pull + precision * value, later_firmness + precision
        if shared.parts:
            return (_by_alphabet(pull, firmness, own.weight, shared)[0],), ()
        return (_by_gaussian(pull, firmness, own.weight, shared)[0],), ()

    @property
    def message_edge(self) -> Any:
        return _send_by_gaussian if self.alphabet is None else _send_by_alphabet

    def setup(self, problem: Problem) -> Setup:
        size = problem.graph.row_rms
        spread: Values = self.spread
        if spread is None and self.alphabet is not None:
            spread = np.mean(np.square(self.alphabet))
        elif spread is None:
            spread = np.maximum((problem.target_rms / size) ** 2 / self.share, 1e-250)
        parts = [] if self.alphabet is None else alphabet_parts(self.alphabet)
        noise = problem.noise if self.noise is None else self.noise
        shared = {
            "damping": self.damping * problem.caution**0.5,
            "noise_variance": np.square(noise),
            "spread": spread,
            "odds": self.share / (1 - self.share) / max(len(parts), 1),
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


def _send_by_gaussian(edge: Values, weight: float, shared: Values, t: int) -> tuple[float, ...]:
    return _damped(edge, _by_gaussian(edge.pull, edge.firmness, edge.known, shared), shared)


def _send_by_alphabet(edge: Values, weight: float, shared: Values, t: int) -> tuple[float, ...]:
    return _damped(edge, _by_alphabet(edge.pull, edge.firmness, edge.known, shared), shared)


@helper
def _damped(edge: Values, posterior: tuple[float, float], shared: Values) -> tuple[float, ...]:
    new, move = shared.damping if edge.variance > 0 else 1.0, posterior[0] - edge.mean
    # Never zero, which would mean silence.
    variance = posterior[1] + (1 - new) * move * move + 1e-32 * shared.spread
    variance = (1 - new) * edge.variance + new * variance
    return edge.mean + new * move, variance, edge.pull, edge.firmness, edge.known


@helper
def _by_gaussian(pull: float, firmness: float, known: float, shared: Values) -> tuple[float, float]:
    """The error's mean and variance, from evidence of mean pull / firmness and that precision."""
    spread = shared.spread if known else _MISSING * shared.spread
    width = 1 + spread * max(firmness, 0.0)  # noise on an edge can make a precision negative
    variance = spread / width
    mean = variance * pull
    right = math.sqrt(width) * exp(-0.5 * pull * mean) if known else 0.0
    wrong = shared.odds / (shared.odds + right)
    return wrong * mean, wrong * (variance + (1 - wrong) * mean * mean)


@helper
def _by_alphabet(pull: float, firmness: float, known: float, shared: Values) -> tuple[float, float]:
    if not known:
        return _by_gaussian(pull, firmness, known, shared)
    # The prior's parts join one at a time, with weights relative to the likeliest so far.
    firmness, top, total, mean, scatter = max(firmness, 0.0), 0.0, 1.0, 0.0, 0.0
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
    return mean, scatter
