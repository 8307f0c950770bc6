"""Rounding to an alphabet, the last step of a dictionary memory's recall."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .base import Output, Problem, Protocol, Setup, Values


@dataclass(frozen=True)
class Rounding(Protocol):
    """Each message node moves from its `start` to the nearer of the two `values` around it.

    That takes one round. After a second, the constraint nodes hold what the result leaves of r.
    """

    values: tuple[float, ...]  # sorted

    sends = ("residual", "estimate")

    @staticmethod
    def constraint(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        residual = inbox - own.target
        return (residual,), residual, ()

    @staticmethod
    def message(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        estimate = own.above if 2 * own.start > own.below + own.above else own.below
        return (estimate,), estimate, ()

    def setup(self, problem: Problem) -> Setup:
        assert problem.start is not None
        values = np.array(self.values)
        above = np.searchsorted(values, problem.start).clip(1, len(values) - 1)
        return Setup(
            constraint={"target": problem.target},
            message={"start": problem.start, "below": values[above - 1], "above": values[above]},
        )
