"""Growing sets of entries until some combination of them vanishes in all examples.

A set's best combination w is the lowest eigenvector of its block of the Gram matrix G. The entry
that joins next is the one most correlated with that combination, so with the largest |(G w)_j|.
Regressing one fixed entry on the others gives the right entries less of a lead: halfway through a
constraint with 12 equal weights, their correlation is 1/6 that way, and 0.3 this way.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine.native.vectors import clear, copy, dot
from ...inputs import Bools, Floats, Ints, Singles, require_room
from ...jit import entry, routine
from ...noise import ROUNDING_LEVEL
from .cliques import Cliques
from .fitting import Candidate, Fitter, Style, largest, triangle_of
from .known import Known, Shorts, bar

_SPARE = 3  # wrong entries that a set may pick up on the way
_NEARLY_DEPENDENT = 1e-3  # an eigenvalue below which the exact fit takes over
# The say that chance has in a set's second entry, which is nearly a guess, its third, and the rest.
_JITTER = 0.5, 0.5, 0.06
_CLIQUES = 4  # from each start of a hasty batch, as they take far less time than a set
_SHIFTS = 4096  # each step reads its random factors from another place in one table
_MOST_CORRELATED = 48  # the entries that the exact fit tries first


class Tries(NamedTuple):
    """A row for each set."""

    overlap: Ints  # the most entries that it may share with a known constraint
    jitter_at: Ints  # for each step, where its random factors start
    entries: Ints
    given: Ints  # how many of them it starts with
    weights: Floats
    size: Ints  # 0 if it stayed independent


class Growth:
    """Proposes sets of entries that are nearly dependent."""

    cost = 1

    def __init__(self, fitter: Fitter, rng: np.random.Generator) -> None:
        n = len(fitter.columns)
        require_room(f"comparing all pairs of {n:,} entries", 6 * n * n, "learn from fewer columns")
        self.fitter, self.rng, self.gram = fitter, rng, _whitened_gram(fitter.columns)
        self.most = min(fitter.fan_in + _SPARE, fitter.most)
        self.cliques = Cliques(self.gram, self.most, rng)
        draws = rng.standard_normal(2 * n + _SHIFTS)
        self.jitter = np.exp(np.outer(_JITTER, draws)).astype(np.float32)

    def neighbours(self) -> Iterator[Candidate]:
        """Of smooth data any few entries are nearly dependent, and neighbours are the simplest."""
        columns = self.fitter.mixed
        least = ROUNDING_LEVEL * math.sqrt(columns.shape[1])
        for start, overlaps in enumerate(self.gram):
            following = np.arange(start, min(start + self.most, len(columns)))
            for run in (following, largest(np.abs(overlaps), self.most)):
                left = np.abs(triangle_of(columns[run]).diagonal())
                if (end := np.argmax(left < least)) > 0:
                    yield Candidate(run[end::-1], run[end + 1 :])

    def propose(self, starts: Ints, B: Any, favour: Floats, style: Style) -> Iterator[Candidate]:
        rng, known, n = self.rng, Known.of(B), len(favour)
        given, sizes = starts[:, None], np.ones(len(starts), np.int64)
        if style == "hasty":
            given, sizes = self.cliques.promising(np.repeat(starts, _CLIQUES), known, favour)
        count = len(given)
        shape = count, self.most + 3  # `_correlate` reads four at a time
        tries = Tries(
            # Few may share many entries: most of those only find the known constraint again.
            rng.choice([2, 3, 4, self.most], count, p=[0.3, 0.45, 0.22, 0.03]),
            rng.integers(_SHIFTS + n, size=shape),
            np.pad(given, ((0, 0), (0, shape[1] - given.shape[1])), "edge"),
            sizes,
            np.zeros(shape),
            np.zeros(count, np.int64),
        )
        jitter = self.jitter if style == "patient" else np.ones_like(self.jitter)
        work = np.zeros((2, n), np.float32)
        scratch = work, work.view(np.int32), known.counters(), np.zeros((self.most, self.most))
        entry(_grow_all)(self.gram, known, tries, favour.astype(np.float32), jitter, *scratch)
        for at in np.flatnonzero(tries.size):
            order = np.argsort(-np.abs(tries.weights[at, : tries.size[at]]))
            entries = tries.entries[at, order]
            yield Candidate(entries, self._shortlist(entries, known, favour > 0))

    def _shortlist(self, entries: Ints, known: Known, usable: Bools) -> Ints:
        """The entries that may complete a set, though not to a known constraint on its first."""
        usable[entries], first = False, entries[0]
        for row in known.column_rows[known.column_start[first] : known.column_start[first + 1]]:
            others = known.row_entries[known.row_start[row] : known.row_start[row + 1]]
            if len(others := others[usable[others]]):
                usable[others[self.rng.integers(len(others))]] = False
        return largest(np.abs(self.gram[first]) * usable, _MOST_CORRELATED)


def _whitened_gram(columns: Floats) -> Singles:
    """Mixing the examples changes no constraint, and with orthonormal ones chance matters least."""
    from scipy.linalg import solve_triangular

    rows = triangle_of(columns) if columns.shape[1] > len(columns) else columns.T
    gram = rows @ rows.T
    gram.flat[:: len(gram) + 1] += 1e-4 * gram.diagonal().mean()  # or rounding would be magnified
    rows = solve_triangular(np.linalg.cholesky(gram), rows, lower=True)
    rows = (rows / np.linalg.norm(rows, axis=0).clip(1e-300)).astype(np.float32)
    return np.asarray(rows.T @ rows)


def _grow_all(
    gram: Singles,
    known: Known,
    tries: Tries,
    favour: Singles,
    jitter: Singles,
    work: Singles,
    bits: NDArray[np.int32],
    shared: Shorts,
    factor: Floats,
) -> None:
    claims, allowed = work[0], work[1]
    for at in range(len(tries.size)):
        entries, weights = tries.entries[at], tries.weights[at]
        copy(allowed, favour)
        clear(shared)
        weights[0] = factor[0, 0] = 1.0
        for size in range(1, len(factor)):
            bar(entries[size - 1], known, tries.overlap[at], shared, allowed)
            if size >= tries.given[at]:
                _correlate(gram, entries, weights, size, claims)
                factors = jitter[min(size, len(jitter)) - 1, tries.jitter_at[at, size] :]
                for j in range(len(claims)):
                    claims[j] *= allowed[j] * factors[j]
                entries[size] = _largest_in_size(bits[0])
                if claims[entries[size]] == 0:
                    break
            overlaps, claim = gram[entries[size]], 0.0
            for a in range(size):
                claim += weights[a] * overlaps[entries[a]]
            _extend_factor(factor, overlaps, entries, size)
            weights[size] = math.copysign(1 / math.sqrt(size), -claim)
            energy = _inverse_iteration(factor, weights, size + 1)
            if energy < _NEARLY_DEPENDENT:
                tries.size[at] = size + 1
                break


@routine
def _correlate(gram: Singles, entries: Ints, weights: Floats, size: int, out: Singles) -> None:
    """G w, four rows at a time. Past `size`, the weights are zero."""
    clear(out)
    for at in range(0, size, 4):
        e, w = entries[at:], weights[at:]
        a, b, c, d = gram[e[0]], gram[e[1]], gram[e[2]], gram[e[3]]
        p, q, r, s = np.float32(w[0]), np.float32(w[1]), np.float32(w[2]), np.float32(w[3])
        for j in range(len(out)):
            out[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]


@routine
def _largest_in_size(bits: NDArray[np.int32]) -> int:
    """Sizes of floats sort as their bits do, and a maximum of integers is vectorised."""
    best = 0
    for j in range(len(bits)):
        best = max(best, (int(bits[j]) & 0x7FFFFFFF) << 32 | j)
    return best & 0xFFFFFFFF


@routine
def _extend_factor(factor: Floats, overlaps: Singles, entries: Ints, size: int) -> None:
    """One more row of the Cholesky factor."""
    row = factor[size]
    for a in range(size):
        row[a] = (overlaps[entries[a]] - dot(row, factor[a], a)) / factor[a, a]
    row[size] = math.sqrt(max(1 - dot(row, row, size), 1e-9))


@routine
def _inverse_iteration(factor: Floats, weights: Floats, size: int) -> float:
    """One step toward the lowest eigenvector. Returns its Rayleigh quotient."""
    for a in range(size):
        weights[a] = (weights[a] - dot(weights, factor[a], a)) / factor[a, a]
    energy = dot(weights, weights, size)
    for a in range(size - 1, -1, -1):
        weights[a] /= factor[a, a]
        for b in range(a):
            weights[b] -= factor[a, b] * weights[a]
    norm = math.sqrt(dot(weights, weights, size))
    for a in range(size):
        weights[a] /= norm
    return energy / norm**2
