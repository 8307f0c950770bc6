"""Majority voting (Salavati, Karbasi and Shokrollahi), for errors that are whole numbers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..inputs import number
from .base import EdgeOutput, EdgeProtocol, Problem, Setup, Values
from .scalar import weighted_sum


@dataclass(frozen=True)
class Vote(EdgeProtocol):
    """Each constraint tells its neighbours only which way to move, and they follow the majority.

    Parameters
    ----------
    majority : float
        A node moves if the votes one way, less those the other way, exceed this share of its edges.
    unit : float
        How far it then moves. Errors must be multiples of this.
    tolerance : float, optional
        A constraint that is off by no more does not vote. By default, from the cue's noise floor.
    """

    majority: float = 0.6
    unit: float = 1.0
    tolerance: float | None = None

    to_messages = ("vote",)
    to_constraints = ("guess",)
    patience = 20

    @staticmethod
    def constraint(state: Values, edges: Values, own: Values, shared: Values, t: int) -> EdgeOutput:
        residual = weighted_sum(edges.weight, edges.guess) - own.target
        for k in range(len(edges.weight)):
            edges.vote[k] = -np.sign(residual * edges.weight[k]) * (
                abs(residual) > shared.tolerance
            )
        return (residual,), ()

    @staticmethod
    def message(state: Values, edges: Values, own: Values, shared: Values, t: int) -> EdgeOutput:
        votes = 0.0
        for vote in edges.vote:
            votes += vote
        is_carried = abs(votes) > shared.majority * len(edges.weight)
        estimate = state.estimate + shared.unit * np.sign(votes) * is_carried
        for k in range(len(edges.weight)):
            edges.guess[k] = estimate
        return (estimate,), ()

    def setup(self, problem: Problem) -> Setup:
        tolerance = 4 * problem.noise if self.tolerance is None else self.tolerance
        shared = {"majority": self.majority, "unit": self.unit, "tolerance": tolerance}
        return Setup(shared, {"target": problem.target})

    def __post_init__(self) -> None:
        number("majority", self.majority, high=1)
        number("unit", self.unit, positive=True)
        if self.tolerance is not None:
            number("tolerance", self.tolerance)
