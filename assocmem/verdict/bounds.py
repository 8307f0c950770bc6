"""Bounds that clear most answers of the tests in `uniqueness.py`, at a fraction of their cost.

Take unit columns, and let every eigenvalue of an answer's G be above some level. Then no gain is
above level^-1/2, and another column b is at least (1 - |C'b|^2 / level)^1/2 from the span of C. So
it is enough that G, less a level that meets both limits, is positive definite. Levels are far above
float32's rounding. An answer that no bound clears is measured.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..engine.native.tiles import TILE_CUES, VECTOR_BYTES, scatter_tile
from ..engine.state import PADDING, aligned_zeros, padded
from ..graph import Graph
from ..inputs import Bools, Floats, Ints, Singles, own_generator, reciprocal
from ..jit import entry, helper, routine, subroutine
from .cholesky import COSINE_STEP, NEIGHBOURS, add_neighbours, cosine_table, factorise, negate_block
from .tolerance import PASSED, Findings
from .uniqueness import MOST_FACTORED, MOST_TABLE, RESOLUTION, conjugate_gradients

# It takes (errors, known, findings), marks the answers that are firm, and says if any needs more.
Bound = Callable[[Floats, Floats, Findings], bool]
_LEAST_LEVEL = 0.01
_MOST_STEPS = 60
_add_products = scatter_tile(4, TILE_CUES)


def bound_for(graph: Graph, protected: Bools) -> Bound:
    axes = graph.operator.null_space() if protected.all() else None
    # A rival may add a few entries, so the bound must hold with any four more.
    if axes is not None and (margin := 4 * float(1 - graph.column_norms.min() ** 2)) < 0.8:
        singles = aligned_zeros((graph.n + 1, padded(axes.shape[1] + TILE_CUES)), np.float32)
        singles[:-1, : axes.shape[1]] = axes
        return partial(_compiled, _by_messages, (singles, axes.shape[1], margin))
    if graph.n <= MOST_TABLE:
        table = graph.derived(cosine_table), graph.column_norms, protected, graph.m
        return partial(_compiled, _by_table, table)
    return partial(_by_iteration, graph, protected)


def _compiled(function: Any, *arguments: Any) -> bool:
    return bool(entry(function, allocates=True)(*arguments))


@helper
def _level(found: Any, overlap: float, least_norm: float) -> float:
    """The one to reach, if no other column has a |C'b|^2 above `overlap`."""
    distance = max(found["least_distance"] ** 2, _LEAST_LEVEL)
    gain = min(found["most_gain"], RESOLUTION * distance**0.5) * least_norm
    return float(max(overlap / max(1 - distance, 1e-9), 1 / gain**2, distance))


@routine
def _list_support(error: Floats, known: Floats, nodes: Ints) -> int:
    size = 0
    for node in range(len(error)):
        nodes[size] = node
        size += (error[node] != 0) | (known[node] == 0)
    return size


@routine
def _any_open(findings: Any) -> bool:
    for cue in range(len(findings)):
        found = findings[cue]
        if found.failed == PASSED and (found.is_crowded or not found.is_firm):
            return True
    return False


def _by_table(table: Any, errors: Floats, known: Floats, findings: Any) -> bool:
    """By a Cholesky factor, on the support together with its nearest columns."""
    for cue in range(len(errors)):
        found = findings[cue]
        if found.failed == PASSED and found.wrong + found.missing <= MOST_FACTORED:
            nodes = np.empty(errors.shape[1] + NEIGHBOURS + 4, np.int64)
            size = _list_support(errors[cue], known[cue], nodes)
            width = (size + NEIGHBOURS + PADDING) // PADDING * PADDING
            block = np.empty((width, width), np.float32)
            energies = np.empty((2, len(table[0]) + NEIGHBOURS), np.float32)
            found.is_firm = _is_firm(table, found, nodes, size, (block, energies, np.arange(width)))
    return _any_open(findings)


@subroutine
def _is_firm(table: Any, found: Any, nodes: Ints, size: int, scratch: Any) -> bool:
    (cosines, norms, protected, m), (block, energies, counting) = table, scratch
    least_norm = np.inf
    for node in nodes[:size]:
        least_norm = min(least_norm, norms[node] * protected[node])
    near, overlap = add_neighbours(cosines, nodes, size, m, protected, energies)
    level, size = _level(found, overlap, least_norm), size + near
    if not level < 1:
        return False
    negate_block(cosines, nodes[:size], block)
    for index in range(size):
        block[index, index] += level / COSINE_STEP + size  # and what rounding may hide
    return factorise(block, size, size, counting) == size


def _by_messages(messages: Any, errors: Floats, known: Floats, findings: Any) -> bool:
    """At a low rank: every valid message must keep a tenth of its energy outside the support."""
    axes, rank, margin = messages
    nodes, counting = np.empty(len(axes) + 3, np.int64), np.arange(axes.shape[1])
    for cue in range(len(errors)):
        found = findings[cue]
        # That makes the gain at most 10^1/2, and the distance at least 0.75^1/2.
        if found.failed == PASSED and found.most_gain**2 >= 10 and found.least_distance**2 < 0.75:
            size = _list_support(errors[cue], known[cue], nodes)
            block = np.zeros((axes.shape[1], axes.shape[1]), np.float32)
            found.is_firm = _is_below(axes, rank, nodes, size, 0.9 - margin, block, counting)
    return _any_open(findings)


@subroutine
def _is_below(
    axes: Singles, rank: int, nodes: Ints, size: int, most: float, block: Singles, counting: Ints
) -> bool:
    """Whether the Gram matrix of these rows of `axes` has no eigenvalue above `most`."""
    vector = VECTOR_BYTES // axes.itemsize
    end = -(-rank // vector) * vector
    for spare in range(3):
        nodes[size + spare] = len(axes) - 1  # a row of zeros
    for at in range(0, size, 4):
        for first in range(0, rank, TILE_CUES):
            start = first // vector * vector
            _add_products(
                axes[:, start:end], nodes[at:], axes.T, counting[first:], block[:, start:]
            )
    for index in range(rank):
        block[index, index] -= most
    return factorise(block, rank, rank, counting) == rank


def _by_iteration(
    graph: Graph, protected: Bools, errors: Floats, known: Floats, findings: Findings
) -> bool:
    """Conjugate gradients reach a random right side only if the matrix is positive definite."""
    passed, norms = np.flatnonzero(findings["failed"] == PASSED), graph.column_norms
    for cue in passed:
        found, support = findings[cue], (errors[cue] != 0) | (known[cue] == 0)
        nodes = np.flatnonzero(support)
        if not len(nodes) or not protected[nodes].all():
            continue
        if (energy := graph.operator.overlap_energy(nodes)) is None:
            break
        least_norm, others = norms[nodes].min(), protected & ~support
        overlap = np.max(energy * others * graph.derived(_inverse_squares)) / least_norm**2
        if (level := _level(found, overlap, least_norm)) < 1:
            found["is_firm"] = found["may_have_rival"] = _is_above(graph, nodes, level)
    return len(passed) > 0


def _inverse_squares(graph: Graph) -> Floats:
    return reciprocal(graph.column_norms**2)


def _is_above(graph: Graph, nodes: Ints, level: float) -> bool:
    normal, units = graph.operator.normal(nodes), 1 / graph.column_norms[nodes]

    def shifted(values: Floats) -> Floats:
        singles: Any = (units * values).astype(np.float32)
        return np.asarray(units * normal(singles[None])[0] - level * values)

    right = own_generator().standard_normal(len(nodes))
    return not np.isnan(conjugate_gradients(shifted, right, _MOST_STEPS)).any()
