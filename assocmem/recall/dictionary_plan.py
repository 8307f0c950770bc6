"""The plan of dictionary recall: a Lasso picks atoms, refits size them, and rounding ends it.

Where atoms are alike, the Lasso spreads one atom over its neighbours or misses a close pair. So a
cue whose answer is refused goes on to exchanges of atoms, and to Lassos on whitened graphs.
"""

from __future__ import annotations

from collections.abc import Generator

import numpy as np

from ..inputs import Bools, Floats, Ints, reciprocal
from ..verdict.dictionary import DictionaryVerdict
from .dictionary_stages import DictionaryStages
from .plan import AMBIGUOUS, DIVERGED, OUT_OF_ROUNDS, RECALLED, Answers, Outcome, Plan, Stage

Steps = Generator[Stage, Outcome, None]

_MOST_PENALTIES, _FAILURES_ALLOWED = 24, 2
_MOST_EXCHANGES, _WOKEN_BY_RESIDUAL = 6, 3


class _Best:
    """For each cue, the cheapest amplitudes so far and the stage that ended on them."""

    def __init__(self, cost: Floats, atoms: int) -> None:
        self.cost, self.amplitudes = cost.copy(), np.zeros((len(cost), atoms))
        self.stage = np.full(len(cost), -1)

    def offer(self, cues: Ints, amplitudes: Floats, cost: Floats, stage: Ints) -> Bools:
        better = cost < self.cost[cues] - 1e-6
        improved = cues[better]
        self.amplitudes[improved], self.cost[improved] = amplitudes[better], cost[better]
        self.stage[improved] = stage[better]
        return better


