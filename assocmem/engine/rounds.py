"""The compiled round loop: constraint nodes, pool, message nodes, pool.

A layer's step is a job, cut into parts for a crew. So the loop is compiled once, and only the
step is compiled for each delivery.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs import Ints
from ..jit import entry, routine
from .costs import count_sent
from .delivery.base import UNCUT_BLOCK, collect, fire, gather, post, prepare, scatter
from .job import Job, job
from .native.intrinsics import call
from .native.team import STAND_BY, lead, share_out
from .recorder import Tape, record
from .state import ENERGY, MESSAGES, OPERATIONS, PADDING, SENT, Layer, Network, add, clear, dozes
from .stopping import NEVER, is_running, observe

# What the loop tells a step: the layer, the round, and how many of the lanes take part.
_SIDE, _ROUND, _DUE = range(3)
# Below this many constraint nodes, handing some to another thread costs more than it saves.
_SHARED_CONSTRAINTS = 8192


class Group:
    """Lanes that go through their rounds together, and so share each pass over the weights."""

    def __init__(self, delivery: Any, net: Network, lanes: Ints) -> None:
        self._delivery, self._net, self._lanes = delivery, net, lanes
        self._turn = np.empty(3, np.int64)
        self._step = job(_step, delivery, net, lanes, self._turn)

    def run(self, tape: Tape, watch: NDArray[Any], span: int, last: int) -> Ints:
        """Run up to `span` more rounds, but none after `last`. Returns the lanes that still run."""
        arguments = self._step, self._turn, self._net, tape, watch, self._lanes, span, last
        return self._lanes[: lead(entry(_rounds), self._net.parts, *arguments)].copy()


def _rounds(
    board: Ints,
    step: Job,
    turn: Ints,
    net: Network,
    tape: Tape,
    watch: NDArray[Any],
    lanes: Ints,
    span: int,
    last: int,
) -> int:
    parts = board[STAND_BY] = net.parts
    stop = min(last, _least_rounds(watch, lanes[: _running_first(watch, lanes, last)]) + span)
    while True:
        due = lanes[: _due_first(net, watch, lanes, stop)]
        if len(due) == 0:
            break
        t = watch[due[0]].rounds + 1
        for side in range(2):
            turn[_SIDE], turn[_ROUND], turn[_DUE] = side, t, len(due)
            shared = side == 1 or net.constraints.size >= _SHARED_CONSTRAINTS
            share_out(board, step, parts if shared else 1)
            _pool_step(net, net.messages if side else net.constraints, due, t)
        for lane in due:
            energy = 0.0
            for part in range(parts):
                energy += net.tally[lane, part, ENERGY]
            observe(watch[lane], math.sqrt(energy / net.constraints.size), t)
            if tape.stride and t % tape.stride == 0:
                record(tape, net, lane, t // tape.stride)
    board[STAND_BY] = 0
    return _running_first(watch, lanes, np.int64(NEVER))


@routine
def _due_first(net: Network, watch: NDArray[Any], lanes: Ints, last: Any) -> int:
    """Move the lanes whose round is next to the front, and count them."""
    running = lanes[: _running_first(watch, lanes, last)]
    if net.parts == 1:
        for index in range(len(running)):
            if dozes(net, running[index]):  # it goes on alone, while its few weights are in cache
                running[0], running[index] = running[index], running[0]
                return 1
    return _running_first(watch, running, _least_rounds(watch, running) + 1)


@routine
def _least_rounds(watch: NDArray[Any], lanes: Ints) -> Any:
    least = NEVER
    for lane in lanes:
        least = min(least, watch[lane].rounds)
    return least


@routine
def _running_first(watch: NDArray[Any], lanes: Ints, t: Any) -> int:
    """Move the lanes that still run and have not had round `t` to the front, and count them."""
    count = 0
    for index in range(len(lanes)):
        if is_running(watch[lanes[index]]) and watch[lanes[index]].rounds < t:
            lanes[count], lanes[index] = lanes[index], lanes[count]
            count += 1
    return count


def _step(arguments: Any, part: int, parts: int) -> None:
    """Run one part of a layer: `side` is 0 for the constraint nodes and 1 for the message nodes."""
    delivery, net, lanes, turn = arguments[0]
    side, t, lanes = turn[_SIDE], turn[_ROUND], lanes[: turn[_DUE]]
    layer = net.messages if side else net.constraints
    block = delivery.block if side else 2048
    grain = block if block >= UNCUT_BLOCK else PADDING
    share = (layer.size + parts * grain - 1) // (parts * grain) * grain
    end = min((part + 1) * share, layer.size)
    for lane in lanes:
        if side:
            prepare(delivery, net, lane, part, t)
        else:
            net.tally[lane, part, ENERGY] = 0
    blocks = (end - part * share + block - 1) // block
    for index in range(blocks):
        # Going to and fro, a round starts with the weights that the last one left in cache.
        start = part * share + block * (index if t % 2 else blocks - 1 - index)
        stop = min(start + block, end)
        if side:
            gather(delivery, net, lanes, part, start, stop, t)
        for lane in lanes:
            if not side:
                collect(delivery, net, lane, start, stop, t)
            fire(delivery, net, layer, side, lane, part, (start, stop), t)
            if not side:
                post(delivery, net, lane, start, stop)
            sent = layer.rows[lane, SENT, start:stop]
            messages, operations = count_sent(sent, layer.degrees[start:stop])
            net.tally[lane, part, MESSAGES + side] += messages
            net.tally[lane, part, OPERATIONS] += operations
        if side:
            scatter(delivery, net, lanes, part, start, stop, t)


@routine
def _pool_step(net: Network, layer: Layer, lanes: Ints, t: int) -> None:
    if layer.pool:
        for lane in lanes:
            totals = layer.totals[lane]
            for part in range(1, len(totals)):
                add(totals[0], totals[part])
            call(layer.pool, (net.shared[lane].ctypes.data, totals.ctypes.data, t))
            for part in range(len(totals)):
                clear(totals[part])
