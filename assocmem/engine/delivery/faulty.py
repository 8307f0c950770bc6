"""Delivery on imperfect hardware. Pairs of values are for (constraint, message) nodes."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...graph.sparse import Edges
from ...inputs import Bools, Floats, Ints
from ...jit import helper, routine
from ...protocols.chance import mix, normal_at, uniform_at
from ..state import ENERGY, INBOX, LOST, SATURATED, SENT, STATE, Layer, Network, run_kernel
from .base import Blocks

DROP, UPDATE, NODE_NOISE, EDGE_NOISE = range(4)


class Faults(NamedTuple):
    """Those that act alike under both kernel contracts."""

    keys: NDArray[np.uint64]  # (cues,)
    dead: tuple[Bools, Bools]
    full_scale: Floats  # (cues, 2)
    message_levels: tuple[float, float]  # 2^(bits - 1), or 0 for no rounding
    state_levels: float
    node_noise: float
    drop: float
    update: float
    delay: int


class Faulty(NamedTuple):
    blocks: Blocks
    shares_constraints: bool
    arriving: Floats
    faults: Faults
    edges: Edges  # with the forward weights
    backward: Floats  # (edges,)
    noise_gain: tuple[Floats, Floats]  # the standard deviation of edge noise in each inbox
    history: tuple[Floats, Floats]  # (cues, delay + 2, nodes): what was sent, by round
    held: Floats  # (2, cues, edges), or no edges if a lost message counts as zero
    kept: Floats  # (cues, parts, rows): scratch
    exact_row: int  # the message state that holds a spike, which needs no rounding

    def fire(
        self, net: Network, layer: Layer, side: int, cue: int, part: int, span: Any, t: int
    ) -> None:
        faults = self.faults
        rows, kept, tally = layer.rows[cue], self.kept[cue, part], net.tally[cue, part]
        history = self.history[side][cue, t % (faults.delay + 2)]
        before = self.history[side][cue, (t - 1) % (faults.delay + 2)]
        scale = faults.full_scale[cue, side]
        for node in range(span[0], span[1]):
            if faults.dead[side][node]:
                continue
            if self.noise_gain[side][node]:
                noise = normal_at(stream_of(faults, cue, EDGE_NOISE, side, t), node)
                rows[INBOX, node] += self.noise_gain[side][node] * noise
            for row in range(STATE, STATE + layer.states):
                kept[row] = rows[row, node]
            # An idle node runs too, since the pool hears from every live node in every round.
            run_kernel(net, layer, cue, part, (node, node + 1), t)
            if side == 0:  # the stopping rule is not fooled by a stale or a rounded residual
                tally[ENERGY] += rows[net.residual_row, node] ** 2
            if uniform_at(stream_of(faults, cue, UPDATE, side, t), node) >= faults.update:
                for row in range(STATE, STATE + layer.states):
                    rows[row, node] = kept[row]
                rows[SENT, node] = history[node] = before[node]  # it repeats what it last sent
                continue
            for row in range(STATE, STATE + layer.states):
                if side == 0 or row != self.exact_row:
                    rows[row, node] = rounded(rows[row, node], scale, faults.state_levels, tally)
            sent = rows[SENT, node]
            if faults.node_noise:
                sent += faults.node_noise * normal_at(
                    stream_of(faults, cue, NODE_NOISE, side, t), node
                )
            sent = rounded(sent, scale, faults.message_levels[side], tally)
            rows[SENT, node] = history[node] = sent

    def gather(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        faults, (first_edge, constraint, _) = self.faults, self.edges
        for cue in cues:
            sent = self.history[0][cue, (t - faults.delay) % (faults.delay + 2)]
            stream, held, losses = stream_of(faults, cue, DROP, 0, t), self.held[0, cue], 0
            for node in range(start, stop):
                total = 0.0
                for edge in range(np.uint64(first_edge[node]), np.uint64(first_edge[node + 1])):
                    value, lost = _cross(sent[constraint[edge]], edge, faults.drop, stream, held)
                    total += self.backward[edge] * value
                    losses += lost
                net.messages.rows[cue, INBOX, node] = total
            net.tally[cue, part, LOST] += losses

    def scatter(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        faults, (first_edge, constraint, weight) = self.faults, self.edges
        for cue in cues:
            sent = self.history[1][cue, (t - faults.delay) % (faults.delay + 2)]
            stream, held, losses = stream_of(faults, cue, DROP, 1, t), self.held[1, cue], 0
            arriving = self.arriving[cue, part]
            for node in range(start, stop):
                if sent[node] != 0 or len(held):
                    for edge in range(np.uint64(first_edge[node]), np.uint64(first_edge[node + 1])):
                        value, lost = _cross(sent[node], edge, faults.drop, stream, held)
                        arriving[constraint[edge]] += weight[edge] * value
                        losses += lost
            net.tally[cue, part, LOST] += losses


@routine
def stream_of(faults: Faults, cue: int, fault: int, side: int, t: int) -> Any:
    return mix(faults.keys[cue], 8 * t + 2 * fault + side)


@routine
def _cross(value: float, edge: Any, drop: float, stream: Any, held: Floats) -> tuple[float, bool]:
    """What comes out of an edge, and whether a message was lost on it."""
    if drop == 0:
        return value, False
    lost = uniform_at(stream, edge) < drop
    arrived = value * (1 - lost)  # a branch here would be mispredicted at every loss
    if len(held):
        held[edge] = arrived = arrived + held[edge] * lost
    return arrived, lost & (value != 0)


@routine
def rounded(value: float, full_scale: float, levels: float, tally: Floats) -> float:
    if levels == 0:
        return value
    level, saturated = to_level(value, full_scale, levels)
    tally[SATURATED] += saturated
    return float(level * full_scale / levels)


@helper
def to_level(value: Any, full_scale: Any, levels: float) -> tuple[Any, Any]:
    """The nearest whole level from -(levels - 1) to levels - 1, and whether it was clipped."""
    level = np.rint(value * (levels / full_scale))
    clipped = np.minimum(np.maximum(level, 1 - levels), levels - 1)
    return clipped, clipped != level


def levels_of(bits: int | None) -> float:
    return math.ldexp(1, bits - 1) if bits else 0.0
