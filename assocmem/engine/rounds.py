"""The compiled round loop: constraint nodes, pool, message nodes, pool.

It is compiled once for each delivery. Kernels are called by address, so it serves all protocols.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs import Ints
from ..jit import entry, routine, subroutine
from ..threads import at_most
from .costs import count_sent
from .delivery.base import begin, collect, fire, gather, post, prepare, scatter
from .delivery.implicit import Implicit
from .native import team
from .native.intrinsics import call
from .native.vectors import add, multiply
from .recorder import Tape, record
from .state import (
    ENERGY,
    FAILED,
    INBOX,
    MESSAGES,
    OPERATIONS,
    POOL,
    POOL_WIDTH,
    SENT,
    Layer,
    Network,
    is_skipping,
)
from .stopping import NEVER, REACHED, is_running, observe, running

# What the leader tells its team: the layer, the round, and how many of the cues take part.
_SIDE, _ROUND, _DUE = range(3)
_BOTH_SIDES = -1


class KernelFailure(Exception):
    """A kernel raised an exception. The arguments are the layer and the round."""


def run_rounds(
    delivery: Any,
    net: Network,
    tape: Tape,
    watch: NDArray[Any],
    cues: Ints,
    extent: tuple[int, int],
    threads: int,
) -> Ints:
    """Run up to `extent[0]` more rounds, but none after `extent[1]`. Returns the cues that go on.

    The cues go through their rounds together, and so share each pass over the weights.
    """
    span, last = extent

    def run(delivery: Any, cues: Ints, side: int) -> Ints:
        compiled, turn = entry(_rounds, variant_of(delivery)), np.zeros(3, np.int64)
        arguments = delivery, net, turn, cues, tape, watch, (span, last, side)
        if (count := team.lead(compiled, net.parts, threads, *arguments)) < 0:
            raise KernelFailure(turn[_SIDE], turn[_ROUND])
        return cues[:count]

    if not isinstance(delivery, Implicit):
        return run(delivery, cues.copy(), _BOTH_SIDES)
    for _ in range(span):
        cues = cues[running(watch, cues)]
        if len(cues) == 0 or (done := watch["rounds"][cues].min()) >= last:
            break
        due = cues[watch["rounds"][cues] == done]
        for side in range(2):
            run(delivery.layers, due, side)
            with at_most(threads):
                delivery.deliver(net, due, side)
    return cues


def variant_of(delivery: Any) -> str:
    """A name for its type, with the deliveries inside it."""
    inner = getattr(delivery, "faulty", None) or getattr(delivery, "forward", None)
    return f"{type(delivery).__name__} {variant_of(inner) if inner else ''}"


def _rounds(
    worker: int,
    board: Ints,
    delivery: Any,
    net: Network,
    turn: Ints,
    cues: Ints,
    tape: Tape,
    watch: NDArray[Any],
    extent: tuple[int, int, int],
) -> int:
    """Returns how many cues still run, and moves them to the front; or -1 if a kernel failed."""
    if worker:
        ticket = team.next_ticket(board, 0)
        while ticket != team.DISMISSED:
            _take_parts(board, worker, ticket, delivery, net, turn, cues)
            ticket = team.next_ticket(board, ticket)
        return 0
    span, last, only_side = extent
    stop = min(last, _least_rounds(watch, cues[: _running_first(watch, cues, last)]) + span)
    while True:
        count = _due_first(net, watch, cues, stop) if only_side == _BOTH_SIDES else len(cues)
        if count == 0:
            break
        due, t = cues[:count], watch[cues[0]].rounds + 1
        begin(delivery, net, t)
        for side in range(2):
            if only_side != 1 - side:
                turn[_SIDE], turn[_ROUND], turn[_DUE] = side, t, count
                parts = net.parts if side or delivery.shares_constraints else 1
                _take_parts(
                    board, worker, team.post_ticket(board, parts), delivery, net, turn, cues
                )
                team.wait_until_done(board, parts)
                if not _pool_step(net, net.messages if side else net.constraints, due, t):
                    return -1
        for cue in due[: count * (only_side != 0)]:
            energy = 0.0
            for part in range(net.parts):
                energy += net.tally[cue, part, ENERGY]
            observe(watch[cue], math.sqrt(energy / net.constraints.size), t)
            if net.ending_column >= 0 and net.shared[cue, net.ending_column] != 0:
                watch[cue].ending = REACHED
            if len(tape.sums):
                add(tape.sums[cue], net.messages.rows[cue, tape.summed_row])
            if tape.stride and t % tape.stride == 0:
                record(tape, net, cue, t // tape.stride)
        if only_side != _BOTH_SIDES:
            break
    team.dismiss(board)
    return _running_first(watch, cues, np.int64(NEVER))


@routine
def _due_first(net: Network, watch: NDArray[Any], cues: Ints, last: Any) -> int:
    """Move the cues whose round is next to the front, and count them."""
    live = cues[: _running_first(watch, cues, last)]
    if net.parts == 1:
        for index in range(len(live)):
            if is_skipping(net, live[index]):  # it goes on alone, while its weights are in cache
                live[0], live[index] = live[index], live[0]
                return 1
    return _running_first(watch, live, _least_rounds(watch, live) + 1)


@routine
def _least_rounds(watch: NDArray[Any], cues: Ints) -> Any:
    least = NEVER
    for cue in cues:
        least = min(least, watch[cue].rounds)
    return least


@routine
def _running_first(watch: NDArray[Any], cues: Ints, t: Any) -> int:
    """Move the cues that still run and have not had round `t` to the front, and count them."""
    count = 0
    for index in range(len(cues)):
        if is_running(watch[cues[index]]) and watch[cues[index]].rounds < t:
            cues[count], cues[index] = cues[index], cues[count]
            count += 1
    return count


@subroutine
def _take_parts(
    board: Ints, worker: int, ticket: int, delivery: Any, net: Network, turn: Ints, cues: Ints
) -> None:
    parts = team.parts_of(ticket)
    for offset in range(parts):
        part = (worker + offset) % parts  # its own part first: those weights are in its cache
        if team.claim(board, ticket, part):
            _step(delivery, net, cues[: turn[_DUE]], turn[_SIDE], turn[_ROUND], part, parts)
            team.report_done(board)


@routine
def _step(
    delivery: Any, net: Network, cues: Ints, side: int, t: int, part: int, parts: int
) -> None:
    """Run one part of a layer: `side` is 0 for the constraint nodes and 1 for the message nodes."""
    layer, (block, grain) = net.messages if side else net.constraints, delivery.blocks[side]
    share = (layer.size + parts * grain - 1) // (parts * grain) * grain
    end = min((part + 1) * share, layer.size)
    for cue in cues:
        prepare(delivery, side, cue, part, t)
        if side == 0:
            net.tally[cue, part, ENERGY] = 0
    blocks = (end - part * share + block - 1) // block
    for index in range(blocks):
        # Going to and fro, a step starts with the weights that the last one left in cache.
        start = part * share + block * (index if (t + side) % 2 else blocks - 1 - index)
        stop = min(start + block, end)
        if side:
            gather(delivery, net, cues, part, start, stop, t)
        else:
            collect(delivery, net, cues, part, start, stop, t)
        for cue in cues:
            if side == 0 and len(net.heard):
                multiply(layer.rows[cue, INBOX, start:stop], net.heard[cue, start:stop])
            fire(delivery, net, layer, side, cue, part, (start, stop), t)
            sent = layer.rows[cue, SENT, start:stop]
            messages, operations = count_sent(sent, layer.degrees[start:stop])
            net.tally[cue, part, MESSAGES + side] += messages
            net.tally[cue, part, OPERATIONS + side] += operations
        if side:
            scatter(delivery, net, cues, part, start, stop, t)
        else:
            post(delivery, net, cues, part, start, stop, t)


@routine
def _pool_step(net: Network, layer: Layer, cues: Ints, t: int) -> bool:
    """Returns whether the layer's kernels and its pool all ran without an exception."""
    for cue in cues:
        totals = layer.totals[cue]
        for part in range(net.parts):
            if net.tally[cue, part, FAILED]:
                return False
            for place in range(POOL_WIDTH if part else 0):
                a, b = totals[0, place], totals[part, place]
                totals[0, place] = max(a, b) if layer.maxima >> place & 1 else a + b
        if layer.pool and call(layer.pool, (net.shared[cue].ctypes.data, totals.ctypes.data, t)):
            net.tally[cue, 0, FAILED] = POOL
            return False
        for part in range(net.parts):
            for place in range(POOL_WIDTH):
                totals[part, place] = -math.inf if layer.maxima >> place & 1 else 0.0
    return True
