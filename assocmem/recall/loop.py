"""The one recall loop. It runs a plan's stages, and keeps count of their rounds and costs."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..engine.delivery.choice import delivery_for
from ..engine.native.tiles import TILE_CUES
from ..engine.recorder import Record
from ..engine.simulator import Engine, check_options
from ..engine.stopping import DIVERGED
from ..engine.tracing import trace_of
from ..graph import Graph
from ..hardware import Hardware
from ..inputs import Floats, whole
from ..progress import progress_bar
from ..threads import at_most, in_parallel, one_blas_thread, thread_count
from .plan import Outcome, Plan
from .result import Log, Logged

_FEW_ENTRIES = 2000  # limiting BLAS would take a twentieth of such a recall


@dataclass
class Options:
    rounds: int | None
    hardware: Hardware | None
    seed: int
    record: Record | None
    threads: int | None

    @classmethod
    def checked(
        cls, protocol: object, rounds: Any, hardware: Any, seed: int, record: Any, threads: Any
    ) -> Options:
        check_options(protocol, hardware, seed, record)
        limit = None if rounds is None else whole("rounds", rounds, 1)
        faulty = None if hardware is None or hardware.is_ideal else hardware
        return cls(limit, faulty, seed, Record() if record is True else record or None, threads)


def run_plans(
    plan_for: Callable[[Floats], Plan], cues: Floats, graph: Graph, options: Options
) -> Log:
    """Run a plan for each piece of the batch. `graph` tells how large a piece should be."""
    threads = thread_count(options.threads)
    # The faults of a cue depend on how many copies of it came before, so those run as one piece.
    pieces = [slice(None)] if options.hardware else _pieces(len(cues), graph, threads)
    with _within(threads) if cues.size > _FEW_ENTRIES else nullcontext():
        if len(pieces) == 1:
            with progress_bar("recalling"):
                return _run_plan(plan_for(cues), len(cues), options)
        if options.record:
            budget = options.record.budget / len(pieces)
            options = replace(options, record=replace(options.record, budget=budget))
        finished = itertools.count(1)
        with progress_bar("recalling", len(pieces) * (len(pieces) > 2)) as show:

            def run(piece: slice) -> Log:
                log = _run_plan(plan_for(cues[piece]), len(cues[piece]), options)
                show(next(finished))
                return log

            return Log.join(in_parallel(run, pieces, threads))


@contextmanager
def _within(threads: int) -> Iterator[None]:
    """BLAS's own threads would go on spinning against ours."""
    with at_most(threads), one_blas_thread():
        yield


def _run_plan(plan: Plan, count: int, options: Options) -> Log:
    stages: list[Logged] = []
    left, outcome = np.full(count, options.rounds) if options.rounds else None, None
    while True:
        try:
            stage = plan.send(outcome)  # type: ignore[arg-type]
        except StopIteration as done:
            return Log(done.value, stages)
        rule = stage.stopping
        if left is not None:
            rule = replace(rule, rounds=np.minimum(rule.rounds, left[stage.cues]))
        engine = Engine(
            stage.graph,
            stage.stimulus,
            stage.protocol,
            rule,
            hardware=options.hardware,
            seed=options.seed,
            record=options.record or False,
            threads=options.threads,
            mixed_precision=stage.mixed_precision,
        )
        engine.run()
        counts, watch, name = engine.counts(), engine.watch, stage.protocol.name
        ending, why, spent = watch["ending"], "", np.zeros(len(watch), bool)
        if any(engine.diverged().tolist()):
            ending, why = np.where(engine.diverged(), DIVERGED, ending), engine.why_diverged()
        if left is not None:
            left[stage.cues] -= counts[0]
            spent = left[stage.cues] <= 0
        estimate, state = engine.state("estimate"), stage.reads and engine.state(stage.reads)
        outcome = Outcome(
            len(stages), estimate, ending, watch["best_round"], spent, counts[0], why, state
        )
        trace = trace_of(engine, stage.source)
        stages.append(Logged(name, stage.finishes or name, stage.graph, stage.cues, counts, trace))
        del engine, stage  # before the next stage allocates its own


def _pieces(count: int, graph: Graph, threads: int) -> list[slice]:
    """Cut a batch into pieces that stay in cache, and that keep every thread busy."""
    nodes, least = graph.m + graph.n, delivery_for(graph).CUES_TOGETHER
    if count < 6 * threads and nodes < 50_000:
        return [slice(None)]
    largest = max(least, (100_000 if least == 1 else 200_000) // nodes)
    pieces = -(-count // (largest * threads)) * threads
    size = -(-count // pieces)
    size += -size % TILE_CUES if least > 1 and size > TILE_CUES else 0
    return [slice(at, at + size) for at in range(0, count, size)]
