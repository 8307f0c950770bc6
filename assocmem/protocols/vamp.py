"""VAMP (Rangan, Schniter and Fletcher 2017), with a sparse Gaussian prior that the pool learns."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..errors import InputError
from ..graph import Graph
from ..inputs import number
from ..jit import helper
from .base import Output, Problem, Protocol, Setup, Values
from .scalar import exp

_MOST_ONSAGER = 0.95


@dataclass(frozen=True)
class VAMP(Protocol):
    """Vector approximate message passing, which corrects far more errors than any l1 method.

    It needs orthonormal rows and a pool node. Each message node sees its error through Gaussian
    noise, whose `variance` the pool broadcasts, and sends the posterior mean.

    Parameters
    ----------
    damping : float
        Below 1, it mixes in less of each new potential.
    silence : float
        A node whose chance of being wrong is below this sends nothing. While the variance is small
        and falling fast, such nodes skip their inbox too.
    """

    damping: float = 1.0
    silence: float = 0.02

    constraint_state = ("residual", "push", "potential_gap")
    message_state = ("potential", "estimate")
    sends = ("push", "estimate")
    listens_if: ClassVar[str | None] = "estimate"
    skips_while: ClassVar[str | None] = "skipping"
    patience = 120

    @staticmethod
    def constraint(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        residual = (inbox - own.target) * shared.boost
        push = (shared.onsager * state.potential_gap - residual) / (1 - shared.onsager)
        # B p - r for the potentials p that this push will make, known from B B' = I.
        gap = damped(state.potential_gap, (shared.ratio - 1) * push, shared, t)
        return (residual, push, gap), push, (push * push,)

    @staticmethod
    def pool_constraints(shared: Values, total: tuple[float, ...], t: int) -> tuple[float, ...]:
        variance = noise_variance(shared, total[0])
        skipping = 2 * variance < shared.variance < shared.skip_below * shared.spread
        return _broadcast(variance, shared.onsager, shared.share, shared.spread, skipping)

    @staticmethod
    def message(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        potential = next_potential(state, inbox, shared, t)
        if shared.skipping:  # errors stand so far above the noise that a threshold tells them
            potential *= state.estimate != 0
            wrong = 1.0 * (potential * potential > 9 * shared.variance)
        else:
            odds_right = shared.prior_odds * exp(-potential * potential * shared.sharpness)
            wrong = max(1 / (1 + odds_right) - shared.silence, 0.0) / (1 - shared.silence)
        mean = shared.shrink * potential
        power = wrong * (mean * mean + shared.shrink * shared.variance)
        error_variance = wrong * (shared.shrink * shared.variance + (1 - wrong) * mean * mean)
        known = own.weight  # a missing entry has no prior and stays out of the learning
        estimate = known * wrong * mean + (1 - known) * potential
        error_variance = known * error_variance + (1 - known) * shared.variance
        return (potential, estimate), estimate, (error_variance, known * wrong, known * power)

    @staticmethod
    def pool_messages(shared: Values, total: tuple[float, ...], t: int) -> tuple[float, ...]:
        error_variance, wrong, power = total[:3]
        share = min(max(wrong, 0.5) / shared.known, 0.9)
        spread = max(power / max(wrong, 1e-9), shared.variance)
        return _broadcast(
            shared.variance, next_onsager(shared, error_variance), share, spread, shared.skipping
        )

    def setup(self, problem: Problem) -> Setup:
        shared = common_constants(self, problem)
        share = 0.3 / shared["ratio"]
        spread = np.maximum(problem.target_rms**2 / share, shared["least_variance"])
        # Skipping slows the fall to threefold a round, which only a low rank would beat.
        may_skip = self.silence > 0 and shared["ratio"] > 1.2
        zeros = dict.fromkeys(("skipping", "shrink", "sharpness", "prior_odds"), 0.0)
        return Setup(
            shared=shared | {"skip_below": 0.002 * may_skip},
            constraint={"target": problem.target},
            message={"weight": problem.weight},
            broadcast={"variance": 0.0, "onsager": 0.0, "share": share, "spread": spread, **zeros},
        )

    def stable_range(self, graph: Graph) -> str:
        return "VAMP needs columns of about equal norm; lower its damping, or use Bregman"

    def __post_init__(self) -> None:
        number("damping", self.damping, positive=True, high=1)
        number("silence", self.silence, high=0.5)


@helper
def _broadcast(
    variance: float, onsager: float, share: float, spread: float, skipping: bool
) -> tuple[float, ...]:
    """The pool's five numbers, and three that follow from them and spare each node the work."""
    shrink = spread / (spread + variance)
    prior_odds = (1 - share) / share * math.sqrt(1 + spread / variance)
    return (
        variance,
        onsager,
        share,
        spread,
        1.0 * skipping,
        shrink,
        0.5 * shrink / variance,
        prior_odds,
    )


@helper
def damped(old: float, new: float, shared: Values, t: int) -> float:
    # Rounding errors in B p - r grow by 1 - damping / (1 - onsager) a round, hence the cap.
    damping = min(shared.damping if t > 1 else 1.0, shared.reach * (1 - shared.onsager))
    return float(old + damping * (new - old))


@helper
def next_potential(state: Values, inbox: float, shared: Values, t: int) -> float:
    fresh = (state.estimate - shared.onsager * state.potential) / (1 - shared.onsager)
    return damped(state.potential, fresh + shared.ratio * shared.boost * inbox, shared, t)


@helper
def noise_variance(shared: Values, energy: float) -> float:
    kept = (1 - shared.damping) ** 2 * shared.variance  # of the old potential's noise
    expected = shared.margin * (shared.ratio - 1) * energy / shared.constraints
    return float(max(expected, kept, shared.least_variance))


@helper
def next_onsager(shared: Values, error_variance: float) -> float:
    messages = shared.ratio * shared.constraints
    return float(min(error_variance / (messages * shared.variance), _MOST_ONSAGER))


def _margin(constraints: int, rank: int) -> float:
    """By how much the pool overstates the noise, which lies among the valid messages.

    Its estimate is off by about 1 / sqrt(rank). If that is too low, nodes take noise for errors, in
    a direction that no constraint sees. The more constraints, the further real errors stand out.
    """
    return float(max(1.0, constraints / rank) ** (0.5 / math.sqrt(rank)))


def common_constants(protocol: VAMP, problem: Problem) -> dict[str, Values]:
    graph = problem.design
    if not graph.is_orthonormal:
        raise InputError(
            f"{protocol.name} needs B to have orthonormal rows; use memory.orthonormal(), "
            "which has the same constraints, or name no protocol"
        )
    ratio = graph.n / graph.m
    return {
        "ratio": ratio,
        "margin": _margin(graph.m, max(graph.n - graph.m, 1)),
        "boost": 1 / max(problem.yields[1], 1e-9),  # makes up for messages that are lost as zero
        "constraints": graph.m,
        "known": np.maximum(np.add.reduce(problem.weight, axis=1), 1.0),
        "damping": protocol.damping,
        "reach": 0.5 * problem.caution / ratio if problem.hardware.lag else 1.9,
        "silence": protocol.silence,
        "least_variance": np.maximum((1e-16 * problem.target_rms) ** 2, 1e-280),
    }
