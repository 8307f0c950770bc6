"""Delivery of per-edge messages on imperfect hardware.

The numbers on one edge travel together, so they are lost together.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ...inputs import Floats, Ints
from ...jit import routine
from ...protocols.chance import normal_at, uniform_at
from ..state import LOST, STATE, Layer, Network
from .base import Blocks, add_energy
from .faulty import DROP, EDGE_NOISE, NODE_NOISE, UPDATE, Faults, rounded, stream_of
from .per_edge import End, count_on_edges, run_edge_kernel


class FaultyEdges(NamedTuple):
    blocks: Blocks
    shares_constraints: bool
    ends: tuple[End, End]
    faults: Faults
    history: tuple[Floats, Floats]  # (cues, delay + 2, outgoing, edges): what was sent, by round
    kept: Floats  # (cues, parts, rows, most edges of a node): scratch
    edge_noise: float
    keeps_last: bool

    def prepare(self, side: int, cue: int, part: int, t: int) -> None:
        pass

    def collect(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        pass

    def fire(
        self, net: Network, layer: Layer, side: int, cue: int, part: int, span: Any, t: int
    ) -> None:
        faults, end, tally = self.faults, self.ends[side], net.tally[cue, part]
        rows, table, kept = layer.rows[cue], end.table[cue], self.kept[cue, part]
        depth, scale = faults.delay + 2, faults.full_scale[cue, side]
        now, before = self.history[side][cue, t % depth], self.history[side][cue, (t - 1) % depth]
        for node in range(span[0], span[1]):
            if faults.dead[side][node]:
                continue
            first, last = end.first[node], end.first[node + 1]
            _receive(self, side, cue, first, last, tally, t)
            acts = uniform_at(stream_of(faults, cue, UPDATE, side, t), node) < faults.update
            for row in range(layer.states):
                kept[len(table) + row, 0] = rows[STATE + row, node]
            for row in range(end.incoming, len(table) * (not acts)):
                for edge in range(first, last):
                    kept[row, edge - first] = table[row, edge]
            # An idle node runs too, since the pool hears from every live node in every round.
            run_edge_kernel(net, layer, end, cue, part, (node, node + 1), t)
            if side == 0:
                add_energy(net, cue, part, (node, node + 1))
            for row in range(layer.states):
                new = rows[STATE + row, node]
                new = (
                    rounded(new, scale, faults.state_levels, tally)
                    if acts
                    else kept[len(table) + row, 0]
                )
                rows[STATE + row, node] = new
            for row in range(end.incoming, len(table)):
                out = row - end.incoming
                noise = 0.0
                if faults.node_noise and out < end.outgoing:
                    draws = stream_of(faults, cue, NODE_NOISE, side, t)
                    noise = faults.node_noise * normal_at(draws, node * end.outgoing + out)
                for edge in range(first, last):
                    if not acts:  # it repeats what it last sent
                        table[row, edge] = kept[row, edge - first]
                        if out < end.outgoing:
                            now[out, edge] = before[out, edge]
                    elif out < end.outgoing:
                        levels = faults.message_levels[side]
                        now[out, edge] = rounded(table[row, edge] + noise, scale, levels, tally)
                    else:
                        table[row, edge] = rounded(
                            table[row, edge], scale, faults.state_levels, tally
                        )
                if out < end.outgoing:
                    count_on_edges(now[out, first:last], side, tally)


@routine
def _receive(
    self: FaultyEdges, side: int, cue: int, first: int, last: int, tally: Floats, t: int
) -> None:
    faults, end = self.faults, self.ends[side]
    # Constraint nodes go first in a round, so what they hear is one round older.
    sent = self.history[1 - side][cue, (t - 1 + side - faults.delay) % (faults.delay + 2)]
    drops, noises = (
        stream_of(faults, cue, DROP, side, t),
        stream_of(faults, cue, EDGE_NOISE, side, t),
    )
    for edge in range(first, last):
        is_lost = faults.drop > 0 and uniform_at(drops, edge) < faults.drop
        for row in range(end.incoming):
            value = sent[row, end.twin[edge]]
            if not is_lost:
                if self.edge_noise:
                    value += self.edge_noise * normal_at(noises, edge * end.incoming + row)
                end.table[cue, row, edge] = value
            else:
                tally[LOST] += value != 0
                if not self.keeps_last:
                    end.table[cue, row, edge] = 0.0
