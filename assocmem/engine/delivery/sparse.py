"""Delivery on a sparse graph.

Edges are stored by message node, so silent nodes cost nothing. On a graph whose constraint nodes
overflow the cache, each block of message nodes also has its edges sorted by constraint node:
walking them in that order sweeps through memory in place of jumping about.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...graph import Edges, Graph
from ...inputs import Floats, Ints
from ..state import INBOX, SENT, Network, clear
from .base import UNCUT_BLOCK, list_senders

_BLOCK = 512
_SWEPT_FROM = 150_000  # constraint nodes
_ONE = np.uint64(1)  # unsigned indices spare numba the test for negative ones


class Sweep(NamedTuple):
    message: NDArray[np.uint16]  # counted from the start of its block
    constraint: NDArray[np.uint32]
    weight: Floats


class Sparse(NamedTuple):
    edges: Edges
    sweep: Sweep  # empty on a small graph
    block: int
    scratch: Ints  # (lanes, parts, block + 8)

    def gather(self, net: Network, lanes: Ints, part: int, start: int, stop: int, t: int) -> None:
        (first_edge, constraint, weight), sweep = self.edges, self.sweep
        for lane in lanes:
            sent, inbox = net.constraints.rows[lane, SENT], net.messages.rows[lane, INBOX]
            if len(sweep.weight):
                inbox = inbox[start:stop]
                clear(inbox)
                for edge in range(np.uint64(first_edge[start]), np.uint64(first_edge[stop])):
                    inbox[sweep.message[edge]] += sweep.weight[edge] * sent[sweep.constraint[edge]]
                continue
            for node in range(np.uint64(start), np.uint64(stop)):
                total = 0.0
                for edge in range(np.uint64(first_edge[node]), np.uint64(first_edge[node + _ONE])):
                    total += weight[edge] * sent[constraint[edge]]
                inbox[node] = total

    def scatter(self, net: Network, lanes: Ints, part: int, start: int, stop: int, t: int) -> None:
        (first_edge, constraint, weight), sweep = self.edges, self.sweep
        for lane in lanes:
            sent, arriving = net.messages.rows[lane, SENT], net.arriving[lane, part]
            senders = self.scratch[lane, part]
            count = list_senders(sent, start, stop, senders)
            if len(sweep.weight) and 4 * count > stop - start:
                sent = sent[start:stop]
                for edge in range(np.uint64(first_edge[start]), np.uint64(first_edge[stop])):
                    arriving[sweep.constraint[edge]] += (
                        sweep.weight[edge] * sent[sweep.message[edge]]
                    )
                continue
            for node in senders[:count]:
                value = sent[node]
                for edge in range(np.uint64(first_edge[node]), np.uint64(first_edge[node + 1])):
                    arriving[constraint[edge]] += weight[edge] * value


def _new_sweep(size: int) -> Sweep:
    return Sweep(np.empty(size, np.uint16), np.empty(size, np.uint32), np.empty(size))


def _sweep(graph: Graph) -> Sweep:
    sweep, first_edge = _new_sweep(graph.edge_count), graph.edges.start
    for start in range(0, graph.n, UNCUT_BLOCK):
        stop = min(start + UNCUT_BLOCK, graph.n)
        block = graph.weights[:, start:stop].tocsr().tocoo()
        edges = slice(first_edge[start], first_edge[stop])
        sweep.message[edges], sweep.constraint[edges] = block.col, block.row
        sweep.weight[edges] = block.data
    return sweep


def wire(graph: Graph, lanes: int, parts: int) -> Sparse:
    swept = graph.m >= _SWEPT_FROM and graph.n >= graph.m
    block = UNCUT_BLOCK if swept else _BLOCK
    scratch = np.empty((lanes, parts, min(block, graph.n) + 8), np.int64)
    return Sparse(graph.edges, graph.derived(_sweep) if swept else _new_sweep(0), block, scratch)
