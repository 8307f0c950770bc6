"""The simulator: it owns the state of a network and runs its rounds."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..errors import InputError
from ..graph import Edges, Graph
from ..hardware import IDEAL, Hardware
from ..inputs import Bools, Floats, Ints, frozen, whole
from ..jit import entry
from ..protocols.base import Problem, Protocol
from ..trace import Trace
from . import spares
from .assembly import LAYERS, assemble, load, named_rows
from .costs import COST_KINDS, add_up
from .delivery.chance import cue_keys
from .delivery.chip import Chip
from .kernels import compile_layer
from .native.threads import in_parallel, stop_if_abandoned, thread_count
from .recorder import NO_TAPE, Record, Recorder
from .rig import Rig, ideal_rig
from .rounds import Group
from .state import SATURATED
from .stimulus import Stimulus
from .stopping import DIVERGED, NEVER, OUT_OF_ROUNDS, RUNNING, Stopping, watch

# Compiled code is deaf to Ctrl-C, so it returns after about this many edge visits.
_CHUNK_WORK = 2e8
# Cues that share one pass over a complete graph's weights.
_GROUP = 48


class Engine:
    """Runs `protocol` on `graph` for a batch of cues. Everything here has a leading cue axis.

    `rough` allows float32 sums on a complete graph, as `rough.py` describes.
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
        rough: bool = False,
    ) -> None:
        self.graph, self.stimulus, self.protocol, self.seed = graph, stimulus, protocol, seed
        self.hardware = None if hardware is None or hardware.is_ideal else hardware
        self._threads = thread_count(threads)
        self._awake: Any = None  # on a sparse graph, the message nodes that the rig has
        self.target, self._cue_sent = stimulus.target, stimulus.drive
        if self.hardware:
            start = self._build_on_chip(self.hardware)
        else:
            start = self._build_ideal(rough, may_skip=not record)
        self.net = self._rig.net
        self.watch = watch(stopping, start)
        self._recorder = None
        if record:
            rows = named_rows(protocol, 0), named_rows(protocol, 1)
            request = Record() if record is True else record
            self._recorder = Recorder(request, self.net, rows, list(self.setup.broadcast))

    def _set_up(self, noise: Floats) -> Problem:
        weight, allowed = self.stimulus.weight, self.stimulus.allowed
        problem = Problem(self.graph, self.target, weight, noise, self.hardware or IDEAL, allowed)
        self.setup = self.protocol.setup(problem)
        return problem

    def _build_on_chip(self, hardware: Hardware) -> Floats:
        """Returns the size of the first residual."""
        lanes, drive = len(self.target), self.stimulus.drive
        chip = Chip(self.graph, hardware, self.seed)
        keys = cue_keys(self.target if drive is None else drive, self.seed)
        sent = np.zeros((lanes, 1)) if drive is None else drive
        scale, saturated = chip.full_scale(sent, self.target), np.zeros(lanes)
        if drive is not None:
            self.target, saturated = chip.carry_cue(drive, keys, scale)
            self._cue_sent = drive * ~chip.dead[1]
        problem = self._set_up(np.maximum(self.stimulus.noise, chip.noise_floor(sent, scale)))
        setup = replace(self.setup, awake=None)
        net = assemble(self.graph, self.protocol, setup, lanes, self._threads, visit=40)
        net.tally[:, 0, SATURATED] = saturated
        load(net, setup)
        self._rig = Rig(net, chip.wire(self.protocol, keys, scale, net.parts))
        return problem.target_rms + problem.noise

    def _build_ideal(self, rough: bool, may_skip: bool) -> Floats:
        """Returns the size of the first residual. Nodes that are not awake may be skipped."""
        problem = self._set_up(self.stimulus.noise)
        graph, setup, sizes = self.graph, self.setup, problem.target_rms.tolist()
        if (awake := setup.awake) is not None:
            may_skip &= graph.edge_count > 2e4
            if may_skip and graph.is_sparse and 0 < (kept := awake.any(axis=0)).mean() < 0.7:
                self._awake, graph = kept, graph.with_messages(np.asarray(kept))
                own = {name: _at(value, kept) for name, value in setup.message.items()}
                setup = replace(setup, message=own)
            if not may_skip or graph.is_sparse or self._awake is not None or awake.mean() > 0.55:
                setup = replace(setup, awake=None)
        rough = rough and min(sizes) > 1e-18 and max(sizes) < 1e18  # float32's range
        self._rig = rig = ideal_rig(graph, self.protocol, setup, len(sizes), self._threads, rough)
        load(rig.net, setup)
        if self._awake is not None:  # edges to sleeping nodes still count as operations
            layer = rig.net.constraints._replace(degrees=self.graph.constraint_degrees)
            self._rig = Rig(rig.net._replace(constraints=layer), rig.delivery)
        return problem.target_rms + problem.noise

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy must not keep the addresses of the original's arrays, or of another process."""
        vars(self).update(state)
        layers: dict[str, Any] = {}
        for name, layer in zip(LAYERS, self.net[:2], strict=True):
            kernel, pool = compile_layer(self.protocol, self.setup, name)
            # Copies are writable, which to numba is another type.
            layers[f"{name}s"] = layer._replace(
                kernel=kernel, pool=pool, degrees=frozen(layer.degrees)
            )
        self.net, delivery = self.net._replace(**layers), self._rig.delivery
        if hasattr(delivery, "edges"):
            delivery = delivery._replace(edges=Edges(*map(frozen, delivery.edges)))
        self._rig = Rig(self.net, delivery)

    def watch_for(self, stopping: Stopping) -> None:
        """Change the stopping rule, counting its rounds from now. Only a blow-up stays ended."""
        before, self.watch = self.watch, watch(stopping, self.watch["start"])
        self.watch[["rounds", "blown_up"]] = before[["rounds", "blown_up"]]
        self.watch["best_round"] = before["rounds"]
        self.watch["limit"] += before["rounds"]
        self.watch["ending"][before["ending"] == DIVERGED] = DIVERGED

    def step(self, count: int) -> None:
        """Run `count` more rounds of each cue."""
        self.watch_for(Stopping(min(count, 2**61)))
        if self._recorder:
            self._recorder.reserve(int(self.watch["limit"].max()), may_thin=False)
        self.run()
        self.watch["ending"][self.watch["ending"] == OUT_OF_ROUNDS] = RUNNING

    def run(self) -> None:
        """Run until every cue has ended. Cues retire as they end."""
        live, last, work = np.arange(len(self.watch)), NEVER, self.net.work
        as_one = len(live) == 1 or self.net.parts > 1
        while len(live):
            groups = [live] if as_one else self._groups(live)
            span = int(_CHUNK_WORK * min(len(live), 4) // (work * len(groups[0]))) + 1
            if self._recorder:
                last = self._make_room(self._recorder, live, span)
            if as_one:
                live = self._run(self._rig.all_lanes, span, last)
                continue
            ahead = int((self.watch["limit"] - self.watch["rounds"]).max())
            threads = self._threads if len(live) * work * min(span, ahead) > 2e6 else 1
            wired = [Group(self._rig.delivery, self.net, lanes) for lanes in groups]
            run = partial(self._run, span=span, last=last)
            live = np.concatenate(in_parallel(run, wired, threads))

    def _make_room(self, recorder: Recorder, live: Ints, span: int) -> int:
        """The last round that fits on the tape."""
        now = int(self.watch["rounds"][live].min())
        last = min(now + span, int(self.watch["limit"].max()))
        if not recorder.has_room(last):
            last = min(last, max(2 * now, 32))
            recorder.reserve(last, may_thin=True)
        return last

    def _groups(self, live: Ints) -> list[Ints]:
        largest = _GROUP if self.net.work < 5e7 else 12
        count = -(-len(live) // (largest * self._threads)) * self._threads
        tile = 3 if len(live) > 6 * count else 1  # whole tiles of three cues
        tiles = -(-len(live) // tile)
        cuts = sorted({tile * (tiles * group // count) for group in range(count + 1)})
        return [live[start:stop] for start, stop in pairwise(cuts)]

    def _run(self, group: Group, span: int, last: int) -> Ints:
        stop_if_abandoned()
        return group.run(self._recorder.tape if self._recorder else NO_TAPE, self.watch, span, last)

    def diverged(self) -> Bools:
        """The cues that blew up, or whose residual ended far above where it began."""
        return self.watch["blown_up"]

    def row(self, side: int, row: int) -> Floats:
        """A copy of one row of the constraint (0) or message (1) layer."""
        layer = self.net.messages if side else self.net.constraints
        values = layer.rows[:, row, : layer.size]
        if not side or self._awake is None:
            return values.copy()
        spread = np.zeros((len(values), self.graph.n))
        spread[:, self._awake] = values
        return spread

    def state(self, name: str) -> Floats:
        for side in range(2):
            if name in (rows := named_rows(self.protocol, side)):
                return self.row(side, rows[name])
        known = [*named_rows(self.protocol, 0), *named_rows(self.protocol, 1)]
        raise InputError(f"{self.protocol.name} has the states {known}, got {name!r}")

    def counts(self) -> Ints:
        """(fields of Costs, cues)"""
        net, lanes = self.net, len(self.watch)
        cue = np.zeros((lanes, 0)) if self._cue_sent is None else self._cue_sent
        width = int((self.hardware and self.hardware.message_bits) or 64)
        pooled = self.graph.m * bool(net.constraints.pool) + self.graph.n * bool(net.messages.pool)
        prices = width, 2 if self.protocol.spikes else width, pooled
        counts = np.empty((COST_KINDS, lanes), np.int64)
        entry(add_up)(net.tally, self.watch, cue, self.graph.message_degrees, prices, counts)
        return counts

    def release(self) -> None:
        """Leave the arrays to the next run of this kind. This engine then has no nodes."""
        if self._rig.layout:
            spares.keep(
                self.graph, type(self.protocol), self._rig.layout, self._rig, len(self.watch)
            )
        del self.net, self._rig

    def trace(self, cue: Floats, offset: Floats | None, scale: Floats | None) -> Trace | None:
        """What was recorded so far. `cue`, `offset` and `scale` tie it to the user's units."""
        if not self._recorder:
            return None
        recorded, states = self._recorder.read(self.watch["rounds"])
        lanes, setup = len(self.target), self.setup
        shapes = {
            "shared": (),
            "broadcast": (),
            "constraint": (self.graph.m,),
            "message": (self.graph.n,),
        }
        constants: dict[str, Floats] = {}
        for group, shape in shapes.items():
            for name, value in getattr(setup, group).items():
                unique = f"initial_{name}" if group == "broadcast" else name
                unique = f"{group}_{name}" if unique in constants else unique
                constants[unique] = np.broadcast_to(np.asarray(value, float), (lanes, *shape))
        return Trace(
            states=states,
            rounds=recorded,
            graph=self.graph,
            cue=np.array(cue, ndmin=2),
            target=self.target,
            protocol=self.protocol.name,
            constants=constants,
            layers=(tuple(named_rows(self.protocol, 0)), tuple(named_rows(self.protocol, 1))),
            sends=tuple(name or f"{LAYERS[i]}_sent" for i, name in enumerate(self.protocol.sends)),
            constraints=self._recorder.constraints,
            messages=self._recorder.messages,
            last_round=self.watch["rounds"].copy(),
            kind="dictionary" if self.stimulus.drive is None else "constraint",
            offset=offset,
            scale=scale,
            hardware=self.hardware.faults() | {"seed": self.seed} if self.hardware else None,
            built_in=type(self.protocol).__module__.startswith("assocmem."),
        )


def _at(value: Any, nodes: Any) -> Any:
    return value[..., nodes] if np.ndim(value) and np.shape(value)[-1] == len(nodes) else value


def check_options(protocol: object, hardware: object, seed: object, record: object) -> None:
    if protocol is not None and not isinstance(protocol, Protocol):
        raise InputError(f"protocol must be an instance such as IST(), got {protocol!r}")
    if hardware is not None and not isinstance(hardware, Hardware):
        raise InputError(f"hardware must be a Hardware(...) or None, got {hardware!r}")
    if not isinstance(record, bool | Record):
        raise InputError(f"record must be True, False or a Record(...), got {record!r}")
    whole("seed", seed)
