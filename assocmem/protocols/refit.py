"""Least squares on a known support, by conjugate gradients on the graph."""

from __future__ import annotations

from dataclasses import dataclass

from ..inputs import reciprocal
from .base import Output, Problem, Protocol, Setup, Values


@dataclass(frozen=True)
class Refit(Protocol):
    """Removes a penalty's bias: nodes that are `allowed` fit r, and the others stay at zero.

    In round 1 message nodes take up and send the estimate that they `start` from. Then they send
    their gradient, from which constraint nodes keep track of B times the search direction. The
    pool works out the step and the turn.
    """

    constraint_state = ("residual", "response")
    message_state = ("gradient", "direction", "estimate")
    listens_if = "gain"
    patience = 20

    @staticmethod
    def constraint(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        residual = state.residual + shared.step * state.response if t > 2 else inbox - own.target
        response = inbox + shared.turn * state.response if t > 2 else 0.0
        return (residual, response), residual if t == 2 else response, (response * response,)

    @staticmethod
    def pool_constraints(shared: Values, total: tuple[float, ...], t: int) -> tuple[float, ...]:
        # Past a fall of 1e-15 the gradient is rounding error, and following it would do harm.
        moving = total[0] > 0 and shared.slope > 1e-30 * shared.first_slope
        step = shared.slope / total[0] if moving else 0.0
        return step, shared.turn, shared.slope, shared.first_slope

    @staticmethod
    def message(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        direction = shared.turn * state.direction - own.gain * state.gradient
        estimate = state.estimate + shared.step * direction if t > 1 else own.start
        gradient = state.gradient + (shared.step if t > 2 else 1.0) * (own.gain != 0) * inbox
        sent = -own.gain * gradient if t > 1 else estimate
        return (gradient, direction, estimate), sent, (own.gain * gradient**2,)

    @staticmethod
    def pool_messages(shared: Values, total: tuple[float, ...], t: int) -> tuple[float, ...]:
        turn = total[0] / shared.slope if shared.step > 0 else 0.0
        return shared.step, turn, total[0], max(total[0], shared.first_slope)

    def setup(self, problem: Problem) -> Setup:
        allowed = problem.weight == 0 if problem.allowed is None else problem.allowed
        return Setup(
            constraint={"target": problem.target},
            message={
                "gain": allowed * reciprocal(problem.graph.column_norms**2),
                "start": 0.0 if problem.start is None else problem.start,
            },
            broadcast=dict.fromkeys(("step", "turn", "slope", "first_slope"), 0.0),
        )
