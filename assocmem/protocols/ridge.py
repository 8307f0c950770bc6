"""Least squares with a ridge at each message node, by conjugate gradients on the graph.

It minimises |B e - r|^2 + sum_j weight_j |b_j|^2 e_j^2 over the nodes that are allowed to move.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..inputs import reciprocal
from .base import Output, Problem, Protocol, Setup, Values


@dataclass(frozen=True)
class Ridge(Protocol):
    """The step of recall under soft constraints. Its rounds are those of `Refit`.

    Every message node listens, so at the end its `gradient` tells how badly its entry fits. The
    run ends when the rms gradient of the moving nodes is down to the problem's `noise`.
    """

    constraint_state = ("residual", "response")
    message_state = ("gradient", "direction", "estimate")
    ends_if = "done"
    patience = 0

    @staticmethod
    def constraint(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        if t <= shared.first:
            return (inbox - own.target, 0.0), (inbox - own.target) * (t == shared.first), (0.0,)
        residual = state.residual + shared.step * state.response
        response = inbox + shared.turn * state.response
        return (residual, response), response, (response * response,)

    @staticmethod
    def pool_constraints(shared: Values, total: tuple[float, ...], t: int) -> tuple[float, ...]:
        curvature = total[0] + shared.stiffness
        step = shared.slope / curvature if curvature > 0 else 0.0
        return step, shared.turn, shared.slope, shared.stiffness, shared.done

    @staticmethod
    def message(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        slope = state.gradient + own.ridge * state.estimate
        direction = shared.turn * state.direction - own.gain * slope
        estimate = state.estimate + shared.step * direction if t > 1 else own.start
        gradient = state.gradient + (shared.step if t > shared.first else 1.0) * inbox
        slope = gradient + own.ridge * estimate
        descent = -own.gain * slope * (t >= shared.first)
        sums = (
            -descent * slope,
            (own.energy * descent) ** 2,
            own.ridge * descent * descent,
            own.ridge * descent * direction,
        )
        return (gradient, direction, estimate), descent if t >= shared.first else estimate, sums

    @staticmethod
    def pool_messages(shared: Values, total: tuple[float, ...], t: int) -> tuple[float, ...]:
        turn = total[0] / shared.slope if shared.step > 0 else 0.0
        # What the ridges add to the curvature along the next direction.
        stiffness = total[2] + turn * (2 * total[3] + turn * shared.stiffness)
        done = 1.0 if t >= shared.first and total[1] <= shared.goal else 0.0
        return shared.step, turn, total[0], stiffness, done

    def setup(self, problem: Problem) -> Setup:
        allowed = problem.weight == 0 if problem.allowed is None else problem.allowed
        energy = problem.graph.column_norms**2
        ridge = allowed * problem.weight * energy
        return Setup(
            shared={
                "first": 1 if problem.start is None else 2,  # the round of the first gradient
                "goal": problem.noise**2 * np.count_nonzero(allowed, axis=1),
            },
            constraint={"target": problem.target},
            message={
                "gain": allowed * reciprocal(energy + ridge),
                "ridge": ridge,
                "energy": energy,
                "start": 0.0 if problem.start is None else problem.start,
            },
            broadcast=dict.fromkeys(("step", "turn", "slope", "stiffness", "done"), 0.0),
        )
