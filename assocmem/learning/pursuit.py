"""Sparse coding of examples, for learning a dictionary."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine.native.vectors import clear, copy, dot, subtract_multiple
from ..inputs import Floats, Ints
from ..jit import entry, routine
from ..threads import in_parallel, thread_count

_CHUNK = 512


def encode(rows: Floats, unit: Floats, sparsity: int) -> tuple[Ints, Floats, Floats]:
    """For each row: the atoms that it uses, their weights, and the rms of what is left."""
    gram = unit @ unit.T
    single_atoms, single_gram = unit.astype(np.float32), gram.astype(np.float32)
    chosen, weights = np.zeros((len(rows), sparsity), np.int64), np.zeros((len(rows), sparsity))
    misfit = np.empty(len(rows))

    def code(start: int) -> None:
        part = slice(start, start + _CHUNK)
        correlations = rows[part].astype(np.float32) @ single_atoms.T
        singles = correlations, correlations.view(np.int32), single_gram
        scratch = (
            np.zeros((sparsity, len(unit)), np.float32),
            np.zeros((sparsity, sparsity)),
            np.zeros(rows.shape[1]),
        )
        found = chosen[part], weights[part], misfit[part]
        entry(_pursue)(rows[part], unit, gram, singles, scratch, found)

    in_parallel(code, range(0, len(rows), _CHUNK), thread_count(None))
    return chosen, weights, misfit


def _pursue(
    rows: Floats, unit: Floats, gram: Floats, singles: Any, scratch: Any, found: Any
) -> None:
    """Orthogonal matching pursuit. Atoms are chosen in float32, and weighted in float64."""
    correlations, bits, single_gram = singles
    # Each atom's overlap with the new directions, and exactly that of the chosen ones.
    overlaps, triangle, left = scratch
    chosen, weights, misfit = found
    for row in range(len(rows)):
        correlation, picks, weight, used = correlations[row], chosen[row], weights[row], 0
        for step in range(len(picks)):
            pick, known = _largest(bits[row]), triangle[step]
            for earlier in range(step):
                overlap = gram[pick, picks[earlier]] - dot(known, triangle[earlier], earlier)
                known[earlier] = overlap / triangle[earlier, earlier]
            novel = gram[pick, pick] - dot(known, known, step)
            along = dot(unit[pick], rows[row], len(left)) - dot(known, weight, step)
            if novel < 1e-10 or abs(along) < 1e-12:
                break
            known[step] = np.sqrt(novel)
            picks[step], weight[step], used = pick, along / known[step], step + 1
            if used < len(picks):
                new = overlaps[step]
                clear(new)
                subtract_multiple(new, single_gram[pick], np.float32(-1 / known[step]))
                for earlier in range(step):
                    subtract_multiple(
                        new, overlaps[earlier], np.float32(known[earlier] / known[step])
                    )
                subtract_multiple(correlation, new, np.float32(weight[step]))
        copy(left, rows[row])
        for step in range(used - 1, -1, -1):
            for later in range(step + 1, used):
                weight[step] -= triangle[later, step] * weight[later]
            weight[step] /= triangle[step, step]
            subtract_multiple(left, unit[picks[step]], weight[step])
        misfit[row] = np.sqrt(dot(left, left, len(left)) / len(left))


@routine
def _largest(bits: Any) -> Any:
    """Where float32 values peak in size. Their bits sort alike, and as integers run in SIMD."""
    peak, place = np.int32(0), np.int32(0)
    for index in range(len(bits)):
        peak = max(peak, np.int32(bits[index] & 0x7FFFFFFF))
    for index in range(len(bits)):
        place = max(place, np.int32(index * (np.int32(bits[index] & 0x7FFFFFFF) == peak)))
    return np.int64(place)
