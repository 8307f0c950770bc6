"""Learning the constraints by a rule that each edge applies from its two ends."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..graph import Graph
from ..inputs import number, reciprocal
from .base import Output, Problem, Protocol, Setup, Values
from .chance import uniform


@dataclass(frozen=True)
class Hebbian(Protocol):
    """A network that learns its own weights W from the cues that it is shown, two rounds each.

    Awake, message nodes send the example x, and each edge unlearns the response::

        W -= rate (W x) x' / norm(x)^2

    Asleep, constraint nodes fire random signs g, and message nodes echo b = W'g. This keeps the
    rows of W orthonormal::

        W += sleep (g - W b) b' / (2 m + 4)

    Parameters
    ----------
    rate : float
        The share of its response to an example that a constraint node unlearns.
    sleep : float
        The strength of the second rule. Give 0 if there are more constraint nodes than the
        examples have constraints, as after a lesion.
    settling : float, optional
        `rate` falls as 1 / (1 + round / settling), which averages out noise in the examples.
    """

    rate: float = 1.0
    sleep: float = 1.0
    settling: float | None = None

    constraint_state = ("residual", "fired", "error")
    message_state = ("estimate", "activity", "trace")
    sends = ("fired", "activity")
    sends_cue = True
    patience = 0

    @staticmethod
    def constraint(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        if t % 2:  # it hears the echo of what it fired
            return (state.residual, 0.0, shared.sleep * (state.fired - inbox)), 0.0, ()
        fired = (1.0 if uniform(own.key, t) < 0.5 else -1.0) * (shared.sleep > 0)
        return (inbox, fired, -shared.rate / (1 + t * shared.fading) * inbox), fired, ()

    @staticmethod
    def message(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        activity = own.example * shared.gain if t % 2 else inbox
        return (0.0, activity, state.activity), activity, ()

    @staticmethod
    def plasticity(
        weight: float, constraint: Values, message: Values, shared: Values, t: int
    ) -> float:
        return float(weight + constraint.error * message.trace)

    def setup(self, problem: Problem) -> Setup:
        return Setup(
            shared={
                "rate": self.rate,
                "sleep": self.sleep / (2 * problem.graph.m + 4),
                "fading": 1 / self.settling if self.settling else 0.0,
                # An example with a missing entry would teach a false constraint.
                "gain": reciprocal(np.linalg.norm(problem.cue, axis=1))
                * problem.weight.min(axis=1),
            },
            constraint={"key": problem.keys("constraint")},
            message={"example": problem.cue},
        )

    def stable_range(self, graph: Graph) -> str:
        return "Hebbian needs rows of about unit norm while it sleeps; scale them, or give sleep=0"

    def __post_init__(self) -> None:
        number("rate", self.rate, high=2)
        number("sleep", self.sleep)
        if self.settling is not None:
            number("settling", self.settling, positive=True)
