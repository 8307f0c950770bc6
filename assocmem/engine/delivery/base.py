"""What the round loop asks of a delivery, and the parts that all deliveries have in common.

A delivery carries what nodes send along the edges. It is a NamedTuple with these fields, and with
a method for each function below whose default does not suit it:

    blocks              for each layer: how many nodes to handle at a time, and the multiple of
                        nodes at which the layer may be cut between threads
    shares_constraints  whether threads share the constraint layer too
    arriving            (cues, parts, padded m): each thread's share of the constraints' inboxes,
                        unless it has its own `prepare` and `collect`

Compiled code picks the method by the tuple's class.
"""

from __future__ import annotations

import inspect
from typing import Any, cast

import numpy as np
from numba.extending import overload

from ...inputs import Ints
from ...jit import INLINED, F, routine
from ..native.intrinsics import trailing_zeros
from ..native.vectors import add, clear, copy, dot
from ..state import ENERGY, INBOX, PADDING, Layer, Network, aligned_zeros, padded, run_kernel

Blocks = tuple[tuple[int, int], tuple[int, int]]


def usual_fields(net: Network, block: int, grain: int = PADDING) -> tuple[Blocks, bool, Any]:
    """The three fields, for a delivery that does its sums by blocks of message nodes."""
    m = net.constraints.size
    arriving = aligned_zeros((len(net.shared), net.parts, padded(m)))
    # For fewer constraint nodes, handing some to another thread costs more than it saves.
    return ((2048, PADDING), (block, grain)), m >= 8192, arriving


def _dispatched(default: F) -> F:
    """The delivery's method of this name, or else `default`."""

    def stub(*arguments: Any) -> None:
        raise TypeError(f"{default.__name__} runs in compiled code only")

    def pick(*arguments: Any) -> Any:
        return getattr(arguments[0].instance_class, default.__name__, default)

    pick.__signature__ = inspect.signature(default)  # type: ignore[attr-defined]
    overload(stub, jit_options=INLINED, strict=False)(pick)
    return cast(F, stub)


@routine
def sum_parts(total: Any, parts: Any, start: int, stop: int) -> None:
    copy(total[start:stop], parts[0, start:stop])
    for part in range(1, len(parts)):
        add(total[start:stop], parts[part, start:stop])


@routine
def list_nonzero(values: Any, start: int, stop: int, nodes: Ints) -> Any:
    """List and count the nodes with a non-zero. A branch for each node would be mispredicted."""
    count = np.uint64(0)
    for first in range(start, stop, 64):
        some, found = values[first : min(first + 64, stop)], np.int64(0)
        for bit in range(len(some)):
            found |= np.int64(some[bit] != 0) << bit
        while found:
            nodes[count] = first + trailing_zeros(found)
            found &= found - 1
            count += np.uint64(1)
    return np.int64(count)


@routine
def add_energy(net: Network, cue: int, part: int, span: Any) -> None:
    residuals = net.constraints.rows[cue, net.residual_row, span[0] : span[1]]
    net.tally[cue, part, ENERGY] += dot(residuals, residuals, len(residuals))


@_dispatched
def begin(self: Any, net: Network, t: int) -> None:
    """Before a round, while no other thread is at work."""


@_dispatched
def prepare(self: Any, side: int, cue: int, part: int, t: int) -> None:
    """Get one thread ready for its part of the constraint (`side` 0) or the message layer."""
    if side:
        clear(self.arriving[cue, part])


@_dispatched
def collect(self: Any, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
    """Fill the inboxes of a block of constraint nodes, from what was scattered last round."""
    for cue in cues:
        sum_parts(net.constraints.rows[cue, INBOX], self.arriving[cue], start, stop)


@_dispatched
def fire(
    self: Any, net: Network, layer: Layer, side: int, cue: int, part: int, span: Any, t: int
) -> None:
    """Run a span of nodes, and tell the stopping rule the residual."""
    run_kernel(net, layer, cue, part, span, t)
    if side == 0:
        add_energy(net, cue, part, span)


@_dispatched
def post(self: Any, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
    """Take up what a block of constraint nodes sent."""


@_dispatched
def gather(self: Any, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
    """Fill the inboxes of a block of message nodes."""


@_dispatched
def scatter(self: Any, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
    """Carry what a block of message nodes sent to the constraint nodes."""
