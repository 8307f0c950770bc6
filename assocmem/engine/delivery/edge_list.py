"""Delivery edge by edge, for edges that lose messages or change their weights.

Edges are stored by message node. One that is joined to every constraint node needs no indices,
and runs in SIMD. Pairs of values are for what the (constraint, message) nodes send.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...graph import Graph
from ...inputs import Bools, Floats, Ints, require_room
from ...jit import routine
from ...losses import DROP, LAST, NO_LOSS, ZERO, chance_at, is_lost, stream_of
from ..native.crossing import LANES, crossing
from ..native.vectors import clear
from ..state import INBOX, LOST, SENT, Network
from .base import Blocks, usual_fields

_SHARES = np.array([1.0, 0.0])
_gather_all, _gather_zero, _gather_last = (crossing(0, mode) for mode in (NO_LOSS, ZERO, LAST))
_scatter_all, _scatter_zero, _scatter_last = (crossing(1, mode) for mode in (NO_LOSS, ZERO, LAST))


class Axons(NamedTuple):
    """The backward edges by constraint node, so that silent ones cost nothing."""

    start: Ints
    message: Ints
    weight: Floats


class EdgeList(NamedTuple):
    blocks: Blocks
    shares_constraints: bool
    arriving: Floats
    start: NDArray[np.uint32]
    constraint: NDArray[np.uint32]
    weights: tuple[Floats, Floats]
    keys: NDArray[np.uint64]  # (cues,)
    drop: float
    on_loss: tuple[int, int]
    held: tuple[Floats, Floats]  # (cues, edges): the last value across; no edges unless LAST
    is_holding: Bools  # (cues, n): whether any edge still holds a message from that node
    axons: Axons  # empty unless constraint nodes spike

    def gather(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        for cue in cues:
            sent, inbox = net.constraints.rows[cue, SENT], net.messages.rows[cue, INBOX]
            nodes = sent[: net.constraints.size], inbox
            if len(self.axons.start):
                net.tally[cue, part, LOST] += _spread(self, cue, nodes, start, stop, t)
            else:
                net.tally[cue, part, LOST] += _carry(self, 0, cue, nodes, start, stop, t)

    def scatter(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        for cue in cues:
            nodes = self.arriving[cue, part, : net.constraints.size], net.messages.rows[cue, SENT]
            net.tally[cue, part, LOST + 1] += _carry(self, 1, cue, nodes, start, stop, t)


@routine
def _spread(self: EdgeList, cue: int, nodes: Any, start: int, stop: int, t: int) -> Any:
    """`_carry` for the spikes of the constraint nodes."""
    (first, message, weight), (sent, inbox) = self.axons, nodes
    stream, losses = stream_of(self.keys[cue], DROP, 0, t), np.int64(0)
    clear(inbox[start:stop])
    for node in range(len(sent)):
        if sent[node] != 0:
            for edge in range(np.uint64(first[node]), np.uint64(first[node + 1])):
                if start <= message[edge] < stop:
                    target = np.uint64(message[edge])
                    lost = is_lost(chance_at(stream, target, self.drop), np.uint32(node))
                    inbox[target] += weight[edge] * sent[node] * _SHARES[np.uint8(lost)]
                    losses += lost
    return losses


@routine
def _carry(self: EdgeList, side: int, cue: int, nodes: Any, start: int, stop: int, t: int) -> Any:
    """Between these message nodes and all constraint nodes. Returns how many messages were lost.

    `nodes` has what layer `side` sent, and the other layer's inboxes, constraint nodes first.
    """
    (constraints, messages), ends, is_holding = nodes, self.constraint, self.is_holding[cue]
    weights, held, mode = self.weights[side], self.held[side][cue], self.on_loss[side]
    stream, losses = stream_of(self.keys[cue], DROP, side, t), np.int64(0)
    for node in range(np.uint64(start), np.uint64(stop)):
        value = messages[node]
        if side and value == 0 and not is_holding[node]:
            continue
        first, last = np.uint64(self.start[node]), np.uint64(self.start[node + np.uint64(1)])
        chance, total, energy = chance_at(stream, node, self.drop), 0.0, 0.0
        if last - first == len(constraints):
            total, lost_in_simd, energy = _in_simd(
                side, mode, weights[first:last], held[first:last], constraints, value, chance
            )
            losses += np.int64(lost_in_simd)
            first += np.uint64(len(constraints) // LANES * LANES)
        for edge in range(first, last):
            sent, lost = value if side else constraints[ends[edge]], is_lost(chance, ends[edge])
            arrived = sent * _SHARES[np.uint8(lost)]  # a branch would be mispredicted at each loss
            losses += lost & (sent * weights[edge] != 0)
            if mode == LAST:
                held[edge] = arrived = arrived + held[edge] * _SHARES[np.uint8(not lost)]
                energy += arrived * arrived
            if side:
                constraints[ends[edge]] += weights[edge] * arrived
            else:
                total += weights[edge] * arrived
        if side:
            is_holding[node] = energy != 0
        else:
            messages[node] = total
    return losses


@routine
def _in_simd(
    side: int, mode: int, weights: Floats, held: Floats, nodes: Floats, value: float, chance: Any
) -> Any:
    if side and mode == LAST:
        return _scatter_last(weights, held, nodes, value, chance)
    if side and mode == ZERO:
        return _scatter_zero(weights, held, nodes, value, chance)
    if side:
        return _scatter_all(weights, held, nodes, value, chance)
    if mode == LAST:
        return _gather_last(weights, held, nodes, value, chance)
    if mode == ZERO:
        return _gather_zero(weights, held, nodes, value, chance)
    return _gather_all(weights, held, nodes, value, chance)


def work(graph: Graph) -> int:
    return 40 * graph.edge_count if graph.is_sparse else 5 * graph.m * graph.n


def wire(
    graph: Graph,
    net: Network,
    weights: tuple[Floats, Floats],
    keys: NDArray[np.uint64],
    drop: float,
    on_loss: tuple[int, int],
    spiking: bool,
    plastic: bool = False,
) -> EdgeList:
    """`weights` are for the edges of `graph`. If `spiking`, constraint nodes send spikes over
    weights that stay fixed.
    """
    (m, n), start, ends = graph.shape, graph.edges.start.copy(), graph.edges.constraint.copy()
    if len(ends) < m * n and not (graph.is_sparse or plastic or spiking):
        # Rounding leaves a few gaps in a table. Filled with zeros, it runs in SIMD again.
        places, tables = (
            graph.edges.messages() * m + ends,
            np.zeros((2, m * n)),
        )
        tables[:, places] = weights
        weights = tables[0], tables[int(weights[0] is not weights[1])]
        start, ends = (
            np.arange(n + 1, dtype=np.uint32) * np.uint32(m),
            np.tile(np.arange(m, dtype=np.uint32), n),
        )
    cues, widths = len(keys), [len(ends) * (mode == LAST) for mode in on_loss]
    require_room("the messages that edges hold", 8 * cues * sum(widths), "use fewer cues at a time")
    axons = Axons(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    if spiking and graph.edge_count < graph.m * graph.n:  # a complete graph runs in SIMD
        order = np.argsort(graph.edges.constraint, kind="stable")
        first = np.append(0, np.cumsum(graph.constraint_degrees))
        axons = Axons(first, graph.edges.messages()[order], weights[0][order])
    return EdgeList(
        *usual_fields(net, graph.n if len(axons.start) else 256),
        start,
        ends,
        weights,
        keys,
        drop,
        on_loss,
        (np.zeros((cues, widths[0])), np.zeros((cues, widths[1]))),
        np.zeros((cues, graph.n), bool),
        axons,
    )
