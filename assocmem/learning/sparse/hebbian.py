"""A Hebbian rule with a sparsity penalty, after Salavati, Karbasi and Shokrollahi.

A constraint node starts with one strong edge. For each example x it takes y = w . x, and then

    w_j -= y x_j / |x|^2              unlearn the response
    w_j  = soft(w_j, penalty)         if |w_j| is below a threshold
    w   /= |w|

An edge needs only its two ends, the example's energy and the node's total weight.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...inputs import Floats, Ints
from ...jit import entry
from .fitting import Candidate, Fitter

Singles = NDArray[np.float32]

_SHOWINGS = int(os.environ.get("SH", 20))  # examples shown to a node, for each entry
_PENALTY = float(os.environ.get("PEN", 0.05))  # over the number of entries
_THRESHOLD = float(os.environ.get("TH", 0.1))


class Hebbian:
    """Proposes the strongest edges of nodes that have learned by the rule."""

    def __init__(self, fitter: Fitter, rng: np.random.Generator) -> None:
        rows = fitter.columns.T / np.linalg.norm(fitter.columns, axis=0).clip(1e-300)[:, None]
        self.rows, self.rng = rows.astype(np.float32, order="C"), rng
        self.most = min(fitter.fan_in, fitter.most)

    def neighbours(self) -> Iterator[Candidate]:
        return iter(())

    def propose(self, starts: Ints, B: Any, favour: Floats, greedy: bool) -> Iterator[Candidate]:
        """A node for each of `starts`. It lacks one edge of each known constraint at its start."""
        (count, n), by_column = self.rows.shape, B.tocsc()
        for start in starts:
            has_edge, weights = (favour > 0).astype(np.float32), np.zeros(n, np.float32)
            for row in by_column.indices[by_column.indptr[start] : by_column.indptr[start + 1]]:
                others = B.indices[B.indptr[row] : B.indptr[row + 1]]
                has_edge[self.rng.choice(others[others != start])] = 0
            weights[start] = 1
            shown = self.rng.integers(count, size=_SHOWINGS * max(n, 100))
            entry(_apply_rule)(weights, has_edge, self.rows, shown, _PENALTY / n, _THRESHOLD)
            strongest = np.argsort(-np.abs(weights))[: min(self.most, np.count_nonzero(weights))]
            if len(strongest) > 1:
                yield Candidate(strongest[:2], strongest[2:])


def _apply_rule(
    weights: Singles, has_edge: Singles, rows: Singles, shown: Ints, penalty: float, limit: float
) -> None:
    zero, gain = np.float32(0), np.float32(1)
    shrink, threshold = np.float32(penalty), np.float32(limit)
    for at in shown:
        example, response, energy = rows[at], zero, zero
        for j in range(len(weights)):
            response += weights[j] * example[j]
        for j in range(len(weights)):
            weight = gain * has_edge[j] * (weights[j] - response * example[j])
            if abs(weight) < threshold:
                weight -= min(max(weight, -shrink), shrink)
            weights[j] = weight
            energy += weight * weight
        gain = np.float32(1 / math.sqrt(energy + 1e-20))
