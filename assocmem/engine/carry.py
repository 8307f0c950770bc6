"""One exact delivery from message nodes to constraint nodes, outside any round."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..graph import Graph
from ..inputs import Floats
from . import spares
from .delivery.dense import block_size, scatter_block, weight_table
from .job import job
from .native.team import run_job, team_size
from .state import SENT, aligned_zeros, clear


def carry(graph: Graph, values: Floats, threads: int = 1) -> Floats:
    """values @ B' for (cues, n) values. BLAS would leave threads spinning against ours."""
    if graph.is_sparse:
        return np.ascontiguousarray((graph.weights @ values.T).T)
    lanes = len(values)
    parts = team_size(lanes, graph.edge_count, threads)
    carrier = spares.take(graph, (carry, parts), lanes) or _Carrier(graph, lanes, parts)
    carrier.sent[...] = values
    run_job(carrier.job, parts)
    arrived: Floats = np.add.reduce(carrier.arrived, axis=1)
    spares.keep(graph, (carry, parts), lanes, carrier, lanes)
    return arrived


class _Carrier:
    def __init__(self, graph: Graph, lanes: int, parts: int) -> None:
        weights = graph.derived(weight_table)
        rows = np.zeros((lanes, SENT + 1, len(weights)))
        arriving = aligned_zeros((lanes, parts, weights.shape[1]))
        scratch = np.empty((parts, block_size(weights) + 8), np.int64)
        self.sent, self.arrived = rows[:, SENT, : graph.n], arriving[:, :, : graph.m]
        self._arguments = weights, rows, arriving, np.arange(lanes), scratch
        self.job = job(_carry, *self._arguments)


def _carry(arguments: Any, part: int, parts: int) -> None:
    weights, rows, arriving, lanes, scratch = arguments[0]
    for lane in lanes:
        clear(arriving[lane, part])
    block, tiles = scratch.shape[1] - 8, len(weights) // 4
    first, end = tiles * part // parts * 4, tiles * (part + 1) // parts * 4
    for start in range(first, end, block):
        stop = min(start + block, end)
        scatter_block(weights, rows, arriving[:, part], lanes, start, stop, scratch[part])
