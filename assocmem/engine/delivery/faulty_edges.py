"""Delivery of per-edge messages on imperfect hardware.

The numbers on one edge travel together, so they are lost together.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...inputs import Floats, Ints
from ...jit import routine
from ...losses import DROP, EDGE_NOISE, NODE_NOISE, UPDATE, chance_at, is_lost, stream_of
from ...protocols.chance import normal_at, uniform_at
from ..state import IDLE, LOST, SATURATED, STATE, Layer, Network
from .base import Blocks, add_energy
from .faulty import Faults, to_level
from .per_edge import End, Indices, count_on_edges, run_edge_kernel


class FaultyEdges(NamedTuple):
    blocks: Blocks
    shares_constraints: bool
    ends: tuple[End, End]
    faults: Faults
    neighbours: tuple[Indices, Indices]  # the node at the other end of each edge
    history: tuple[Floats, Floats]  # (cues, delay + 2, outgoing, edges): what was sent, by round
    kept: Floats  # (cues, parts, rows, most edges of a node): scratch
    edge_noise: float
    keeps_last: tuple[bool, bool]  # of what each layer sends

    def prepare(self, side: int, cue: int, part: int, t: int) -> None:
        pass

    def collect(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        pass

    def fire(
        self, net: Network, layer: Layer, side: int, cue: int, part: int, span: Any, t: int
    ) -> None:
        faults, end, tally = self.faults, self.ends[side], net.tally[cue, part]
        rows, table, kept = layer.rows[cue], end.table[cue], self.kept[cue, part]
        depth, scales = faults.delay + 2, faults.full_scale[side][cue]
        now, before = self.history[side][cue, t % depth], self.history[side][cue, (t - 1) % depth]
        key = faults.keys[cue]
        for node in range(span[0], span[1]):
            first, last, alive = end.first[node], end.first[node + 1], faults.alive[side][node] > 0
            acts = alive and uniform_at(stream_of(key, UPDATE, side, t), node) < faults.update
            tally[IDLE + side] += (last - first) * (not acts)
            if not alive:
                continue
            _receive(self, side, cue, node, tally, t)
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
                new = kept[len(table) + row, 0]
                if acts:
                    scale = scales[STATE + row]
                    new = _rounded(rows[STATE + row, node], scale, faults.state_levels, tally)
                rows[STATE + row, node] = new
            for row in range(end.incoming, len(table)):
                out, scale = row - end.incoming, scales[STATE + layer.states + row]
                noise = 0.0
                if faults.node_noise and out < end.outgoing:
                    draws = stream_of(key, NODE_NOISE, side, t)
                    noise = faults.node_noise * normal_at(draws, node * end.outgoing + out)
                for edge in range(first, last):
                    if not acts:  # it repeats what it last sent
                        table[row, edge] = kept[row, edge - first]
                        if out < end.outgoing:
                            now[out, edge] = before[out, edge]
                        continue
                    table[row, edge] = _rounded(table[row, edge], scale, faults.state_levels, tally)
                    if out < end.outgoing:
                        levels = faults.message_levels[side]
                        now[out, edge] = _rounded(table[row, edge] + noise, scale, levels, tally)
                if out < end.outgoing:
                    count_on_edges(now[out, first:last], side, tally)


@routine
def _receive(self: FaultyEdges, side: int, cue: int, node: int, tally: Floats, t: int) -> None:
    faults, end, key = self.faults, self.ends[side], self.faults.keys[cue]
    # Constraint nodes go first in a round, so what they hear is one round older.
    due = t - 1 + side
    sent = self.history[1 - side][cue, (due - faults.delay) % (faults.delay + 2)]
    drops, noises = stream_of(key, DROP, 1 - side, due), stream_of(key, EDGE_NOISE, side, t)
    for edge in range(end.first[node], end.first[node + 1]):
        other = np.int64(self.neighbours[side][edge])
        message, constraint = (node, other) if side else (other, node)
        lost = is_lost(chance_at(drops, message, faults.drop), constraint)
        for row in range(end.incoming):
            value = sent[row, end.twin[edge]]
            if not lost:
                if self.edge_noise:
                    value += self.edge_noise * normal_at(noises, edge * end.incoming + row)
                end.table[cue, row, edge] = value
            else:
                tally[LOST + 1 - side] += value != 0
                if not self.keeps_last[1 - side]:
                    end.table[cue, row, edge] = 0.0


@routine
def _rounded(value: float, full_scale: float, levels: float, tally: Floats) -> float:
    if levels == 0:
        return value
    level, saturated = to_level(value, full_scale, levels)
    tally[SATURATED] += saturated
    return float(level * full_scale / levels)
