"""Choosing independent constraints with the fewest edges."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...inputs import Floats, Ints
from .fitting import Candidate, Constraint, Fitter

_BLOCK = 256


def as_matrix(entries: Sequence[Ints], weights: Sequence[Floats], n: int) -> Any:
    from scipy.sparse import csr_array

    if not entries:
        return csr_array((0, n))
    starts = np.cumsum([0, *map(len, entries)])
    return csr_array((np.concatenate(weights), np.concatenate(entries), starts), (len(entries), n))


def _unit_rows(constraints: Sequence[Constraint], n: int) -> Any:
    weights = [c.weights / np.sqrt(c.weights @ c.weights) for c in constraints]
    return as_matrix([c.entries for c in constraints], weights, n)


class Independent:
    """Takes constraints in turn, and keeps each that does not follow from those before it."""

    def __init__(self, n: int, most: int) -> None:
        self.kept: list[Constraint] = []
        self.matrix, self._most = _unit_rows([], n), most
        # The Cholesky factor of B B', by blocks of rows: the part left of the diagonal, and on it.
        self._factor: list[tuple[Floats, Floats]] = []

    def extend(self, constraints: Sequence[Constraint]) -> None:
        for start in range(0, len(constraints), _BLOCK):
            self._extend(constraints[start : start + _BLOCK])

    def _extend(self, new: Sequence[Constraint]) -> None:
        from scipy.linalg import solve_triangular
        from scipy.sparse import vstack

        rows = _unit_rows(new, self.matrix.shape[1])
        along = (self.matrix @ rows.T).toarray()
        for left, diagonal in self._factor:
            own = slice(left.shape[1], left.shape[1] + len(left))
            rest = along[own] - left @ along[: own.start]
            along[own] = solve_triangular(diagonal, rest, lower=True, check_finite=False)
        gram = (rows @ rows.T).toarray() - along.T @ along
        factor, kept = np.zeros(gram.shape), list[int]()
        for at, constraint in enumerate(new):
            column = gram[at:, at] - factor[at:, :at] @ factor[at, :at]
            is_new = column[0] > max(1e-8, (30 * constraint.residual) ** 2)
            if is_new and len(self.kept) < self._most:
                factor[at:, at] = column / np.sqrt(column[0])
                kept.append(at)
                self.kept.append(constraint)
        if kept:
            self._factor.append((along.T[kept], factor[np.ix_(kept, kept)]))
            self.matrix = vstack([self.matrix, rows[kept]], format="csr")


def simplest_first(constraints: Sequence[Constraint]) -> list[Constraint]:
    """In this order, the independent ones have the fewest edges. Ties go to nearby entries."""
    return sorted(
        constraints, key=lambda c: (len(c.entries), c.entries[-1] - c.entries[0], c.entries[0])
    )


def thinned(constraints: Sequence[Constraint], fitter: Fitter) -> list[Constraint]:
    """The same span: a multiple of one constraint is taken from another while that saves edges."""
    rows, changed = list(constraints), True
    while changed:
        pattern, changed = 1.0 * (_unit_rows(rows, len(fitter.columns)) != 0), False
        pairs, sizes = (pattern @ pattern.T).tocoo(), np.diff(pattern.indptr)
        likely = (2 * pairs.data > sizes[pairs.col]) & (pairs.row != pairs.col)
        for row, other in zip(pairs.row[likely], pairs.col[likely], strict=True):
            if (thinner := _difference(rows[row], rows[other], fitter)) is not None:
                rows[row], changed = thinner, True
    return rows


def _difference(row: Constraint, other: Constraint, fitter: Fitter) -> Constraint | None:
    entries = np.union1d(row.entries, other.entries)
    mine, theirs = np.zeros((2, len(entries)))
    mine[np.searchsorted(entries, row.entries)] = row.weights
    theirs[np.searchsorted(entries, other.entries)] = other.weights
    if not (shared := mine * theirs != 0).any():
        return None
    differences = np.abs(mine - (mine[shared] / theirs[shared])[:, None] * theirs)
    stays = differences > max(1e-8, 100 * (row.residual + other.residual)) * np.abs(mine).max()
    best = stays.sum(axis=1).argmin()
    if not 2 <= (size := stays[best].sum()) < len(row.entries):
        return None
    entries = entries[np.argsort(-differences[best])[:size]]
    (found,) = fitter.constraints([Candidate(entries, entries[:0])])
    return found if found is not None and len(found.entries) == size else None
