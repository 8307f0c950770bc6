"""The engine: it owns the state of a network and runs its rounds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import InputError
from ..graph import Graph
from ..graph.sparse import Edges
from ..hardware import IDEAL, Hardware
from ..inputs import Bools, Floats, Ints, frozen, rms, whole
from ..jit import entry
from ..protocols.base import Problem, Protocol, Setup
from ..protocols.chance import cue_keys
from ..threads import thread_count
from .assembly import LAYERS, assemble, named_rows, written_on_edges
from .costs import COST_KINDS, Rates, add_up, count_cues, needs_products
from .delivery import per_edge
from .delivery.chip import Chip
from .delivery.choice import delivery_for
from .diagnosis import runtime_error
from .kernels import compile_layer
from .native.team import team_size
from .recorder import Record, Recorder
from .rounds import KernelFailure
from .scheduling import Scheduler
from .state import INBOX, SATURATED, STATE, Layer
from .stimulus import Stimulus
from .stopping import DIVERGED, OUT_OF_ROUNDS, RUNNING, Stopping, resume_sliding, watch
from .units import units_of
from .weights import in_the_mean

# Firing a node, in edge visits on a complete graph.
_NODE_WORK = 20


class Engine:
    """Runs `protocol` on `graph` for a batch of cues. Everything here has a leading cue axis.

    `mixed_precision` allows float32 sums on a complete graph, as `delivery/mixed.py` describes.
    `setup` stands in for the protocol's own.
    """

    def __init__(
        self,
        graph: Graph,
        stimulus: Stimulus,
        protocol: Protocol,
        stopping: Stopping = Stopping(),  # noqa: B008
        *,
        hardware: Hardware | None = None,
        seed: int = 0,
        record: bool | Record = False,
        threads: int | None = None,
        mixed_precision: bool = False,
        setup: Setup | None = None,
    ) -> None:
        protocol = protocol.laid_out(hardware or IDEAL)
        _check_fit(protocol, stimulus)
        self.graph, self.stimulus, self.protocol, self.seed = graph, stimulus, protocol, seed
        self.hardware = None if hardware is None or hardware.is_ideal else hardware
        self.units = units_of(protocol)
        needs_chip = self.hardware or protocol.plasticity or protocol.neurons
        self.chip = self.new_chip() if needs_chip else None
        self.cue_costs = np.zeros((len(stimulus.target), 2), np.int64)
        self.problem, saturated = self.deliver(stimulus, 0)
        self.setup = self.fitted(setup or protocol.setup(self.problem))
        self._build(thread_count(threads), mixed_precision)
        if self.chip:
            self.net.tally[:, 0, SATURATED] = saturated
        self.watch = watch(stopping, self.first_residual(self.problem))
        self._failure: InputError | None = None
        self.recorder = (
            self._new_recorder(Record() if record is True else record) if record else None
        )

    def new_chip(self) -> Chip:
        given = self.stimulus
        keys = cue_keys(given.cue if given.identity is None else given.identity, self.seed)
        hardware, is_sent = self.hardware or IDEAL, given.drive is not None
        return Chip(self.graph, hardware, self.protocol, self.seed, keys, is_sent)

    def fitted(self, setup: Setup) -> Setup:
        """The constants as the hardware holds them."""
        return self.chip.formats.fit(setup) if self.chip else setup

    @property
    def layout(self) -> Graph:
        """The edges that carry messages."""
        return self.chip.layout if self.chip else self.graph

    @property
    def ends(self) -> Any:
        """Each layer's view of the edges, if messages are per edge."""
        return self.delivery.ends if self.protocol.to_messages else None

    def deliver(self, cue: Stimulus, t: int) -> tuple[Problem, Any]:
        """Bring cues to the constraint nodes after round `t`. Returns their saturations too."""
        graph, target, noise, chip, drive = self.graph, cue.target, cue.noise, self.chip, cue.drive
        held = frozen(cue.cue)
        saturated: Any = 0.0
        if chip:
            forward = chip.weights.forward if self.protocol.sends_cue else chip.graphs()[0]
            target, noise, saturated = chip.deliver_cue(cue, forward, t)
            graph = in_the_mean(forward, chip.yields[1])
        if drive is not None and not self.protocol.sends_cue:
            sent, degrees = held, self.layout.message_degrees
            if chip:
                sent, degrees = frozen(drive * chip.alive[1]), frozen(self.units.count * degrees)
            entry(count_cues)(sent, degrees, self.cue_costs)
        given = cue.known, noise, self.hardware or IDEAL, cue.allowed, cue.start, held
        yields = chip.yields if chip else (1.0, 1.0)
        return Problem(
            graph, target, *given, self.seed, self.graph, yields, cue.identity
        ), saturated

    def first_residual(self, problem: Problem) -> Floats:
        """The size against which a blow-up is judged."""
        size = problem.target_rms + problem.noise
        if self.protocol.sends_cue:  # faults then act on all of it, as it is or at unit norm
            return size + self.graph.row_rms * (1 + rms(problem.cue))
        return size

    def _build(self, threads: int, mixed_precision: bool) -> None:
        protocol, problem, chip, units = self.protocol, self.problem, self.chip, self.units
        graph = chip.wiring if chip else self.graph
        if mixed_precision:
            sizes = problem.target_rms.tolist()
            mixed_precision = all(1e-18 < size < 1e18 or not size for size in sizes)
        chosen = per_edge if protocol.to_messages else delivery_for(graph, mixed_precision)
        work = (chip.work() if chip else chosen.work(graph)) + _NODE_WORK * sum(graph.shape)
        apart = chip.has_edge_state if chip else chosen is per_edge
        self._scheduler = Scheduler(work, threads, apart)
        parts = team_size(len(problem.target), work, threads, apart)
        heard = units.spread(self.stimulus.heard)
        self.net = assemble(graph, protocol, problem, units.setup(self.setup), parts, heard)
        self.delivery: Any
        if chip:
            self.delivery = chip.wire(self.net, compile_layer(protocol, self.setup, "message").rule)
        elif chosen is per_edge:
            self.delivery = per_edge.wire(graph, protocol, self.net)
        else:
            self.delivery = chosen.wire(graph, self.net)

    def _new_recorder(self, request: Record) -> Recorder:
        protocol, ends, on_edges = self.protocol, self.ends, None
        if ends:
            on_edges = (ends[0].table, ends[1].table), ends[1].first, ends[1].twin
        elif protocol.plasticity:
            stored, first = self.delivery.stored, self.layout.edges.start
            on_edges = (stored[None, None],) * 2, first, np.arange(len(stored))
        rows = named_rows(protocol, 0), named_rows(protocol, 1)
        edge_rows = written_on_edges(protocol, 0), written_on_edges(protocol, 1)
        broadcast = list(self.setup.broadcast)
        return Recorder(request, self.net, rows, broadcast, edge_rows, on_edges, self.units)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy must not keep the addresses of another process's kernels."""
        vars(self).update(state)
        layers: dict[str, Any] = {}
        for name, layer in zip(LAYERS, self.net[:2], strict=True):
            kernel, pool, rule, _ = compile_layer(self.protocol, self.setup, name)
            layers[f"{name}s"] = layer._replace(kernel=kernel, pool=pool)
        self.net, self.delivery = _refrozen(self.net._replace(**layers)), _refrozen(self.delivery)
        if rule:
            self.delivery = self.delivery._replace(rule=rule)
            if self.recorder:  # a view is copied apart from its array
                tables = (self.delivery.stored[None, None],) * 2
                self.recorder.tape = self.recorder.tape._replace(edge_tables=tables)

    def watch_for(self, stopping: Stopping) -> None:
        """Change the stopping rule, counting its rounds from now. Only a blow-up stays ended."""
        before, self.watch = self.watch, watch(stopping, self.watch["start"])
        self.watch[["rounds", "blown_up"]] = before[["rounds", "blown_up"]]
        self.watch["best_round"] = before["rounds"]
        self.watch["limit"] += before["rounds"]
        self.watch["ending"][before["ending"] == DIVERGED] = DIVERGED

    def step(
        self, count: Any, show: Callable[[float], None] | None = None, sums: Floats | None = None
    ) -> None:
        """Run `count` more rounds of each cue, and add each round's estimate to `sums`."""
        self.watch_for(Stopping(count if np.ndim(count) else min(count, 2**61)))
        if self.recorder:
            self.recorder.reserve(int(self.watch["limit"].max()), may_thin=False)
        self.run(show, sums)
        self.watch["ending"][self.watch["ending"] == OUT_OF_ROUNDS] = RUNNING

    def run(self, show: Callable[[float], None] | None = None, sums: Floats | None = None) -> None:
        """Run until every cue has ended. `show` is told the rounds so far, now and then."""
        if self._failure is None:
            summed: dict[str, Any] = {}
            if sums is not None:
                by_unit = np.zeros((len(sums), self.net.messages.size))
                summed = {"sums": by_unit, "summed_row": named_rows(self.protocol, 1)["estimate"]}
            try:
                arguments = self.delivery, self.net, self.watch, self.recorder, summed, show
                self._scheduler.run(*arguments)
                while self._may_slide() and resume_sliding(self.watch, self._last_move()):
                    self._scheduler.run(*arguments)
                if sums is not None:
                    sums += self.units.by_node("estimate", by_unit)["estimate"]
                return
            except KernelFailure as failure:  # it leaves a round half done, so there is no going on
                self._failure = runtime_error(
                    self.protocol, self.setup, self.net, self.ends, *failure.args
                )
        raise self._failure

    def _may_slide(self) -> bool:
        """Faults and rounded states on a chip would pass for a move that never ends."""
        return self.protocol.last_move is not None and not self.chip

    def _last_move(self) -> Floats:
        """The size of the residual that it would leave, if its entries did not cancel."""
        state = {name: self.state(name) for name in self.protocol.message_state}
        with np.errstate(over="ignore", invalid="ignore"):  # some cues may have blown up
            move = self.protocol.last_move(self.setup, self.row(1, INBOX), state)
            return rms(move * self.graph.column_norms * np.sqrt(self.graph.n / self.graph.m))

    def diverged(self) -> Bools:
        """The cues that blew up, or whose residual ended far above where it began."""
        return self.watch["blown_up"]

    def why_diverged(self) -> str:
        """What to tell the user, if any cue did."""
        stable = self.protocol.stable_range(self.problem.graph)
        if self.hardware is None:
            return stable
        name, faults = self.protocol.name, self.hardware
        if getattr(self.protocol, "step", None) is None:
            return f"the faults of {faults} are more than {name}'s default constants can bear"
        return f"with this hardware's weights {stable}, and its other faults may call for less"

    def row(self, side: int, row: int) -> Floats:
        """A copy of one row of the constraint (0) or message (1) layer."""
        layer = self.net.messages if side else self.net.constraints
        return layer.rows[:, row, : layer.size].copy()

    def state(self, name: str) -> Floats:
        if self.units.count == 1 and name in (states := self.protocol.message_state):
            return self.row(1, STATE + states.index(name))
        for side in range(2):
            rows = named_rows(self.protocol, side)
            if of_units := self.units.names(rows).get(name):
                return self.units.by_node(of_units, self.row(side, rows[of_units]))[name]
            if name in (rows := written_on_edges(self.protocol, side)):
                if not self.ends:
                    return np.array(self.delivery.stored[None])
                values = self.ends[side].table[:, rows[name]]
                return np.array(values if side else values[:, self.ends[1].twin])
        known = [*self.units.names([*named_rows(self.protocol, 0), *named_rows(self.protocol, 1)])]
        known += [*written_on_edges(self.protocol, 0), *written_on_edges(self.protocol, 1)]
        raise InputError(f"{self.protocol.name} has the states {known}, got {name!r}")

    def counts(self) -> Ints:
        """(COST_KINDS, cues)"""
        net, protocol, graph, hardware = (
            self.net,
            self.protocol,
            self.layout,
            self.hardware or IDEAL,
        )
        width, sizes = int(hardware.message_bits or 64), (net.constraints.size, net.messages.size)
        graded = int(
            graph.derived(needs_products) or bool(protocol.plasticity or hardware.asymmetry)
        )
        if protocol.to_messages:
            sizes = graph.edge_count, graph.edge_count
        product = graded or int(bool(protocol.to_messages))
        rates = Rates(
            (2 if protocol.constraint_spikes else width, 2 if protocol.spikes else width),
            (product * (not protocol.constraint_spikes), product * (not protocol.spikes)),
            sizes,
            graph.m * bool(net.constraints.pool) + graph.n * bool(net.messages.pool),
        )
        counts = np.empty((COST_KINDS, len(self.watch)), np.int64)
        entry(add_up)(net.tally, self.watch, self.cue_costs, rates, (width, graded), counts)
        return counts