class DictionaryPlan:
    """For one batch of cues."""

    def __init__(self, stages: DictionaryStages, verdict: DictionaryVerdict) -> None:
        self.stages, self.verdict, self.book = stages, verdict, verdict.book
        self.cues, atoms = np.arange(len(verdict.rows)), len(self.book.atoms)
        empty = self._cost(self.cues, verdict.energy, np.zeros(len(self.cues), np.int64))
        # The answer is priced after rounding. The search goes on from the best fit before it.
        self.answer = _Best(empty, atoms)
        self.fit = self.answer if self.book.values is None else _Best(empty, atoms)
        self.reasons = np.full(len(self.cues), "", object)
        self.judged = np.zeros(len(self.cues), bool)

    def run(self) -> Plan:
        yield from self._lower_penalties(self.cues[self.stages.left > 0])
        if self.stages.is_default and len(cues := self._open(self.cues)):
            yield from self._exchange(cues)
            for ridge in self.stages.graphs.ridges:
                yield from self._whiten(cues := self._open(cues), ridge)
        return (yield from self._finish())

    def _lower_penalties(self, cues: Ints) -> Steps:
        """Halve the Lasso's penalty until the answer is accepted, or stops improving."""
        verdict, stages = self.verdict, self.stages
        if verdict.noise:
            per_noise = 0.8 * np.sqrt(self.book.atom_cost)
            penalty = np.full(len(self.cues), per_noise * verdict.noise)
        else:
            per_noise, penalty = np.sqrt(verdict.rows.shape[1]), self._strongest(self.cues) / 4
        failures = np.zeros(len(self.cues), np.int64)
        for _ in range(_MOST_PENALTIES):
            if not len(cues):
                return
            before = self.answer.cost[cues]
            found = yield from stages.lasso(cues, penalty[cues], penalty[cues] / per_noise)
            spent = stages.left[cues] == 0
            self._offer(cues[spent], found[spent])
            yield from self._refit_and_prune(cues[~spent], self.book.merge_twins(found[~spent]))
            failures[cues] = np.where(self.answer.cost[cues] < before, 0, failures[cues] + 1)
            cues = self._open(cues[(failures[cues] < _FAILURES_ALLOWED) & ~stages.diverged[cues]])
            if len(cues):
                penalty[cues] = np.minimum(penalty[cues], self._strongest(cues)) / 2

    def _refit_and_prune(self, cues: Ints, found: Floats) -> Steps:
        """Refit, drop the atoms that only fit noise, and refit without them."""
        if not len(cues):
            return
        found = yield from self.stages.refit(cues, found, found != 0)
        if self.book.values is None:
            noise = self.verdict.noise_level(cues, *self._left(cues, found))
            kept = np.abs(found) > (np.sqrt(self.book.atom_cost) + 0.7) * noise[:, None]
        else:
            kept = self.book.merge_twins(self.book.rounded(self.book.best_twins(found))) != 0
        again = (kept != (found != 0)).any(axis=1) & (self.stages.left[cues] > 0)
        if again.any():
            found[again] = yield from self.stages.refit(cues[again], found[again], kept[again])
        self._offer(cues, found)

    def _exchange(self, cues: Ints) -> Steps:
        """Wake the neighbours of the atoms in use and those that the residual pulls at most."""
        book = self.book
        for _ in range(_MOST_EXCHANGES):
            if not len(cues):
                return
            found = book.merge_twins(self.fit.amplitudes[cues])
            before, woken = self.answer.cost[cues] + self.fit.cost[cues], found != 0
            row, atom = woken.nonzero()
            pull = np.abs(self.verdict.residual(cues, found) @ book.atoms.T) * book.distinct
            woken |= _largest(pull * ~woken, np.full(len(cues), _WOKEN_BY_RESIDUAL))
            woken[row[:, None], self.stages.graphs.neighbours[atom]] = True
            yield from self._thin(cues, found, woken & book.distinct)
            cues = self._open(cues[self.answer.cost[cues] + self.fit.cost[cues] < before])

    def _whiten(self, cues: Ints, ridge: float) -> Steps:
        verdict, before = self.verdict, self.fit.cost[cues]
        complete = verdict.known[cues].all(axis=1)
        for some in filter(len, (cues[complete], cues[~complete])):
            guess = self.fit.amplitudes[some] @ self.book.atoms
            filled = np.where(verdict.known[some], verdict.rows[some], guess)
            found = yield from self.stages.whitened_lasso(some, ridge, filled)
            found = self.book.merge_twins(found)
            yield from self._thin(some, found, _largest(np.abs(found), verdict.entries[some] // 2))
        yield from self._exchange(self._open(cues[self.fit.cost[cues] < before]))

    def _thin(self, cues: Ints, found: Floats, allowed: Bools) -> Steps:
        """Refit and drop the weakest atoms, until there are fewer than the answer has."""
        going = self.stages.left[cues] > 0
        while going.any():
            cues, found, allowed = cues[going], found[going], allowed[going]
            found = yield from self.stages.refit(cues, found, allowed)
            self._offer(cues, found)
            count, sizes = allowed.sum(axis=1), np.abs(found)
            # On a clean cue, the atoms that are not needed all fall to rounding error at once.
            sizes *= sizes > 30 * self.verdict.least_noise[cues, None]
            allowed = _largest(sizes, count - 1 - count // 6)
            fewest = np.count_nonzero(self._rounded_answer(cues), axis=1) - 1
            going = (count > fewest.clip(1, self.book.sparsity)) & (self.stages.left[cues] > 0)

    def _finish(self) -> Plan:
        stages, book, answer = self.stages, self.book, self.answer
        if book.values is None:
            if len(unanswered := self.cues[answer.stage < 0]):
                yield from stages.silence(unanswered)
            stage = np.where(answer.stage < 0, stages.latest, answer.stage)
            amplitudes, coefficients = answer.amplitudes, answer.amplitudes * reciprocal(book.norms)
        else:
            coefficients = yield from stages.rounding(book.values, answer.amplitudes)
            stage, amplitudes = stages.latest, coefficients * book.norms
            # Hardware may fail to hold the alphabet's values.
            self.judged &= (amplitudes == self._rounded_answer(self.cues)).all(axis=1)
        self._judge(unjudged := self.cues[~self.judged], amplitudes[unjudged])
        refused = self.reasons != ""
        status = np.select(
            [~refused, stages.diverged, stages.cut_short],
            [RECALLED, DIVERGED, OUT_OF_ROUNDS],
            AMBIGUOUS,
        )
        note = stages.why_diverged if DIVERGED in status else ""
        reasons = {int(cue): self._reason(cue, status[cue], note) for cue in self.cues[refused]}
        message = stages.graphs.own.graph.operator.forward(coefficients)
        return Answers(message, status, stage, reasons, note, {"coefficients": coefficients})

    def _reason(self, cue: int, status: int, stable_range: str) -> str:
        if status == DIVERGED:
            return f"{self.stages.protocol.name} diverged; {stable_range}."
        if status == OUT_OF_ROUNDS:
            finding = self.reasons[cue].rpartition("; ")[0]
            return f"{finding}; the rounds ran out, so raise rounds=."
        return str(self.reasons[cue])

    def _open(self, cues: Ints) -> Ints:
        """Those whose answer is refused, and that have rounds left."""
        fresh = cues[~self.judged[cues]]
        self._judge(fresh, self._rounded_answer(fresh))
        still: Ints = cues[(self.reasons[cues] != "") & (self.stages.left[cues] > 0)]
        return still

    def _judge(self, cues: Ints, amplitudes: Floats) -> None:
        if len(cues):
            self.reasons[cues], self.judged[cues] = self.verdict.reasons(cues, amplitudes), True

    def _rounded_answer(self, cues: Ints) -> Floats:
        return self.book.rounded(self.answer.amplitudes[cues])

    def _offer(self, cues: Ints, found: Floats) -> None:
        """`found` is the last estimate of each cue's latest stage."""
        if not len(cues):
            return
        stage = self.stages.latest[cues]
        if self.fit is not self.answer:
            self.fit.offer(cues, found, self._cost(cues, *self._left(cues, found)), stage)
            found = self.book.best_twins(found)
        cost = self._cost(cues, *self._left(cues, self.book.rounded(found)))
        self.judged[cues] &= ~self.answer.offer(cues, found, cost, stage)

    def _strongest(self, cues: Ints) -> Floats:
        """The largest correlation of an atom with what the answer so far leaves."""
        residual = self.verdict.residual(cues, self._rounded_answer(cues))
        return np.asarray(np.abs(residual @ self.book.atoms.T).max(axis=1))

    def _left(self, cues: Ints, amplitudes: Floats) -> tuple[Floats, Ints]:
        """The energy that the amplitudes leave unexplained, and how many atoms they use."""
        residual = self.verdict.residual(cues, amplitudes)
        return np.vecdot(residual, residual), np.count_nonzero(amplitudes, axis=1)

    def _cost(self, cues: Ints, left: Floats, count: Ints) -> Floats:
        """Twice the description length: what is unexplained, and the naming of each atom."""
        verdict, entries = self.verdict, self.verdict.entries[cues]
        least = verdict.least_noise[cues]
        if verdict.noise:
            unexplained = left / np.maximum(verdict.noise, least) ** 2
        else:
            unexplained = entries * np.log(left + np.maximum(entries, 1) * least**2)
        cost = unexplained + count * (self.book.atom_cost + 2)
        return np.where(count <= entries / 2, cost, np.inf)


def _largest(sizes: Floats, count: Ints) -> Bools:
    """In each row, the `count` largest sizes; fewer, if there are zeros or ties."""
    ranked = np.c_[-np.sort(-sizes, axis=1), np.zeros(len(sizes))]
    bar = ranked[np.arange(len(sizes)), count.clip(0, sizes.shape[1])]
    return np.asarray(sizes > bar[:, None])
