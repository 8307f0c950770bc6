"""Bregman iteration: IST whose constraint nodes add back what is still unexplained."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..graph import Graph
from ..inputs import Floats, number, reciprocal, whole
from .base import Output, Problem, Protocol, Setup, Values
from .ist import check_step_and_penalty
from .scalar import soft


@dataclass(frozen=True)
class Bregman(Protocol):
    """Solves basis pursuit, `min l1(e)` subject to `B e = r`.

    It is IST, but each constraint node adds what is still unexplained to its target.

    Parameters
    ----------
    step : float, optional
        By default 1/L, where L is `graph.lipschitz`, and longer for a weak column. On a sparse
        graph each node takes its own from the edges around it.
    penalty : float, optional
        It sets the speed, and not the answer.
    inner : int
        The rounds between two additions.
    gain : float, optional
        The share of the unexplained part that is added. By default 1, or less if messages are late.
    threshold : float
        The default penalty makes a node's threshold this share of the rms error that r suggests.
    """

    step: float | None = None
    penalty: float | None = None
    inner: int = 1
    gain: float | None = None
    threshold: float = 0.25

    constraint_state = ("residual", "added")
    message_state = ("potential", "estimate")
    sends = (None, "estimate")
    patience = 0  # the residual stands still while a small entry climbs to its threshold

    @staticmethod
    def constraint(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        residual = inbox - own.target
        due = t > 1 and (t - 1) % int(shared.inner) == 0
        added = state.added - (shared.gain if due else 0.0) * residual
        return (residual, added), own.row_gain * (residual - added), ()

    @staticmethod
    def message(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        potential = state.estimate - own.step * inbox
        estimate = soft(potential, own.step * shared.penalty * own.weight)
        return (potential, estimate), estimate, ()

    def setup(self, problem: Problem) -> Setup:
        graph = problem.graph
        row_gain: Floats | float = 1.0
        step: Floats | float
        if self.step is None and graph.is_sparse:
            row_gain, step = graph.derived(_steps_from_edges)
            step = problem.caution * step
        elif self.step is None and graph.column_norms.min() < 0.3 * graph.column_norms.max():
            step = problem.caution * graph.derived(_steps_from_norms)
        else:
            step = self.step or problem.caution / graph.lipschitz
        penalty: Floats | float | None = self.penalty
        if penalty is None:
            spread = np.sum(row_gain * graph.row_norms**2) or 1.0
            error_rms = np.sqrt(np.sum(row_gain * problem.demand**2, axis=1) / spread)
            penalty = (
                self.threshold * error_rms * problem.caution / (np.median(step) or np.mean(step))
            )
        usual_gain = 0.25 * problem.caution if problem.hardware.lag else 1.0
        return Setup(
            shared={"penalty": penalty, "gain": self.gain or usual_gain, "inner": self.inner},
            constraint={"target": problem.target, "row_gain": row_gain},
            message={"weight": problem.weight, "step": step},
        )

    def last_move(self, setup: Setup, inbox: Floats, state: Mapping[str, Floats]) -> Floats:
        """Internal: the estimate now, less the one that the potential was made from."""
        before: Floats = state["potential"] + setup.message["step"] * inbox
        return state["estimate"] - before

    def stable_range(self, graph: Graph) -> str:
        return f"Bregman is stable for a step of at most 1/L = {1 / graph.lipschitz:.4g}"

    def __post_init__(self) -> None:
        check_step_and_penalty(self.step, self.penalty)
        number("threshold", self.threshold, positive=True)
        whole("inner", self.inner, 1)
        if self.gain is not None:
            number("gain", self.gain, positive=True)


def _steps_from_edges(graph: Graph) -> tuple[Floats, Floats]:
    """Pock and Chambolle's steps, for B with every row scaled to an l1 norm of one."""
    size = abs(graph.operator.to_scipy())
    row_scale = reciprocal(size.sum(axis=1))
    return row_scale**2, reciprocal(row_scale @ size)


def _steps_from_norms(graph: Graph) -> Floats:
    """1/L for B with its columns scaled to one norm, or nodes with weak ones would crawl."""
    scale: Floats = 1 / np.maximum(graph.column_norms, 1e-3 * graph.column_norms.max())
    return scale**2 / Graph(graph.operator.scaled(np.ones(graph.m), scale)).lipschitz
