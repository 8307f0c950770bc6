"""The measures of `uniqueness.py` from a table of B'B, by a Cholesky factor of each answer's G."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..engine.native.tiles import TILE_CUES, scatter_tile
from ..engine.native.vectors import clear, copy, dot
from ..engine.state import aligned_zeros, padded, padded_messages
from ..graph import Graph
from ..inputs import Bools, Floats, Ints, own_generator
from ..jit import entry, routine

# With six, an estimate is four times too small once in a thousand, and far too large never.
_PROBES = 6
_NEIGHBOURS = 24
_add_rows, _add_rows_to_probes = scatter_tile(4, 1), scatter_tile(4, TILE_CUES)


def overlap_table(graph: Graph) -> tuple[Floats, Floats, Floats]:
    """B'B with padding, its diagonal, and B' times each probe."""
    n, size = graph.n, padded_messages(graph.n)
    table, seen = aligned_zeros((size, size)), aligned_zeros((_PROBES, size))
    table[:n, :n] = graph.operator.overlaps(np.arange(n))
    seen[:, :n] = graph.operator.adjoint(own_generator().normal(size=(_PROBES, graph.m)))
    # No value of r excites a message within the support, so a little noise on the nodes must.
    seen[:, :n] += 1e-8 * graph.column_norms * own_generator(1).normal(size=(_PROBES, n))
    return table, table.diagonal()[:n].copy(), seen


def measure(
    graph: Graph,
    supports: Bools,
    cues: Ints,
    sizes: Ints,
    protected: Bools,
    leak: float,
    found: Any,
) -> None:
    tables = graph.derived(overlap_table)
    width = padded(int(sizes.max()) + _NEIGHBOURS + _PROBES + 4)
    scratch = (
        np.empty(width, np.int64),
        np.arange(width),
        aligned_zeros((width, width)),
        aligned_zeros((2 * _PROBES + 2, max(width, len(tables[0])))),
    )
    singular = max(1e-10, (30 * leak) ** 2)
    entry(_measure)(tables, supports, cues, protected, (graph.m, singular), scratch, found)


def _measure(
    tables: Any, supports: Bools, cues: Ints, protected: Bools, limits: Any, scratch: Any, out: Any
) -> None:
    (table, diagonal, seen), (m, singular), (nodes, counting, factor, rows) = (
        tables,
        limits,
        scratch,
    )
    fitted, left, n = rows[:_PROBES], rows[_PROBES : 2 * _PROBES], len(diagonal)
    for cue in cues:
        found, support, size = out[cue], supports[cue], 0
        for node in range(n):
            nodes[size] = node
            size += support[node]
        room = max(0, min(_NEIGHBOURS, m - size)) if size > 1 else 0
        near = _neighbours(tables, nodes, size, room, protected, rows[-1], rows[-2])
        rank = _factor(tables, nodes[: size + near], singular, counting, factor, rows[-1:])
        found.may_have_rival, found.gain, found.distance = rank < size + near, 0.0, 1.0
        if rank < size:
            found.gain, found.gain_entry = math.inf, nodes[rank]
            continue
        for index in range(size - 1, -1, -1):
            row, energy = factor[index], 0.0
            for probe in range(_PROBES):
                solved = left[probe, index + 1 :]
                rest = row[size + near + probe] - dot(row[index + 1 :], solved, size - index - 1)
                left[probe, index] = value = rest / row[index]
                fitted[probe, nodes[index]] = -value
                energy += value * value / _PROBES
            if energy > found.gain**2:
                found.gain, found.gain_entry = math.sqrt(energy), nodes[index]
        for probe in range(_PROBES):
            copy(left[probe, : len(table)], seen[probe])
        for spare in range(4):
            nodes[size + spare] = n  # a row of zeros
        for first in range(0, _PROBES, TILE_CUES):
            for at in range(0, size, 4):
                _add_rows_to_probes(table, nodes[at:], fitted, counting[first:], left)
        for node in range(n):
            energy = 0.0
            for probe in range(_PROBES):
                energy += left[probe, node] ** 2 / _PROBES
            is_nearest = energy < found.distance**2 * diagonal[node]
            if is_nearest and protected[node] and not support[node]:
                found.distance, found.distance_entry = math.sqrt(energy / diagonal[node]), node


@routine
def _neighbours(
    tables: Any, nodes: Ints, size: int, room: int, protected: Bools, energy: Floats, best: Floats
) -> int:
    """List after the support the other columns that overlap it most, and count them."""
    (table, diagonal, _), count = tables, 0
    if room == 0:
        return 0
    clear(energy)
    for node in nodes[:size]:
        row, unit = table[node], 1 / diagonal[node]
        for other in range(len(row)):
            energy[other] += unit * row[other] * row[other]
    for node in nodes[:size]:
        energy[node] = 0.0
    for node in range(len(diagonal)):
        score = energy[node] / diagonal[node] if protected[node] else 0.0
        if score > (best[room - 1] if count == room else 0.0):
            count = min(count + 1, room)
            at = count - 1
            while at and best[at - 1] < score:
                best[at], nodes[size + at] = best[at - 1], nodes[size + at - 1]
                at -= 1
            best[at], nodes[size + at] = score, node
    return count


@routine
def _factor(
    tables: Any, nodes: Ints, singular: float, counting: Ints, factor: Floats, column: Floats
) -> int:
    """Rows of R with R'R = G, each followed by the probes' right sides after the same steps.

    Returns how many columns came before the first that depends on earlier ones.
    """
    (table, diagonal, seen), size = tables, len(nodes)
    width = -(-(size + _PROBES) // 8) * 8
    for index in range(size):
        row, source, start = factor[index], table[nodes[index]], index // 8 * 8
        clear(row[start:width])
        for other in range(index, size):
            row[other] = source[nodes[other]]
        for probe in range(_PROBES):
            row[size + probe] = seen[probe, nodes[index]]
        for earlier in range(index + 3):
            column[0, earlier] = -factor[earlier, index] if earlier < index else 0.0
        above, target = factor[:, start:width], factor[index : index + 1, start:]
        for at in range(0, index, 4):
            _add_rows(above, counting[at:], column, counting, target)
        if not row[index] > singular * diagonal[nodes[index]]:
            return index
        scale = 1 / math.sqrt(row[index])
        for other in range(start, width):
            row[other] *= scale * (other >= index)
    return size
