"""What a run cost, in counts and in energy."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from ..graph import Graph
from ..inputs import Floats, Ints, frozen, number
from ..jit import routine
from .state import IDLE, LOST, MESSAGES, OPERATIONS, REWEIGHTED, SATURATED


@dataclass(frozen=True)
class Prices:
    """Joules for each thing that a run counts.

    The defaults are for 32-bit floating point in a 45 nm process, from M. Horowitz, "Computing's
    energy problem (and what we can do about it)", ISSCC 2014. They leave out memory and wires.

    Parameters
    ----------
    accumulation : float
        Adding what an edge delivers to an inbox.
    multiplication : float
        Multiplying a message by a weight.
    update : float
        Running one node's kernel. The default takes that as one multiplication and one addition.
    weight_update : float
        Running a plasticity rule on one edge, taken likewise.
    bit : float
        Sending one bit from a node.
    pool_message : float
        One report to the pool, or one broadcast from it. The default is one addition.
    """

    accumulation: float = 0.9e-12
    multiplication: float = 3.7e-12
    update: float = 4.6e-12
    weight_update: float = 4.6e-12
    bit: float = 0.0
    pool_message: float = 0.9e-12

    def __post_init__(self) -> None:
        for name, price in vars(self).items():
            number(name, price)


_USUAL = Prices()


@dataclass(frozen=True)
class LayerCosts:
    """What one layer's nodes did, and what it took to deliver what they sent.

    Attributes
    ----------
    messages, operations, bits, lost, accumulations, multiplications, updates
        As in `Costs`.
    """

    messages: Any
    operations: Any
    bits: Any
    lost: Any
    accumulations: Any
    multiplications: Any
    updates: Any

    def energy(self, prices: Prices = _USUAL) -> Any:
        """The layer's part of `Costs.energy`.

        Parameters
        ----------
        prices : Prices, optional
            Joules for each thing counted.

        Returns
        -------
        float, or one for each cue
            In joules.
        """
        sums = prices.accumulation * self.accumulations
        products = prices.multiplication * self.multiplications
        return sums + products + prices.update * self.updates + prices.bit * self.bits


_BY_LAYER = len(fields(LayerCosts))


@dataclass(frozen=True)
class Costs:
    """Counts, one for each cue, that include the delivery of the cue. A zero is never sent.

    Attributes
    ----------
    rounds
        Rounds run.
    messages
        Values sent by nodes. A value counts once, however many edges carry it.
    operations
        Synaptic operations: one for each edge that a message enters.
    bits
        The width of each message, summed: 64, `message_bits`, or 2 for a spike.
    lost
        Operations that did not happen because the edge lost the message.
    accumulations
        The operations that did happen. Each adds to an inbox.
    multiplications
        Those of them that need a product: none for spikes, or if all weights have one size.
    updates
        Runs of a node's kernel. A kernel that sees each edge counts once an edge.
    weight_updates
        Runs of a plasticity rule on one edge.
    pool_messages
        Reports to the pool node and broadcasts from it, one of each a node.
    saturated
        Messages and states that were clipped to the hardware's full scale.
    """

    rounds: Any
    pool_messages: Any
    saturated: Any
    weight_updates: Any
    messages: Any
    operations: Any
    bits: Any
    lost: Any
    accumulations: Any
    multiplications: Any
    updates: Any
    _layers: Any = field(repr=False, compare=False)

    @classmethod
    def of(cls, counts: Ints, single: bool) -> Costs:
        """Internal: from (COST_KINDS, cues) counts."""
        rows: Any = counts[:, 0].tolist() if single else frozen(counts)
        return cls(*rows[:_OVERALL], rows[_OVERALL:])  # type: ignore[call-arg]

    @property
    def constraint_layer(self) -> LayerCosts:
        """The share of the constraint nodes."""
        return LayerCosts(*self._layers[:_BY_LAYER])

    @property
    def message_layer(self) -> LayerCosts:
        """The share of the message nodes, with the cue."""
        return LayerCosts(*self._layers[_BY_LAYER:])

    def energy(self, prices: Prices = _USUAL) -> Any:
        """Estimate the energy, as each count times its price.

        Parameters
        ----------
        prices : Prices, optional
            Joules for each thing counted.

        Returns
        -------
        float, or one for each cue
            In joules.
        """
        layers = self.constraint_layer.energy(prices) + self.message_layer.energy(prices)
        learning = prices.weight_update * self.weight_updates
        return layers + learning + prices.pool_message * self.pool_messages


_OVERALL = len(fields(Costs)) - 1
COST_KINDS = _OVERALL + 2 * _BY_LAYER


class Rates(NamedTuple):
    """What turns a tally into costs. Pairs are for (constraint, message) nodes."""

    bits: tuple[int, int]  # of a message
    products: tuple[int, int]  # 1 if an accumulation needs a multiplication, or 0
    updates: tuple[int, int]  # in a round in which no node is idle
    pooled: int  # nodes that report to a pool


def needs_products(graph: Graph) -> bool:
    """Not if all weights have one size, which a node can apply to its whole inbox."""
    weights = graph.operator.sample()
    sizes = np.abs(weights[weights != 0]) if np.unique(np.abs(weights[:64])).size <= 2 else ()
    return not (len(sizes) and np.ptp(sizes) == 0)


@routine
def count_sent(sent: Floats, degrees: Ints) -> tuple[int, int]:
    """The messages and the operations."""
    messages = operations = 0
    for node in range(len(sent)):
        speaks = sent[node] != 0
        messages += speaks
        operations += degrees[node] & -np.int64(speaks)
    return messages, operations


def count_cues(drive: Floats, degrees: Ints, totals: Ints) -> None:
    """Add the messages and the operations of round 0 to (cues, 2) `totals`."""
    for cue in range(len(drive)):
        messages, operations = count_sent(drive[cue], degrees)
        totals[cue, 0] += messages
        totals[cue, 1] += operations


def add_up(
    tally: Floats, watch: Any, of_cues: Ints, rates: Rates, of_cue: tuple[int, int], counts: Ints
) -> None:
    """Fill (COST_KINDS, cues) `counts`. `of_cue` has the bits and the products of a cue's entry."""
    for cue in range(len(tally)):
        rounds, parts, own = watch[cue].rounds, tally[cue], counts[:, cue]
        own[0], own[1] = rounds, 2 * rates.pooled * rounds
        own[2], own[3] = _total(parts, SATURATED), _total(parts, REWEIGHTED)
        for side in range(2):
            sent, entered = _total(parts, MESSAGES + side), _total(parts, OPERATIONS + side)
            lost, given, carried = _total(parts, LOST + side), 0, 0
            if side:
                given, carried = of_cues[cue, 0], of_cues[cue, 1]
            layer = (
                sent + given,
                entered + carried,
                rates.bits[side] * sent + of_cue[0] * given,
                lost,
                entered - lost + carried,
                rates.products[side] * (entered - lost) + of_cue[1] * carried,
                rates.updates[side] * rounds - _total(parts, IDLE + side),
            )
            for kind in range(_BY_LAYER):
                own[_OVERALL + side * _BY_LAYER + kind] = layer[kind]
                overall = _OVERALL - _BY_LAYER + kind
                own[overall] = layer[kind] + side * own[overall]


@routine
def _total(parts: Floats, column: int) -> Any:
    total = 0.0
    for part in parts:
        total += part[column]
    return np.int64(total)
