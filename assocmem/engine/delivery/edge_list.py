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
from ...losses import DROP, is_lost, odds_of, stream_of
from ...protocols.chance import mix
from ..state import INBOX, LOST, SENT, Network
from .base import Blocks, usual_fields

# What becomes of a lost message.
NO_LOSS, ZERO, LAST = range(3)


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

    def gather(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        for cue in cues:
            sent, inbox = net.constraints.rows[cue, SENT], net.messages.rows[cue, INBOX]
            stream = stream_of(self.keys[cue], DROP, 0, t)
            for node in range(start, stop):
                inbox[node], losses, _ = _carry(self, 0, cue, node, stream, sent, 0.0, net)
                net.tally[cue, part, LOST] += losses

    def scatter(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        for cue in cues:
            sent, arriving = net.messages.rows[cue, SENT], self.arriving[cue, part]
            stream, is_holding = stream_of(self.keys[cue], DROP, 1, t), self.is_holding[cue]
            for node in range(start, stop):
                if sent[node] != 0 or is_holding[node]:
                    _, losses, size = _carry(self, 1, cue, node, stream, arriving, sent[node], net)
                    net.tally[cue, part, LOST + 1] += losses
                    is_holding[node] = size != 0


@routine
def _carry(
    self: EdgeList,
    side: int,
    cue: int,
    node: int,
    stream: Any,
    constraints: Floats,
    value: float,
    net: Network,
) -> tuple[float, float, float]:
    """Across one message node's edges: from `constraints`, or `value` into `constraints`."""
    first, last, mode = self.start[node], self.start[node + 1], self.on_loss[side]
    edges = (
        self.constraint[first:last],
        self.weights[side][first:last],
        self.held[side][cue, first:last],
    )
    chance = mix(stream, node), odds_of(self.drop)
    # Each call has constant flags, so it is inlined as a loop with no branch.
    if last - first < net.constraints.size:
        return _cross(edges, chance, constraints, value, side, mode, False)
    if mode == LAST:
        return _cross(edges, chance, constraints, value, side, LAST, True)
    if mode == ZERO:
        return _cross(edges, chance, constraints, value, side, ZERO, True)
    return _cross(edges, chance, constraints, value, side, NO_LOSS, True)


@routine
def _cross(
    edges: Any, chance: Any, constraints: Floats, value: float, side: int, mode: int, is_full: bool
) -> tuple[float, float, float]:
    """Returns the message node's inbox, the losses, and the size of what the edges now hold."""
    (ends, weights, held), (bits, odds) = edges, chance
    total = losses = size = 0.0
    for edge in range(np.uint64(len(weights))):
        end = edge if is_full else np.uint64(ends[edge])
        sent = arrived = value if side else constraints[end]
        if mode != NO_LOSS:
            instead, lost = held[edge] if mode == LAST else 0.0, is_lost(bits, end, odds)
            arrived = instead if lost else sent
            losses += 1.0 if lost & (sent != 0) else 0.0
        if mode == LAST:
            held[edge] = arrived
            size += abs(arrived) if side else 0.0
        if side:
            constraints[end] += weights[edge] * arrived
        else:
            total += weights[edge] * arrived
    return total, losses, size


def work(graph: Graph) -> int:
    return (5 if graph.edge_count == graph.m * graph.n else 40) * graph.edge_count


def wire(
    graph: Graph,
    net: Network,
    weights: tuple[Floats, Floats],
    keys: NDArray[np.uint64],
    drop: float,
    on_loss: tuple[int, int],
) -> EdgeList:
    """`weights` are for the edges of `graph`."""
    cues, widths = len(keys), [graph.edge_count * (mode == LAST) for mode in on_loss]
    require_room("the messages that edges hold", 8 * cues * sum(widths), "use fewer cues at a time")
    return EdgeList(
        *usual_fields(net, 256),
        graph.edges.start.copy(),
        graph.edges.constraint.copy(),
        weights,
        keys,
        drop,
        on_loss,
        (np.zeros((cues, widths[0])), np.zeros((cues, widths[1]))),
        np.zeros((cues, graph.n), bool),
    )
