"""Iterative soft thresholding, as Appendix B of the paper lays it on the graph."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..graph import Graph
from ..inputs import number
from .base import Output, Problem, Protocol, Setup, Values
from .scalar import soft


@dataclass(frozen=True)
class IST(Protocol):
    """Iterative soft thresholding: the paper's own protocol, and the simplest.

    It minimises `penalty * l1(e) + norm(B e - r)^2 / 2`, so its answer is biased by the penalty.

    Parameters
    ----------
    step : float, optional
        By default 1/L, where L is `graph.lipschitz`. It is stable below 2/L.
    penalty : float, optional
        By default a tenth of rms(r), or the noise floor if more, times the typical column norm.
    """

    step: float | None = None
    penalty: float | None = None

    message_state = ("potential", "estimate")
    sends = ("residual", "estimate")

    @staticmethod
    def constraint(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        residual = inbox - own.target  # step 1
        return (residual,), residual, ()

    @staticmethod
    def message(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        potential = state.estimate - shared.step * inbox  # step 2
        estimate = soft(potential, shared.step * shared.penalty * own.weight)  # step 3
        return (potential, estimate), estimate, ()

    def setup(self, problem: Problem) -> Setup:
        step = self.step or problem.caution / problem.graph.lipschitz
        usual_penalty = np.maximum(0.1 * problem.target_rms, problem.noise) * problem.column_rms
        return Setup(
            shared={
                "step": step,
                "penalty": usual_penalty if self.penalty is None else self.penalty,
            },
            constraint={"target": problem.target},
            message={"weight": problem.weight},
        )

    def stable_range(self, graph: Graph) -> str:
        return f"IST is stable for a step below 2/L = {2 / graph.lipschitz:.4g}"

    def __post_init__(self) -> None:
        check_step_and_penalty(self.step, self.penalty)


def check_step_and_penalty(step: float | None, penalty: float | None) -> None:
    if step is not None:
        number("step", step, positive=True)
    if penalty is not None:
        number("penalty", penalty)
