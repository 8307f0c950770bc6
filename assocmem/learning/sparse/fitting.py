"""From a set of entries that is nearly dependent to an exact constraint, or to none."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...inputs import Floats, Ints
from ...noise import ROUNDING_LEVEL

ROUNDOFF = 1e-12  # relative to the entries: a residual below this is as good as zero
_MIXTURES, _SHUFFLED = 256, 512
_BLOCK, _MOST_HELPFUL = 256, 16
_LOG_CHANCE = math.log(1e-6)  # the most constraints that may be expected to fit by chance
_MULTIPLES, _LARGEST_WHOLE = np.arange(1, 101)[:, None], 10_000


# How a proposer tries: with nothing left to chance, as if all weights had one size, or at length.
Style = Literal["greedy", "hasty", "patient"]


class Candidate(NamedTuple):
    entries: Ints  # the first surely belongs to the constraint
    shortlist: Ints  # further entries that may; of two that do as well, the earlier is taken


class Constraint(NamedTuple):
    entries: Ints  # rising
    weights: Floats  # on the entries, each divided by its spread
    residual: float  # the rms over the examples, relative to the terms of the sum


def triangle_of(columns: Floats) -> Floats:
    """R of the QR decomposition, for columns that are stored as rows."""
    return np.asarray(np.linalg.qr(columns.T, mode="r"))


def largest(values: NDArray[Any], count: int) -> Ints:
    """The places of the largest positive values, falling."""
    top = np.argpartition(-values, min(count, len(values) - 1))[:count]
    top = top[np.argsort(-values[top])]
    return top[values[top] > 0]


class Fitter:
    """`columns` is (n, examples), with mean 0 and rms 1. `sizes` has that rms, with the mean."""

    def __init__(
        self, columns: Floats, sizes: Floats, fan_in: int, rng: np.random.Generator
    ) -> None:
        self.columns, self.sizes, self.fan_in = columns, sizes, fan_in
        n, count = columns.shape
        self.most = min(2 * fan_in + 4, count - 2, n)  # entries in a set, before it is pruned
        # A small set is dependent in a few random mixtures of the examples only if it is in all.
        mixtures = max(_MIXTURES, 4 * self.most)
        self.mixed = columns
        if count > 2 * mixtures:
            self.mixed = columns @ rng.standard_normal((count, mixtures)) / math.sqrt(count)
        self._shuffled = np.take_along_axis(columns, rng.integers(count, size=(n, _SHUFFLED)), 1)
        # The best of n useless entries has a chi-square of about 2 log n.
        self._significant = 2 * math.log(n) + 16

    def constraints(self, candidates: Iterable[Candidate]) -> Iterator[Constraint | None]:
        """One for each candidate, in any order. One without a shortlist gains no entries.

        An entry with a tiny weight shows only in the residual of all the larger ones, so no
        shortlist can foresee it. Each new residual is compared with all entries, in one product.
        """
        candidates = iter(candidates)
        while block := list(islice(candidates, _BLOCK)):
            is_first = True
            while block:
                unfinished = []
                for given, shortlist in block:
                    entries, left = self._completed(given, shortlist)
                    share = left @ left / len(left) / self.sizes[given].max() ** 2
                    is_new = len(shortlist) if is_first else len(entries) > len(given)
                    if is_new and share > ROUNDOFF**2 and len(entries) < self.most:
                        unfinished.append((entries, left))
                    else:
                        is_close = share <= len(entries) * ROUNDING_LEVEL**2
                        yield self._checked(entries) if is_close else None
                block, is_first = self._with_shortlists(unfinished), False

    def _with_shortlists(self, fits: list[tuple[Ints, Floats]]) -> list[Candidate]:
        if not fits:
            return []
        responses = np.array([left for _, left in fits]) @ self.mixed.T
        return [
            Candidate(entries, largest(np.abs(response), _MOST_HELPFUL))
            for (entries, _), response in zip(fits, responses, strict=True)
        ]

    def _checked(self, entries: Ints) -> Constraint | None:
        if not 2 <= len(entries := self._pruned(entries)) <= self.fan_in:
            return None
        block = self.columns[entries]
        basis, triangle = np.linalg.qr(block[1:].T)
        weights = np.append(1.0, -np.linalg.solve(triangle, block[0] @ basis))
        # Each example must also obey the constraint that the others give.
        spare = 1 - np.vecdot(basis, basis) - 1 / block.shape[1]
        residual = self._residual(entries, weights)
        if residual > ROUNDING_LEVEL or spare.min() < 1e-6:
            return None
        order = np.argsort(entries)
        found = Constraint(entries[order], weights[order], residual)
        return None if self._may_be_chance(found) else found

    def _residual(self, entries: Ints, weights: Floats) -> float:
        left, terms = weights @ self.columns[entries], weights * self.sizes[entries]
        return math.sqrt(left @ left / (len(left) - len(entries)) / (terms @ terms))

    def _ratio(self, size: int, rows: int, entries: int = 1) -> float:
        """The factor on a sum of squared residuals that so many useless entries stay below."""
        return math.exp((self._significant + 2 * entries) / (rows - size))

    def _completed(self, entries: Ints, shortlist: Ints) -> tuple[Ints, Floats]:
        """Orthogonal least squares: the first entry is regressed on more and more others.

        Returns the entries, and the residual in each example.
        """
        rows, chosen = self.mixed.shape[1], list(entries)
        basis = np.linalg.qr(self.mixed[entries[1:]].T)[0]
        left = self.mixed[entries[0]] - basis @ (self.mixed[entries[0]] @ basis)
        unit = rows * self.sizes[entries].max() ** 2
        if left @ left <= unit * ROUNDOFF**2:
            return entries, left
        others = self.mixed[shortlist]
        others -= others @ basis @ basis.T
        while len(chosen) < self.most and len(others) and left @ left > unit * ROUNDOFF**2:
            energies = np.vecdot(others, others)
            energies[energies < unit * ROUNDOFF**2] = np.inf
            gains = (others @ left) ** 2 / energies / (left @ left)
            best = np.argmax(gains >= (1 - 1e-9) * gains.max())
            if gains[best] < min(0.5, 1 - 1 / self._ratio(len(chosen), rows)):
                break
            direction = others[best] / math.sqrt(energies[best])
            left = left - (left @ direction) * direction
            others -= np.outer(others @ direction, direction)
            chosen.append(shortlist[best])
        return np.array(chosen), left

    def _pruned(self, entries: Ints) -> Ints:
        """Without the entries that explain no more than the rounding of the examples."""
        rows = self.mixed.shape[1]
        costs, left = self._regress(entries)
        while len(entries) > 2:
            useless = costs < left * (self._ratio(len(entries), rows) - 1)
            if not useless.any():
                break
            fewer = entries[np.append(True, ~useless)]
            fit = self._regress(fewer) if len(fewer) > 1 else (costs, math.inf)
            if fit[1] > left * self._ratio(len(entries), rows, int(useless.sum())):
                fewer = np.delete(entries, 1 + costs.argmin())  # they stood in for each other
                fit = self._regress(fewer)
            entries, (costs, left) = fewer, fit
        return entries

    def _regress(self, entries: Ints) -> tuple[Floats, float]:
        """What dropping each later entry adds to the first's squared residuals, and their sum."""
        block = self.mixed[np.append(entries[1:], entries[0])]
        triangle = triangle_of(block)
        inverse = np.linalg.inv(triangle[:-1, :-1] + 1e-100 * np.eye(len(block) - 1))
        least = block.shape[1] * (ROUNDOFF * self.sizes[entries].max()) ** 2
        costs = (inverse @ triangle[:-1, -1]) ** 2 / np.vecdot(inverse, inverse)
        return costs, max(triangle[-1, -1] ** 2, least)

    def _may_be_chance(self, found: Constraint) -> bool:
        """Going by how often it holds when each entry comes from another example.

        That is often where the entries take few values, or are mostly zero.
        """
        (n, count), size = self.columns.shape, len(found.entries)
        terms = np.linalg.norm(found.weights * self.sizes[found.entries])
        sums = found.weights @ self._shuffled[found.entries]
        holds = np.count_nonzero(np.abs(sums) <= 3 * max(found.residual, ROUNDOFF) * terms)
        choices = math.lgamma(n + 1) - math.lgamma(size + 1) - math.lgamma(n - size + 1)
        return bool(choices + (count - size) * np.log((holds + 1) / (_SHUFFLED + 1)) > _LOG_CHANCE)

    def in_whole_numbers(self, found: Constraint, spread: Floats) -> Floats | None:
        """The smallest whole weights, in the examples' own units, that fit as well."""
        own = spread[found.entries]
        weights = found.weights / own
        multiples = _MULTIPLES * (weights / np.abs(weights).min())
        whole = np.rint(multiples)
        close = (np.abs(multiples - whole) < 0.02) & (np.abs(whole) <= _LARGEST_WHOLE)
        size = len(own)
        most = max(found.residual, ROUNDOFF) * self._ratio(size, self.columns.shape[1], size) ** 0.5
        for row in whole[close.all(axis=1)]:
            if self._residual(found.entries, row * own) <= most:
                return np.asarray(row)
        return None
