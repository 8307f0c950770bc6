"""Faults at the nodes, around any delivery. Pairs are for (constraint, message) nodes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...inputs import Floats, Ints
from ...jit import helper, routine
from ...losses import EDGE_NOISE, NODE_NOISE, UPDATE, stream_of
from ...protocols.chance import normal_at, uniform_at
from ..native.vectors import copy, dot, multiply
from ..state import IDLE, INBOX, SATURATED, SENT, STATE, Layer, Network, run_kernel
from . import base
from .base import Blocks, add_energy


class Faults(NamedTuple):
    """Those that act alike under both kernel contracts."""

    keys: NDArray[np.uint64]  # (cues,)
    alive: tuple[Floats, Floats]  # 1 or 0
    full_scale: tuple[Floats, Floats]  # (cues, rows): for a node's rows, and then for an edge's
    message_levels: tuple[float, float]  # 2^(bits - 1), or 0 for no rounding
    state_levels: float
    inbox_levels: float
    node_noise: float
    drop: float
    update: float
    delay: int


class Faulty(NamedTuple):
    blocks: Blocks
    shares_constraints: bool
    forward: Any  # the delivery that carries what message nodes send
    backward: Any
    # The network as those two see it. With a delay it has inboxes and outboxes of its own.
    ports: Network
    faults: Faults
    run_ends: tuple[Ints, Ints]  # for each node, the next that is not dead or alive as it is
    noise_gain: tuple[Floats, Floats]  # the standard deviation of edge noise in each inbox, if any
    history: tuple[Floats, Floats]  # (cues, delay + 1, nodes): what was sent, by round
    acts: tuple[Floats, Floats]  # (cues, nodes): 1 where a node acts in this round, or 0
    kept: tuple[Floats, Floats]  # (cues, rows, nodes): the rows before this round, if nodes idle
    spike_rows: tuple[int, int]  # a spiking layer's state that holds its spike, or SENT; else -1

    def prepare(self, side: int, cue: int, part: int, t: int) -> None:
        base.prepare(self.forward, side, cue, part, t)

    def collect(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        base.collect(self.forward, self.ports, cues, part, start, stop, t)
        if self.faults.delay:
            _take_in(net.constraints, self.ports.constraints, cues, start, stop)

    def post(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        base.post(self.backward, self.ports, cues, part, start, stop, t)

    def gather(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        base.gather(self.backward, self.ports, cues, part, start, stop, t)
        if self.faults.delay:
            _take_in(net.messages, self.ports.messages, cues, start, stop)

    def scatter(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        base.scatter(self.forward, self.ports, cues, part, start, stop, t)

    def fire(
        self, net: Network, layer: Layer, side: int, cue: int, part: int, span: Any, t: int
    ) -> None:
        faults, (start, stop), rows = self.faults, span, layer.rows[cue]
        key, tally = faults.keys[cue], net.tally[cue, part]
        acts, kept = self.acts[side][cue, start:stop], self.kept[side][cue]
        sent, spike_row = rows[SENT, start:stop], self.spike_rows[side]
        if len(self.noise_gain[side]):
            gain, stream = self.noise_gain[side][start:stop], stream_of(key, EDGE_NOISE, side, t)
            _add_noise(rows[INBOX, start:stop], gain, 1.0, stream, start)
        scales = faults.full_scale[side][cue]
        if faults.inbox_levels:
            _round(rows[INBOX, start:stop], acts, scales[INBOX], faults.inbox_levels)
        if faults.update < 1:
            alive, stream = faults.alive[side][start:stop], stream_of(key, UPDATE, side, t)
            for node in range(len(acts)):
                acts[node] = alive[node] * (uniform_at(stream, start + node) < faults.update)
            for row in range(SENT, STATE + layer.states):
                copy(kept[row, start:stop], rows[row, start:stop])
        # An idle node runs too, since the pool hears from every live node in every round.
        node = start
        while node < stop:
            end = min(self.run_ends[side][node], stop)
            if faults.alive[side][node]:
                run_kernel(net, layer, cue, part, (node, end), t)
            node = end
        if side == 0:  # the stopping rule is not fooled by a stale or a rounded residual
            add_energy(net, cue, part, span)
        tally[IDLE + side] += len(acts) - dot(acts, acts, len(acts))
        for row in range(SENT if spike_row < 0 else STATE, STATE + layer.states):
            if faults.state_levels and row != spike_row:
                clipped = _round(rows[row, start:stop], acts, scales[row], faults.state_levels)
                tally[SATURATED] += clipped * (row != SENT)
        if faults.node_noise:
            _add_noise(sent, acts, faults.node_noise, stream_of(key, NODE_NOISE, side, t), start)
        if faults.message_levels[side]:
            tally[SATURATED] += _round(sent, acts, scales[SENT], faults.message_levels[side])
        for row in range(SENT, (STATE + layer.states) * (faults.update < 1)):
            new, old = rows[row, start:stop], kept[row, start:stop]
            if spike_row >= 0 and (row == SENT or row == spike_row):  # noqa: SIM109
                multiply(new, acts)  # a level is held, but a spike is not repeated
            else:
                for node in range(len(acts)):
                    fresh, stale = new[node], old[node]
                    new[node] = fresh if acts[node] else stale
        if faults.delay:
            history, port = self.history[side][cue], self.ports.messages if side else self.ports[0]
            copy(history[t % len(history), start:stop], sent)
            copy(port.rows[cue, SENT, start:stop], history[(t + 1) % len(history), start:stop])


@routine
def _take_in(layer: Layer, port: Layer, cues: Ints, start: int, stop: int) -> None:
    for cue in cues:
        copy(layer.rows[cue, INBOX, start:stop], port.rows[cue, INBOX, start:stop])


@routine
def _add_noise(values: Floats, gains: Floats, size: float, stream: Any, first: int) -> None:
    for node in range(len(values)):
        values[node] += size * gains[node] * normal_at(stream, first + node)


@routine
def _round(values: Floats, acts: Floats, full_scale: float, levels: float) -> float:
    """Returns how many of the nodes that act were clipped."""
    count = 0.0
    for node in range(len(values)):
        level, saturated = to_level(values[node], full_scale, levels)
        values[node] = level * (full_scale / levels)
        count += acts[node] * saturated
    return count


@helper
def to_level(value: Any, full_scale: Any, levels: float) -> tuple[Any, Any]:
    """The nearest whole level from -(levels - 1) to levels - 1, and whether it was clipped."""
    level = np.rint(value * (levels / full_scale))
    clipped = np.minimum(np.maximum(level, 1 - levels), levels - 1)
    return clipped, clipped != level
