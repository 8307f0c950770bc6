"""The kinds of stage in dictionary recall. Each takes and returns amplitudes."""

from __future__ import annotations

import math
from collections.abc import Generator
from typing import Any

import numpy as np

from ..engine import stopping
from ..engine.stimulus import Stimulus
from ..engine.stopping import Stopping
from ..inputs import Bools, Floats, Ints, reciprocal, rms
from ..protocols.base import Protocol
from ..protocols.fista import FISTA
from ..protocols.ist import IST
from ..protocols.refit import Refit
from ..protocols.rounding import Rounding
from ..trace import Source
from .dictionary_graphs import AtomGraph, DictionaryGraphs
from .loop import Options
from .plan import Outcome, Stage

Found = Generator[Stage, Outcome, Floats]

_LASSO = FISTA(decay=0.7)
_LASSO_ROUNDS, _REFIT_ROUNDS, _NAMED_ROUNDS = 400, 100, 3000
_LOCKED = 1e200  # a penalty that no potential passes


def lasso_stimulus(atoms: AtomGraph, rows: Floats, penalty: Floats) -> Stimulus:
    """The same Lasso on atoms of any norm: each node's penalty is in proportion to its own."""
    present = ~np.isnan(rows)
    factors = np.broadcast_to(atoms.unit / rms(atoms.unit), (len(rows), len(atoms.unit)))
    heard = None if present.all() else present
    return Stimulus(np.where(present, rows, 0.0), factors, penalty, heard=heard)


class DictionaryStages:
    """For one batch of `rows`. It keeps back the rounds that the rounding will need.

    A named protocol or hardware runs on the user's own graph.
    """

    def __init__(
        self, graphs: DictionaryGraphs, rows: Floats, protocol: Protocol | None, options: Options
    ) -> None:
        self.graphs, self.rows, self.hardware = graphs, rows, options.hardware
        self.is_default = protocol is None and options.hardware is None
        self.atoms = graphs.unit if self.is_default else graphs.own
        self.protocol, self._limit = protocol or _LASSO, options.rounds
        idling = self.hardware is not None and self.hardware.update < 1
        self._rounding = math.ceil(16 / self.hardware.update) if self.hardware and idling else 2
        kept_back = 0 if graphs.book.values is None else self._rounding
        self.left: Ints = np.full(len(rows), max((options.rounds or stopping.NEVER) - kept_back, 0))
        self.latest: Ints = np.zeros(len(rows), np.int64)  # the last stage that each cue ran in
        self.cut_short: Bools = self.left == 0
        self.diverged: Bools = np.zeros(len(rows), bool)
        self.why_diverged = ""

    def lasso(self, cues: Ints, penalty: Floats, goal: Floats) -> Found:
        """`goal` stops a named protocol that would otherwise go on to fit the noise."""
        stimulus = lasso_stimulus(self.atoms, self.rows[cues], penalty)
        if self.is_default:
            rule = Stopping(_LASSO_ROUNDS, patience=12, progress=2e-3)
        else:
            rule = Stopping(self._limit or _NAMED_ROUNDS, goal, -1, self.protocol.patience, 1e-4)
        found, outcome = yield from self._run(cues, self.atoms, self.protocol, stimulus, rule, 0.75)
        if not self.is_default:
            self.cut_short[cues] |= outcome.ending == stopping.OUT_OF_ROUNDS
            self.diverged[cues] = outcome.ending == stopping.DIVERGED
            self.why_diverged = outcome.why_diverged or self.why_diverged
        return found

    def whitened_lasso(self, cues: Ints, ridge: float, filled: Floats) -> Found:
        """`filled` has the cues with a guess at each missing entry."""
        missing = np.isnan(self.rows[cues])
        atoms = self.graphs.whitened(ridge, bool(missing.any()))
        assert atoms.mixing is not None
        target, count = filled @ atoms.mixing.T, len(atoms.unit)
        factors = np.c_[np.ones((len(cues), count)), _LOCKED * ~missing][:, : atoms.graph.n]
        penalty = np.abs(atoms.graph.operator.adjoint(target)[:, :count]).max(axis=1) / 50
        rule = Stopping(_LASSO_ROUNDS, patience=12, progress=2e-3)
        stimulus = Stimulus(target, factors, penalty)
        return (yield from self._run(cues, atoms, _LASSO, stimulus, rule, 0.75))[0]

    def refit(self, cues: Ints, start: Floats, allowed: Bools) -> Found:
        """Least squares on the `allowed` atoms."""
        stimulus = lasso_stimulus(self.atoms, self.rows[cues], np.zeros(len(cues)))
        protocol: Protocol
        if self.hardware:  # conjugate gradients do not survive faults, and plain descent does
            stimulus.known = np.where(allowed, 0.0, _LOCKED)
            protocol, rule = IST(penalty=1.0), Stopping(_NAMED_ROUNDS, patience=100, progress=1e-4)
        else:
            stimulus.allowed = allowed
            stimulus.start = start * allowed * reciprocal(self.atoms.unit)
            protocol, rule = Refit(), Stopping(_REFIT_ROUNDS, patience=3, progress=1e-9)
        return (yield from self._run(cues, self.atoms, protocol, stimulus, rule))[0]

    def rounding(self, values: Floats, start: Floats) -> Found:
        """For all cues, on the user's own graph. It returns coefficients."""
        cues, own = np.arange(len(self.rows)), self.graphs.own
        stimulus = lasso_stimulus(own, self.rows, np.zeros(len(cues)))
        stimulus.start = start * reciprocal(own.unit)
        protocol, rule = Rounding(tuple(values.tolist())), Stopping(self._rounding)
        outcome = yield self._stage(cues, own, protocol, stimulus, rule)
        self.latest[:] = outcome.stage
        return outcome.estimate

    def silence(self, cues: Ints) -> Generator[Stage, Outcome, None]:
        """No rounds, for cues whose answer is the zero with which every node starts."""
        stimulus = lasso_stimulus(self.atoms, self.rows[cues], np.zeros(len(cues)))
        self.latest[cues] = (
            yield self._stage(cues, self.atoms, _LASSO, stimulus, Stopping(0))
        ).stage

    def _run(
        self,
        cues: Ints,
        atoms: AtomGraph,
        protocol: Protocol,
        stimulus: Stimulus,
        rule: Stopping,
        share: float = 1.0,
    ) -> Generator[Stage, Outcome, tuple[Floats, Outcome]]:
        """It may take that `share` of the rounds that are left."""
        limited: Any = False
        if self._limit:
            allowed = np.ceil(share * self.left[cues]).astype(np.int64)
            limited, rule.rounds = allowed < rule.rounds, np.minimum(rule.rounds, allowed)
        outcome = yield self._stage(cues, atoms, protocol, stimulus, rule)
        self.left[cues] -= outcome.rounds
        self.latest[cues] = outcome.stage
        self.cut_short[cues] |= limited & (outcome.ending == stopping.OUT_OF_ROUNDS)
        sound = outcome.ending[:, None] != stopping.DIVERGED
        return np.where(sound, outcome.estimate[:, : len(atoms.unit)], 0) * atoms.unit, outcome

    def _stage(
        self, cues: Ints, atoms: AtomGraph, protocol: Protocol, stimulus: Stimulus, rule: Stopping
    ) -> Stage:
        held = self.rows[cues] if atoms.mixing is None else stimulus.target
        return Stage(
            atoms.graph,
            protocol,
            rule,
            cues,
            stimulus,
            Source(held, kind="dictionary"),
            mixed_precision=self.is_default and protocol is _LASSO,
            finishes=self.protocol.name,
        )
