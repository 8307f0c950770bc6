"""Runs the stages of a policy over a batch of cues, and keeps each cue's best answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..engine import stopping as observer
from ..engine.carry import carry
from ..engine.costs import COST_KINDS
from ..engine.recorder import Record
from ..engine.simulator import Engine, check_options
from ..engine.stimulus import Stimulus
from ..engine.stopping import Stopping
from ..graph import Graph
from ..hardware import Hardware
from ..inputs import Bools, Floats, Ints, rms, whole
from ..protocols.fista import FISTA
from ..protocols.refit import Refit
from ..protocols.vamp import VAMP
from ..verdict.exact import Case, Verdict
from .exact_plan import Stage, rounds_to_floor
from .result import AMBIGUOUS, DIVERGED, OUT_OF_ROUNDS, RECALLED

_REFIT_ROUNDS = 300
_NONE_FITS = 2**62
_UNTRIED = np.array([[OUT_OF_ROUNDS], [0], [_NONE_FITS]])


@dataclass
class Options:
    rounds: int | None
    hardware: Hardware | None
    seed: int
    record: bool | Record
    threads: int | None

    @classmethod
    def checked(
        cls, protocol: object, rounds: Any, hardware: Any, seed: int, record: Any, threads: Any
    ) -> Options:
        check_options(protocol, hardware, seed, record)
        limit = None if rounds is None else whole("rounds", rounds, 1)
        faulty = None if hardware is None or hardware.is_ideal else hardware
        return cls(limit, faulty, seed, record, threads)

    @property
    def as_one(self) -> bool:
        """Whether the whole batch must run together, as a trace and a seed's faults need."""
        return bool(self.record or self.hardware)

    def rounds_left(self, counts: Ints, cues: Ints, most: int) -> Ints | int:
        """Up to `most`, after those that the (COST_KINDS, all cues) `counts` have used."""
        if self.rounds is None:
            return most
        return np.asarray(np.clip(self.rounds - counts[0, cues], 0, most))


class Answers(NamedTuple):
    message: Floats
    error: Floats
    status: Ints
    stage: Ints
    counts: Ints  # (COST_KINDS, cues)
    note: str
    engines: dict[int, Engine]  # of the stages that were recorded


