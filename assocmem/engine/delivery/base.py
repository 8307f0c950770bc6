"""What the round loop asks of a delivery, and the parts that all deliveries have in common.

A delivery is a NamedTuple of arrays, with a `block` (how many message nodes to handle at a
time) and a method for each function below. Compiled code picks the method by the tuple's class.
"""

from __future__ import annotations

import inspect
from typing import Any, cast

import numpy as np
from numba.extending import overload

from ...inputs import Ints
from ...jit import INLINED, F, routine
from ..native.intrinsics import trailing_zeros
from ..state import ENERGY, INBOX, Layer, Network, add, clear, copy, dot, run_kernel

# A block of this many nodes is laid out as one piece, and never cut between threads.
UNCUT_BLOCK = 32768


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
def sum_parts(inbox: Any, parts: Any, start: int, stop: int) -> None:
    copy(inbox[start:stop], parts[0, start:stop])
    for part in range(1, len(parts)):
        add(inbox[start:stop], parts[part, start:stop])


@routine
def list_senders(sent: Any, start: int, stop: int, nodes: Ints) -> Any:
    """List and count the nodes that speak. A branch for each node would be mispredicted."""
    count = np.uint64(0)
    for first in range(start, stop, 64):
        values, speaking = sent[first : min(first + 64, stop)], np.int64(0)
        for bit in range(len(values)):
            speaking |= np.int64(values[bit] != 0) << bit
        while speaking:
            nodes[count] = first + trailing_zeros(speaking)
            speaking &= speaking - 1
            count += np.uint64(1)
    return np.int64(count)


@_dispatched
def collect(self: Any, net: Network, lane: int, start: int, stop: int, t: int) -> None:
    """Fill the inboxes of constraint nodes with what was scattered in the round before."""
    sum_parts(net.constraints.rows[lane, INBOX], net.arriving[lane], start, stop)


@_dispatched
def fire(
    self: Any, net: Network, layer: Layer, side: int, lane: int, part: int, span: Any, t: int
) -> None:
    """Run a span of constraint (`side` 0) or message nodes, and tell the observer the residual."""
    run_kernel(layer, net.shared, lane, part, span[0], span[1], t)
    if side == 0:
        residuals = layer.rows[lane, net.residual_row, span[0] : span[1]]
        net.tally[lane, part, ENERGY] += dot(residuals, residuals, len(residuals))


@_dispatched
def post(self: Any, net: Network, lane: int, start: int, stop: int) -> None:
    """Take up what a span of constraint nodes sent."""


@_dispatched
def prepare(self: Any, net: Network, lane: int, part: int, t: int) -> None:
    """Get one thread ready to gather and scatter."""
    clear(net.arriving[lane, part])


@_dispatched
def gather(self: Any, net: Network, lanes: Ints, part: int, start: int, stop: int, t: int) -> None:
    """Fill the inboxes of a block of message nodes."""


@_dispatched
def scatter(self: Any, net: Network, lanes: Ints, part: int, start: int, stop: int, t: int) -> None:
    """Carry what a block of message nodes sent to the constraint nodes."""
