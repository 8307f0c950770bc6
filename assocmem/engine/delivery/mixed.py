"""Delivery on a complete graph with sums in float32, at twice the speed.

A converging run still reaches float64's limit. What constraint nodes send must tend to zero,
and then so does its rounding. Message nodes send exactly every tenth round, and in between only
the change since then is summed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...graph import Graph
from ...inputs import Floats, Ints
from ..state import INBOX, SENT, Network, add, aligned_zeros, clear, copy
from .base import sum_parts
from .dense import (
    block_size,
    gather_block,
    scatter_block,
    weight_table,
)

_EXACT_EVERY = 10
# Rows of `anchor`. The change stands where a scatter looks for what was sent.
_EXACT, _CHANGE = SENT - 1, SENT


class Rough(NamedTuple):
    weights: Floats
    block: int
    scratch: Ints
    singles: NDArray[np.float32]  # the weights again
    sent: NDArray[np.float32]  # (lanes, padded m)
    arriving: NDArray[np.float32]  # (lanes, parts, padded m)
    anchor: Floats  # (lanes, 2, padded n): what was last sent exactly, and the change since

    def collect(self, net: Network, lane: int, start: int, stop: int, t: int) -> None:
        inbox = net.constraints.rows[lane, INBOX]
        sum_parts(inbox, net.arriving[lane], start, stop)
        for part in range(self.arriving.shape[1]):
            add(inbox[start:stop], self.arriving[lane, part, start:stop])

    def post(self, net: Network, lane: int, start: int, stop: int) -> None:
        copy(self.sent[lane, start:stop], net.constraints.rows[lane, SENT, start:stop])

    def prepare(self, net: Network, lane: int, part: int, t: int) -> None:
        clear(self.arriving[lane, part])
        if t % _EXACT_EVERY == 0:
            clear(net.arriving[lane, part])

    def gather(self, net: Network, lanes: Ints, part: int, start: int, stop: int, t: int) -> None:
        nodes = self.scratch[lanes[0], part]
        gather_block(self.singles, self.sent, net, lanes, start, stop, nodes)

    def scatter(self, net: Network, lanes: Ints, part: int, start: int, stop: int, t: int) -> None:
        rows, nodes = net.messages.rows, self.scratch[lanes[0], part]
        if t % _EXACT_EVERY == 0:
            for lane in lanes:
                copy(self.anchor[lane, _EXACT, start:stop], rows[lane, SENT, start:stop])
            scatter_block(self.weights, rows, net.arriving[:, part], lanes, start, stop, nodes)
            return
        for lane in lanes:
            now = rows[lane, SENT, start:stop]
            anchor, change = (
                self.anchor[lane, _EXACT, start:stop],
                self.anchor[lane, _CHANGE, start:stop],
            )
            for node in range(len(now)):
                change[node] = now[node] - anchor[node]
        scatter_block(self.singles, self.anchor, self.arriving[:, part], lanes, start, stop, nodes)


def _singles(graph: Graph) -> NDArray[np.float32]:
    return weight_table(graph, np.float32)


def wire(graph: Graph, lanes: int, parts: int) -> Rough:
    weights = graph.derived(weight_table)
    block = 16 * block_size(weights)  # mostly few nodes of a block are read
    scratch = np.empty((lanes, parts, min(block, len(weights)) + 8), np.int64)
    sent = aligned_zeros((lanes, weights.shape[1]), np.float32)
    arriving = aligned_zeros((lanes, parts, weights.shape[1]), np.float32)
    anchor = np.zeros((lanes, _CHANGE + 1, len(weights)))
    return Rough(weights, block, scratch, graph.derived(_singles), sent, arriving, anchor)
