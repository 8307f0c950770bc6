"""Gated descent, for few errors on a sparse graph."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..graph import Graph, Operator
from ..inputs import number, reciprocal
from .base import Output, Problem, Protocol, Setup, Values


@dataclass(frozen=True)
class Gated(Protocol):
    """A message node next to a satisfied constraint locks at zero. The others fit r.

    Each constraint node shares its residual out among its live neighbours, which descend with
    momentum. Errors that cancel at a constraint defeat it, and so do too many errors.

    Parameters
    ----------
    step, momentum : float, optional
        Of the descent. By default 1.6 and 0.7, or less when messages come late.
    """

    step: float | None = None
    momentum: float | None = None

    message_state = ("velocity", "estimate")
    sends = (None, "estimate")
    listens_if = "step"
    patience = 40

    @staticmethod
    def constraint(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        residual = inbox - own.target
        return (residual,), own.portion * residual, ()

    @staticmethod
    def message(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        live = own.step != 0  # or it lets go of what an earlier cue left
        velocity = live * shared.momentum * state.velocity - own.step * inbox
        estimate = live * state.estimate + velocity
        return (velocity, estimate), estimate, ()

    def setup(self, problem: Problem) -> Setup:
        graph = problem.graph
        joined = graph.derived(_pattern)
        share_of_noise = graph.row_norms / (graph.row_rms or 1.0)
        satisfied = np.abs(problem.target) <= 4 * problem.noise[:, None] * share_of_noise
        live = (joined.adjoint(satisfied.astype(float)) == 0) | (problem.weight == 0)
        step = self.step or (problem.caution if problem.hardware.lag else 1.6)
        usual_momentum = 0.0 if problem.hardware.lag else 0.7
        return Setup(
            shared={"momentum": usual_momentum if self.momentum is None else self.momentum},
            constraint={
                "target": problem.target,
                "portion": reciprocal(joined.forward(1.0 * live)),
            },
            message={"step": live * (step * reciprocal(graph.column_norms**2))},
        )

    def stable_range(self, graph: Graph) -> str:
        return "Gated is stable for a step below 2 (1 + momentum)"

    def __post_init__(self) -> None:
        if self.step is not None:
            number("step", self.step, positive=True)
        if self.momentum is not None:
            number("momentum", self.momentum, high=1)


def _pattern(graph: Graph) -> Operator:
    return graph.operator.pattern()
