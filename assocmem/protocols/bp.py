"""Relaxed belief propagation: each edge carries a Gaussian belief about one entry's error."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ..fixed_point import above, levels_of, scale_name
from ..hardware import IDEAL, Hardware
from ..inputs import number
from ..jit import helper
from .base import EdgeOutput, EdgeProtocol, Problem, Protocol, Setup, Values
from .beliefs import (
    by_alphabet,
    by_gaussian,
    damped,
    nearest_value,
    needed,
    sum_at_constraint,
    sum_at_message,
)
from .mixture import PARTS, alphabet_parts, nonzero_values

# A neighbour counts as dead once chance alone would keep it silent for so long this rarely.
_UNLIKELY = 1e-6


@dataclass(frozen=True)
class BP(EdgeProtocol):
    """Corrects more errors than any l1 method on a sparse graph, and needs no pool node.

    What a node sends on an edge leaves out what came in on it. On hardware that rounds, disturbs
    or blanks messages, edges carry standard deviations, and nodes keep what they last heard.

    Parameters
    ----------
    share : float
        The share of the entries that the prior takes to be wrong.
    spread : float, optional
        The variance of an error. By default, what the alphabet or r suggests.
    alphabet : list of float, optional
        The values that errors take. Without it they are taken as Gaussian.
    noise : float, optional
        By how much a constraint may be missed. By default, the cue's noise floor.
    damping : float
        The part of each message that is new.

    Examples
    --------
    >>> import assocmem as am
    >>> graph = am.datasets.regular_graph(200, 100, 6, "signs", seed=0)
    >>> error = am.datasets.errors(200, 30, seed=1)
    >>> bool(abs(am.simulate(graph, error, am.BP()).estimate - error).max() < 1e-9)
    True
    """

    share: float = 0.25
    spread: float | None = None
    alphabet: Sequence[float] | None = None
    noise: float | None = None
    damping: float = 0.8

    message_state: ClassVar[tuple[str, ...]] = ("estimate", "total_pull", "total_firmness")
    to_messages = ("value", "precision")  # a silent edge says nothing
    to_constraints = ("mean", "variance")
    # The evidence of a node's other edges.
    message_edge_state: ClassVar[tuple[str, ...]] = ("pull", "firmness", "known")
    patience = 60

    @staticmethod
    def constraint(state: Values, edges: Values, own: Values, shared: Values, t: int) -> EdgeOutput:
        into = edges.value, edges.precision
        return (sum_at_constraint(edges.weight, edges.mean, edges.variance, into, own, shared),), ()

    @staticmethod
    def constraint_edge(edge: Values, weight: float, shared: Values, t: int) -> tuple[float, ...]:
        return needed(edge.mean, (edge.value, edge.precision), weight, shared)

    @staticmethod
    def message(state: Values, edges: Values, own: Values, shared: Values, t: int) -> EdgeOutput:
        return (0.0, *sum_at_message(edges.value, edges.precision, edges, own)), ()

    @property
    def message_finish(self) -> Any:
        return _estimate_by_gaussian if self.alphabet is None else _estimate_by_alphabet

    @property
    def message_edge(self) -> Any:
        return _send_by_gaussian if self.alphabet is None else _send_by_alphabet

    def laid_out(self, hardware: Hardware = IDEAL) -> Protocol:
        is_imperfect = _blanked(hardware) or any(_blur(hardware, 1.0))
        return _Coded(**vars(self)) if type(self) is BP and is_imperfect else self

    def setup(self, problem: Problem) -> Setup:
        size = problem.graph.row_rms
        spread: Values = self.spread
        if spread is None and self.alphabet is not None:
            spread = np.mean(np.square(self.alphabet))
        elif spread is None:
            spread = np.maximum((problem.target_rms / size) ** 2 / self.share, 1e-250)
        parts = [] if self.alphabet is None else alphabet_parts(self.alphabet)
        noise = problem.noise if self.noise is None else self.noise
        shared = {
            "damping": self.damping * problem.caution**0.5,
            "noise_variance": np.square(noise),
            "spread": spread,
            "odds": self.share / (1 - self.share) / max(len(parts), 1),
            "parts": len(parts),
        }
        for part, (centre, width) in enumerate(parts + [(0.0, 0.0)] * (PARTS - len(parts))):
            shared |= {f"centre_{part}": centre, f"spread_{part}": width}
        return Setup(shared, {"target": problem.target}, {"weight": problem.weight})

    def __post_init__(self) -> None:
        number("share", self.share, positive=True, high=0.99)
        number("damping", self.damping, positive=True, high=1)
        if self.spread is not None:
            number("spread", self.spread, positive=True)
        if self.noise is not None:
            number("noise", self.noise)
        if self.alphabet is not None:
            object.__setattr__(self, "alphabet", tuple(nonzero_values(self.alphabet).tolist()))


@helper
def _posterior(pull: float, firmness: float, known: float, shared: Values) -> tuple[float, float]:
    if shared.parts:
        return by_alphabet(pull, firmness, known, shared)
    return by_gaussian(pull, firmness, known, shared)


def _estimate_by_gaussian(state: Values, own: Values, shared: Values, t: int) -> tuple[float, ...]:
    totals = state.total_pull, state.total_firmness
    return by_gaussian(totals[0], totals[1], own.weight, shared)[0], *totals


def _estimate_by_alphabet(state: Values, own: Values, shared: Values, t: int) -> tuple[float, ...]:
    totals = state.total_pull, state.total_firmness
    return by_alphabet(totals[0], totals[1], own.weight, shared)[0], *totals


def _send_by_gaussian(edge: Values, weight: float, shared: Values, t: int) -> tuple[float, ...]:
    posterior = by_gaussian(edge.pull, edge.firmness, edge.known, shared)
    sent = damped(edge.mean, edge.variance, posterior, shared)
    return *sent, edge.pull, edge.firmness, edge.known


def _send_by_alphabet(edge: Values, weight: float, shared: Values, t: int) -> tuple[float, ...]:
    posterior = by_alphabet(edge.pull, edge.firmness, edge.known, shared)
    sent = damped(edge.mean, edge.variance, posterior, shared)
    return *sent, edge.pull, edge.firmness, edge.known


class _Coded(BP):
    """BP for imperfect edges. A precision spans more orders of magnitude than they can carry.

    So a belief travels as its centre and its width: the standard deviation plus a `mark`, which
    rounding and noise cannot turn into silence. All four numbers are in the units of an error.
    """

    message_state, message_finish = ("estimate",), None
    to_messages = ("value", "value_width")
    to_constraints = ("mean", "mean_width")
    constraint_edge_state = ("last_mean", "last_mean_width", "mean_silence")
    message_edge_state = (
        *("last_value", "last_value_width", "value_silence"),
        *("precision", *BP.message_edge_state),
    )

    @staticmethod
    def constraint(state: Values, edges: Values, own: Values, shared: Values, t: int) -> EdgeOutput:
        variances, into = edges.value, (edges.value, edges.value_width)
        kept = edges.last_mean, edges.last_mean_width, edges.mean_silence
        _listen(edges.mean, edges.mean_width, kept, shared)
        for k in range(len(variances)):
            variances[k] = _variance(edges.last_mean_width[k], shared.blur, shared)
        return (sum_at_constraint(edges.weight, edges.last_mean, variances, into, own, shared),), ()

    @staticmethod
    def constraint_edge(edge: Values, weight: float, shared: Values, t: int) -> tuple[float, ...]:
        value, precision = needed(edge.last_mean, (edge.value, edge.value_width), weight, shared)
        width = shared.mark + 1 / math.sqrt(precision)
        return value, width, edge.last_mean, edge.last_mean_width, edge.mean_silence

    @staticmethod
    def message(state: Values, edges: Values, own: Values, shared: Values, t: int) -> EdgeOutput:
        kept = edges.last_value, edges.last_value_width, edges.value_silence
        _listen(edges.value, edges.value_width, kept, shared)
        for k in range(len(edges.weight)):
            variance = _variance(edges.last_value_width[k], shared.blur, shared)
            edges.precision[k] = 1 / variance if variance else 0.0
        pull, firmness = sum_at_message(edges.last_value, edges.precision, edges, own)
        mean = _posterior(pull, firmness, own.weight, shared)[0]
        return (nearest_value(mean, shared) if shared.decides and own.weight else mean,), ()

    @staticmethod
    def message_edge(edge: Values, weight: float, shared: Values, t: int) -> tuple[float, ...]:
        posterior = _posterior(edge.pull, edge.firmness, edge.known, shared)
        mean, variance = damped(
            edge.mean, _variance(edge.mean_width, 0.0, shared), posterior, shared
        )
        width = shared.mark + math.sqrt(variance)
        kept = edge.last_value, edge.last_value_width, edge.value_silence
        # The sums are made afresh in each round, so no bits are spent on keeping them.
        return mean, width, *kept, 0.0, 0.0, 0.0, 0.0

    @property
    def name(self) -> str:
        return "BP"

    def setup(self, problem: Problem) -> Setup:
        setup, hardware = super().setup(problem), problem.hardware
        largest = np.abs(problem.target).max(axis=1) / problem.weight_rms
        if self.alphabet is not None:  # but a missing entry can have any size
            largest = np.maximum(largest * ~problem.weight.all(axis=1), np.abs(self.alphabet).max())
        scale = hardware.full_scale or above(2 * largest)
        unit, noise = _blur(hardware, scale)
        names = *self.to_messages, *self.to_constraints
        blanked = min(_blanked(hardware), 0.99)
        memory = math.ceil(math.log(_UNLIKELY, blanked)) if blanked else 0
        shared = {
            "mark": unit + 10 * noise,
            "blur": unit**2 / 12 + noise**2,
            "memory": memory,
            # The mean stays blurred, but a value of the alphabet is exact.
            "decides": self.alphabet is not None and len(self.alphabet) <= PARTS,
            **{scale_name(prefix + name): scale for name in names for prefix in ("", "last_")},
            **{scale_name(f"{name}_silence"): above(memory + 1) for name in ("value", "mean")},
        }
        return replace(setup, shared={**setup.shared, **shared})


def _blur(hardware: Hardware, full_scale: Any) -> tuple[Any, float]:
    """The unit to which a message is rounded, or 0; and the standard deviation of its noise."""
    bits = min(filter(None, (hardware.message_bits, hardware.state_bits)), default=0)
    unit = full_scale / levels_of(bits) if bits else 0.0
    return unit, math.hypot(hardware.node_noise, hardware.edge_noise)


def _blanked(hardware: Hardware) -> float:
    """The share of messages that arrive as zeros."""
    return hardware.drop * (hardware.lost == "zero")


@helper
def _listen(centres: Any, widths: Any, kept: Any, shared: Values) -> None:
    """Keep each edge's last belief, and for how many rounds it has been silent."""
    last, last_widths, silences = kept
    for k in range(len(centres)):
        if widths[k] > shared.mark / 2:
            last[k], last_widths[k], silences[k] = centres[k], widths[k], 0.0
        elif silences[k] < shared.memory:
            silences[k] += 1
        else:
            last[k] = last_widths[k] = 0.0


@helper
def _variance(width: float, blur: float, shared: Values) -> float:
    """Zero stands for silence."""
    return (width - shared.mark) ** 2 + blur + 1e-32 * shared.spread if width > 0 else 0.0
