"""The measures of `uniqueness.py` from a table of B'B, by a Cholesky factor of each answer's G."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.native.tiles import TILE_CUES, VECTOR_BYTES, scatter_tile
from ..engine.native.vectors import clear, copy, dot, subtract_multiple
from ..engine.state import aligned_zeros, padded, padded_messages
from ..graph import Graph
from ..inputs import Bools, Floats, Ints, Singles, own_generator, reciprocal
from ..jit import entry, routine, subroutine

# With six, an estimate is four times too small once in a thousand, and far too large never.
_PROBES = 6
_LEAST_EIGENVALUE = 1e-13  # of G for unit columns; a smaller one may be only roundoff
NEIGHBOURS = 24
COSINE_STEP = 1 / 32767
_add_row, _add_rows = scatter_tile(1, 1), scatter_tile(3, TILE_CUES)
_add_rows_to_probes = scatter_tile(4, TILE_CUES)


def overlap_table(graph: Graph) -> tuple[Floats, Floats, Floats]:
    """B'B with padding, its diagonal, and B' times each probe."""
    n, size = graph.n, padded_messages(graph.n)
    table, seen = aligned_zeros((size, size)), aligned_zeros((_PROBES, size))
    table[:n, :n] = graph.operator.overlaps(np.arange(n))
    seen[:, :n] = graph.operator.adjoint(own_generator().normal(size=(_PROBES, graph.m)))
    # No value of r excites a message within the support, so a little noise on the nodes must.
    seen[:, :n] += 1e-8 * graph.column_norms * own_generator(1).normal(size=(_PROBES, n))
    return table, table.diagonal()[:n].copy(), seen


def cosine_table(graph: Graph) -> NDArray[np.int16]:
    """B'B for unit columns, in units of `COSINE_STEP`, with padding."""
    n, units = graph.n, reciprocal(graph.column_norms)
    table = aligned_zeros((padded_messages(n),) * 2, np.int16)
    cosines = graph.operator.overlaps(np.arange(n)) * units * units[:, None]
    table[:n, :n] = np.rint(cosines.clip(-1, 1) / COSINE_STEP)
    return table


def measure(
    graph: Graph, supports: Bools, largest: int, protected: Bools, leak: float, found: Any
) -> None:
    tables = *graph.derived(overlap_table), graph.derived(cosine_table)
    width = padded(largest + NEIGHBOURS + _PROBES + 4)
    scratch = (
        np.empty(width, np.int64),
        np.arange(width),
        aligned_zeros((width, width)),
        aligned_zeros((2 * _PROBES, len(tables[0]))),
        np.empty((2, len(tables[0]) + NEIGHBOURS), np.float32),
    )
    singular = max(1e-10, (30 * leak) ** 2)
    entry(_measure)(tables, supports, protected, (graph.m, singular), scratch, found)


def _measure(
    tables: Any, supports: Bools, protected: Bools, limits: Any, scratch: Any, out: Any
) -> None:
    (table, diagonal, seen, cosines), (m, singular) = tables, limits
    nodes, counting, factor, rows, energies = scratch
    fitted, left, n = rows[:_PROBES], rows[_PROBES:], len(diagonal)
    for cue in range(len(supports)):
        found, support, size = out[cue], supports[cue], 0
        for node in range(n):
            nodes[size] = node
            size += support[node]
        near, _ = add_neighbours(cosines, nodes, size, m, protected, energies)
        negate_block(table, nodes[: size + near], factor)
        for index in range(size + near):
            for probe in range(_PROBES):
                factor[index, size + near + probe] = -seen[probe, nodes[index]]
        rank = factorise(factor, size + near, size + near + _PROBES, counting)
        for index in range(rank - 1, -1, -1):
            rank = rank if factor[index, index] ** 2 > singular * diagonal[nodes[index]] else index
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
        if _is_singular(factor, left[0, :size], diagonal, nodes):
            found.gain = math.inf
            continue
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
def _is_singular(factor: Floats, fit: Floats, diagonal: Floats, nodes: Ints) -> bool:
    """By half a step of inverse iteration, which overwrites `fit`.

    A valid message within the support shows in no pivot if its ends are faint, and in no gain if
    it is long. But it dominates a fit.
    """
    size, before, after = len(fit), 0.0, 0.0
    for index in range(size):
        before += fit[index] ** 2 * diagonal[nodes[index]]
        fit[index] *= diagonal[nodes[index]]
    for index in range(size):
        value = fit[index] / factor[index, index]
        after += value * value
        subtract_multiple(fit[index + 1 :], factor[index, index + 1 : size], value)
    return bool(after * _LEAST_EIGENVALUE > before)


@subroutine
def add_neighbours(
    cosines: Any, nodes: Ints, size: int, m: int, protected: Bools, scratch: Singles
) -> tuple[int, float]:
    """List after the support the other columns that overlap it most.

    An overlap is a sum of squared cosines. Returns their count, and a bound on any other's.
    """
    energy, best, count = scratch[0, : len(cosines)], scratch[1], 0
    room = max(0, min(NEIGHBOURS, m - size)) if size > 1 else 0
    clear(energy)
    for spare in range(3):
        nodes[size + spare] = len(protected)  # a row of zeros
    for at in range(0, size, 4):
        some = nodes[at:]
        a, b, c, d = cosines[some[0]], cosines[some[1]], cosines[some[2]], cosines[some[3]]
        for other in range(len(energy)):
            p, q = np.float32(a[other]), np.float32(b[other])
            r, s = np.float32(c[other]), np.float32(d[other])
            energy[other] += p * p + q * q + r * r + s * s
    for node in nodes[:size]:
        energy[node] = 0.0
    best[room] = 0.0
    for node in range(len(protected)):
        if energy[node] > best[room] and protected[node]:
            at, count = min(count, room), count + 1
            while at and best[at - 1] < energy[node]:
                best[at], nodes[size + at] = best[at - 1], nodes[size + at - 1]
                at -= 1
            best[at], nodes[size + at] = energy[node], node
    return min(count, room), ((math.sqrt(best[room]) + math.sqrt(size)) * COSINE_STEP) ** 2


@routine
def negate_block(table: Any, nodes: Ints, block: Any) -> None:
    """Minus the upper triangle of these rows and columns."""
    for index in range(len(nodes)):
        row, source, later = block[index, index:], table[nodes[index]], nodes[index:]
        for other in range(len(later)):
            row[other] = -source[np.uint64(later[other])]


@subroutine
def factorise(block: Any, size: int, width: int, counting: Ints) -> int:
    """Turn the upper triangle of -G into R, with R'R = G. Further columns take the same steps.

    Returns how many rows it did before a pivot was not positive. With the minus, steps only add.
    """
    vector = VECTOR_BYTES // block.itemsize
    end = -(-width // vector) * vector
    for first in range(0, size, TILE_CUES):
        start, tile = first // vector * vector, counting[first : min(first + TILE_CUES, size)]
        rows = block[:, start:end]
        for index in tile:  # what is left there could be slow to compute with
            clear(block[index, start:index])
            clear(block[index, width:end])
        for at in range(0, first, 3):
            _add_rows(rows, counting[at:], block.T, tile, rows)
        for index in tile:
            for at in range(first, index):
                _add_row(rows, counting[at:], block.T, counting[index:], rows)
            if not block[index, index] < 0:
                return int(index)
            row = block[index, start:end]
            scale = block.dtype.type(-1 / math.sqrt(-block[index, index]))
            for other in range(len(row)):
                row[other] = row[other] * scale if start + other >= index else 0
    return size
