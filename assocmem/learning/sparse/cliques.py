"""Cheap guesses at constraints whose weights are all of one size.

These are the hardest to grow, as no pair of their entries stands out: with d edges, each pair has
a correlation of 1 / (d - 1). But their signed sum needs no fit, so a step adds one row of the Gram
matrix to a running total, and a byte for each pair is precise enough.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine.native.vectors import add, clear, copy
from ...inputs import Floats, Ints
from ...jit import entry, routine
from .known import Known, Shorts, bar

Bytes = NDArray[np.int8]

# A sum of k entries has a norm of at most sqrt(k), so with these a claim fits in 16 bits.
_LARGEST, _UNIT, _MOST_FAVOUR = 12, 127, 64
# From this size, only the best share of the cliques grow on at each step.
_JUDGED_FROM, _SURVIVAL = 5, 0.55
# The second and third entries are nearly guesses. Each is the best in one of up to so many parts.
_PARTS, _LEAST_PART = (64, 16), 8
_SPAN = 512


class Guesses(NamedTuple):
    """A row for each clique."""

    overlap: Ints  # the most entries that it may share with a known constraint
    parts: Ints  # for its first few steps, the range of entries to choose from
    entries: Ints  # the first is given
    size: Ints  # 0 if it was given up


class Cliques:
    """Of at most `most` entries."""

    def __init__(self, gram: NDArray[np.float32], most: int, rng: np.random.Generator) -> None:
        self.gram = np.multiply(gram, _UNIT, out=np.empty(gram.shape, np.int8), casting="unsafe")
        self.cutoffs, self.rng = np.ones(min(most, _LARGEST)), rng

    def promising(self, starts: Ints, known: Known, favour: Floats) -> tuple[Ints, Ints]:
        """The few whose sums come closest to zero: a row of entries for each, and its size."""
        rng, n, count = self.rng, len(favour), len(starts)
        parts = (_PARTS ** rng.uniform((0.5, 0), 1, (count, 2))).astype(int)
        parts = parts.clip(1, max(n // _LEAST_PART, 1))[..., None]
        guesses = Guesses(
            rng.integers(2, 4, count),
            (rng.integers(parts) + np.arange(2)) * n // parts,
            np.repeat(starts[:, None], len(self.cutoffs), axis=1),
            np.zeros(count, np.int64),
        )
        levels = np.ceil(favour * (_MOST_FAVOUR / favour.max())).astype(np.int8)
        scratch = np.zeros(n, np.int16), levels.copy(), known.counters()
        entry(_gather_all)(self.gram, known, guesses, levels, *scratch, self.cutoffs)
        return guesses.entries[guesses.size > 0], guesses.size[guesses.size > 0]


def _gather_all(
    gram: Bytes,
    known: Known,
    guesses: Guesses,
    favour: Bytes,
    total: Shorts,
    allowed: Bytes,
    shared: Shorts,
    cutoffs: Floats,
) -> None:
    for at in range(len(guesses.size)):
        entries, parts, energy = guesses.entries[at], guesses.parts[at], 1.0
        copy(allowed, favour)
        clear(shared)
        clear(total)
        for size in range(1, len(entries)):
            last = entries[size - 1]
            bar(last, known, guesses.overlap[at], shared, allowed)
            if total[last] > 0:
                _subtract(total, gram[last])
            else:
                add(total, gram[last])
            start, end = 0, len(total)
            if size <= len(parts):
                start, end = parts[size - 1, 0], parts[size - 1, 1]
            entries[size] = new = start + _strongest(total[start:end], allowed[start:end])
            if not allowed[new]:
                break
            # The squared norm of the sum, for each entry. It leaps once a constraint is complete.
            before, energy = energy, (size * energy + 1 - 2 * abs(total[new]) / _UNIT) / (size + 1)
            if size > len(parts) and energy > 2 * before:
                guesses.size[at] = size
                break
            if size >= _JUDGED_FROM and not _is_promising(energy, cutoffs[size:]):
                break
        else:
            guesses.size[at] = len(entries)


@routine
def _subtract(total: Shorts, row: Bytes) -> None:
    for j in range(len(total)):
        total[j] -= row[j]


@routine
def _strongest(total: Shorts, allowed: Bytes) -> int:
    """A maximum is vectorised and its place is not, so the place is sought in one span alone."""
    best, place = 0, 0
    for start in range(0, len(total), _SPAN):
        sums, factors, most = total[start : start + _SPAN], allowed[start:], np.int16(0)
        for j in range(len(sums)):
            most = max(most, np.int16(np.int16(abs(sums[j])) * factors[j]))
        if most > best:
            best, place = int(most), start
    while abs(total[place]) * allowed[place] < best:
        place += 1
    return place


@routine
def _is_promising(energy: float, cutoff: Floats) -> bool:
    """The cutoff follows a quantile of the energies that cliques of this size reach."""
    passes = energy < cutoff[0]
    cutoff[0] += 0.003 * (_SURVIVAL - passes)
    return bool(passes)
