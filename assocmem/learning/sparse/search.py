"""Collecting sparse constraints until all are found, or no more turn up."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from ...inputs import Bools, Floats, Ints
from .basis import Independent, simplest_first, thinned
from .fitting import ROUNDOFF, Candidate, Constraint, Fitter

# Work is counted in tries. An exact fit costs about this many, at n = 1000 and below.
_FIT = 20
_LEAST_WORK, _MOST_WORK = 20_000, 1_000_000
# In turn, how strongly a batch favours entries that are in few constraints so far.
_FAVOUR = 0.1, 0.0, 0.2, 0.4
# A residual this many times the usual one is not rounding: the constraint only nearly holds.
_UNUSUAL = 30


class Proposer(Protocol):
    def propose(
        self, starts: Ints, B: Any, favour: Floats, greedy: bool
    ) -> Iterator[Candidate]: ...


def search(
    fitter: Fitter, proposer: Proposer, wanted: int | None, rounding: float, rng: np.random.Generator
) -> list[Constraint]:
    """Independent constraints, at most `wanted`. `rounding` is what the examples' digits show."""
    n = len(fitter.columns)
    most, batch = n - 1 if wanted is None else wanted, max(n // 4, 32)
    basis, usable = Independent(n, most), np.ones(n, bool)
    pool: dict[bytes, Constraint] = {}
    first_sweep = np.array_split(rng.permutation(n), -(-n // batch))
    work = last_find = batches = 0
    while batches < len(first_sweep) or (
        len(basis.kept) < most and _has_hope(work, last_find, n)
    ):
        need = _need(np.bincount(basis.matrix.indices, minlength=n), usable)
        strength, greedy = _FAVOUR[batches % len(_FAVOUR)], batches < len(first_sweep)
        if greedy:
            starts, favour = first_sweep[batches], 1.0 * usable
        else:
            odds = usable * need ** (4 * strength)
            starts, favour = rng.choice(n, batch, p=odds / odds.sum()), usable * need**strength
        work, batches, new = work + len(starts), batches + 1, []
        for candidate in proposer.propose(starts[usable[starts]], basis.matrix, favour, greedy):
            work += _FIT
            found = fitter.constraint(candidate)
            if found is not None and found.entries.tobytes() not in pool:
                pool[found.entries.tobytes()] = found
                new.append(found)
        before = len(basis.kept)
        basis.extend(simplest_first(_exact(new, list(pool.values()), rounding)))
        for constraint in basis.kept[before:]:
            last_find = work
            if len(constraint.entries) == 2:  # one copy of an entry is enough for the others
                usable[constraint.entries[1]] = False
    chosen = _exact(list(pool.values()), list(pool.values()), rounding)
    if len(chosen) != len(basis.kept):
        basis = Independent(n, most)
        basis.extend(simplest_first(chosen))
    return thinned(basis.kept, fitter)


def _has_hope(work: int, last_find: int, n: int) -> bool:
    """The last constraints are the hardest to hit, so it waits as long again as it has worked."""
    least = min(_LEAST_WORK, 100 * n)
    return work < min(least + 2 * last_find, _MOST_WORK + 200 * n)


def _need(degrees: Ints, usable: Bools) -> Floats:
    """Entries that are in fewer constraints than others are likelier to be in a missing one."""
    full = max(np.quantile(degrees[usable], 0.9), 1)
    return np.asarray((full - degrees).clip(0) + 0.1)


def _exact(some: list[Constraint], pool: list[Constraint], rounding: float) -> list[Constraint]:
    if not some:
        return some
    usual = float(np.median([constraint.residual for constraint in pool]))
    return [c for c in some if c.residual <= max(_UNUSUAL * usual, rounding, 10 * ROUNDOFF)]
