"""Removing a graph's weakest edges, and refitting the others."""

from __future__ import annotations

import numpy as np

from ..inputs import Floats, require_room
from .graph import Graph

# Relative to L: how much a change of weights costs, beside a message's miss of a constraint.
_STIFFNESS = 1e-11


def pruned(graph: Graph, share: float, refit: bool) -> tuple[Graph, float]:
    """Each row without that share of its edges, and what a message of rms 1 then leaves at a node.

    The refit is the optimal brain surgeon's (Hassibi and Stork 1993): the least change that keeps
    valid messages satisfying the row. It is exact while a row has more edges than the rank.
    """
    rows = graph.to_scipy().tocsr()
    covariance, pulls = _messages_of(graph) if refit else (np.zeros(0), np.zeros(0))
    for row in range(graph.m):
        own = slice(*rows.indptr[row : row + 2])
        weights, nodes = rows.data[own], rows.indices[own]
        weakest = min(round(share * len(weights)), len(weights) - 1)
        if weakest < 1:
            continue
        kept = np.argsort(np.abs(weights), kind="stable")[weakest:]
        new = weights[kept]
        if refit:
            new = np.linalg.solve(
                covariance[np.ix_(nodes[kept], nodes[kept])], pulls[row, nodes[kept]]
            )
            new *= np.linalg.norm(weights) / np.linalg.norm(new)
        weights[:] = 0
        weights[kept] = new
    leak = np.sum((rows @ covariance) ** 2) / np.trace(covariance) * graph.n if refit else 0.0
    return Graph(rows), float(np.sqrt(leak / graph.m))


def _messages_of(graph: Graph) -> tuple[Floats, Floats]:
    """The covariance C of the messages that the graph allows, and B C."""
    require_room("the refit after pruning", 40 * graph.n**2, "prune a smaller graph")
    left, sizes, right = np.linalg.svd(graph.matrix(), full_matrices=False)
    slack: Floats = _STIFFNESS / (_STIFFNESS + (sizes / sizes[0]) ** 2)
    return np.eye(graph.n) - right.T * (1 - slack) @ right, left * (sizes * slack) @ right
