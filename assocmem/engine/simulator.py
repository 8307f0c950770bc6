"""The engine: it owns the state of a network and runs its rounds."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..errors import InputError
from ..graph import Graph
from ..graph.sparse import Edges
from ..hardware import IDEAL, Hardware
from ..inputs import Bools, Floats, Ints, frozen, whole
from ..jit import entry
from ..protocols.base import EdgeProtocol, Problem, Protocol
from ..protocols.chance import cue_keys
from ..trace import Source, Trace
from .assembly import LAYERS, assemble, named_rows, written_on_edges
from .costs import COST_KINDS, add_up
from .delivery import per_edge
from .delivery.chip import Chip
from .delivery.choice import delivery_for
from .delivery.mixed import MixedDelivery
from .diagnosis import runtime_error
from .kernels import compile_layer
from .native.team import team_size
from .native.threads import in_parallel, stop_if_abandoned, thread_count
from .native.tiles import TILE_CUES
from .recorder import NO_TAPE, Record, Recorder
from .rounds import KernelFailure, run_rounds
from .state import SATURATED
from .stimulus import Stimulus
from .stopping import DIVERGED, NEVER, OUT_OF_ROUNDS, RUNNING, Stopping, watch

# Compiled code is deaf to Ctrl-C, so it returns after about this many edge visits.
_CHUNK_WORK = 2e8
# Cues that share one pass over a complete graph's weights.
_GROUP = 48
# In edge visits on a complete graph: firing a node, and an edge of faulty hardware.
_NODE_WORK, _FAULTY_WORK = 20, 40


class Engine:
    """Runs `protocol` on `graph` for a batch of cues. Everything here has a leading cue axis.

    `mixed_precision` allows float32 sums on a complete graph, as `delivery/mixed.py` describes.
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
    ) -> None:
        self.graph, self.stimulus, self.protocol, self.seed = graph, stimulus, protocol, seed
        self.hardware = None if hardware is None or hardware.is_ideal else hardware
        self._threads = thread_count(threads)
        self.target, self._cue_sent = stimulus.target, stimulus.drive
        if self.hardware:
            problem = self._build_on_chip(self.hardware)
        else:
            problem = self._build_ideal(mixed_precision)
        self.watch = watch(stopping, problem.target_rms + problem.noise)
        self._failure: InputError | None = None
        self._recorder = None
        if record:
            rows = named_rows(protocol, 0), named_rows(protocol, 1)
            request = Record() if record is True else record
            edge_rows = written_on_edges(protocol, 0), written_on_edges(protocol, 1)
            self._recorder = Recorder(
                request, self.net, rows, list(self.setup.broadcast), edge_rows, self.ends
            )

    @property
    def ends(self) -> Any:
        """Each layer's view of the edges, if messages are per edge."""
        return self.delivery.ends if self.protocol.to_messages else None

    def _problem(self, noise: Floats) -> Problem:
        given, hardware = self.stimulus, self.hardware or IDEAL
        cue = given.target if given.drive is None else given.drive
        return Problem(
            self.graph,
            self.target,
            given.known,
            noise,
            hardware,
            given.allowed,
            given.start,
            frozen(cue),
            self.seed,
        )

    def _assemble(self, problem: Problem, edge_work: int) -> None:
        if self.protocol.to_messages and self.stimulus.heard is not None:
            raise InputError(
                f"{self.protocol.name} cannot take missing entries on a dictionary; fill them in"
            )
        cues, self._work = len(self.target), edge_work + _NODE_WORK * sum(self.graph.shape)
        self.setup = self.protocol.setup(problem)
        parts = team_size(cues, self._work, self._threads)
        self.net = assemble(self.graph, self.protocol, self.setup, cues, parts, self.stimulus.heard)

    def _build_ideal(self, mixed_precision: bool) -> Problem:
        problem = self._problem(self.stimulus.noise)
        self.delivery: Any
        if isinstance(self.protocol, EdgeProtocol):
            self._assemble(problem, per_edge.work(self.graph))
            self.delivery = per_edge.wire(self.graph, self.protocol, self.net)
            return problem
        fits_float32 = all(1e-18 < size < 1e18 or not size for size in problem.target_rms.tolist())
        chosen = delivery_for(self.graph, mixed_precision and fits_float32)
        self._assemble(problem, chosen.work(self.graph))
        self.delivery = chosen.wire(self.graph, self.net)
        return problem

    def _build_on_chip(self, hardware: Hardware) -> Problem:
        cues, drive = len(self.target), self.stimulus.drive
        chip = Chip(self.graph, hardware, self.seed)
        keys = cue_keys(self.target if drive is None else drive, self.seed)
        sent = np.zeros((cues, 1)) if drive is None else drive
        scale, saturated = chip.full_scale(sent, self.target), np.zeros(cues)
        if drive is not None:
            self.target, saturated = chip.deliver_cue(drive, keys, scale)
            self._cue_sent = drive * ~chip.dead[1]
        problem = self._problem(np.maximum(self.stimulus.noise, chip.noise_floor(sent, scale)))
        self._assemble(problem, _FAULTY_WORK * self.graph.edge_count)
        self.net = self.net._replace(listening_row=-1)  # hardware carries every message
        self.net.tally[:, 0, SATURATED] = saturated
        self.delivery = chip.wire(self.protocol, keys, scale, self.net)
        return problem

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy must not keep the addresses of another process's kernels."""
        vars(self).update(state)
        layers: dict[str, Any] = {}
        for name, layer in zip(LAYERS, self.net[:2], strict=True):
            kernel, pool = compile_layer(self.protocol, self.setup, name)
            # Copies are writable, which to numba is another type.
            layers[f"{name}s"] = layer._replace(
                kernel=kernel, pool=pool, degrees=frozen(layer.degrees)
            )
        self.net = self.net._replace(**layers)
        if hasattr(self.delivery, "edges"):
            self.delivery = self.delivery._replace(edges=Edges(*map(frozen, self.delivery.edges)))

    def watch_for(self, stopping: Stopping) -> None:
        """Change the stopping rule, counting its rounds from now. Only a blow-up stays ended."""
        before, self.watch = self.watch, watch(stopping, self.watch["start"])
        self.watch[["rounds", "blown_up"]] = before[["rounds", "blown_up"]]
        self.watch["best_round"] = before["rounds"]
        self.watch["limit"] += before["rounds"]
        self.watch["ending"][before["ending"] == DIVERGED] = DIVERGED

    def step(self, count: int, show: Callable[[float], None] | None = None) -> None:
        """Run `count` more rounds of each cue."""
        self.watch_for(Stopping(min(count, 2**61)))
        if self._recorder:
            self._recorder.reserve(int(self.watch["limit"].max()), may_thin=False)
        self.run(show)
        self.watch["ending"][self.watch["ending"] == OUT_OF_ROUNDS] = RUNNING

    def run(self, show: Callable[[float], None] | None = None) -> None:
        """Run until every cue has ended. `show` is told the rounds so far, now and then."""
        if self._failure is None:
            try:
                self._run_all(show)
                return
            except KernelFailure as failure:  # it leaves a round half done, so there is no going on
                self._failure = runtime_error(
                    self.protocol, self.setup, self.net, self.ends, *failure.args
                )
        raise self._failure

    def _run_all(self, show: Callable[[float], None] | None) -> None:
        live, last, work = np.arange(len(self.watch)), NEVER, self._work
        as_one = len(live) == 1 or self.net.parts > 1
        first = int(self.watch["rounds"][0])
        while len(live):
            if show:
                show(self.watch["rounds"][live[0]] - first)
            groups = [live] if as_one else self._groups(live)
            span = int(_CHUNK_WORK * min(len(live), 4) // (work * len(groups[0]))) + 1
            if self._recorder:
                last = self._make_room(self._recorder, live, span)
            if as_one:
                live = self._run(live, span, last)
                continue
            ahead = int((self.watch["limit"] - self.watch["rounds"]).max())
            threads = self._threads if len(live) * work * min(span, ahead) > 2e6 else 1
            run = partial(self._run, span=span, last=last)
            live = np.concatenate(in_parallel(run, groups, threads))

    def _make_room(self, recorder: Recorder, live: Ints, span: int) -> int:
        """The last round that fits on the tape."""
        now = int(self.watch["rounds"][live].min())
        last = min(now + span, int(self.watch["limit"].max()))
        if not recorder.has_room(last):
            last = min(last, max(2 * now, 32))
            recorder.reserve(last, may_thin=True)
        return last

    def _groups(self, live: Ints) -> list[Ints]:
        if self.ends:  # each cue has more on the edges than there are weights to share
            return list(live[:, None])
        largest = _GROUP if self._work < 5e7 else 12
        count = -(-len(live) // (largest * self._threads)) * self._threads
        tile = TILE_CUES if len(live) > 2 * TILE_CUES * count else 1
        tiles = -(-len(live) // tile)
        cuts = sorted({tile * (tiles * group // count) for group in range(count + 1)})
        return [live[start:stop] for start, stop in pairwise(cuts)]

    def _run(self, cues: Ints, span: int, last: int) -> Ints:
        stop_if_abandoned()
        tape = self._recorder.tape if self._recorder else NO_TAPE
        return run_rounds(self.delivery, self.net, tape, self.watch, cues, span, last)

    def diverged(self) -> Bools:
        """The cues that blew up, or whose residual ended far above where it began."""
        return self.watch["blown_up"]

    def row(self, side: int, row: int) -> Floats:
        """A copy of one row of the constraint (0) or message (1) layer."""
        layer = self.net.messages if side else self.net.constraints
        return layer.rows[:, row, : layer.size].copy()

    def state(self, name: str) -> Floats:
        for side in range(2):
            if name in (rows := named_rows(self.protocol, side)):
                return self.row(side, rows[name])
            if name in (rows := written_on_edges(self.protocol, side)):
                values = self.ends[side].table[:, rows[name]]
                return np.array(values if side else values[:, self.ends[1].twin])
        known = [*named_rows(self.protocol, 0), *named_rows(self.protocol, 1)]
        known += [*written_on_edges(self.protocol, 0), *written_on_edges(self.protocol, 1)]
        raise InputError(f"{self.protocol.name} has the states {known}, got {name!r}")

    def counts(self) -> Ints:
        """(fields of Costs, cues)"""
        net, cues = self.net, len(self.watch)
        sent = np.zeros((cues, 0)) if self._cue_sent is None else self._cue_sent
        width = int((self.hardware and self.hardware.message_bits) or 64)
        pooled = self.graph.m * bool(net.constraints.pool) + self.graph.n * bool(net.messages.pool)
        prices = width, 2 if self.protocol.spikes else width, pooled
        counts = np.empty((COST_KINDS, cues), np.int64)
        entry(add_up)(net.tally, self.watch, sent, self.graph.message_degrees, prices, counts)
        return counts

    def trace(self, source: Source) -> Trace | None:
        """What was recorded so far. `source` ties it to the user's cues."""
        if not self._recorder:
            return None
        recorded, states = self._recorder.read(self.watch["rounds"])
        return Trace(
            states=states,
            rounds=recorded,
            graph=self.graph,
            target=self.target,
            protocol=self.protocol.name,
            constants=self._constants(),
            layers=(tuple(named_rows(self.protocol, 0)), tuple(named_rows(self.protocol, 1))),
            sends=tuple(name or f"{LAYERS[i]}_sent" for i, name in enumerate(self.protocol.sends)),
            constraints=self._recorder.constraints,
            messages=self._recorder.messages,
            edge_layers=tuple(tuple(written_on_edges(self.protocol, side)) for side in range(2)),
            edges=self._recorder.edges if self.ends else None,
            last_round=self.watch["rounds"].copy(),
            hardware=self.hardware.faults() | {"seed": self.seed} if self.hardware else None,
            built_in=type(self.protocol).__module__.startswith("assocmem."),
            mixed_precision=isinstance(self.delivery, MixedDelivery),
            **source._replace(cue=source.cue.copy())._asdict(),
        )

    def _constants(self) -> dict[str, Floats]:
        m, n = self.graph.shape
        shapes = {"shared": (), "broadcast": (), "constraint": (m,), "message": (n,)}
        constants: dict[str, Floats] = {}
        for group, shape in shapes.items():
            for name, value in getattr(self.setup, group).items():
                unique = f"initial_{name}" if group == "broadcast" else name
                unique = f"{group}_{name}" if unique in constants else unique
                values = np.array(value, float)
                constants[unique] = np.broadcast_to(values, (len(self.target), *shape))
        return constants


def check_options(protocol: object, hardware: object, seed: object, record: object) -> None:
    if protocol is not None and not isinstance(protocol, Protocol):
        raise InputError(f"protocol must be an instance such as IST(), got {protocol!r}")
    if hardware is not None and not isinstance(hardware, Hardware):
        raise InputError(f"hardware must be a Hardware(...) or None, got {hardware!r}")
    if not isinstance(record, bool | Record):
        raise InputError(f"record must be True, False or a Record(...), got {record!r}")
    whole("seed", seed)
