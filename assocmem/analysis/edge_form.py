"""The matrix forms of the protocols with a message on each edge. See `matrix_form.py`.

A state of the edges is a vector in the order of `B.edges`.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse


class EdgeAlgebra:
    """Sums over edges, as products with sparse matrices."""

    def __init__(self, columns: Any) -> None:
        edges = columns.tocoo()
        self.weight, self.node, self._shape = edges.data, (edges.row, edges.col), edges.shape

    @cached_property
    def at(self) -> list[Any]:
        """For each layer, the matrix that adds up the edges of each node."""
        ones, each = np.ones(len(self.weight)), np.arange(len(self.weight))
        return [
            scipy.sparse.csr_array((ones, (nodes, each)), (count, len(each)))
            for nodes, count in zip(self.node, self._shape, strict=True)
        ]

    @cached_property
    def others(self) -> list[Any]:
        """For each layer, the matrix that adds up the other edges at an edge's node."""
        return [(at.T @ at - scipy.sparse.eye_array(at.shape[1])).tocsr() for at in self.at]


def _posterior(pull: Any, firmness: Any, known: Any, c: Any) -> tuple[Any, Any]:
    parts = [(getattr(c, f"centre_{i}"), getattr(c, f"spread_{i}")) for i in range(int(c.parts))]
    centre, spread = np.array([(0, 0), *(parts or [(0, c.spread)])]).T[:, :, None]
    variance = spread / (1 + spread * firmness)
    mean = centre + variance * (pull - centre * firmness)
    level = (spread * pull**2 + 2 * centre * pull - firmness * centre**2) / (
        2 + 2 * spread * firmness
    )
    chance = np.exp(np.maximum(level - level.max(axis=0), -300)) / np.sqrt(1 + spread * firmness)
    chance[1:] *= c.odds
    chance /= chance.sum(axis=0)
    overall = np.sum(chance * mean, axis=0)
    scatter = np.sum(chance * (variance + (mean - overall) ** 2), axis=0)
    free = 1 / (firmness + 0.01 / c.spread)
    return np.where(known, overall, pull * free), np.where(known, scatter, free)


def bp(B: Any, r: Any, s: Any, c: Any, t: int) -> None:
    edges, known = B.edges, c.weight != 0
    w, (i, j) = edges.weight, edges.node
    s.residual = edges.at[0] @ (w * s.mean) - r
    s.value = s.mean - s.residual[i] / w
    variance = np.where(s.variance > 0, s.variance, c.spread)
    s.precision = w**2 / (
        edges.others[0] @ (w**2 * variance) + c.noise_variance + 1e-30 * w**2 * c.spread
    )
    s.pull, s.firmness = edges.others[1] @ (s.precision * s.value), edges.others[1] @ s.precision
    s.known = c.weight[j]
    mean, variance = _posterior(s.pull, s.firmness, known[j], c)
    new, move = np.where(s.variance > 0, c.damping, 1), mean - s.mean
    s.mean = (1 - new) * s.mean + new * mean
    s.variance = (1 - new) * s.variance + new * (variance + (1 - new) * move**2 + 1e-32 * c.spread)
    s.total_pull = edges.at[1] @ (s.precision * s.value)
    s.total_firmness = edges.at[1] @ s.precision
    s.estimate = _posterior(s.total_pull, s.total_firmness, known, c)[0]


def expander(B: Any, r: Any, s: Any, c: Any, t: int) -> None:
    edges = B.edges
    (i, j), pairs = edges.node, (edges.at[1].T @ edges.at[1]).tocoo()
    s.residual = B @ s.estimate - r
    s.gap = -s.residual[i] / edges.weight
    agreeing = np.bincount(pairs.row, abs(s.gap[pairs.row] - s.gap[pairs.col]) <= c.tolerance)
    agreeing *= (abs(s.gap) > c.tolerance) & (agreeing > c.majority * np.bincount(j)[j])
    best_last = np.lexsort((-np.arange(len(j)), agreeing))
    change = np.zeros(B.shape[1])
    change[j[best_last]] = (s.gap * (agreeing > 0))[best_last]
    s.estimate = s.estimate + change
    s.guess = s.estimate[j]


def vote(B: Any, r: Any, s: Any, c: Any, t: int) -> None:
    edges = B.edges
    s.residual = B @ s.estimate - r
    s.vote = (
        -np.sign(edges.weight)
        * (np.sign(s.residual) * (abs(s.residual) > c.tolerance))[edges.node[0]]
    )
    votes, degrees = edges.at[1] @ s.vote, edges.at[1].sum(axis=1)
    s.estimate = s.estimate + c.unit * np.sign(votes) * (abs(votes) > c.majority * degrees)
    s.guess = s.estimate[edges.node[1]]
