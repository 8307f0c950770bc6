"""The running state of the nodes, as compiled code sees it."""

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
# Columns of a tally. FAILED is 1 more than the node whose kernel raised an exception, or POOL or
# PLASTICITY. The later ones are pairs: for constraint nodes, then for message nodes.
ENERGY, SATURATED, FAILED, REWEIGHTED = range(4)
MESSAGES, OPERATIONS, LOST, IDLE = range(4, 12, 2)
POOL, PLASTICITY = -1, -2
POOL_WIDTH = 32
# Node counts are padded to whole SIMD vectors and whole delivery tiles.
PADDING = 16


class Layer(NamedTuple):
    rows: Floats  # (cues, rows, padded nodes)
    size: int
    states: int
    degrees: Ints  # (nodes,)
    kernel: int  # addresses of compiled functions
    pool: int
    maxima: int  # a bit for each place of the pool that takes a maximum
    totals: Floats  # (cues, parts, POOL_WIDTH): what each thread's nodes gave to the pool


class Network(NamedTuple):
    constraints: Layer
    messages: Layer
    shared: Floats  # (cues, constants and broadcast)
    tally: Floats  # (cues, parts, POOL_WIDTH): whole cache lines for each thread
    heard: Floats  # (cues, m): 0 at a constraint node whose edges are cut; empty if none is
    residual_row: int
    # A message node with a zero in this row ignores its inbox, while that column of `shared` is
    # not zero. A row of -1 means never, and a column of -1 always.
    listening_row: int
    skipping_column: int
    ending_column: int  # of `shared`: once it is not zero, the run has reached its goal; or -1
    parts: int  # how many threads may share a layer


def padded(count: int) -> int:
    return -(-count // PADDING) * PADDING


def padded_messages(count: int) -> int:
    """With a spare node that is always silent, to fill up tiles."""
    return padded(count + 1)


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no SIMD load straddles two."""
    raw: Any = np.zeros(math.prod(shape) + 32, dtype)
    return np.ndarray(shape, dtype, raw, -ctypes.addressof(ctypes.c_char.from_buffer(raw)) % 64)


@routine
def run_kernel(net: Network, layer: Layer, cue: int, part: int, span: Any, t: int) -> None:
    rows, shared, total = layer.rows[cue], net.shared[cue], layer.totals[cue, part]
    nodes = rows.ctypes.data, rows.shape[1], span[0], span[1]
    failed = call(layer.kernel, (*nodes, shared.ctypes.data, total.ctypes.data, t))
    if failed:
        net.tally[cue, part, FAILED] = failed


@routine
def is_skipping(net: Network, cue: int) -> bool:
    """Whether only the message nodes with a non-zero in `listening_row` need their inbox."""
    is_on = net.skipping_column < 0 or net.shared[cue, net.skipping_column] != 0
    return bool(net.listening_row >= 0 and is_on)
