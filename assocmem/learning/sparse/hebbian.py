"""A Hebbian rule with a sparsity penalty, after Salavati, Karbasi and Shokrollahi.

A constraint node starts with one strong edge. For each example x it takes y = w . x, and then

    w_j -= y x_j / |x|^2              unlearn the response
    w_j  = soft(w_j, penalty)         if |w_j| is below a threshold
    w   /= |w|

An edge needs only its two ends, the example's energy and the node's total weight.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...inputs import Floats, Ints, Singles
from ...jit import entry
from .fitting import Candidate, Fitter, Style

_SHOWINGS = 80  # examples shown to a node, for each entry
# Each node draws its own, which is divided by the number of entries. Too much leaves one edge.
_PENALTIES = 0.02, 0.1
_THRESHOLD = np.float32(0.2)


class Hebbian:
    """Proposes the strongest edges of nodes that have learned by the rule."""

    cost = 60

    def __init__(self, fitter: Fitter, rng: np.random.Generator) -> None:
        rows = fitter.columns.T / np.linalg.norm(fitter.columns, axis=0).clip(1e-300)[:, None]
        self.rows, self.rng = rows.astype(np.float32, order="C"), rng
        self.most = min(fitter.fan_in, fitter.most)

    def neighbours(self) -> Iterator[Candidate]:
        return iter(())

    def propose(self, starts: Ints, B: Any, favour: Floats, style: Style) -> Iterator[Candidate]:
        """A node for each of `starts`. It lacks one edge of each known constraint at its start."""
        (count, n), by_column = self.rows.shape, B.tocsc()
        for start in starts:
            has_edge, weights = (favour > 0).astype(np.float32), np.zeros(n, np.float32)
            for row in by_column.indices[by_column.indptr[start] : by_column.indptr[start + 1]]:
                others = B.indices[B.indptr[row] : B.indptr[row + 1]]
                has_edge[self.rng.choice(others[others != start])] = 0
            weights[start] = 1
            shown = self.rng.integers(count, size=_SHOWINGS * max(n, 100))
            penalty = self.rng.uniform(*_PENALTIES) / n
            entry(_apply_rule)(weights, has_edge, self.rows, shown, penalty)
            strongest = np.argsort(-np.abs(weights))[: min(self.most, np.count_nonzero(weights))]
            if len(strongest) > 1:
                yield Candidate(strongest, strongest[:0])


def _apply_rule(
    weights: Singles, has_edge: Singles, rows: Singles, shown: Ints, penalty: float
) -> None:
    zero, gain = np.float32(0), np.float32(1)
    shrink = np.float32(penalty)
    for at in shown:
        example, response, energy = rows[at], zero, zero
        for j in range(len(weights)):
            response += weights[j] * example[j]
        for j in range(len(weights)):
            weight = gain * has_edge[j] * (weights[j] - response * example[j])
            if abs(weight) < _THRESHOLD:
                weight -= min(max(weight, -shrink), shrink)
            weights[j] = weight
            energy += weight * weight
        gain = np.float32(1 / math.sqrt(energy + 1e-20))
