"""A search for another error that explains the cue with no more wrong entries.

Where weights and errors are small whole numbers, several entries of an answer can cancel at once
against one valid message. No test of rank shows that. The search is information-set decoding: it
walks from basis to basis among the nearby columns, and tries the message that each other column
forms with that basis.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine.native.vectors import subtract_multiple
from ..graph import Graph
from ..graph.basis import Basis
from ..inputs import Bools, Floats, Ints, own_generator
from ..jit import entry, routine
from ..protocols.chance import uniform_at
from .cholesky import overlap_table
from .uniqueness import MOST_TABLE

_MOST_OUTSIDE, _MOST_NODES = 200, 900
_SMALL = 48
_ZERO = 1e-6


def is_lattice(basis: Basis, protected: Bools) -> bool:
    """Whether the weights are as regular as Hadamard rows, or as zeros and ones.

    Errors can then cancel in groups that do not show among an answer's nearest columns.
    """
    B, (m, n) = basis.graph.operator, basis.graph.shape
    if basis.sparse:
        sizes = basis.sparse.operator.sample()
        sizes = np.abs(sizes[:: 1 + len(sizes) // 800])
    else:
        sizes = np.abs(B.adjoint(B.columns(np.arange(min(4, n))).T)[:, :200])
    if len(np.unique(np.round(sizes / (sizes.mean() or 1), 3))) <= 0.3 * sizes.size:
        return True
    if m > _SMALL or protected.sum() <= m:
        return False
    # A small graph has too few overlaps to repeat. It shows in exact zeros among its minors.
    rng, nodes = own_generator(), np.flatnonzero(protected)
    for _ in range(8):
        columns = B.columns(rng.permutation(nodes)[: m + 100])
        coordinates, _, rank, _ = np.linalg.lstsq(columns[:, :m], columns[:, m:])
        if rank < m or np.abs(coordinates).min() < 1e-11:
            return True
    return False


def rival_size(
    graph: Graph, error: Floats, missing: Bools, protected: Bools, is_crowded: bool, noise: float
) -> int:
    """How many other entries could stand in for some of the wrong ones; 0 if none were found.

    In an answer that `is_crowded`, rivals are too many to try. Then any sign of whole numbers
    counts: a message on fewer entries than a random graph would need.
    """
    support = (error != 0) | missing
    for inside, outside in _neighbourhoods(graph, support, protected):
        nodes = np.concatenate([inside, outside])
        if len(inside) < 2 or len(outside) < 2 or len(nodes) > _MOST_NODES:
            continue
        norms = graph.column_norms[nodes]
        if graph.n <= MOST_TABLE:
            overlaps = graph.derived(overlap_table)[0].take(nodes, axis=0).take(nodes, axis=1)
        else:
            overlaps = graph.operator.overlaps(nodes)
        values = np.where(missing[inside], np.nan, error[inside] * norms[: len(inside)])
        scratch = np.empty(len(nodes), np.int64), np.empty((2, len(inside)))
        tableau = np.ascontiguousarray(overlaps / np.outer(norms, norms))
        if size := entry(_search)(tableau, values, (is_crowded, 30 * noise), *scratch):
            return int(size)
    return 0


def _neighbourhoods(graph: Graph, support: Bools, protected: Bools) -> list[tuple[Ints, Ints]]:
    """Entries in and outside the support among which a short valid message could lie."""
    if graph.n <= MOST_TABLE:
        table, diagonal, _ = graph.derived(overlap_table)
        inside, outside = np.flatnonzero(support), np.flatnonzero(protected & ~support)
        overlap = (1 / diagonal[inside] @ table[inside] ** 2)[outside] / diagonal[outside]
        # Errors come in bursts, and a burst can cover most of even a long message.
        window = np.bartlett(min(graph.n, 63) + 2)[1:-1]
        crowding = np.convolve(support, window / window.sum(), "same")[outside]
        order = np.lexsort((-overlap, -crowding * (crowding > 0.4)))
        return [(inside, outside[order[:_MOST_OUTSIDE]])]
    if graph.is_sparse:
        groups = _enclosed_groups(graph, support, protected)
    else:
        weak = graph.derived(_weakest_first)
        groups = [weak[protected[weak]][:_MOST_OUTSIDE]]
    return [(nodes[support[nodes]], nodes[~support[nodes]]) for nodes in groups]


def _weakest_first(graph: Graph) -> Ints:
    """Each entry of a message on w entries weakens its column by about 1/w."""
    norms = graph.column_norms
    weak = np.flatnonzero(norms < 0.99 * np.median(norms[:: 1 + graph.n // 999]))
    return weak[np.argsort(norms[weak])]


def _enclosed_groups(graph: Graph, support: Bools, protected: Bools) -> list[Ints]:
    """Connected sets of nodes with at most one constraint that the support does not touch."""
    from scipy.sparse.csgraph import connected_components

    joined = graph.derived(_joined)
    untouched = joined[:, np.flatnonzero(support)].sum(axis=1) == 0
    nodes = np.flatnonzero((untouched.astype(np.float32) @ joined <= 1) & protected)
    while len(nodes):  # a node with a constraint to itself is in no valid message on this set
        block = joined[:, nodes]
        alone = (block.sum(axis=1) == 1).astype(np.float32) @ block > 0
        if not alone.any():
            labels = connected_components(block.T @ block, directed=False)[1]
            return np.split(nodes[np.argsort(labels)], np.cumsum(np.bincount(labels))[:-1])
        nodes = nodes[~alone]
    return []


def _joined(graph: Graph) -> Any:
    return (graph.operator.to_scipy() != 0).astype(np.float32)


def _search(tableau: Floats, values: Floats, rule: Any, basis: Ints, ratios: Floats) -> int:
    """`tableau` starts as the Gram matrix of unit columns, of which the support's come first.

    Elimination turns each column into its coordinates in the basis. `values` is NaN if missing.
    """
    inside, count, rank = len(values), len(tableau), 0
    for column in range(count):
        if tableau[column, column] > 1e-9:
            _pivot(tableau, column, column, column)
            basis[rank] = column
            rank += 1
        elif column < inside:
            return 0  # the test of rank has the say on these
        else:
            tableau[column] = 0.0
    if rank == count:
        return 0
    for row in range(rank):
        for column in range(count):
            tableau[row, column] = tableau[basis[row], column]
    tableau = tableau[:rank]
    for step in range(8 * (rank - inside) + 1):
        row = inside + int(uniform_at(np.uint64(0), 2 * step) * (rank - inside))
        if step:
            first, chosen = int(uniform_at(np.uint64(0), 2 * step + 1) * (count - inside)), -1
            for offset in range(count - inside):
                column = inside + (first + offset) % (count - inside)
                if column != basis[row] and 0.05 < abs(tableau[row, column]) < 20:
                    chosen = column
                    break
            if chosen < 0:
                continue
            _pivot(tableau, row, chosen, inside)
            basis[row] = chosen
        for column in range(inside, count):
            if step == 0 or abs(tableau[row, column]) > _ZERO:
                size = _rival_in(tableau[:, column], values, rule, ratios)
                if size:
                    return size
    return 0


@routine
def _pivot(tableau: Floats, row: int, column: int, first: int) -> None:
    """Columns before `first` are settled."""
    pivot, scale = tableau[row, first:], 1 / tableau[row, column]
    for index in range(len(pivot)):
        pivot[index] *= scale
    for other in range(len(tableau)):
        if other != row and abs(tableau[other, column]) > 1e-13:
            subtract_multiple(tableau[other, first:], pivot, tableau[other, column])


@routine
def _rival_in(coordinates: Any, values: Floats, rule: Any, ratios: Floats) -> int:
    """The entries that this column's message adds, if a multiple of it cancels as many.

    A rival may be a sum of several messages, so two signs of one also count: a message that lies
    mostly on the answer and cancels twice, and one whose shape the answer follows, as it follows
    the flank of a spline when the true error was the top.
    """
    (is_crowded, noise), added, count = rule, 1, 0
    for row in range(len(values), len(coordinates)):
        added += abs(coordinates[row]) > _ZERO
        if added > len(values):
            return 0
    for row in range(len(values)):
        if abs(coordinates[row]) > _ZERO and values[row] == values[row]:
            ratios[0, count], ratios[1, count] = values[row] / coordinates[row], abs(values[row])
            count += 1
    if is_crowded and count:
        for value in coordinates:
            if abs(value) < 1e-10:
                return added
    needed = 2 if count >= 2 * added else added
    for row in range(count):
        equal, smaller, larger = 0, False, False
        for other in range(count):
            if abs(ratios[0, other] - ratios[0, row]) < min(noise, 1e-3 * abs(ratios[0, row])):
                equal += 1
                smaller |= ratios[1, other] < 0.99 * ratios[1, row]
                larger |= ratios[1, other] > 1.01 * ratios[1, row]
        if equal >= needed or (smaller and larger):
            return added
    return 0
