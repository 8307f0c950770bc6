"""Delivery on a sparse graph.

Edges are stored by message node, so silent nodes cost nothing. On a graph whose constraint nodes
overflow the cache, each block of message nodes also has its edges sorted by constraint node:
walking them in that order goes straight through memory in place of jumping about.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...graph import Graph
from ...graph.sparse import Edges
from ...inputs import Floats, Ints
from ..native.vectors import clear
from ..state import INBOX, SENT, Network, is_skipping
from .base import Blocks, list_nonzero, usual_fields

CUES_TOGETHER = 1
_BLOCK, _SORTED_BLOCK = 512, 32768
_SORTED_FROM = 150_000  # constraint nodes
_ONE = np.uint64(1)  # unsigned indices spare numba the test for negative ones


class ByConstraint(NamedTuple):
    message: NDArray[np.uint16]  # counted from the start of its block
    constraint: NDArray[np.uint32]
    weight: Floats


class SparseDelivery(NamedTuple):
    blocks: Blocks
    shares_constraints: bool
    arriving: Floats
    edges: Edges
    sorted: ByConstraint  # empty on a small graph
    nodes: Ints  # (cues, parts, block + 8): scratch

    def gather(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        (first_edge, constraint, weight), by = self.edges, self.sorted
        for cue in cues:
            sent, inbox = net.constraints.rows[cue, SENT], net.messages.rows[cue, INBOX]
            nodes, count = self.nodes[cue, part], stop - start
            if is_skipping(net, cue):
                count = list_nonzero(net.messages.rows[cue, net.listening_row], start, stop, nodes)
            if len(by.weight) and 4 * count > stop - start:
                inbox = inbox[start:stop]
                clear(inbox)
                for edge in range(np.uint64(first_edge[start]), np.uint64(first_edge[stop])):
                    inbox[by.message[edge]] += by.weight[edge] * sent[by.constraint[edge]]
                continue
            for index in range(count):
                node = np.uint64(nodes[index] if count < stop - start else start + index)
                total = 0.0
                for edge in range(np.uint64(first_edge[node]), np.uint64(first_edge[node + _ONE])):
                    total += weight[edge] * sent[constraint[edge]]
                inbox[node] = total

    def scatter(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        (first_edge, constraint, weight), by = self.edges, self.sorted
        for cue in cues:
            sent, arriving = net.messages.rows[cue, SENT], self.arriving[cue, part]
            senders = self.nodes[cue, part]
            count = list_nonzero(sent, start, stop, senders)
            if len(by.weight) and 4 * count > stop - start:
                sent = sent[start:stop]
                for edge in range(np.uint64(first_edge[start]), np.uint64(first_edge[stop])):
                    arriving[by.constraint[edge]] += by.weight[edge] * sent[by.message[edge]]
                continue
            for node in senders[:count]:
                value = sent[node]
                for edge in range(np.uint64(first_edge[node]), np.uint64(first_edge[node + 1])):
                    arriving[constraint[edge]] += weight[edge] * value


def _empty(size: int) -> ByConstraint:
    return ByConstraint(np.empty(size, np.uint16), np.empty(size, np.uint32), np.empty(size))


def _by_constraint(graph: Graph) -> ByConstraint:
    edges, first_edge = _empty(graph.edge_count), graph.edges.start
    for start in range(0, graph.n, _SORTED_BLOCK):
        stop = min(start + _SORTED_BLOCK, graph.n)
        block = graph.operator.to_scipy()[:, start:stop].tocsr().tocoo()
        span = slice(first_edge[start], first_edge[stop])
        edges.message[span], edges.constraint[span] = block.col, block.row
        edges.weight[span] = block.data
    return edges


def work(graph: Graph) -> int:
    return 8 * graph.edge_count


def wire(graph: Graph, net: Network) -> SparseDelivery:
    is_sorted = graph.m >= _SORTED_FROM and graph.n >= graph.m
    # A sorted block is one piece, which cannot be cut between threads.
    sizes = (_SORTED_BLOCK, _SORTED_BLOCK) if is_sorted else (_BLOCK,)
    nodes = np.empty((len(net.shared), net.parts, min(sizes[0], graph.n) + 8), np.int64)
    by_constraint = graph.derived(_by_constraint) if is_sorted else _empty(0)
    return SparseDelivery(*usual_fields(net, *sizes), graph.edges, by_constraint, nodes)
