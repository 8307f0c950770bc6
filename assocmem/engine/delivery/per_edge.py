"""Delivery for protocols that put a message of its own on each edge.

Each layer has a table with a column for each edge, in the order of its own nodes. Its rows are
what arrived, what the node wrote, and the edge's state at that end. Pairs of values are for
(constraint, message) nodes.

On a large graph, fetching each number straight from the other table would miss the cache, or wait
for another core. There a buffer lies between them, sorted by the group of edges that will read it.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...graph import Graph
from ...inputs import Floats, Ints, frozen, require_room
from ...jit import routine
from ...protocols.base import Protocol
from ..native.intrinsics import call, prefetch
from ..state import FAILED, MESSAGES, OPERATIONS, PADDING, Layer, Network
from .base import Blocks, add_energy

Indices = NDArray[np.uint32]
_BLOCK_EDGES = 2000  # their rows fit the second-level cache
_CACHED_EDGES = 100_000
_GROUPS, _LEAST_GROUP = 64, 512  # a writer keeps one place in each group in cache


class End(NamedTuple):
    """The edges as one layer sees them. Node i has those from `first[i]` up to `first[i + 1]`."""

    first: Indices
    weight: Floats
    twin: Indices  # where each edge is in the other layer's order
    table: Floats  # (cues, rows, edges)
    incoming: int  # how many rows of each kind
    outgoing: int


class Buffer(NamedTuple):
    """What one layer has sent. It is empty on a small graph."""

    values: Floats  # (cues, pairs of rows, 2 x edges)
    written_at: Indices  # the place of each edge, in the sender's order
    read_at: Indices  # and in the receiver's
    group: int  # edges


class PerEdge(NamedTuple):
    blocks: Blocks
    shares_constraints: bool
    ends: tuple[End, End]
    buffers: tuple[Buffer, Buffer]

    def prepare(self, side: int, cue: int, part: int, t: int) -> None:
        pass

    def collect(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        pass

    def fire(
        self, net: Network, layer: Layer, side: int, cue: int, part: int, span: Any, t: int
    ) -> None:
        end, other = self.ends[side], self.ends[1 - side]
        incoming, outgoing = self.buffers[1 - side], self.buffers[side]
        first, last, way = end.first[span[0]], end.first[span[1]], 1 if (t + side) % 2 else -1
        arrived, sent = end.table[cue, : end.incoming], end.table[cue, end.incoming :]
        # Rows go in pairs, which share a place. An odd one pairs with itself.
        for row in range(0, end.incoming, 2):
            mate = min(row + 1, end.incoming - 1)
            into = arrived[row, first:last], arrived[mate, first:last]
            if incoming.group:
                values = incoming.values[cue, row // 2]
                _fetch(into, values, values[1:], incoming.read_at[first:last])
                for place in range(2 * first, 2 * last, 8):
                    prefetch(values, place + way * 2 * incoming.group)
            else:
                theirs = other.table[cue, other.incoming :]
                _fetch(into, theirs[row], theirs[mate], end.twin[first:last])
        run_edge_kernel(net, layer, end, cue, part, span, t)
        if outgoing.group:
            for row in range(0, end.outgoing, 2):
                pair = sent[row, first:last], sent[min(row + 1, end.outgoing - 1), first:last]
                _deposit(outgoing.values[cue, row // 2], pair, outgoing.written_at[first:last], way)
        for row in range(end.outgoing):
            count_on_edges(sent[row, first:last], side, net.tally[cue, part])
        if side == 0:
            add_energy(net, cue, part, span)


@routine
def _fetch(into: tuple[Floats, Floats], a: Floats, b: Floats, places: Indices) -> None:
    for edge in range(len(places)):
        into[0][edge], into[1][edge] = a[places[edge]], b[places[edge]]


@routine
def _deposit(values: Floats, pair: tuple[Floats, Floats], places: Indices, way: int) -> None:
    """`way` is the direction in which the blocks go in this step."""
    seconds = values[1:]
    for edge in range(len(places)):
        place = places[edge]
        values[place], seconds[place] = pair[0][edge], pair[1][edge]
        prefetch(values, place + 16 * way)


@routine
def run_edge_kernel(
    net: Network, layer: Layer, end: End, cue: int, part: int, span: Any, t: int
) -> None:
    rows, table = layer.rows[cue], end.table[cue]
    nodes = rows.ctypes.data, rows.shape[1], span[0], span[1]
    others = net.shared[cue].ctypes.data, layer.totals[cue, part].ctypes.data, t
    edges = table.ctypes.data, table.shape[1], end.first.ctypes.data, end.weight.ctypes.data
    failed = call(layer.kernel, (*nodes, *others, *edges))
    if failed:
        net.tally[cue, part, FAILED] = failed


@routine
def count_on_edges(sent: Floats, side: int, tally: Floats) -> None:
    """Each number that is not zero is one message, and one operation."""
    count = 0
    for edge in range(len(sent)):
        count += sent[edge] != 0
    tally[MESSAGES + side] += count
    tally[OPERATIONS + side] += count


def _orders(graph: Graph) -> tuple[Indices, Indices, Indices]:
    """Where each constraint node's edges start, and each layer's `twin`."""
    by_constraint = np.argsort(graph.edges.constraint, kind="stable").astype(np.uint32)
    by_message = np.empty_like(by_constraint)
    by_message[by_constraint] = np.arange(len(by_constraint), dtype=np.uint32)
    first = np.append(0, np.cumsum(np.bincount(graph.edges.constraint, minlength=graph.m)))
    return frozen(first.astype(np.uint32)), frozen(by_constraint), frozen(by_message)


def ends_of(
    graph: Graph, protocol: Protocol, cues: int, weights: tuple[Floats, Floats]
) -> tuple[End, End]:
    """`weights` are those that each layer uses, both in the order of `graph.edges`."""
    rows, count = [len(protocol.edge_rows(side)) for side in range(2)], len(weights[0])
    widths = len(protocol.to_messages), len(protocol.to_constraints)
    size = 8 * cues * count * (sum(rows) + sum(widths))
    require_room(f"the state of {count:,} edges", size, "use fewer cues at a time")
    first, *twins = graph.derived(_orders)
    starts, ordered = (first, graph.edges.start), (weights[0][twins[0]], weights[1])
    constraints, messages = (
        End(
            starts[s],
            frozen(ordered[s]),
            twins[s],
            np.zeros((cues, rows[s], count)),
            widths[1 - s],
            widths[s],
        )
        for s in range(2)
    )
    return constraints, messages


def blocks_of(graph: Graph) -> Blocks:
    sizes = [max(1, _BLOCK_EDGES * count // max(graph.edge_count, 1)) for count in graph.shape]
    return (sizes[0], PADDING), (sizes[1], PADDING)


def work(graph: Graph) -> int:
    return 60 * graph.edge_count


def _places(graph: Graph) -> list[tuple[Indices, Indices, int]]:
    """The other fields of a buffer, for what each layer sends."""
    twins, places = graph.derived(_orders)[1:], []
    size = max(_LEAST_GROUP, -(-graph.edge_count // _GROUPS))
    for own, other in (twins, twins[::-1]):
        written_at, groups = np.empty_like(own), (own // size).astype(np.uint8)
        written_at[np.argsort(groups, kind="stable")] = 2 * np.arange(len(own))
        places.append((frozen(written_at), frozen(written_at[other]), size))
    return places


def wire(graph: Graph, protocol: Protocol, net: Network) -> PerEdge:
    cues, weights = len(net.shared), graph.edges.weight
    ends = ends_of(graph, protocol, cues, (weights, weights))
    buffers = [Buffer(np.zeros((0, 0, 0)), ends[0].twin[:0], ends[0].twin[:0], 0)] * 2
    if net.parts > 1 or len(weights) > _CACHED_EDGES:
        buffers = [
            Buffer(np.zeros((cues, (end.outgoing + 1) // 2, 2 * len(weights))), *places)
            for end, places in zip(ends, graph.derived(_places), strict=True)
        ]
    return PerEdge(blocks_of(graph), True, ends, (buffers[0], buffers[1]))
