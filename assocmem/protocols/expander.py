"""Expander decoding (Jafarpour, Xu, Hassibi and Calderbank 2009; Mazumdar and Rawat 2017)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..graph import Graph
from ..inputs import number
from .base import EdgeOutput, EdgeProtocol, Problem, Setup, Values
from .scalar import weighted_sum


@dataclass(frozen=True)
class Expander(EdgeProtocol):
    """A constraint tells each neighbour the gap: the change that would satisfy it alone.

    Parameters
    ----------
    majority : float
        A node adds a gap that over this share of its edges report.
    tolerance : float, optional
        Gaps this close are equal. By default, the cue's noise floor over a weak weight's size.
    """

    majority: float = 0.5
    tolerance: float | None = None

    to_messages = ("gap",)
    to_constraints = ("guess",)
    patience = 10

    @staticmethod
    def constraint(state: Values, edges: Values, own: Values, shared: Values, t: int) -> EdgeOutput:
        residual = weighted_sum(edges.weight, edges.guess) - own.target
        for k in range(len(edges.weight)):
            edges.gap[k] = -residual / edges.weight[k]
        return (residual,), ()

    @staticmethod
    def message(state: Values, edges: Values, own: Values, shared: Values, t: int) -> EdgeOutput:
        estimate, most = state.estimate, shared.majority * len(edges.weight)
        for gap in edges.gap:
            if abs(gap) > shared.tolerance:
                agreeing = 0
                for other in edges.gap:
                    agreeing += abs(other - gap) <= shared.tolerance
                if agreeing > most:
                    estimate, most = state.estimate + gap, agreeing
        for k in range(len(edges.weight)):
            edges.guess[k] = estimate
        return (estimate,), ()

    def setup(self, problem: Problem) -> Setup:
        # A weak edge magnifies the noise in its gap, and a majority needs nearly all edges.
        usual = 4 * problem.noise / problem.graph.derived(_weak_weight)
        tolerance = usual if self.tolerance is None else self.tolerance
        return Setup(
            {"majority": self.majority, "tolerance": tolerance}, {"target": problem.target}
        )

    def __post_init__(self) -> None:
        number("majority", self.majority, high=1)
        if self.tolerance is not None:
            number("tolerance", self.tolerance)


def _weak_weight(graph: Graph) -> float:
    return float(np.quantile(np.abs(graph.edges.weight), 0.1))
