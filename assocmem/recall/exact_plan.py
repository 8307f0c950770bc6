"""Recall under hard constraints: attempts in turn, until each cue's answer passes the verdict."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..engine import stopping
from ..engine.delivery.choice import deliver
from ..engine.stimulus import Stimulus
from ..engine.stopping import Stopping
from ..inputs import Bools, Floats, Ints, rms
from ..noise import SWAMPING, levels, present
from ..protocols.refit import Refit
from ..trace import Source, corrected, scaled
from ..verdict.exact import Judge, Verdict
from ..verdict.reasons import entries_in_words, reason_for
from ..verdict.tolerance import (
    FINDINGS,
    MAGNIFIED,
    MISFIT,
    OTHER_ENTRY,
    PASSED,
    is_past_capacity,
    is_significant,
)
from .plan import AMBIGUOUS, DIVERGED, OUT_OF_ROUNDS, RECALLED, Answers, Outcome, Plan, Stage
from .policy import Attempt

_REFIT_ROUNDS = 300
_NONE_FITS = 2**62
Stages = Generator[Stage, Outcome, None]


@dataclass(frozen=True)
class HardConstraints:
    """All that the plan needs of a memory. Message nodes hold (cue - offset) / scale."""

    judge: Judge
    attempts: Sequence[Callable[[], Attempt]]
    offset: Floats | None
    scale: Floats | None  # on the memory's own graph
    balanced_scale: Floats | None  # on the basis
    labels: Sequence[Any] | None
    signal: float  # the size of a typical example, or 0 if none was seen

    def plan(self, cues: Floats) -> Plan:
        search = _Search(self, cues, np.arange(len(cues)))
        yield from search.run()
        answers = search.answers()
        swamped, huge = search.swamped()
        if len(swamped):  # as missing entries, huge errors do no harm
            answers.status[swamped] = np.where(search.spent[swamped], OUT_OF_ROUNDS, AMBIGUOUS)
            answers.reasons |= dict.fromkeys(swamped.tolist(), _SWAMPED)
            able = ~search.spent[swamped]
            again = _Search(self, np.where(huge, np.nan, cues[swamped])[able], swamped[able])
            yield from again.run()
            _adopt(answers, again.answers(), swamped[able])
        return answers


_SWAMPED = (
    "The errors are so large that their roundoff spoils the rest of the message; more rounds, or "
    "marking those entries as missing, would help."
)


def _adopt(answers: Answers, second: Answers, cues: Ints) -> None:
    for row in np.flatnonzero(second.status == RECALLED):
        cue = int(cues[row])
        answers.message[cue], answers.stage[cue] = second.message[row], second.stage[row]
        answers.status[cue] = RECALLED
        del answers.reasons[cue]


class _Search:
    """The best answers so far, for the cues at these `places` of the batch."""

    def __init__(self, memory: HardConstraints, cues: Floats, places: Ints) -> None:
        self.memory, self.cues, self.places, count = memory, cues, places, len(cues)
        self.judge = judge = memory.judge
        self.is_noisy = judge.tolerances.is_noisy
        held = scaled(cues, memory.offset, memory.balanced_scale)
        self.stimulus, self.floor = present(judge.graph, judge.tolerances, cues, held)
        if memory.signal and any(self.floor["may_be_swamped"].tolist()):
            # What dwarfs the examples and the rest of the cue, and shows in r, can only be wrong.
            usual = np.maximum(self.floor["size_guess"], memory.signal)[:, None]
            mark = 100 * np.sqrt(judge.graph.m) * self.floor["misfit"][:, None]
            is_huge = (np.abs(held) > 1e5 * usual) & (np.abs(held) < mark)
            self.cues, held = (np.where(is_huge, np.nan, rows) for rows in (cues, held))
            self.stimulus, self.floor = present(judge.graph, judge.tolerances, self.cues, held)
        self.error, self.findings = np.zeros(cues.shape), np.zeros(count, FINDINGS)
        self.status, self.stage = np.full(count, OUT_OF_ROUNDS), np.full(count, -1)
        self.latest = np.zeros(count, FINDINGS)
        self.spent, self.note = np.zeros(count, bool), ""

    def run(self) -> Stages:
        cues = np.arange(len(self.cues))
        for index, make in enumerate(self.memory.attempts):
            if index:
                if set(self.status.tolist()) == {RECALLED}:
                    return
                cues = ((self.status != RECALLED) & ~self.spent).nonzero()[0]
            if not len(cues):
                return
            attempt = make()
            if attempt.only:
                cues = cues[attempt.only(self.findings[cues], self.latest[cues])]
            if len(cues):
                yield from self._attempt(attempt, cues, is_first=index == 0)

    def _attempt(self, attempt: Attempt, cues: Ints, is_first: bool) -> Stages:
        floor = self._of(self.floor, cues)
        rule = attempt.stopping(floor)
        if is_first and any(floor["looks_clean"].tolist()):
            rule.rounds = np.where(floor["looks_clean"], 0, rule.rounds)
        stage = self._stage(attempt, cues, rule)
        if attempt.reweighting:
            known = stage.stimulus.known * _weights(self.error[cues], attempt.reweighting)
            stage.stimulus = replace(stage.stimulus, known=known)
        outcome = yield stage
        ending, verdict = outcome.ending, self._judged(attempt, cues, outcome)
        found = verdict.findings
        if not (self.is_noisy or any(found["failed"].tolist()) or any(found["trimmed"].tolist())):
            self._take(cues, verdict, outcome.stage, RECALLED)
            return
        self._offer(attempt, cues, verdict, outcome, ending)
        blown_up = ending == stopping.DIVERGED
        if attempt.convex and blown_up.any():
            self.note = outcome.why_diverged
            yield from self._go_back(attempt, cues[blown_up], outcome.best_round[blown_up])
        if attempt.as_named:
            return
        few = (found["wrong"] <= found["most"]) & (not attempt.gives_up)
        wanted = (found["failed"] == MISFIT) & (few | attempt.convex) | self.is_noisy
        wanted |= np.isin(found["failed"], (MAGNIFIED, OTHER_ENTRY)) & found["can_improve"]
        wanted |= found["trimmed"] & (found["failed"] == PASSED)
        wanted &= ~(blown_up | outcome.spent)
        if wanted.any():
            estimate = self._in_basis(attempt, outcome.estimate) if self.is_noisy else verdict.error
            yield from self._refit(attempt, cues[wanted], estimate[wanted], ending[wanted])

    def _go_back(self, attempt: Attempt, cues: Ints, best_round: Ints) -> Stages:
        """A run that blew up is repeated as far as its best round."""
        outcome = yield self._stage(attempt, cues, Stopping((best_round - 1).clip(0)))
        ending = np.full(len(cues), stopping.DIVERGED)
        self._offer(attempt, cues, self._judged(attempt, cues, outcome), outcome, ending)

    def _refit(self, after: Attempt, cues: Ints, estimate: Floats, ending: Ints) -> Stages:
        """Least squares on the support that an attempt found."""
        graph, stimulus, floor = self.judge.graph, self._of(self.stimulus, cues), self.floor[cues]
        if after.balanced:
            graph = after.graph
        assert stimulus.drive is not None
        goal = levels(self.judge.tolerances, floor, rms(stimulus.drive - estimate))[0]
        level = goal[:, None] * (0.85 if self.is_noisy else 1)  # the Lasso shrinks by about this
        allowed = is_significant(estimate, self.judge.graph.column_norms, stimulus.known, level)
        _keep_largest(allowed, estimate, stimulus.known, self.judge.graph.m)
        roundoff = floor["roundoff"]
        rule = Stopping(_REFIT_ROUNDS, roundoff / 2, 30 * roundoff, Refit.patience, progress=0.01)
        if self.is_noisy:
            rule = Stopping(_REFIT_ROUNDS, patience=3, progress=1e-3)
        attempt = Attempt(Refit(), graph, lambda _: rule, convex=after.convex and self.is_noisy)
        stage = self._stage(attempt, cues, rule)
        stage.stimulus = replace(
            stage.stimulus, drive=None, allowed=allowed, start=estimate * allowed
        )
        stage.mixed_precision, stage.finishes = self.is_noisy, after.protocol.name
        outcome = yield stage
        self._offer(attempt, cues, self._judged(attempt, cues, outcome), outcome, ending)

    def _of(self, values: Any, cues: Ints) -> Any:
        return values if len(cues) == len(self.cues) else values[cues]

    def _stage(self, attempt: Attempt, cues: Ints, rule: Stopping) -> Stage:
        memory, graph, stimulus = self.memory, attempt.graph, self._of(self.stimulus, cues)
        if graph is not self.judge.graph:
            drive, units = stimulus.drive, self.judge.basis.scale
            drive = drive if attempt.balanced or units is None else drive * units
            noise = stimulus.noise * graph.row_rms
            stimulus = Stimulus(deliver(graph, drive), stimulus.known, noise, drive)
        scale = memory.balanced_scale if attempt.balanced else memory.scale
        source = Source(self._of(self.cues, cues), memory.offset, scale)
        places = self._of(self.places, cues)
        mixed_precision = not (attempt.as_named or attempt.is_fast)
        return Stage(graph, attempt.protocol, rule, places, stimulus, source, mixed_precision)

    def _in_basis(self, attempt: Attempt, estimate: Floats) -> Floats:
        units = self.judge.basis.scale
        return estimate if attempt.balanced or units is None else estimate / units

    def _judged(self, attempt: Attempt, cues: Ints, outcome: Outcome) -> Verdict:
        self.spent[cues] = outcome.spent
        estimate = self._in_basis(attempt, outcome.estimate)
        if stopping.DIVERGED in outcome.ending.tolist():
            estimate = np.where(outcome.ending[:, None] == stopping.DIVERGED, 0.0, estimate)
        return self.judge(self._of(self.stimulus, cues), self._of(self.floor, cues), estimate)

    def _take(self, cues: Ints, verdict: Verdict, stage: int, status: Any) -> None:
        if len(cues) == len(self.cues):
            (self.error, self.findings), self.stage[:], self.status[:] = verdict, stage, status
        else:
            self.error[cues], self.findings[cues] = verdict
            self.stage[cues], self.status[cues] = stage, status

    def _offer(
        self, attempt: Attempt, cues: Ints, verdict: Verdict, outcome: Outcome, ending: Ints
    ) -> None:
        """Prefer an `ok` answer, then the sparsest that fits, then the latest convex one."""
        found, held, is_new = verdict.findings, self.findings[cues], self.stage[cues] < 0
        found["reached"] = (ending == stopping.REACHED) & (not self.is_noisy)
        self.latest[cues] = found
        ok, fits = found["failed"] == PASSED, found["failed"] != MISFIT
        best = np.where(is_new | (held["failed"] == MISFIT), _NONE_FITS, held["wrong"])
        better = (fits & (found["wrong"] <= best)) | ((best == _NONE_FITS) & attempt.convex)
        taken = ok | is_new | (better & (self.status[cues] != RECALLED))
        # On noisy data the Lasso is given the rounds that it needs, unless the user cut them.
        cut_short = self.spent[cues] | ((ending == stopping.OUT_OF_ROUNDS) & (not self.is_noisy))
        status = np.where(cut_short & ~fits & ~is_past_capacity(found), OUT_OF_ROUNDS, AMBIGUOUS)
        status[ending == stopping.DIVERGED], status[ok] = DIVERGED, RECALLED
        # An answer is the last estimate of its stage, even if the verdict set some of that aside.
        estimate = self._in_basis(attempt, outcome.estimate)
        error = np.where(found["trimmed"][:, None], estimate, verdict.error)
        self._take(cues[taken], Verdict(error[taken], found[taken]), outcome.stage, status[taken])

    def swamped(self) -> tuple[Ints, Bools]:
        """Cues whose errors are so large that their roundoff spoils the message, and those errors.

        A fill value of 1e30 does that.
        """
        floor, drive = self.floor, self.stimulus.drive
        if not any(floor["may_be_swamped"].tolist()):
            return self.places[:0], self.spent[:0]
        assert drive is not None
        wrong = self.error != 0
        rest = rms(drive * ~wrong) + self.judge.tolerances.offset
        swamped = floor["roundoff"] > SWAMPING * np.maximum(rest, floor["size_guess"])
        cues = np.flatnonzero(swamped & (rest > 0) & (self.status == RECALLED))
        return cues, wrong[cues]

    def answers(self) -> Answers:
        memory, reasons = self.memory, {}
        for cue in self.status.nonzero()[0].tolist():
            advice = {
                OUT_OF_ROUNDS: "more rounds may help",
                DIVERGED: f"the run blew up: {self.note}",
            }
            reasons[cue] = reason_for(
                self.findings[cue],
                self.judge.graph.m,
                memory.labels,
                advice.get(self.status[cue], ""),
            )
        notes = [self.note] if self.note and DIVERGED in self.status else []
        if len(unprotected := self.judge.unprotected):
            named = entries_in_words(unprotected, memory.labels)
            notes.append(f"no constraint protects {named}, so an error there goes unseen")
        message = corrected(self.cues, self.error, memory.offset, memory.balanced_scale)
        return Answers(message, self.status, self.stage, reasons, "; ".join(notes))


def _weights(error: Floats, power: float) -> Floats:
    """From 0.1 to 1 at the entries of the error, and 1 elsewhere."""
    sizes = np.abs(error)
    powers = np.power(sizes, power, out=np.zeros(error.shape), where=sizes > 0)
    largest = powers.max(axis=1, keepdims=True, initial=1e-300)
    return np.where(sizes > 0, np.maximum(powers / largest, 0.1), 1.0)


def _keep_largest(allowed: Bools, estimate: Floats, known: Floats, constraints: int) -> None:
    """Any m columns fit any r, so a refit that is to tell anything must leave some over."""
    most = constraints - max(1, constraints // 50)
    for cue in np.flatnonzero(np.count_nonzero(allowed, axis=1) > most):
        rank: Any = np.where(known[cue] == 0, np.inf, np.abs(estimate[cue]))
        allowed[cue, np.argsort(-rank)[most:]] = False
        allowed[cue] |= known[cue] == 0