class Attempts:
    """The answers so far for one batch."""

    def __init__(self, case: Case, options: Options) -> None:
        count = len(case.floor)
        self.case, self.options = case, options
        self.error = np.zeros(case.stimulus.weight.shape)
        self.counts = np.zeros((COST_KINDS, count), np.int64)
        by_cue = _UNTRIED.repeat(count, axis=1)
        self.status, self.stage, self._fitting_wrong = by_cue[0], by_cue[1], by_cue[2]
        self.engines: dict[int, Engine] = {}
        self.note = ""

    def run(self, stages: Sequence[Stage]) -> None:
        options = self.options
        if not options.as_one and len(clean := self.case.floor["may_be_clean"].nonzero()[0]):
            verdict = self._case_of(clean).judge(self.error[clean])
            self.status[clean[verdict.findings["ok"]]] = RECALLED
        for index, stage in enumerate(stages):
            waiting = self.status != RECALLED
            if options.rounds is not None:
                waiting &= self.counts[0] < options.rounds
            if not len(cues := waiting.nonzero()[0]):
                break
            if options.as_one:
                cues = np.arange(len(waiting))
            if stage.as_named:
                self._attempt_as_named(index, stage, cues, waiting[cues])
            else:
                self._attempt_with_refit(index, stage, cues)

    def swamping(self, precision: float) -> tuple[Ints, Bools] | None:
        """Recalled cues whose errors are so large that their rounding spoils this `precision`.

        A fill value of 1e30 does that. Also returns where those errors are.
        """
        floor, drive = self.case.floor, self.case.stimulus.drive
        if not any(floor["may_be_swamped"].tolist()):
            return None
        assert drive is not None
        wrong = self.error != 0
        rest = rms(drive * ~wrong) + self.case.limits.offset
        swamped = floor["roundoff"] > precision * np.maximum(rest, floor["size_guess"])
        cues = np.flatnonzero(swamped & (rest > 0) & (self.status == RECALLED))
        return (cues, wrong[cues]) if len(cues) else None

    def _attempt_as_named(self, index: int, stage: Stage, cues: Ints, waiting: Bools) -> None:
        """Run one protocol to the floor. Only the `waiting` ones of `cues` take its answer."""
        case = self._case_of(cues)
        stimulus, stopping = on_graph(case, stage.graph), self._stopping(stage, case, cues)
        # On a badly conditioned graph, the goal can be met while the answer is still far off.
        for _ in range(3):
            engine, estimate, ending = self._simulate(stage, stimulus, stopping)
            verdict = case.judge(estimate, trusted=isinstance(stage.protocol, VAMP))
            early = (ending == observer.REACHED) & ~verdict.findings["fits"]
            if self.options.hardware or not early.any():
                break
            stopping = replace(stopping, goal=np.where(early, 1e-3, 1.0) * stopping.goal)
        self._keep(index, stage.convex, cues, verdict, ending, waiting)
        self.counts[:, cues[waiting]] += engine.counts()[:, waiting]
        if self.options.record:
            self.engines[index] = engine

    def _attempt_with_refit(self, index: int, stage: Stage, cues: Ints) -> None:
        case = self._case_of(cues)
        stimulus, stopping = on_graph(case, stage.graph), self._stopping(stage, case, cues)
        engine, estimate, ending = self._simulate(stage, stimulus, stopping)
        self.counts[:, cues] += engine.counts()
        engine.release()
        trusted = isinstance(stage.protocol, VAMP) or case.is_noisy
        if not case.is_noisy:  # with noise, only the refit is free of bias
            verdict = case.judge_sparsest(estimate, trusted=trusted)
            if verdict.all_ok:
                self.error[cues], self.status[cues] = verdict.error, RECALLED
                self.stage[cues] = index
                return
            self._keep(index, stage.convex, cues, verdict, ending)
            unfit = ~verdict.findings["fits"] & (verdict.findings["few"] | stage.convex)
            cues, case, estimate, ending = cues[unfit], case[unfit], estimate[unfit], ending[unfit]
        if len(cues):
            verdict = case.judge_sparsest(self._refit(stage, case, cues, estimate), trusted=trusted)
            self._keep(index, stage.convex and case.is_noisy, cues, verdict, ending)

    def _case_of(self, cues: Ints) -> Case:
        return self.case if len(cues) == len(self.status) else self.case[cues]

    def _stopping(self, stage: Stage, case: Case, cues: Ints) -> Stopping:
        floor, gain = case.floor, stage.graph.row_rms
        goal, near = floor["goal"], floor["near"]
        rounds = self.options.rounds_left(self.counts, cues, stage.rounds)
        protocol = stage.protocol
        if isinstance(protocol, FISTA) and case.is_noisy and protocol.decay < 1:
            # The residual passes the floor while the penalty is still on its way down.
            if not stage.as_named:
                needed = rounds_to_floor(protocol, floor["misfit"], goal).astype(np.int64)
                return Stopping(np.minimum(rounds, needed))
            return Stopping(rounds, patience=protocol.patience, progress=1e-4)
        if stage.as_named:
            # Without a refit, the last estimate must itself be accurate.
            goal = goal if case.is_noisy else np.maximum(goal / 10, floor["roundoff"])
            return Stopping(rounds, gain * goal, gain * near / 2, protocol.patience)
        if stage.convex:  # the refit does the rest
            goal = np.maximum(goal, 1e-6 * floor["misfit"])
        if case.is_noisy:
            goal = goal / 10
        return Stopping(rounds, goal, near, protocol.patience, progress=0.01)

    def _simulate(
        self, stage: Stage, stimulus: Stimulus, stopping: Stopping
    ) -> tuple[Engine, Floats, Ints]:
        options = self.options

        def run(stopping: Stopping, record: bool | Record) -> Engine:
            engine = Engine(
                stage.graph,
                stimulus,
                stage.protocol,
                stopping,
                hardware=options.hardware,
                seed=options.seed,
                record=record,
                threads=options.threads,
                rough=stage.rough,
            )
            engine.run()
            return engine

        engine = run(stopping, options.record)
        estimate, diverged = engine.state("estimate"), engine.diverged()
        ending = engine.watch["ending"]
        if any(diverged.tolist()):  # go back to the best round, which a second run repeats
            best = np.where(diverged, engine.watch["best_round"] - 1, 0).clip(0)
            estimate[diverged] = run(Stopping(best), False).state("estimate")[diverged]
            if stage.convex:
                self.note = stage.protocol.stable_range(stage.graph)
            ending = np.where(diverged, observer.DIVERGED, ending)
        return engine, estimate, ending

    def _refit(self, stage: Stage, case: Case, cues: Ints, estimate: Floats) -> Floats:
        graph, goal = stage.graph, case.goal(estimate)
        # The Lasso shrinks each entry by about the floor.
        allowed = case.support(estimate, goal * (0.85 if case.is_noisy else 1))
        _keep_largest(allowed, estimate, case.stimulus.weight, case.frame.graph.m)
        start, stimulus = estimate * allowed, on_graph(case, graph)
        rest = stimulus.target - carry(graph, start)
        stimulus = Stimulus(rest, stimulus.weight, stimulus.noise, allowed=allowed)
        rounds = self.options.rounds_left(self.counts, cues, _REFIT_ROUNDS)
        stopping = Stopping(rounds, goal / 10, patience=Refit.patience, progress=0.01)
        if case.is_noisy:
            stopping = Stopping(rounds, patience=2, progress=1e-3)
        # One cue's few nodes are quicker alone than many cues' nodes together.
        alone = graph.is_sparse and graph.edge_count > 2e5 and not case.is_noisy
        for group in np.arange(len(cues))[:, None] if alone else [np.arange(len(cues))]:
            engine = Engine(
                graph,
                stimulus[group],
                Refit(),
                stopping[group],
                threads=self.options.threads,
                rough=stage.rough and case.is_noisy,
            )
            engine.run()
            start[group] += np.where(engine.diverged()[:, None], 0, engine.state("estimate"))
            self.counts[:, cues[group]] += engine.counts()
        return start

    def _keep(
        self,
        index: int,
        convex: bool,
        cues: Ints,
        verdict: Verdict,
        ending: Ints,
        waiting: Bools | bool = True,
    ) -> None:
        """Prefer an `ok` answer, then the sparsest that fits, then the latest convex one."""
        found, best = verdict.findings, self._fitting_wrong[cues]
        ok, fits, wrong = found["ok"], found["fits"], found["wrong"]
        sparser = fits & (wrong <= best)
        taken = waiting & (ok | sparser | ((best == _NONE_FITS) & (convex or index == 0)))
        spent = ~found["few"] & (found["left"] < 0.05 * self.case.floor["misfit"][cues])
        # On noisy data the Lasso is given the rounds that it needs, unless the user cut them.
        cut_short = not self.case.is_noisy or self.options.rounds is not None
        unfinished = (ending == observer.OUT_OF_ROUNDS) & ~fits & ~spent & cut_short
        status = np.where(unfinished, OUT_OF_ROUNDS, AMBIGUOUS)
        status[ending == observer.DIVERGED], status[ok] = DIVERGED, RECALLED
        self._fitting_wrong[cues[taken & sparser]] = wrong[taken & sparser]
        rows = cues[taken]
        self.error[rows], self.status[rows] = verdict.error[taken], status[taken]
        self.stage[rows] = index


def on_graph(case: Case, graph: Graph) -> Stimulus:
    """The case's cues as they reach the constraint nodes of `graph`."""
    stimulus = case.stimulus
    if graph is case.frame.graph:
        return stimulus
    assert stimulus.drive is not None
    return replace(
        stimulus, target=carry(graph, stimulus.drive), noise=stimulus.noise * graph.row_rms
    )


def _keep_largest(allowed: Bools, estimate: Floats, weight: Floats, constraints: int) -> None:
    """Any m columns fit any r, so a refit that is to tell anything must leave some over."""
    most = constraints - max(1, constraints // 50)
    for cue in np.flatnonzero(np.count_nonzero(allowed, axis=1) > most):
        rank: Any = np.where(weight[cue] == 0, np.inf, np.abs(estimate[cue]))
        allowed[cue, np.argsort(-rank)[most:]] = False
        allowed[cue] |= weight[cue] == 0
