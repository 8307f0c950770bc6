"""The running state of the nodes, as compiled code sees it. A lane holds the state for one cue."""

from __future__ import annotations

import ctypes
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..inputs import Floats, Ints
from ..jit import routine
from .native.intrinsics import call

# Rows of a layer: what arrived, what was sent, then the states, then each node's own constants.
INBOX, SENT, STATE = 0, 1, 2
# Columns of a tally. MESSAGES has two: for constraint nodes, then for message nodes.
OPERATIONS, ENERGY, SATURATED, LOST, MESSAGES = range(5)
POOL_WIDTH = 32
# Node counts are padded to whole SIMD vectors and whole delivery tiles.
PADDING = 16


class Layer(NamedTuple):
    rows: Floats  # (lanes, rows, padded nodes)
    size: int
    states: int
    degrees: Ints  # (nodes,)
    kernel: int
    pool: int
    totals: Floats  # (lanes, parts, POOL_WIDTH): what each thread's nodes gave to the pool


class Network(NamedTuple):
    constraints: Layer
    messages: Layer
    shared: Floats  # (lanes, constants and broadcast)
    arriving: Floats  # (lanes, parts, padded m): each thread's share of the constraints' inboxes
    tally: Floats  # (lanes, parts, 8): one cache line for each thread
    residual_row: int
    doze_column: int  # of `shared`, or -1
    awake_row: int  # of the message layer: SENT, or a row that marks the nodes that ever listen
    work: int  # about how many edge visits a lane's round takes
    parts: int  # how many threads may share a layer


def padded(count: int) -> int:
    return -(-count // PADDING) * PADDING


def padded_messages(count: int) -> int:
    """With a spare node that is always silent, to fill up tiles."""
    return padded(count + 1)


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no SIMD load straddles two."""
    raw: Any = np.zeros(math.prod(shape) + 16, dtype)
    return np.ndarray(shape, dtype, raw, -ctypes.addressof(ctypes.c_char.from_buffer(raw)) % 64)


@routine
def run_kernel(
    layer: Layer, shared: Floats, lane: int, part: int, start: int, stop: int, t: int
) -> None:
    rows, total = layer.rows[lane], layer.totals[lane, part]
    addresses = rows.ctypes.data, shared[lane].ctypes.data, total.ctypes.data
    call(layer.kernel, (addresses[0], rows.shape[1], start, stop, addresses[1], addresses[2], t))


@routine
def dozes(net: Network, lane: int) -> bool:
    """Whether only the message nodes with a non-zero in `awake_row` need their inbox."""
    flagged = net.doze_column >= 0 and net.shared[lane, net.doze_column] != 0
    return bool(flagged or net.awake_row != SENT)


@routine
def clear(values: NDArray[Any]) -> None:
    for i in range(len(values)):
        values[i] = 0


@routine
def copy(target: NDArray[Any], values: NDArray[Any]) -> None:
    for i in range(len(target)):
        target[i] = values[i]


@routine
def add(target: NDArray[Any], values: NDArray[Any]) -> None:
    for i in range(len(target)):
        target[i] += values[i]


@routine
def dot(a: Floats, b: Floats, count: int) -> float:
    """Of the first `count` entries."""
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total
