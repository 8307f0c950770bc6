"""FISTA (Beck and Teboulle 2009): IST with momentum, and a penalty that falls round by round."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..graph import Graph
from ..inputs import number
from ..jit import helper
from .base import Output, Problem, Protocol, Setup, Values
from .ist import check_step_and_penalty
from .scalar import soft


@helper
def _momentum(shared: Values, t: int) -> float:
    return float(shared.momentum * (t - shared.since) / (t - shared.since + 3))


@dataclass(frozen=True)
class FISTA(Protocol):
    """IST with momentum: it minimises the same objective in fewer rounds.

    Parameters
    ----------
    step : float, optional
        By default 1/L, the largest that is stable. L is `graph.lipschitz`.
    penalty : float, optional
        A constant one. By default it starts at the size of r, and falls to the noise floor.
    decay : float
        The factor by which that default falls in each round.
    """

    step: float | None = None
    penalty: float | None = None
    decay: float = 0.93

    message_state = ("potential", "estimate", "lookahead")
    sends = (None, "lookahead")

    @staticmethod
    def constraint(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        misfit = inbox - own.target
        # The inbox carries the momentum. Taking it out again gives B e - r.
        momentum = _momentum(shared, t - 1)
        residual = (misfit + momentum * state.residual) / (1 + momentum)
        return (residual,), misfit, ()

    @staticmethod
    def message(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        penalty = max(shared.penalty, shared.first_penalty * shared.decay ** (t - shared.since - 1))
        potential = state.lookahead - shared.step * inbox
        estimate = soft(potential, shared.step * penalty * own.weight)
        lookahead = estimate + _momentum(shared, t) * (estimate - state.estimate)
        return (potential, estimate, lookahead), lookahead, ()

    def setup(self, problem: Problem) -> Setup:
        falling = self.penalty is None
        first = 2 * problem.target_rms * problem.column_rms
        # Momentum piles up the noise of zeroed messages and rounded states, unless held down.
        hardware = problem.hardware
        least = 0.05 if hardware.drop and hardware.lost == "zero" else 1e-16
        least = max(least, min(2.0 ** (5 - (hardware.state_bits or 64)), 0.5))
        last = np.maximum(problem.noise * problem.column_rms, least * first)
        return Setup(
            shared={
                "since": problem.round,  # each cue starts the schedule anew
                "step": self.step or problem.caution / problem.graph.lipschitz,
                "penalty": last if falling else self.penalty,
                "first_penalty": first if falling else self.penalty,
                "decay": self.decay ** (problem.caution / 4 if problem.hardware.lag else 1),
                "momentum": 0.0 if problem.hardware.lag else 1.0,  # on stale messages it overshoots
            },
            constraint={"target": problem.target},
            message={"weight": problem.weight},
        )

    @property
    def anneals(self) -> bool:
        return self.penalty is None and self.decay < 1

    def stable_range(self, graph: Graph) -> str:
        return f"FISTA is stable for a step of at most 1/L = {1 / graph.lipschitz:.4g}"

    def __post_init__(self) -> None:
        check_step_and_penalty(self.step, self.penalty)
        number("decay", self.decay, positive=True, high=1)
