"""Simulating a memory, and loading what was saved."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .cues import as_cues
from .engine import stopping
from .engine.assembly import LAYERS, named_rows
from .engine.costs import Costs
from .engine.recorder import Record
from .engine.simulator import Engine, check_options
from .engine.state import INBOX, SENT
from .engine.stopping import Stopping
from .errors import DivergenceWarning, InputError
from .hardware import Hardware
from .inputs import Floats, whole
from .io import container
from .io.files import parsing
from .memory.constraints import Memory
from .memory.dictionary import DictionaryMemory
from .memory.soft import SoftMemory
from .progress import progress_bar
from .protocols.base import Protocol
from .protocols.ist import IST
from .recall.result import shaped
from .summary import Summarised
from .trace import Trace

_MOST_ROUNDS = 10_000
_ENDINGS = np.array(["done", "settled", "settled", "out_of_rounds", "diverged"])


@dataclass(frozen=True, eq=False, repr=False)
class Run(Summarised):
    """What `simulate` returns. It makes no claim that the message is right: `recall` does that."""

    estimate: Floats  # the last state of the message nodes
    message: Floats  # what that estimate makes of the cue
    rounds: Any
    status: Any  # "done" after a given number of rounds; "settled", "out_of_rounds", "diverged"
    protocol: str
    costs: Costs
    trace: Trace | None
    note: str = ""  # the stable range, if it diverged

    def summary(self) -> dict[str, str]:
        rows = {
            "protocol": self.protocol,
            "status": ", ".join(np.unique(self.status)),
            "rounds": f"{np.max(self.rounds):,}",
            "synaptic operations": f"{np.sum(self.costs.operations):,}",
            "trace": ", ".join(self.trace) if self.trace else "not recorded",
        }
        return rows | ({"note": self.note} if self.note else {})


@dataclass(frozen=True)
class Node:
    """One node between two rounds. The edge arrays are in the order of `neighbours`.

    If messages are per edge, `sent` and `incoming` map each name to an edge array, and there is
    no `inbox`.
    """

    state: dict[str, Any]
    inbox: Any  # the sum of `incoming`; on faulty hardware, what it last received
    sent: Any
    neighbours: Any
    weights: Floats
    incoming: Any  # each weight times what that neighbour sent last


class Simulator:
    """A simulation that can be stepped and looked at. The arguments are those of `simulate`.

    `simulator["estimate"]` is the present value of a state.
    """

    def __init__(
        self,
        memory: Any,
        cue: Any,
        protocol: Protocol | None = None,
        *,
        hardware: Hardware | None = None,
        seed: int = 0,
        record: bool | Record = True,
        threads: int | None = None,
    ) -> None:
        check_options(protocol, hardware, seed, record)
        self.memory = memory if isinstance(memory, Memory | DictionaryMemory) else Memory(memory)
        cues, self._given = as_cues(cue, self.memory.size, self.memory.labels)
        self._source = self.memory.source(cues.copy())
        self._engine = Engine(
            self.memory.graph,
            self.memory.stimulus(self._source.cue),
            protocol or IST(),
            hardware=hardware,
            seed=seed,
            record=record,
            threads=threads,
        )

    def step(self) -> Simulator:
        """Run one round."""
        return self.run(1)

    def run(self, rounds: int | None = None) -> Simulator:
        """Run that many more rounds or, with None, until the residual settles."""
        engine = self._engine
        with progress_bar("simulating", rounds and whole("rounds", rounds)) as show:
            if rounds is None:
                goal = -1.0 if self.memory.is_noisy else engine.stimulus.noise / 2
                engine.watch_for(Stopping(_MOST_ROUNDS, goal, patience=engine.protocol.patience))
                engine.run()
            else:
                engine.step(whole("rounds", rounds), show)
        if engine.diverged().any():
            warnings.warn(f"the run diverged: {self._note()}", DivergenceWarning, stacklevel=2)
        return self

    def _note(self) -> str:
        engine = self._engine
        return engine.protocol.stable_range(engine.graph) if engine.diverged().any() else ""

    def _shaped(self, values: Any) -> Any:
        return shaped(values, self._given.single)

    def __getitem__(self, name: str) -> Any:
        return self._shaped(self._engine.state(name))

    @property
    def estimate(self) -> Any:
        return self["estimate"]

    @property
    def round(self) -> int:
        """How many rounds have run."""
        return int(self._engine.watch["rounds"].max())

    @property
    def trace(self) -> Trace | None:
        trace = self._engine.trace(self._source)
        return trace.of_cue(0) if trace and self._given.single else trace

    def message_node(self, index: int) -> Node:
        return self._node(1, index)

    def constraint_node(self, index: int) -> Node:
        return self._node(0, index)

    def _node(self, side: int, index: int) -> Node:
        engine, graph = self._engine, self.memory.graph
        whole(f"the index of a {LAYERS[side]} node", index, 0, graph.shape[side] - 1)
        lines = graph.operator.columns if side else graph.operator.rows
        weights = lines(np.array([index])).ravel()
        neighbours = np.flatnonzero(weights)
        incoming = weights[neighbours] * engine.row(1 - side, SENT)[:, neighbours]
        if (joined := engine.stimulus.heard) is not None:
            incoming *= joined[:, neighbours if side else [index]]

        def own(row: int) -> Any:
            return self._shaped(engine.row(side, row)[:, index])

        state = {name: own(row) for name, row in named_rows(engine.protocol, side).items()}
        if engine.ends:
            ends = engine.ends[side]
            edges = np.arange(*ends.first[index : index + 2])
            ways = engine.protocol.to_messages, engine.protocol.to_constraints
            sent, heard = (
                {name: self[name][..., edges if side else ends.twin[edges]] for name in ways[way]}
                for way in (side, 1 - side)
            )
            return Node(state, None, sent, neighbours, weights[neighbours], heard)
        return Node(
            state,
            # An ideal delivery does not add up what a node is going to ignore.
            own(INBOX) if engine.hardware else self._shaped(incoming.sum(axis=1)),
            own(SENT),
            neighbours,
            weights[neighbours],
            self._shaped(incoming),
        )

    def result(self) -> Run:
        """The run so far."""
        engine = self._engine
        estimate, costs = engine.state("estimate"), Costs.of(engine.counts(), self._given.single)
        endings = np.where(engine.diverged(), stopping.DIVERGED, engine.watch["ending"])
        return Run(
            estimate=self._shaped(estimate),
            message=self._shaped(
                self._given.restored(self._source.message(engine.graph, estimate))
            ),
            rounds=costs.rounds,
            status=self._shaped(_ENDINGS[endings]),
            protocol=engine.protocol.name,
            costs=costs,
            trace=self.trace,
            note=self._note(),
        )


def simulate(
    memory: Any,
    cue: Any,
    protocol: Protocol | None = None,
    rounds: int | None = None,
    *,
    hardware: Hardware | None = None,
    seed: int = 0,
    record: bool | Record = True,
    threads: int | None = None,
) -> Run:
    """Run one protocol, by default Appendix B's IST, node by node on the memory's own graph.

    It runs exactly `rounds` rounds unless it diverges or, with None, until the residual settles.
    `cue` is one cue or a batch, and `memory` is a memory or anything that Graph takes.
    """
    options: dict[str, Any] = {"hardware": hardware, "seed": seed, "threads": threads}
    return Simulator(memory, cue, protocol, record=record, **options).run(rounds).result()


def load(path: str | Path) -> Any:
    """The Memory, DictionaryMemory or Trace that was saved at `path`."""
    header, arrays = container.read(path)
    kinds: dict[str, Any] = {
        "memory": Memory,
        "soft memory": SoftMemory,
        "dictionary": DictionaryMemory,
        "trace": Trace,
    }
    with parsing(path, "a saved memory or trace; it is damaged"):
        if header["holds"] not in kinds:
            raise InputError(f"it holds a {header['holds']!r}, which this release does not know")
        return kinds[header["holds"]].unpack(header, arrays)
