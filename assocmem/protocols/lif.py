"""Integrate-and-fire neurons in both layers, with nothing but spikes between them.

A node is an ON and an OFF neuron, which get opposite currents. In each time step:

    constraint node:  dual += gain (r - quantum B spikes)            its current is dual
    message node:     current = gain B' spikes + recurrence rate     its threshold is the l1 penalty
    each neuron:      potential += current - leak potential          above threshold: fire, less 1

A leaky neuron's rate is its current, soft-thresholded, so this is linearised Bregman iteration in
firing rates. The dual travels as a rate and not as its changes, so a lost spike is soon forgotten.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..errors import InputError
from ..graph import Graph
from ..hardware import IDEAL, Hardware
from ..inputs import Floats, number, reciprocal, rms
from ..jit import helper
from .base import Output, Problem, Protocol, Setup, Values
from .neurons import DALE

# In Hz: the rate that stands for the largest error, if the time step allows it.
_USUAL_RATE = 500.0
# The current at which a message neuron starts to fire, in units of that rate.
_RHEOBASE = 2.0
# The share of its own rate that a message neuron gets back as current. Resets act as an l2
# penalty, which this cancels as the rate settles.
_RECURRENCE = 0.75
# Under Dale's law a node has four duals, which lost spikes drive apart without bound. So they
# forget as if there were noise of this share of the largest error.
_DRIFT = 0.005


@helper
def neuron(
    potential: float, wait: float, current: float, threshold: float, shared: Values
) -> tuple[float, float, float]:
    """Returns the new potential, the refractory steps that are left, and the spike: 0 or 1."""
    lost = shared.leak * potential + shared.drain * threshold
    potential = max(potential - lost + current, shared.floor)
    spike = 1.0 if (potential > threshold) & (wait <= 0) else 0.0
    return potential - spike, max(wait - 1, spike * shared.pause), spike


@helper
def integrated(dual: float, inbox: float, own: Values, shared: Values) -> float:
    return float(dual - shared.forget * dual + own.gain * (shared.to_rate * own.target - inbox))


@helper
def smoothed(old: float, new: float, shared: Values) -> float:
    return float(old + shared.smoothing * (new - old))


@helper
def observed(state: Values, inbox: float, own: Values, shared: Values) -> tuple[float, ...]:
    """B e - r, through the filters that make e. Only the stopping rule and the trace read it."""
    heard = smoothed(state.heard, inbox, shared)
    explained = smoothed(state.explained, shared.quantum * heard, shared)
    return heard, explained, explained - own.target


@dataclass(frozen=True)
class LIF(Protocol):
    """Leaky integrate-and-fire neurons in both layers. Every edge carries only spikes.

    It solves basis pursuit, or a Lasso on noisy data. One round is one time step, and the estimate
    is a message node's smoothed ON rate less its OFF rate. Times are in seconds.

    Parameters
    ----------
    dt : float
        The time step.
    tau : float
        The time constant of the membranes.
    tau_readout : float
        The time constant of the two filters that turn spikes into the estimate.
    leak : bool
        With False, a membrane loses a constant current in place of a share of its potential.
    refractory : float
        For how long after a spike a neuron cannot fire. It goes on integrating.
    rate : float, optional
        In Hz, the firing rate that stands for the largest error. By default 500, or half of the
        most that `dt` and `refractory` allow if that is less.
    largest : float, optional
        The size of the largest error, in the units that the nodes hold. By default it is guessed
        from B'r for each cue.
    dale : bool
        Lay the network out under Dale's law: each neuron is excitatory or inhibitory.

    Examples
    --------
    >>> import assocmem as am
    >>> graph, error = am.datasets.subspace(60, 30, seed=0).graph, am.datasets.errors(60, 4, seed=1)
    >>> run = am.simulate(graph.matrix(), error, am.LIF(), rounds=5000, record=False)
    >>> bool((run.estimate.round() == error).all())
    True
    """

    dt: float = 1e-3
    tau: float = 0.064
    tau_readout: float = 0.512
    leak: bool = True
    refractory: float = 0.0
    rate: float | None = None
    largest: float | None = None
    dale: bool = False

    constraint_state: ClassVar[tuple[str, ...]] = (
        *("dual", "constraint_potential_on", "constraint_potential_off"),
        *("constraint_wait_on", "constraint_wait_off", "constraint_spike"),
        *("heard", "explained", "residual"),
    )
    message_state: ClassVar[tuple[str, ...]] = (
        *("potential_on", "potential_off", "wait_on", "wait_off", "spike"),
        *("rate_on", "rate_off", "estimate"),
    )
    sends = ("constraint_spike", "spike")
    spikes = constraint_spikes = True
    patience = 0

    @staticmethod
    def constraint(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        dual = integrated(state.dual, inbox, own, shared)
        on = neuron(state.constraint_potential_on, state.constraint_wait_on, dual, 0.5, shared)
        off = neuron(state.constraint_potential_off, state.constraint_wait_off, -dual, 0.5, shared)
        spike, seen = on[2] - off[2], observed(state, inbox, own, shared)
        return (dual, on[0], off[0], on[1], off[1], spike, *seen), own.strength * spike, ()

    @staticmethod
    def message(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        to_on = shared.recurrence * state.rate_on + own.gain * inbox
        to_off = shared.recurrence * state.rate_off - own.gain * inbox
        on = neuron(state.potential_on, state.wait_on, to_on, own.threshold, shared)
        off = neuron(state.potential_off, state.wait_off, to_off, own.threshold, shared)
        rates = smoothed(state.rate_on, on[2], shared), smoothed(state.rate_off, off[2], shared)
        estimate = smoothed(state.estimate, shared.quantum * (rates[0] - rates[1]), shared)
        spike = on[2] - off[2]
        return (on[0], off[0], on[1], off[1], spike, *rates, estimate), spike, ()

    def laid_out(self, hardware: Hardware = IDEAL) -> Protocol:
        return _Dale(**vars(self)) if self.dale else self

    @property
    def _pause(self) -> int:
        """The steps after a spike in which a neuron cannot fire."""
        return max(math.ceil(self.refractory / self.dt - 1e-9) - 1, 0)

    @property
    def _top_rate(self) -> float:
        """In spikes a step."""
        return 1 / (1 + self._pause)

    def setup(self, problem: Problem) -> Setup:
        hardware, graph = problem.hardware, problem.graph
        if hardware.state_bits and not (hardware.full_scale or hardware.integer):
            raise InputError(
                "LIF's potentials are not of the cue's size, so state_bits needs a full_scale: "
                f"{4 * self.tau / self.dt:g} holds them"
            )
        scales = graph.derived(_scales)
        rate = (self.rate or min(_USUAL_RATE, self._top_rate / 2 / self.dt)) * self.dt
        noise = problem.noise / (graph.row_rms or 1.0)
        quantum = (self.largest or _largest_error(problem, scales, noise)) / rate
        # With this gain, constraint neurons fire at about `rate` to bring a neuron to its rheobase.
        rheobase, gain = _RHEOBASE * rate, _RHEOBASE
        # Lost spikes are noise, which a quick dual and the recurrence would both magnify.
        trust = max(1 - 5 * (1 - problem.yields[1]), 0.0)
        step = rate * (1 + 3 * trust) / (8 * gain * scales.lipschitz * (2 * hardware.delay + 1))
        leak = self.dt / self.tau
        # A dual that forgets makes a Lasso, whose penalty is then the noise floor.
        drift = _DRIFT * (self.dale and problem.yields[1] < 1)
        forget = np.minimum(step * (noise * reciprocal(rate * quantum) + drift), 0.5)
        return Setup(
            shared={
                "dt": self.dt,
                "quantum": quantum,
                "to_rate": reciprocal(quantum),
                "leak": leak * self.leak,
                "drain": leak * (not self.leak),
                "floor": -math.inf if self.leak else -rheobase / leak,
                "pause": self._pause,
                "smoothing": self.dt / self.tau_readout,
                "recurrence": _RECURRENCE * trust,
                "forget": forget * (forget > 1e-9),  # no run would show less
            },
            constraint={
                "target": problem.target,
                "gain": step * scales.forward,
                "strength": scales.strength,
            },
            message={
                "gain": gain * scales.unit * reciprocal(scales.columns),
                "threshold": 0.5 + rheobase / leak * problem.weight,
            },
        )

    def stable_range(self, graph: Graph) -> str:
        return "LIF needs `largest` to be about the size of the largest error"

    def __post_init__(self) -> None:
        number("refractory", self.refractory)
        for name in ("dt", "tau", "tau_readout", "rate", "largest"):
            if name not in ("rate", "largest") or getattr(self, name) is not None:
                number(name, getattr(self, name), positive=True)
        for name in ("leak", "dale"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise InputError(f"{name} must be True or False, got {getattr(self, name)!r}")
        for name in ("tau", "tau_readout"):
            if getattr(self, name) < self.dt:
                raise InputError(
                    f"{name} must be at least dt = {self.dt:g} s, got {getattr(self, name):g}; "
                    "times are in seconds"
                )
        if self.rate and self.rate * self.dt > self._top_rate:
            raise InputError(
                f"rate must be at most {self._top_rate / self.dt:g} Hz, which is all that dt and "
                f"refractory allow, got {self.rate:g}"
            )


class _Dale(LIF):
    """The kernels of single neurons, each with its own synapses. They send 0 or 1."""

    neurons = DALE
    constraint_state = (
        *("dual", "constraint_potential", "constraint_wait", "constraint_spike"),
        *("heard", "explained", "residual"),
    )
    message_state = ("potential", "wait", "spike", "rate", "estimate")

    @staticmethod
    def constraint(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        dual = integrated(state.dual, inbox, own, shared)
        cell = neuron(state.constraint_potential, state.constraint_wait, dual, 0.5, shared)
        return (dual, *cell, *observed(state, inbox, own, shared)), own.strength * cell[2], ()

    @staticmethod
    def message(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        current = shared.recurrence * state.rate + own.gain * inbox
        cell = neuron(state.potential, state.wait, current, own.threshold, shared)
        rate = smoothed(state.rate, cell[2], shared)
        return (*cell, rate, smoothed(state.estimate, shared.quantum * rate, shared)), cell[2], ()

    @property
    def name(self) -> str:
        return "LIF"


class _Scales(NamedTuple):
    """What brings B to rows of unit norm."""

    rows: Floats  # 1 / norm
    columns: Floats  # the norms that the columns then have
    lipschitz: float  # of the loop through both layers
    unit: float  # 1 / a typical row's norm
    strength: Floats  # a factor on each row's backward weights
    forward: Floats  # the factor on its forward weights that goes with it


def _scales(graph: Graph) -> _Scales:
    norms = graph.row_norms
    rows, unit = reciprocal(norms), 1 / float(np.median(norms[norms > 0]) if norms.any() else 1)
    even = graph.operator.scaled(rows, np.ones(graph.n))
    columns = np.sqrt(even.squared_norms()[1])
    # A column of rounding errors must not be magnified into a constraint.
    columns = np.maximum(columns, 1e-3 * columns.max())
    loop = Graph(graph.operator.scaled(rows, np.sqrt(reciprocal(columns)))).lipschitz
    # A spike has no size, so a row far from the usual norm needs other backward weights. The factor
    # is a power of two, and 1 for any row within a factor of two.
    strength = 2.0 ** -np.trunc(np.log2(np.where(norms > 0, norms * unit, 1)))
    return _Scales(rows, columns, loop, unit, strength, rows**2 / (unit * strength))


def _largest_error(problem: Problem, scales: _Scales, noise: Floats) -> Floats:
    # No column is taken as weaker than half the usual, or the other errors would drown its guess.
    columns = np.maximum(scales.columns, rms(scales.columns) / 2)
    overlaps = problem.graph.operator.adjoint(problem.target * scales.rows**2)
    guesses = np.abs(overlaps) * reciprocal(columns**2)
    return np.asarray(np.maximum(guesses.max(axis=1), noise))
