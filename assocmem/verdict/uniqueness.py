"""How firmly the constraints fix an answer. These tests are an observer's, off the graph.

Let C be the columns of B at the entries that an answer changes or fills, and G = C'C. Noise in r
reaches entry j of the answer magnified by the `gain` sqrt(inverse(G)[j, j]), which is infinite if
the columns are dependent. Another column at a small `distance` from their span could take the
place of one of them. Both show in a least-squares fit of C to random values of r: in its
coefficients, and in what the other columns see of its residual.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph import Graph
from ..inputs import Bools, Floats, Ints, own_generator, reciprocal
from ..threads import in_parallel, thread_count
from . import cholesky

# One record a cue. The distance is relative to that column's norm.
Firmness = NDArray[Any]
_FIRMNESS = np.dtype(
    [
        ("gain", float),
        ("gain_entry", np.int64),
        ("distance", float),
        ("distance_entry", np.int64),
        ("may_have_rival", bool),  # the columns that overlap C most are not independent of it
    ],
    align=True,
)
# Up to these sizes B'B is kept as a table, and G is factored.
MOST_TABLE, MOST_FACTORED = 3000, 700
# Past this product of gain and nearness, roundoff in G hides whether columns are dependent.
RESOLUTION = 1e6
_MOST_PROBES, _MOST_STEPS = 8, 1500


def firmness(
    graph: Graph, supports: Bools, protected: Bools, least_distance: Floats, leak: float
) -> Firmness:
    """For each row of `supports`. Only distances below `least_distance` need to be accurate."""
    found = np.zeros(len(supports), _FIRMNESS)
    if graph.n <= MOST_TABLE and (size := int(supports.sum(axis=1).max())) <= MOST_FACTORED:
        cholesky.measure(graph, supports, size, protected, leak, found)
        return found
    for support, least, own in zip(supports, least_distance, found, strict=True):
        _iterate(graph, np.flatnonzero(support), protected, least, own)
    return found


def _iterate(
    graph: Graph, support: Ints, protected: Bools, least_distance: float, found: Any
) -> None:
    """By conjugate gradients, for a graph of any size."""
    found["gain"], found["distance"], found["may_have_rival"] = 0.0, 1.0, len(support) > 1
    if not len(support):
        return
    B, units = graph.operator, reciprocal(graph.column_norms)
    normal, unit = B.normal(support), units[support]

    def solve(right: Floats) -> Floats:
        return unit * conjugate_gradients(lambda x: unit * normal(unit * x[None])[0], unit * right)

    def probe(seed: int) -> Floats:
        rng = own_generator(seed)
        if seed == 0:  # a right side that has no solution unless the columns are independent
            return np.sqrt(np.abs(solve(rng.standard_normal(len(support)) / unit)) * unit / 3)
        noise, fitted = rng.standard_normal((1, graph.m)), np.zeros((1, graph.n))
        fitted[0, support] = solve(B.adjoint(noise)[0, support])
        return np.asarray(np.abs(B.adjoint(noise - B.forward(fitted))[0]) * units)

    threads = thread_count(None) if graph.n > 50_000 else 1
    gains, distances = in_parallel(probe, range(2), threads)
    gains = np.nan_to_num(gains, nan=np.inf, posinf=np.inf)
    found["gain"], found["gain_entry"] = gains.max(), support[gains.argmax()]
    distances[support] = distances[~protected] = 1.0
    # One probe can miss a column by chance, but only a near column is missed by all.
    least_distance = max(least_distance, gains.max() / RESOLUTION)
    for seed in range(2, _MOST_PROBES + 1):
        if not distances.min() < least_distance or np.isinf(gains.max()):
            break
        distances = np.maximum(distances, probe(seed))
    found["distance"], found["distance_entry"] = np.nan_to_num(distances.min()), distances.argmin()


def conjugate_gradients(
    product: Callable[[Floats], Floats], right: Floats, most_steps: int = _MOST_STEPS
) -> Floats:
    """For a diagonal of about 1. NaN where it fails worst, unless it is positive definite."""
    solution, residual, direction = np.zeros(len(right)), right.copy(), right.copy()
    energy = residual @ residual
    for _ in range(most_steps):
        if energy < 1e-10:
            return solution
        response = product(direction)
        curvature = direction @ response
        if not curvature > 1e-13 * (direction @ direction):
            break
        solution += energy / curvature * direction
        residual -= energy / curvature * response
        energy, before = residual @ residual, energy
        direction = residual + energy / before * direction
    return np.where(np.abs(direction) == np.abs(direction).max(), np.nan, 0.0)
