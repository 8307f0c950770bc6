"""Delivery on the first m rows of I - F'F, in O(n x rank) a round.

Either way, node i hears what node i of the other layer sent, less F'(F sent). A block of nodes
takes its share of that, fires, and adds to the next F sent while its part of F is in cache.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...graph import Graph
from ...graph.low_rank import LowRank
from ...inputs import Floats, Ints
from ...jit import routine
from ..native.tiles import TILE_CUES, gather_tile, scatter_tile
from ..native.vectors import clear, copy, subtract_multiple
from ..state import INBOX, PADDING, SENT, Layer, Network, aligned_zeros, padded
from .base import Blocks
from .dense import BLOCK_BYTES

CUES_TOGETHER = 6
_reduce_many, _reduce_one = gather_tile(4, TILE_CUES, add=True), gather_tile(4, 1, add=True)
_padded = routine(padded)
_expand_many, _expand_one = scatter_tile(4, TILE_CUES), scatter_tile(4, 1)


class LowRankDelivery(NamedTuple):
    blocks: Blocks
    shares_constraints: bool
    factor: Floats  # (blocks, padded rank, block): F
    components: Ints  # 0, 1, ... up to the padded rank
    reduced: Floats  # (2, cues, parts, padded rank): each thread's share of F sent, by layer
    incoming: Floats  # (cues, parts, padded rank): minus F sent, of the other layer

    def prepare(self, side: int, cue: int, part: int, t: int) -> None:
        clear(self.reduced[side, cue, part])
        clear(self.incoming[cue, part])
        for share in self.reduced[1 - side, cue]:
            subtract_multiple(self.incoming[cue, part], share, 1.0)

    def collect(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        _expand(self, net.constraints, net.messages, cues, part, start, stop)

    def post(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        _reduce(self, net.constraints, self.reduced[0, :, part], cues, start, stop)

    def gather(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        _expand(self, net.messages, net.constraints, cues, part, start, stop)

    def scatter(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        _reduce(self, net.messages, self.reduced[1, :, part], cues, start, stop)


@routine
def _expand(
    self: LowRankDelivery, layer: Layer, other: Layer, cues: Ints, part: int, start: int, stop: int
) -> None:
    factor, incoming = (
        self.factor[start // self.factor.shape[2], :, : _padded(stop - start)],
        self.incoming[:, part],
    )
    inbox, joined = layer.rows[:, INBOX, start:], max(start, min(stop, other.size))
    for first in range(0, len(cues), TILE_CUES):
        tile = cues[first : first + TILE_CUES]
        for cue in tile:
            copy(layer.rows[cue, INBOX, start:joined], other.rows[cue, SENT, start:joined])
            clear(layer.rows[cue, INBOX, joined : start + factor.shape[1]])
        for at in range(0, len(factor), 4):
            if len(tile) >= 3:
                _expand_many(factor, self.components[at:], incoming, tile, inbox)
            else:
                for index in range(len(tile)):
                    _expand_one(factor, self.components[at:], incoming, tile[index:], inbox)


@routine
def _reduce(
    self: LowRankDelivery, layer: Layer, reduced: Any, cues: Ints, start: int, stop: int
) -> None:
    factor, sent = (
        self.factor[start // self.factor.shape[2], :, : _padded(stop - start)],
        layer.rows[:, SENT, start:],
    )
    for first in range(0, len(cues), TILE_CUES):
        tile = cues[first : first + TILE_CUES]
        for at in range(0, len(factor), 4):
            if len(tile) >= 3:
                _reduce_many(factor, self.components[at:], sent, tile, reduced)
            else:
                for index in range(len(tile)):
                    _reduce_one(factor, self.components[at:], sent, tile[index:], reduced)


def _factor_of(graph: Graph) -> Floats:
    assert isinstance(graph.operator, LowRank)
    return graph.operator.factor


def _in_blocks(graph: Graph) -> Floats:
    factor = _factor_of(graph)
    rank = -(-len(factor) // 4) * 4
    # An odd number of cache lines, or all rows of a block would compete for the same few sets.
    width = int(np.clip(BLOCK_BYTES // (8 * rank * 2 * PADDING), 3, 32)) * 2 * PADDING + PADDING
    table = aligned_zeros((-(-graph.n // width), rank, width))
    for block, start in zip(table, range(0, graph.n, width), strict=True):
        block[: len(factor), : graph.n - start] = factor[:, start : start + width]
    return table


def work(graph: Graph) -> int:
    return 2 * _factor_of(graph).size


def wire(graph: Graph, net: Network) -> LowRankDelivery:
    factor = graph.derived(_in_blocks)
    (_, rank, width), cues = factor.shape, len(net.shared)
    sums = aligned_zeros((3, cues, net.parts, -(-rank // 8) * 8))
    blocks = (width, width), (width, width)
    return LowRankDelivery(blocks, True, factor, np.arange(rank), sums[:2], sums[2])
