"""Delivery on a complete graph in mixed precision: sums in float32, at twice the speed.

A converging run still reaches float64's limit. What constraint nodes send must tend to zero,
and then so does its rounding. Message nodes send exactly now and then, and in between only
the change since then is summed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...graph import Graph
from ...inputs import Floats, Ints
from ..native.vectors import add, clear, copy
from ..state import ENERGY, INBOX, SENT, Network, aligned_zeros
from . import dense
from .base import Blocks, sum_parts
from .dense import gather_block, scatter_block

# They send exactly after this many rounds, or this fall in the residual's energy. If the residual
# reached the rounding of the change, VAMP would take that for errors.
_MOST_ROUNDS, _MOST_FALL = 10, 1e-8
# Rows of `anchor`. The change stands where a scatter looks for what was sent.
_EXACT, _CHANGE = SENT - 1, SENT


class MixedDelivery(NamedTuple):
    blocks: Blocks
    shares_constraints: bool
    arriving: Floats  # what was last sent exactly
    weights: Floats
    nodes: Ints
    singles: NDArray[np.float32]  # the weights again
    sent: NDArray[np.float32]  # (cues, padded m)
    changes: NDArray[np.float32]  # what adds to `arriving`
    anchor: Floats  # (cues, 2, padded n): what was last sent exactly, and the change since
    tally: Floats  # the network's
    anchored: Floats  # (cues, parts, 8): the round in which that was, and the energy then

    def prepare(self, side: int, cue: int, part: int, t: int) -> None:
        if side:
            clear(self.changes[cue, part])
            anchored, energy = self.anchored[cue, part], 0.0
            for tally in self.tally[cue]:
                energy += tally[ENERGY]
            if t - anchored[0] >= _MOST_ROUNDS or energy < _MOST_FALL * anchored[1]:
                anchored[0], anchored[1] = t, energy
                clear(self.arriving[cue, part])
            anchored[1] = max(anchored[1], energy)

    def collect(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        for cue in cues:
            inbox = net.constraints.rows[cue, INBOX]
            sum_parts(inbox, self.arriving[cue], start, stop)
            for sender in range(net.parts):
                add(inbox[start:stop], self.changes[cue, sender, start:stop])

    def post(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        for cue in cues:
            copy(self.sent[cue, start:stop], net.constraints.rows[cue, SENT, start:stop])

    def gather(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        gather_block(self.singles, self.sent, net, cues, start, stop, self.nodes[cues[0], part])

    def scatter(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        rows, nodes, first = net.messages.rows, self.nodes[cues[0], part], 0
        while first < len(cues):
            is_exact, last = self.anchored[cues[first], part, 0] == t, first + 1
            while last < len(cues) and (self.anchored[cues[last], part, 0] == t) == is_exact:
                last += 1
            some, first = cues[first:last], last
            for cue in some:
                now, anchor = rows[cue, SENT, start:stop], self.anchor[cue, _EXACT, start:stop]
                change = self.anchor[cue, _CHANGE, start:stop]
                if is_exact:
                    copy(anchor, now)
                else:
                    for node in range(len(now)):
                        change[node] = now[node] - anchor[node]
            if is_exact:
                scatter_block(self.weights, rows, self.arriving[:, part], some, start, stop, nodes)
            else:
                changes = self.changes[:, part]
                scatter_block(self.singles, self.anchor, changes, some, start, stop, nodes)


def _singles(graph: Graph) -> NDArray[np.float32]:
    return dense.weight_table(graph, np.float32)


def work(graph: Graph) -> int:
    return dense.work(graph) // 2


def wire(graph: Graph, net: Network) -> MixedDelivery:
    exact = dense.wire(graph, net, blocks_at_once=16)  # mostly few nodes of a block are read
    cues, _, width = exact.arriving.shape
    singles = aligned_zeros((cues * (1 + net.parts), width), np.float32)
    sent, changes = singles[:cues], singles[cues:].reshape(exact.arriving.shape)
    anchor = np.zeros((cues, _CHANGE + 1, len(exact.weights)))
    anchored = np.zeros((cues, net.parts, 8))
    return MixedDelivery(
        *exact, graph.derived(_singles), sent, changes, anchor, net.tally, anchored
    )
