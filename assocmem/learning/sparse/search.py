"""Collecting sparse constraints until all are found, or no more turn up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import Any, Protocol

import numpy as np

from ...inputs import Floats, Ints
from .basis import Independent, simplest_first, thinned
from .fitting import ROUNDOFF, Candidate, Constraint, Fitter, Style

# Work is counted in sets grown. An exact fit costs about as much as `_FIT` of them.
_FIT, _LEAST_WORK, _MOST_WORK = 20, 20_000, 1_000_000
# In turn, how strongly a batch favours entries that are in few constraints so far.
_FAVOUR = 0.1, 0.0, 0.2, 0.4
_RECENT, _POLISHING_BATCHES = 6, 4
# A residual this many times the usual one is not rounding: the constraint only nearly holds.
_UNUSUAL = 30


class Proposer(Protocol):
    cost: int  # of a try

    def neighbours(self) -> Iterator[Candidate]:
        """Guesses from each entry and the next few, or the few that are most like it."""

    def propose(self, starts: Ints, B: Any, favour: Floats, style: Style) -> Iterator[Candidate]:
        """A try from each of `starts` for a constraint that is not a row of B.

        `favour` multiplies each entry's claim to a place.
        """


class Search:
    """For at most `most` independent constraints. `rounding` is what the examples' digits show."""

    def __init__(
        self,
        fitter: Fitter,
        proposer: Proposer,
        most: int,
        rounding: float,
        rng: np.random.Generator,
    ) -> None:
        self.fitter, self.proposer, self.most, self.rng = fitter, proposer, most, rng
        self.n, self.rounding = len(fitter.columns), max(rounding, 10 * ROUNDOFF)
        self.batch, self.usable = max(self.n // 4, 32), np.ones(self.n, bool)
        self.basis, self.pool = Independent(self.n, most), dict[bytes, Constraint]()
        self.work, self.finds = 0, [0]  # the work so far, and at each find

    def run(self) -> list[Constraint]:
        self._collect(self.proposer.neighbours())
        for starts in np.array_split(self.rng.permutation(self.n), -(-self.n // self.batch)):
            self._try(starts, self.basis.matrix, np.ones(self.n), "greedy")
        strengths, yields = cycle(_FAVOUR), {"hasty": 1.0, "patient": 1.0}
        while len(self.basis.kept) < self.most and self._has_hope():
            # Haste pays if the weights are equal. With a few large ones, it favours known sets.
            style: Style = (
                "hasty" if self.rng.random() < yields["hasty"] / sum(yields.values()) else "patient"
            )
            before = len(self.basis.kept)
            self._try_at_random(self.basis.matrix, next(strengths), style)
            yields[style] += (len(self.basis.kept) - before + 0.3 - yields[style]) / 3
        best = self._sparsest()
        while len(sizes := np.diff(self.basis.matrix.indptr)) and sizes.max() > np.median(sizes):
            # The longer ones may be sums of constraints that were missed, so look as if unknown.
            shorter = self.basis.matrix[sizes <= np.median(sizes)]
            for _ in range(_POLISHING_BATCHES):
                self._try_at_random(shorter, next(strengths), "patient")
            best, last = self._sparsest(), best
            if len(best) == len(last) and self.basis.matrix.nnz >= sizes.sum():
                break
        return best

    def _has_hope(self) -> bool:
        """The last constraints are the hardest to hit, so it waits far longer than they took."""
        last, recent = self.finds[-1], self.finds[-1] - self.finds[-_RECENT:][0]
        patience = min(_LEAST_WORK, 100 * self.n) + min(last, last // 8 + 10 * recent)
        return self.work < min(last + patience, _MOST_WORK + 200 * self.n)

    def _try_at_random(self, known: Any, strength: float, style: Style) -> None:
        """Entries that are in fewer constraints than others are likelier to be in a missing one."""
        degrees = np.bincount(known.indices, minlength=self.n)
        need = (max(np.quantile(degrees[self.usable], 0.9), 1) - degrees).clip(0) + 0.1
        odds = self.usable * need ** (4 * strength)
        starts = self.rng.choice(self.n, self.batch, p=odds / odds.sum())
        if style == "patient":  # which takes about three times as long
            self.work += self.proposer.cost * 2 * len(starts := starts[::3])
        self._try(starts, known, need**strength, style)

    def _try(self, starts: Ints, known: Any, favour: Floats, style: Style) -> None:
        self.work += self.proposer.cost * len(starts)
        starts = starts[self.usable[starts]]
        self._collect(self.proposer.propose(starts, known, favour * self.usable, style))

    def _collect(self, candidates: Iterable[Candidate]) -> None:
        new, before = [], len(self.basis.kept)
        for found in self.fitter.constraints(candidates):
            self.work += _FIT
            if found is not None and found.entries.tobytes() not in self.pool:
                self.pool[found.entries.tobytes()] = found
                new.append(found)
        self.basis.extend(simplest_first(self._exact(new)))
        for constraint in self.basis.kept[before:]:
            self.finds.append(self.work)
            if len(constraint.entries) == 2:  # one copy of an entry is enough for the others
                self.usable[constraint.entries[1]] = False

    def _exact(self, some: list[Constraint]) -> list[Constraint]:
        usual = float(np.median([c.residual for c in self.pool.values()])) if some else 0.0
        return [c for c in some if c.residual <= max(_UNUSUAL * usual, self.rounding)]

    def _sparsest(self) -> list[Constraint]:
        """Choose the basis again, from all that were found."""
        exact = self._exact(list(self.pool.values()))
        if set(map(id, exact)) != set(map(id, self.basis.kept)):
            self._restart(exact)
        thin = thinned(self.basis.kept, self.fitter)
        if any(c is not old for c, old in zip(thin, self.basis.kept, strict=True)):
            self.pool |= {c.entries.tobytes(): c for c in thin}
            self._restart(thin)
        return list(self.basis.kept)

    def _restart(self, constraints: list[Constraint]) -> None:
        self.basis = Independent(self.n, self.most)
        self.basis.extend(simplest_first(constraints))