def _refrozen(value: Any) -> Any:
    """Copies are writable, which to numba is another type."""
    if isinstance(value, Edges):
        return Edges(frozen(value.start), frozen(value.constraint), frozen(value.weight))
    if isinstance(value, Layer):
        return value._replace(degrees=frozen(value.degrees))
    return type(value)(*map(_refrozen, value)) if hasattr(value, "_fields") else value


def _check_fit(protocol: Protocol, stimulus: Stimulus) -> None:
    if protocol.to_messages and stimulus.heard is not None:
        raise InputError(
            f"{protocol.name} cannot take missing entries on a dictionary; fill them in"
        )
    if protocol.plasticity and len(stimulus.target) > 1:
        raise InputError(
            f"{protocol.name} changes the weights, so it takes one cue at a time, got "
            f"{len(stimulus.target)}; show them in turn with Simulator.stream"
        )


def check_options(protocol: object, hardware: object, seed: object, record: object) -> None:
    if protocol is not None and not isinstance(protocol, Protocol):
        raise InputError(f"protocol must be an instance such as IST(), got {protocol!r}")
    if hardware is not None and not isinstance(hardware, Hardware):
        raise InputError(f"hardware must be a Hardware(...) or None, got {hardware!r}")
    if not isinstance(record, bool | Record):
        raise InputError(f"record must be True, False or a Record(...), got {record!r}")
    whole("seed", seed)
