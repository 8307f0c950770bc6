"""Recall under soft constraints: nodes whose entries fit badly wake, and least squares follows.

Between two stages, each message node decides from its own estimate and inbox, and from a few
numbers pooled over its layer, whether it is awake and how large its ridge is.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine import stopping
from ..engine.stimulus import Stimulus
from ..engine.stopping import Stopping
from ..graph import Graph
from ..inputs import Floats, Ints
from ..protocols.base import Protocol
from ..protocols.ridge import Ridge
from ..trace import Source, corrected
from ..verdict.calibration import p_values
from ..verdict.soft import Repair, SoftJudge
from .plan import AMBIGUOUS, DIVERGED, OUT_OF_ROUNDS, RECALLED, Answers, Outcome, Plan, Stage
from .waking import far_off, review

Stages = Generator[Stage, Outcome, None]

# An entry this many spreads from the mean is as good as infinite, and its roundoff would do harm.
_HUGE = 1e6
_REVIEWS = 16
# A stage's most rounds, and its gradient at the end, in the examples' spreads.
_ROUGH, _FINE = (40, 0.3), (2000, 0.05)
# The noise floor that a named protocol is told: below it, a Lasso would change most entries.
_NAMED_NOISE, _NAMED_ROUNDS = 2.0, 10_000
_CUT_SHORT = "The run was cut short after its last allowed round; more rounds may help."


@dataclass(frozen=True)
class SoftConstraints:
    """All that the plan needs of a memory. Message nodes hold (cue - offset) / scale."""

    graph: Graph
    judge: SoftJudge
    offset: Floats
    scale: Floats
    surprises: Floats  # of held-out examples, sorted
    labels: Sequence[Any] | None = None

    def stimulus(self, cues: Floats) -> Stimulus:
        """For a protocol that the user names."""
        return Search(self, cues).stimulus()

    def plan(self, cues: Floats, protocol: Protocol | None, fill_only: bool) -> Plan:
        search = Search(self, cues, fill_only)
        yield from search.run_named(protocol) if protocol else search.run()
        repair = search.repair()
        findings, replaced = self.judge.examine(repair), repair.changed | repair.unknown
        reasons = self.judge.reasons(findings.by_cue, self.labels)
        if not protocol:
            yield from search.respect_limits()
        status, note = np.full(len(cues), RECALLED), ""
        status[list(reasons)], status[search.cut_short] = AMBIGUOUS, OUT_OF_ROUNDS
        reasons |= dict.fromkeys(np.flatnonzero(search.cut_short).tolist(), _CUT_SHORT)
        if protocol and search.diverged.any():
            status[search.diverged], note = DIVERGED, search.why_diverged
            blown_up = np.flatnonzero(search.diverged).tolist()
            reasons |= dict.fromkeys(blown_up, f"The run blew up: {note}.")
        extras = {
            "std": self.judge.std(findings, replaced) * self.scale,
            "p_value": p_values(search.surprise, self.surprises),
        }
        return Answers(search.message(), status, search.stage, reasons, note, extras)


class Search:
    """The state of the message nodes from stage to stage."""

    def __init__(self, memory: SoftConstraints, cues: Floats, fill_only: bool = False) -> None:
        self.memory, self.fill_only, self.entries = memory, fill_only, memory.judge.entries
        with np.errstate(over="ignore"):
            values = (cues - memory.offset) / memory.scale
        most = _HUGE * self.entries.spread
        self.infinite = np.isinf(cues) if fill_only else np.abs(values) > most
        self.unknown = self.infinite | np.isnan(cues)
        self.cues = np.where(self.infinite, np.nan, cues)
        self.values = np.where(self.unknown, 0.0, values.clip(-most, most))
        self.target = memory.graph.operator.forward(self.values)
        self.error, self.inbox, self.ridge = np.zeros((3, *cues.shape))
        self.awake, self.at_limit = np.zeros((2, *cues.shape), bool)
        self.stage, self.surprise = np.zeros(len(cues), np.int64), np.zeros(len(cues))
        self.spent, self.cut_short, self.diverged = np.zeros((3, len(cues)), bool)

    def run(self) -> Stages:
        cues = np.arange(len(self.cues))
        yield from self._fit(cues, *_FINE, is_first=True)
        self.surprise = self._surprise(self.inbox)
        suspected = (self.surprise > self.memory.judge.levels.gate) & (not self.fill_only)
        self.surprise[self.infinite.any(axis=1)] = np.inf
        if suspected.any():
            yield from self._find_errors(cues[suspected])

    def _surprise(self, inbox: Floats) -> Floats:
        scores = self.entries.scores(self.values, inbox, ~self.unknown)
        return self.entries.surprise(scores, self.values)

    def stimulus(self) -> Stimulus:
        noise = np.full(len(self.cues), _NAMED_NOISE)
        return Stimulus(self.target, (~self.unknown).astype(float), noise, self.values)

    def run_named(self, protocol: Protocol) -> Stages:
        """One run. The corrections that count are those above the noise."""
        memory, cues, norms = self.memory, np.arange(len(self.cues)), self.entries.norms
        goal = -1.0 if protocol.anneals else np.sqrt(memory.judge.levels.energy)
        rule = Stopping(_NAMED_ROUNDS, goal, patience=protocol.patience, progress=1e-4)
        stimulus, source = self.stimulus(), Source(self.cues, memory.offset, memory.scale)
        outcome = yield Stage(memory.graph, protocol, rule, cues, stimulus, source)
        self.error, self.stage[:] = outcome.estimate, outcome.stage
        self.cut_short = outcome.ending == stopping.OUT_OF_ROUNDS
        self.diverged, self.why_diverged = outcome.ending == stopping.DIVERGED, outcome.why_diverged
        if len(cues := cues[self.diverged]):  # those come back as they were given
            source = source._replace(cue=self.cues[cues])
            outcome = yield Stage(memory.graph, protocol, Stopping(0), cues, stimulus[cues], source)
            self.error[cues], self.stage[cues] = outcome.estimate, outcome.stage
        self.awake = ~self.unknown & (abs(self.error) * norms > self.entries.lone_threshold)
        precision = memory.judge.whitening.precision
        self.inbox = precision(self.values - self.error)
        as_given = self._surprise(precision(self.values - self.error * self.unknown))
        self.surprise = np.where(self.infinite.any(axis=1), np.inf, as_given)

    def _find_errors(self, suspected: Ints) -> Stages:
        cues = self._able(suspected)
        far = far_off(self.entries, self.values[cues], self.inbox[cues])
        self.awake[cues] = far
        self.error[cues] += far * self.values[cues]
        yield from self._fit(cues[far.any(axis=1)], *_ROUGH)
        before = np.full(self.error.shape, np.inf)
        for done in range(_REVIEWS):
            if not len(cues := self._able(cues)):
                break
            was, error, unknown = self.awake[cues], self.error[cues], self.unknown[cues]
            state = self.values[cues], error, self.inbox[cues], was, unknown
            awake, ridge = review(self.entries, *state)
            moving = was & (np.abs(error - before[cues]) > 0.1 * np.abs(error))
            going = np.any(moving | (awake != was), axis=1)
            # If half of its nodes stay awake, a cue is past saving.
            going &= (2 * was.sum(axis=1) <= np.sum(~unknown, axis=1)) | (done < _REVIEWS // 2)
            before[cues], cues = error, cues[going]
            self.awake[cues], self.ridge[cues] = awake[going], ridge[going]
            yield from self._fit(cues, *_ROUGH)
        # The ridges have done their sorting. Only doubtful corrections stay shrunk.
        self.ridge = np.minimum(self.ridge, 1) ** 2
        yield from self._fit(self._able(suspected), *_FINE)

    def respect_limits(self) -> Stages:
        """A node whose new value passes a limit of its entry stops at that limit."""
        new, replaced = self.values - self.error, self.awake | self.unknown
        within = new.clip(*(self.entries.limits - self.memory.offset) / self.memory.scale)
        passes = replaced & (within != new)
        if len(cues := self._able(np.flatnonzero(passes.any(axis=1)))):
            self.error[cues] = np.where(passes, self.values - within, self.error)[cues]
            yield from self._fit(cues, *_FINE, moves=False)
            self.at_limit[cues] = passes[cues]

    def _able(self, cues: Ints) -> Ints:
        self.cut_short[cues] |= self.spent[cues]
        return cues[~self.spent[cues]]

    def _fit(
        self, cues: Ints, rounds: int, tolerance: float, is_first: bool = False, moves: bool = True
    ) -> Stages:
        if not len(cues):
            return
        memory, replaced = self.memory, self.awake[cues] | self.unknown[cues]
        stimulus = Stimulus(
            self.target[cues],
            np.where(replaced, self.ridge[cues], 1.0),
            tolerance / np.max(replaced * self.entries.spread, axis=1, initial=1.0),
            drive=self.values if is_first else None,
            allowed=replaced & moves,
            start=None if is_first else self.error[cues] * replaced,
        )
        source = Source(self.cues[cues], memory.offset, memory.scale)
        rule = Stopping(rounds)
        outcome = yield Stage(memory.graph, Ridge(), rule, cues, stimulus, source, reads="gradient")
        self.error[cues], self.inbox[cues] = outcome.estimate, -outcome.state
        self.stage[cues], self.spent[cues] = outcome.stage, outcome.spent
        self.cut_short[cues] = outcome.ending != stopping.REACHED

    def repair(self) -> Repair:
        return Repair(self.values, self.error, self.inbox, self.awake, self.unknown)

    def message(self) -> Floats:
        message = corrected(self.cues, self.error, self.memory.offset, self.memory.scale)
        # Roundoff must not leave a value just past its limit.
        return np.clip(message, *self.entries.limits, out=message, where=self.at_limit)
