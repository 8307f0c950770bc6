"""Candidates for the subspace that holds the examples, and graphs for its complement."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..graph import Graph
from ..graph.low_rank import LowRank, is_low
from ..inputs import Floats, require_room

_BLOCK = 8192
# A fall by this factor between two singular values is the edge of a subspace.
_GAP = 30
_EPS = float(np.finfo(float).eps)
# From this many examples and entries, an SVD takes long enough to try a shortcut first.
_LARGE = 600


class Candidate(NamedTuple):
    axes: Floats  # (rank, n), orthonormal
    leverage: Floats  # of the examples that were asked for: how much each shaped the axes
    singular: Floats


class Centred(NamedTuple):
    """The examples as (rows - mean) / unit, made piece by piece to save memory."""

    rows: Floats
    mean: Floats
    unit: Floats

    def part(self, examples: slice = slice(None), entries: slice = slice(None)) -> Floats:
        part: Floats = self.rows[examples, entries] - self.mean[entries]
        part /= self.unit[entries]
        return part

    def spread(self) -> Floats:
        """The rms of each entry."""
        step = max(1, 1_000_000 // len(self.mean))
        parts = (self.part(slice(at, at + step)) for at in range(0, len(self.rows), step))
        return np.asarray(np.sqrt(sum(np.einsum("ij,ij->j", x, x) for x in parts) / len(self.rows)))

    def by_examples(self) -> Iterator[Floats]:
        return (self.part(slice(at, at + _BLOCK)) for at in range(0, len(self.rows), _BLOCK))

    def by_entries(self) -> Iterator[Floats]:
        starts = range(0, len(self.mean), _BLOCK)
        return (self.part(entries=slice(at, at + _BLOCK)) for at in starts)


def candidates(examples: Centred, size: float, some: slice) -> Iterator[Candidate]:
    """At each edge of the spectrum, from the last. `size` is the rms of an entry, with its mean."""
    count, n = examples.rows.shape
    if min(count, n) >= _LARGE and n <= 2 * count:
        yield from _by_cholesky(examples.part(), some)
    singular, axes_up_to = decompose(examples)
    singular = singular[: count - 1]  # removing the mean takes one dimension
    level = np.maximum(singular, _EPS * np.sqrt(count * n) * size)
    for edge in np.flatnonzero(level[:-1] > _GAP * level[1:])[::-1] + 1:
        axes = axes_up_to(edge)
        leverage = np.sum((examples.part(some) @ axes.T / singular[:edge]) ** 2, axis=1)
        yield Candidate(axes, leverage, singular)


def decompose(examples: Centred) -> tuple[Floats, Any]:
    """The singular values, and a function that gives so many of the leading axes."""
    count, n = examples.rows.shape
    if count >= n:
        _, singular, axes = np.linalg.svd(_triangle(examples.by_examples()))
        return singular, lambda rank: axes[:rank]
    _, singular, mixtures = np.linalg.svd(_triangle(part.T for part in examples.by_entries()))

    def axes_up_to(rank: int) -> Floats:
        return orthonormalised(np.hstack([mixtures[:rank] @ x for x in examples.by_entries()]))

    return singular, axes_up_to


def _triangle(blocks: Iterator[Floats]) -> Floats:
    """R of the stacked blocks. Unlike a covariance it keeps all the digits."""
    triangle = np.linalg.qr(next(blocks), mode="r")
    for block in blocks:
        triangle = np.linalg.qr(np.vstack([triangle, block]), mode="r")
    return np.asarray(triangle)


def _by_cholesky(examples: Floats, some: slice) -> Iterator[Candidate]:
    """By matrix products alone, if the examples fit to the last digits."""
    from scipy.linalg import lapack, solve_triangular

    count, n = examples.shape
    gram = examples.T @ examples
    triangle, order, rank, _ = lapack.dpstrf(gram, tol=1e-11 * gram.diagonal().max())
    if not 0 < rank < min(count - 1, n):
        return
    # The Gram matrix only picks the entries. The axes come from the examples, with all digits.
    scores = solve_triangular(triangle[:rank, :rank], examples[:, order[:rank] - 1].T, trans="T")
    spanning = scores @ examples
    variances = np.linalg.eigvalsh(spanning @ spanning.T)[::-1]
    if variances[-1] < 1e-12 * variances[0]:
        return
    axes, tried = orthonormalised(spanning), examples[some]
    if np.abs(tried - tried @ axes.T @ axes).max() < 1e-11 * np.abs(tried).max():
        singular = np.pad(np.sqrt(variances), (0, min(count - 1, n) - rank))
        yield Candidate(axes, np.sum(scores[:, some] ** 2, axis=0), singular)


def orthonormalised(rows: Floats, against: Floats | None = None) -> Floats:
    """Independent rows, made orthonormal and orthogonal to the orthonormal rows of `against`."""
    for _ in range(2):  # a Cholesky factor loses digits, which a second pass restores
        if against is not None:
            rows = rows - rows @ against.T @ against
        gram = rows @ rows.T
        norms = np.sqrt(gram.diagonal())
        rows = np.linalg.inv(np.linalg.cholesky(gram / np.outer(norms, norms))) / norms @ rows
    return rows


def complement(axes: Floats, rng: np.random.Generator) -> Graph:
    """Orthonormal constraints whose messages are the span of `axes`."""
    rank, n = axes.shape
    if is_low(rank, n):
        return Graph(LowRank.complement_of(axes))
    require_room(
        f"learning a dense B for messages of {n:,} entries",
        40 * n * n,
        "check that examples are rows, or pass a sparse B to Memory",
    )
    # A random basis has no large weights, and spreads the noise evenly.
    return Graph(random_rows(n - rank, axes, rng))


def random_rows(count: int, against: Floats, rng: np.random.Generator) -> Floats:
    """Orthonormal, and orthogonal to the orthonormal rows of `against`."""
    # A stream of its own, since this seed may also have made the examples.
    return orthonormalised(rng.spawn(1)[0].standard_normal((count, against.shape[1])), against)
