"""The arithmetic of belief propagation, apart from how a belief is put on an edge."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..jit import helper
from .base import Values
from .scalar import exp

# The prior variance of a missing entry, over that of an error.
_MISSING = 100
# Where the centre and the spread of each part of the prior begin, among the shared constants.
_PARTS_AT = 5


@helper
def _from_end(values: Any, count: int) -> Any:
    """Unsigned, or each use would test for a negative index."""
    return np.uint64(len(values) - 1 - count)


@helper
def sum_at_constraint(
    weights: Any, means: Any, variances: Any, into: Any, own: Values, shared: Values
) -> float:
    """The residual. Each edge gets that, and the variance of the rest, in the two arrays `into`."""
    residuals, others = into
    residual, earlier, later = -own.target, shared.noise_variance, 0.0
    for k in range(len(weights)):
        residual += weights[k] * means[k]
        # A node that has said nothing may well be wrong.
        variance = (variances[k] if variances[k] > 0 else shared.spread) * weights[k] ** 2
        residuals[k], others[k] = variance, earlier
        earlier += variance
    # The others' variances are summed from both sides. Taking one from a total would cancel.
    for back in range(len(weights)):
        k = _from_end(weights, back)
        variance, residuals[k] = residuals[k], residual
        others[k] += later
        later += variance
    return float(residual)


@helper
def needed(mean: float, sums: Any, weight: float, shared: Values) -> tuple[float, float]:
    """The value that a constraint asks of one neighbour, and its precision."""
    residual, others = sums
    # Nothing is trusted past 15 digits.
    return mean - residual / weight, weight**2 / (others + 1e-30 * shared.spread * weight**2)


@helper
def sum_at_message(values: Any, precisions: Any, edges: Values, own: Values) -> tuple[float, float]:
    """The pull and the firmness of all the evidence. Each edge gets those of the other edges."""
    pull = firmness = later_pull = later_firmness = 0.0
    for k in range(len(values)):
        precision, value = precisions[k], values[k]
        edges.pull[k], edges.firmness[k] = pull, firmness
        pull, firmness = pull + precision * value, firmness + precision
    for back in range(len(values)):
        k = _from_end(values, back)
        precision, value = precisions[k], values[k]
        edges.pull[k] += later_pull
        edges.firmness[k] += later_firmness
        later_pull, later_firmness = later_pull + precision * value, later_firmness + precision
    if len(values) and edges.known[0] != own.weight:
        for k in range(len(values)):
            edges.known[k] = own.weight
    return pull, firmness


@helper
def damped(mean: float, variance: float, posterior: Any, shared: Values) -> tuple[float, float]:
    """The next mean and variance to send, from the last."""
    new, move = shared.damping if variance > 0 else 1.0, posterior[0] - mean
    # Never zero, which would mean silence.
    fresh = posterior[1] + (1 - new) * move * move + 1e-32 * shared.spread
    return mean + new * move, (1 - new) * variance + new * fresh


@helper
def by_gaussian(pull: float, firmness: float, known: float, shared: Values) -> tuple[float, float]:
    """The error's mean and variance, from evidence of mean pull / firmness."""
    spread = shared.spread if known else _MISSING * shared.spread
    width = 1 + spread * max(firmness, 0.0)  # noise on an edge can make a precision negative
    variance = spread / width
    mean = variance * pull
    right = math.sqrt(width) * exp(-0.5 * pull * mean) if known else 0.0
    wrong = shared.odds / (shared.odds + right)
    return wrong * mean, wrong * (variance + (1 - wrong) * mean * mean)


@helper
def by_alphabet(pull: float, firmness: float, known: float, shared: Values) -> tuple[float, float]:
    if not known:
        return by_gaussian(pull, firmness, known, shared)
    # The prior's parts join one at a time, with weights relative to the likeliest so far.
    firmness, top, total, mean, scatter = max(firmness, 0.0), 0.0, 1.0, 0.0, 0.0
    for part in range(int(shared.parts)):
        centre, spread = shared[_PARTS_AT + 2 * part], shared[_PARTS_AT + 1 + 2 * part]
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


@helper
def nearest_value(mean: float, shared: Values) -> float:
    """Among zero and the centres of the prior's parts."""
    nearest = 0.0
    for part in range(int(shared.parts)):
        centre = shared[_PARTS_AT + 2 * part]
        nearest = centre if abs(centre - mean) < abs(nearest - mean) else nearest
    return nearest
