"""Spiking recall, after Hu, Genkin and Chklovskii (2012)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..graph import Graph
from ..inputs import number, reciprocal
from .base import Output, Problem, Protocol, Setup, Values


@dataclass(frozen=True)
class Spiking(Protocol):
    """Message nodes send only -1, 0 or +1. The estimate is `quantum` times their mean.

    The error falls as 1/rounds. It is only half spiking: constraint nodes answer with real
    numbers, which are nearly all of the bits sent. In `LIF` both layers spike.

    Parameters
    ----------
    quantum : float, optional
        What a spike stands for. It must exceed the largest error, and is by default guessed.
    step : float, optional
        The factor on a potential's input. By default 1/L, where L is `graph.lipschitz`.
    """

    quantum: float | None = None
    step: float | None = None

    message_state = ("potential", "spike", "estimate")
    sends = (None, "spike")
    spikes = True
    patience = 0

    @staticmethod
    def constraint(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        current = own.target - shared.quantum * inbox
        residual = state.residual - (current + state.residual) / max(
            shared.activity * (t - shared.since - 1), 1
        )
        return (residual,), current, ()

    @staticmethod
    def message(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        potential = state.potential + shared.step * inbox  # no reset and no leak
        threshold = 2 * shared.quantum * own.weight
        spike = 1.0 if potential > threshold else -1.0 if potential < -threshold else 0.0
        estimate = state.estimate + (shared.quantum * spike - state.estimate) / max(
            shared.activity * (t - shared.since), 1
        )
        return (potential, spike, estimate), spike, ()

    def setup(self, problem: Problem) -> Setup:
        graph = problem.graph
        quantum: Values = self.quantum
        if quantum is None:
            # No column is taken as weaker than half the usual, or noise would set the quantum.
            strength = np.maximum(graph.column_norms, problem.column_rms / 2) ** 2
            guesses = np.abs(graph.operator.adjoint(problem.demand)) * reciprocal(strength)
            quantum = 1.5 * guesses.max(axis=1)
        # A lost spike is a large error, which a quick potential would answer with more spikes.
        missed = max(problem.hardware.drop, 1 - problem.hardware.update)
        usual_step = problem.caution / graph.lipschitz / (1 + 20 * missed**0.7)
        usual_step *= problem.yields[1] / max(problem.yields[0], 1e-9)
        return Setup(
            shared={
                "quantum": quantum,
                "since": problem.round,  # the mean starts anew with each cue
                "step": self.step or usual_step,
                "activity": problem.hardware.update,  # a node averages over the rounds it acts in
            },
            constraint={"target": problem.target},
            message={"weight": problem.weight},
        )

    def stable_range(self, graph: Graph) -> str:
        return "Spiking needs a quantum above the largest error"

    def __post_init__(self) -> None:
        for name in ("quantum", "step"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name), positive=True)
