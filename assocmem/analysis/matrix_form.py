"""Each protocol again, as matrix products in numpy. It shares no code with the kernels.

A form does one round on `s`, the states by name, with `c`, the run's constants. Assigning to a
state is what lets `check` compare it with the trace, so the order of the lines is the order of
the steps.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import edge_form, spike_form


def _shrink(values: Any, by: Any) -> Any:
    return np.sign(values) * np.maximum(np.abs(values) - by, 0)


def ist(B: Any, r: Any, s: Any, c: Any, t: int) -> None:
    s.residual = B @ s.estimate - r
    s.potential = s.estimate - c.step * (B.T @ s.residual)
    s.estimate = _shrink(s.potential, c.step * c.penalty * c.weight)


def bregman(B: Any, r: Any, s: Any, c: Any, t: int) -> None:
    s.residual = B @ s.estimate - r
    s.added = s.added - c.gain * s.residual if t > 1 and (t - 1) % c.inner == 0 else s.added
    s.constraint_sent = c.row_gain * (B @ s.estimate - (r + s.added))
    s.potential = s.estimate - c.step * (B.T @ s.constraint_sent)
    s.estimate = _shrink(s.potential, c.step * c.penalty * c.weight)


def fista(B: Any, r: Any, s: Any, c: Any, t: int) -> None:
    is_later, t = c.since > 0, t - c.since
    before, penalty = s.estimate, max(c.penalty, c.first_penalty * c.decay ** (t - 1))
    last = c.momentum * (t - 1) / (t + 2)  # a later cue finds momentum under way that is unknown
    s.residual = (
        (B @ s.lookahead - r + last * s.residual) / (1 + last) if is_later else B @ s.estimate - r
    )
    s.constraint_sent = B @ s.lookahead - r
    s.potential = s.lookahead - c.step * (B.T @ s.constraint_sent)
    s.estimate = _shrink(s.potential, c.step * penalty * c.weight)
    s.lookahead = s.estimate + c.momentum * t / (t + 3) * (s.estimate - before)


def gated(B: Any, r: Any, s: Any, c: Any, t: int) -> None:
    s.residual = B @ s.estimate - r
    s.constraint_sent = c.portion * s.residual
    s.velocity = (c.step != 0) * c.momentum * s.velocity - c.step * (B.T @ s.constraint_sent)
    s.estimate = (c.step != 0) * s.estimate + s.velocity


def spiking(B: Any, r: Any, s: Any, c: Any, t: int) -> None:
    t = t - c.since
    s.residual = B @ (s.estimate if t > 1 else c.quantum * s.spike) - r
    s.constraint_sent = r - c.quantum * (B @ s.spike)
    s.potential = s.potential + c.step * (B.T @ s.constraint_sent)
    fires = np.abs(s.potential) > 2 * c.quantum * c.weight
    s.spike = np.sign(s.potential) * fires
    s.estimate = ((t - 1) * s.estimate + c.quantum * s.spike) / t


def refit(B: Any, r: Any, s: Any, c: Any, t: int) -> None:
    s.residual = B @ s.estimate - r
    s.response = B @ (s.turn * s.direction - c.gain * s.gradient) if t > 2 else 0 * r
    s.constraint_sent = s.residual * (t == 2) + s.response
    curvature = s.response @ s.response
    s.step = s.slope / curvature if curvature > 0 and s.slope > 1e-30 * s.first_slope else 0.0
    s.direction = s.turn * s.direction - c.gain * s.gradient
    s.estimate = c.start if t == 1 else s.estimate + s.step * s.direction
    s.gradient = s.gradient + (c.gain != 0) * (B.T @ (s.residual * (t == 2) + s.step * s.response))
    s.message_sent = c.start if t == 1 else -c.gain * s.gradient
    slope = c.gain @ s.gradient**2
    s.turn = slope / s.slope if s.step > 0 else 0.0
    s.slope = slope
    s.first_slope = max(slope, s.first_slope)


def rounding(B: Any, r: Any, s: Any, c: Any, t: int) -> None:
    s.residual = B @ s.estimate - r
    s.estimate = np.where(c.start > (c.below + c.above) / 2, c.above, c.below)


def ridge(B: Any, r: Any, s: Any, c: Any, t: int) -> None:
    direction = s.turn * s.direction - c.gain * (s.gradient + c.ridge * s.estimate)
    s.residual = s.residual + s.step * s.response if t > c.first else B @ s.estimate - r
    s.response = B @ direction if t > c.first else 0 * r
    s.constraint_sent = s.residual * (t == c.first) + s.response
    curvature = s.response @ s.response + s.stiffness
    s.step = s.slope / curvature if curvature > 0 else 0.0
    s.direction = direction
    s.estimate = c.start if t == 1 else s.estimate + s.step * s.direction
    s.gradient = s.gradient + (s.step if t > c.first else 1) * (B.T @ s.constraint_sent)
    slopes = s.gradient + c.ridge * s.estimate
    s.message_sent = -c.gain * slopes if t >= c.first else s.estimate
    descent = s.message_sent * (t >= c.first)
    s.turn = -(descent @ slopes) / s.slope if s.step > 0 else 0.0
    s.slope = -(descent @ slopes)
    s.stiffness = c.ridge @ (descent + s.turn * s.direction) ** 2
    s.done = float(t >= c.first and np.sum((c.energy * descent) ** 2) <= c.goal)


def _linear_half(B: Any, r: Any, s: Any, c: Any, t: int, may_skip: bool = False) -> None:
    """What both kinds of VAMP do before they weigh the evidence."""
    a, ratio = s.onsager, B.shape[1] / B.shape[0]
    damping = min(c.damping if t > 1 else 1, c.reach * (1 - a))
    s.residual = B @ s.estimate - r
    s.push = (a * s.potential_gap - s.residual) / (1 - a)
    s.potential_gap = (1 - damping) * s.potential_gap + damping * (ratio - 1) * s.push
    before = s.variance
    expected = getattr(c, "margin", 1) * (ratio - 1) * np.mean(s.push**2)  # none in older traces
    s.variance = max(expected, (1 - c.damping) ** 2 * before, c.least_variance)
    if may_skip:
        level = getattr(c, "skip_below", 0.002 * (c.silence > 0))  # a trace of format 1 has none
        s.skipping = float(s.variance < before / 2 and before < level * s.spread)
    listens = s.estimate != 0 if may_skip and s.skipping else True
    fresh = (s.estimate - a * s.potential) / (1 - a) + ratio * (B.T @ s.push)
    s.potential = listens * ((1 - damping) * s.potential + damping * fresh)


def _density(gap: Any, variance: Any) -> Any:
    return np.exp(-np.minimum(gap**2 / (2 * variance), 300)) / np.sqrt(variance)


def vamp(B: Any, r: Any, s: Any, c: Any, t: int) -> None:
    _linear_half(B, r, s, c, t, may_skip=True)
    p, v, known = s.potential, s.variance, c.weight > 0
    shrink = s.spread / (s.spread + v)
    odds = (1 - s.share) / s.share * np.sqrt(1 + s.spread / v)
    wrong = 1 / (1 + odds * np.exp(-np.minimum(p**2 * shrink / (2 * v), 300)))
    wrong = np.maximum(wrong - c.silence, 0) / (1 - c.silence)
    wrong = 1.0 * (p**2 > 9 * v) if s.skipping else wrong
    error_variance = wrong * shrink * v + wrong * (1 - wrong) * (shrink * p) ** 2
    power = np.sum((wrong * ((shrink * p) ** 2 + shrink * v))[known])
    s.estimate = np.where(known, wrong * shrink * p, p)
    s.onsager = min(np.mean(np.where(known, error_variance, v)) / v, 0.95)
    s.share = min(max(wrong[known].sum(), 0.5) / c.known, 0.9)
    s.spread = max(power / max(wrong[known].sum(), 1e-9), v)
    s.shrink = s.spread / (s.spread + v)
    s.sharpness = s.shrink / (2 * v)
    s.prior_odds = (1 - s.share) / s.share * np.sqrt(1 + s.spread / v)


def mixture_vamp(B: Any, r: Any, s: Any, c: Any, t: int) -> None:
    _linear_half(B, r, s, c, t)
    p, v, known = s.potential, s.variance, c.weight > 0
    share, centre, spread = (
        np.array([[getattr(s, f"{name}_{part}")] for part in range(8)])
        for name in ("share", "centre", "spread")
    )
    chance = share * _density(p - centre, spread + v)
    right = (1 - share.sum()) * _density(p, v)
    chance, right = (part / (chance.sum(axis=0) + right) for part in (chance, right))
    pulls, variance_within = (centre - p) * v / (spread + v), spread * v / (spread + v)
    pull = np.sum(chance * pulls, axis=0) - right * p
    error_variance = (
        np.sum(chance * ((pulls - pull) ** 2 + variance_within), axis=0) + right * (p + pull) ** 2
    )
    s.estimate = np.where(known, (p + pull) * (chance.sum(axis=0) > c.silence), p)
    s.onsager = min(np.mean(np.where(known, error_variance, v)) / v, 0.95)
    for part, weights in enumerate(chance * known):
        count = max(weights.sum(), 1e-9)
        setattr(s, f"share_{part}", (count + 0.01) / (c.known + 1))
        moved = (p - centre[part]) * spread[part] / (spread[part] + v)
        shift = weights @ moved / count
        learned = max(weights @ (moved**2 + variance_within[part]) / count - shift**2, 0.02 * v)
        setattr(s, f"centre_{part}", centre[part, 0] + c.learns * shift)
        setattr(s, f"spread_{part}", learned if c.learns else spread[part, 0])


class Form(NamedTuple):
    round: Callable[[Any, Any, Any, Any, int], None]
    # Whether rounding can flip a spike or grow chaotically. Then each step starts from the trace.
    sensitive: bool = False


FORMS = {
    "IST": Form(ist),
    "Bregman": Form(bregman),
    "FISTA": Form(fista),
    "Gated": Form(gated),
    "Spiking": Form(spiking, sensitive=True),
    "LIF": Form(spike_form.lif, sensitive=True),
    "Refit": Form(refit, sensitive=True),
    "Rounding": Form(rounding),
    "BP": Form(edge_form.bp, sensitive=True),
    "Expander": Form(edge_form.expander, sensitive=True),
    "Vote": Form(edge_form.vote, sensitive=True),
    "Ridge": Form(ridge, sensitive=True),
    "VAMP": Form(vamp, sensitive=True),
    "MixtureVAMP": Form(mixture_vamp, sensitive=True),
}
