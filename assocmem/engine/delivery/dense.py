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
from ...jit import entry, helper, routine, subroutine
from ..native.tiles import TILE_CUES, gather_tile, scatter_tile
from ..native.vectors import copy
from ..state import INBOX, SENT, Network, aligned_zeros, is_skipping, padded, padded_messages
from .base import Blocks, list_nonzero, usual_fields

CUES_TOGETHER = 24
BLOCK_BYTES = 400_000  # fits the second-level cache
_gather_many, _scatter_many = gather_tile(4, TILE_CUES), scatter_tile(4, TILE_CUES)
_gather_one, _scatter_one = gather_tile(8, 1), scatter_tile(4, 1)


class DenseDelivery(NamedTuple):
    """Exact sums, in float64."""

    blocks: Blocks
    shares_constraints: bool
    arriving: Floats
    weights: Floats  # (padded n, padded m); at least the last row is zero
    nodes: Ints  # (cues, parts, block + 8): scratch

    def gather(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        sent, nodes = net.constraints.rows[:, SENT], self.nodes[cues[0], part]
        gather_block(self.weights, sent, net, cues, start, stop, nodes)

    def scatter(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        arriving, nodes = self.arriving[:, part], self.nodes[cues[0], part]
        scatter_block(self.weights, net.messages.rows, arriving, cues, start, stop, nodes)


@routine
def gather_block(
    weights: Any, sent: Any, net: Network, cues: Ints, start: int, stop: int, nodes: Ints
) -> None:
    inbox, first = net.messages.rows[:, INBOX], 0
    while first < len(cues):
        tile, full = cues[first : first + TILE_CUES], 0
        while full < len(tile) and not is_skipping(net, tile[full]):
            full += 1
        if full == 0:
            listening = net.messages.rows[tile[0], net.listening_row]
            count = _list_tiles(listening, start, stop, nodes, len(weights) - 1)
        else:
            count = _list_all(start, stop, nodes)
        if full >= 3:
            for at in range(0, count, 4):
                _gather_many(weights, nodes[at:], sent, tile[:full], inbox)
        else:
            for at in range(0, count, 8):
                _gather_one(weights, nodes[at:], sent, tile, inbox)
        first += full if full >= 3 else 1


@routine
def scatter_block(
    weights: Any, rows: Any, arriving: Any, cues: Ints, start: int, stop: int, nodes: Ints
) -> None:
    sent = rows[:, SENT]
    for first in range(0, len(cues), TILE_CUES):
        tile = cues[first : first + TILE_CUES]
        for offset in range(len(tile)):
            count = _list_tiles(rows[tile[offset], SENT], start, stop, nodes, len(weights) - 1)
            # Where many nodes speak, the cues share one pass over all the weights.
            is_busy = 5 * count * len(tile) > 2 * (stop - start) * TILE_CUES
            if offset == 0 and len(tile) >= 3 and is_busy:
                for at in range(0, _list_all(start, stop, nodes), 4):
                    _scatter_many(weights, nodes[at:], sent, tile, arriving)
                break
            for at in range(0, count, 4):
                _scatter_one(weights, nodes[at:], sent, tile[offset:], arriving)


@routine
def _list_tiles(values: Any, start: int, stop: int, nodes: Ints, silent: int) -> Any:
    """List the nodes with a non-zero, and fill up the last tile with a silent one."""
    count = list_nonzero(values, start, stop, nodes)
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
    table[: graph.n, : graph.m] = graph.operator.matrix().T
    return table


def forward(graph: Graph, values: Floats) -> Floats:
    products: Floats = entry(_forward, allocates=True)(graph.derived(weight_table), values, graph.m)
    return products


def _forward(weights: Floats, values: Floats, m: int) -> Floats:
    cues, n = values.shape
    rows, arriving = np.zeros((cues, SENT + 1, len(weights))), np.zeros((cues, weights.shape[1]))
    nodes, products = np.empty(_block_size(weights) + 8, np.int64), np.empty((cues, m))
    for cue in range(cues):
        copy(rows[cue, SENT, :n], values[cue])
    _scatter_all(weights, rows, arriving, np.arange(cues), nodes)
    for cue in range(cues):
        copy(products[cue], arriving[cue])
    return products


@subroutine
def _scatter_all(weights: Floats, rows: Floats, arriving: Floats, cues: Ints, nodes: Ints) -> None:
    block = len(nodes) - 8
    for start in range(0, len(weights), block):
        scatter_block(weights, rows, arriving, cues, start, min(start + block, len(weights)), nodes)


@helper
def _block_size(weights: Floats) -> int:
    return int(max(8, min(512, BLOCK_BYTES // weights.strides[0] // 8 * 8)))


def work(graph: Graph) -> int:
    return graph.m * graph.n


def wire(graph: Graph, net: Network, blocks_at_once: int = 1) -> DenseDelivery:
    weights = graph.derived(weight_table)
    block = blocks_at_once * _block_size(weights)
    nodes = np.empty((len(net.shared), net.parts, min(block, len(weights)) + 8), np.int64)
    return DenseDelivery(*usual_fields(net, block), weights, nodes)
