"""Delivery on a complete or nearly complete graph.

Weights are stored by message node. A block of nodes gathers, fires and scatters while its
weights are in cache, so a round reads them from memory once. Silent nodes are skipped.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...graph import Graph
from ...inputs import Floats, Ints
from ...jit import routine
from ..native.tiles import gather_tile, scatter_tile
from ..state import (
    INBOX,
    SENT,
    Network,
    aligned_zeros,
    dozes,
    padded,
    padded_messages,
)
from .base import list_senders

_BLOCK_BYTES = 400_000  # fits the second-level cache
_gather_4x3, _scatter_4x3 = gather_tile(4, 3), scatter_tile(4, 3)
_gather_8x1, _scatter_4x1 = gather_tile(8, 1), scatter_tile(4, 1)


class Complete(NamedTuple):
    """Exact sums, in float64."""

    weights: Floats  # (padded n, padded m); at least the last row is zero
    block: int
    scratch: Ints  # (lanes, parts, block + 8)

    def gather(self, net: Network, lanes: Ints, part: int, start: int, stop: int, t: int) -> None:
        nodes = self.scratch[lanes[0], part]
        gather_block(self.weights, net.constraints.rows[:, SENT], net, lanes, start, stop, nodes)

    def scatter(self, net: Network, lanes: Ints, part: int, start: int, stop: int, t: int) -> None:
        nodes = self.scratch[lanes[0], part]
        scatter_block(
            self.weights, net.messages.rows, net.arriving[:, part], lanes, start, stop, nodes
        )


@routine
def gather_block(
    weights: Any, sent: Any, net: Network, lanes: Ints, start: int, stop: int, nodes: Ints
) -> None:
    inbox, first = net.messages.rows[:, INBOX], 0
    while first < len(lanes):
        tile, listening = lanes[first : first + 3], 0
        while listening < len(tile) and not dozes(net, tile[listening]):
            listening += 1
        if listening == 0:
            awake = net.messages.rows[tile[0], net.awake_row]
            count = _list_tiles(awake, start, stop, nodes, len(weights) - 1)
        else:
            count = _list_all(start, stop, nodes)
        if listening == 3:
            for at in range(0, count, 4):
                _gather_4x3(weights, nodes[at:], sent, tile, inbox)
        else:
            for at in range(0, count, 8):
                _gather_8x1(weights, nodes[at:], sent, tile, inbox)
        first += 3 if listening == 3 else 1


@routine
def scatter_block(
    weights: Any, rows: Any, arriving: Any, lanes: Ints, start: int, stop: int, nodes: Ints
) -> None:
    sent = rows[:, SENT]
    for first in range(0, len(lanes), 3):
        tile = lanes[first : first + 3]
        for offset in range(len(tile)):
            count = _list_tiles(rows[tile[offset], SENT], start, stop, nodes, len(weights) - 1)
            # Where most nodes speak, three cues share one pass over all the weights.
            if offset == 0 and len(tile) == 3 and 5 * count > 2 * (stop - start):
                for at in range(0, _list_all(start, stop, nodes), 4):
                    _scatter_4x3(weights, nodes[at:], sent, tile, arriving)
                break
            for at in range(0, count, 4):
                _scatter_4x1(weights, nodes[at:], sent, tile[offset:], arriving)


@routine
def _list_tiles(sent: Any, start: int, stop: int, nodes: Ints, silent: int) -> Any:
    """List the nodes that speak, and fill up the last tile with a silent one."""
    count = list_senders(sent, start, stop, nodes)
    for spare in range(7):
        nodes[count + spare] = silent
    return count


@routine
def _list_all(start: int, stop: int, nodes: Ints) -> Any:
    for at in range(stop - start + 7):
        nodes[at] = start + at
    return stop - start


def weight_table(graph: Graph, dtype: Any = np.float64) -> NDArray[Any]:
    table = aligned_zeros((padded_messages(graph.n), padded(graph.m)), dtype)
    table[: graph.n, : graph.m] = graph.weights.T
    return table


def block_size(weights: NDArray[Any]) -> int:
    return int(max(8, min(512, _BLOCK_BYTES // weights.strides[0] // 8 * 8)))


def wire(graph: Graph, lanes: int, parts: int) -> Complete:
    weights = graph.derived(weight_table)
    block = block_size(weights)
    return Complete(weights, block, np.empty((lanes, parts, block + 8), np.int64))
