"""Delivery on edges whose weights follow a rule, for one cue at a time."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...inputs import Floats, Ints
from ...jit import routine
from ...protocols.chance import mix, uniform_at
from ..native.intrinsics import call
from ..native.vectors import copy
from ..state import FAILED, PLASTICITY, REWEIGHTED, STATE, Layer, Network
from . import base
from .base import Blocks
from .faulty import Faulty


class Schedule(NamedTuple):
    """The constants for a stream of cues, one row a cue, so that it runs without a pause."""

    after: int  # the round before the first cue
    rounds: int  # for each cue
    shared: Floats  # (cues, constants)
    own: tuple[Floats, Floats]  # (cues, constants, nodes)
    estimate_row: int
    estimates: Floats  # (cues, n): takes that row as each cue's turn ends


NO_SCHEDULE = Schedule(0, 0, np.zeros((0, 0)), (np.zeros((0, 0, 0)),) * 2, 0, np.zeros((0, 0)))


class Plastic(NamedTuple):
    blocks: Blocks
    shares_constraints: bool
    faulty: Faulty  # around an EdgeList
    rule: int  # the address of a compiled function
    stored: Floats  # (edges,): the weights as the rule sees them
    step: float  # between two of their levels, or 0
    largest: float
    gains: tuple[Floats, Floats]  # what the hardware makes of them, as in EdgeList; or empty
    schedule: Schedule

    def begin(self, net: Network, t: int) -> None:
        plan = self.schedule
        if plan.rounds and (t - 1 - plan.after) % plan.rounds == 0:
            cue = (t - 1 - plan.after) // plan.rounds
            if cue:
                copy(plan.estimates[cue - 1], net.messages.rows[0, plan.estimate_row])
            copy(net.shared[0, : plan.shared.shape[1]], plan.shared[cue])
            for side, layer in enumerate((net.constraints, net.messages)):
                for row, values in enumerate(plan.own[side][cue]):
                    copy(layer.rows[0, STATE + layer.states + row, : layer.size], values)

    def prepare(self, side: int, cue: int, part: int, t: int) -> None:
        base.prepare(self.faulty, side, cue, part, t)

    def collect(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        base.collect(self.faulty, net, cues, part, start, stop, t)

    def gather(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        base.gather(self.faulty, net, cues, part, start, stop, t)

    def fire(
        self, net: Network, layer: Layer, side: int, cue: int, part: int, span: Any, t: int
    ) -> None:
        base.fire(self.faulty, net, layer, side, cue, part, span, t)
        for node in range(span[0], span[1] * side):
            if self.faulty.acts[1][0, node]:
                _reweight(self, net, node, net.tally[0, part], t)

    def scatter(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        base.scatter(self.faulty, net, cues, part, start, stop, t)


@routine
def _reweight(self: Plastic, net: Network, node: int, tally: Floats, t: int) -> None:
    edges = self.faulty.forward
    first, last = np.int64(edges.start[node]), np.int64(edges.start[node + 1])
    weights, ends = self.stored[first:last], edges.constraint[first:last]
    constraints, messages = net.constraints.rows[0], net.messages.rows[0]
    indices = np.int64(ends.ctypes.data) if len(ends) < net.constraints.size else 0
    layers = constraints.ctypes.data, constraints.shape[1], messages.ctypes.data, messages.shape[1]
    others = node, net.shared[0].ctypes.data, t
    if call(self.rule, (weights.ctypes.data, indices, len(ends), *layers, *others)):
        tally[FAILED] = PLASTICITY
    tally[REWEIGHTED] += len(ends)
    if self.step:  # to the nearest level, every small change would vanish
        stream = mix(mix(edges.keys[0], 2), t)
        for edge in range(len(weights)):
            level = np.floor(weights[edge] / self.step + uniform_at(stream, first + edge))
            weights[edge] = min(max(level * self.step, -self.largest), self.largest)
    for side in range(2 * (len(self.gains[0]) > 0)):
        real, gains = edges.weights[side][first:last], self.gains[side][first:last]
        for edge in range(len(weights)):
            real[edge] = weights[edge] * gains[edge]
