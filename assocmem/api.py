"""Simulating a memory, and loading what was saved."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .cues import Given, as_cues
from .engine import stopping
from .engine.costs import Costs
from .engine.inspection import Node, node_of
from .engine.live import LiveEngine
from .engine.recorder import Record
from .engine.simulator import check_options
from .engine.stopping import Stopping
from .errors import DivergenceWarning, InputError
from .hardware import Hardware, Nodes, share_or_nodes
from .inputs import Floats, Ints, frozen, whole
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
from .trace import Ending, Trace

_MOST_ROUNDS = 10_000
_ENDINGS = np.array(["done", "settled", "settled", "out_of_rounds", "diverged"])


@dataclass(frozen=True, eq=False, repr=False)
class Run(Summarised):
    """What `simulate` returns. It makes no claim that the message is right: `recall` does that.

    Attributes
    ----------
    estimate : (n,) or (cues, n) array
        The error that the message nodes ended on, or with `average` its mean.
    message : array
        The message that this estimate stands for, shaped like the cue.
    rounds : int, or one for each cue
        How many ran.
    status : str, or one for each cue
        "done" after a given number of rounds; or "settled", "out_of_rounds" or "diverged".
    protocol : str
        Its name.
    costs : Costs
        What was sent and computed.
    trace : Trace or None
        What was recorded.
    note : str
        If the run diverged, the steps that are stable.
    """

    estimate: Floats
    message: Floats
    rounds: Any
    status: Any
    protocol: str
    costs: Costs
    trace: Trace | None
    note: str = ""

    def summary(self) -> dict[str, str]:
        rows = {
            "protocol": self.protocol,
            "status": ", ".join(np.unique(self.status)),
            "rounds": f"{np.max(self.rounds):,}",
            "synaptic operations": f"{np.sum(self.costs.operations):,}",
            "trace": ", ".join(self.trace) if self.trace else "not recorded",
        }
        return rows | ({"note": self.note} if self.note else {})


class Simulator:
    """A simulation that can be stepped, looked at and changed between rounds.

    `simulator["estimate"]` is the present value of a state.

    Parameters
    ----------
    memory, cue, protocol, hardware, seed, record, threads
        As in `simulate`.

    Examples
    --------
    >>> import assocmem as am
    >>> graph = am.datasets.subspace(n=60, m=30, seed=0).graph
    >>> first, second = am.datasets.errors(60, 3, count=2, seed=1)
    >>> simulator = am.Simulator(graph, first, am.Bregman()).run(100)
    >>> simulator = simulator.kill(constraints=[0, 1]).present(second).run(400)
    >>> bool(abs(simulator.estimate - second).max() < 1e-6)
    True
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
        self._memory = memory if isinstance(memory, Memory | DictionaryMemory) else Memory(memory)
        cues, self._given = as_cues(cue, self.memory.size, self.memory.labels)
        self._first = self._source = self.memory.source(cues.copy())
        self._mean: Floats | None = None
        self._engine = LiveEngine(
            self.memory.graph,
            self.memory.stimulus(self._source.cue),
            protocol or IST(),
            hardware=hardware,
            seed=seed,
            record=record,
            threads=threads,
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError(
                f"setting Simulator.{name} would not change the run; use present(cue) or "
                "kill(...), or make a new Simulator"
            )
        super().__setattr__(name, value)

    def step(self) -> Simulator:
        """Run one round, and return this simulator."""
        return self.run(1)

    def run(self, rounds: int | None = None, *, average: int = 0) -> Simulator:
        """Run more rounds.

        Parameters
        ----------
        rounds : int, optional
            How many. By default, until the residual settles.
        average : int
            Make `result()` give the mean estimate of that many rounds at the end.

        Returns
        -------
        Simulator
            This one.
        """
        engine, self._mean = self._engine, None
        if whole("average", average) > (0 if rounds is None else whole("rounds", rounds)):
            raise InputError(f"average must be at most rounds, which is {rounds}, got {average}")
        with progress_bar("simulating", rounds) as show:
            if rounds is None:
                goal = -1.0 if self.memory.is_noisy else engine.stimulus.noise / 2
                engine.watch_for(Stopping(_MOST_ROUNDS, goal, patience=engine.protocol.patience))
                engine.run()
            else:
                engine.step(rounds - average, show)
            if rounds and average:
                sums = np.zeros((len(engine.watch), engine.graph.n))
                engine.step(average, lambda done: show(rounds - average + done), sums)
                ended = engine.watch["ending"][:, None] == stopping.DIVERGED
                self._mean = np.where(ended, engine.state("estimate"), sums / average)
        return self._checked()

    def _checked(self) -> Simulator:
        if self._engine.diverged().any():
            warnings.warn(f"the run diverged: {self._note()}", DivergenceWarning, stacklevel=3)
        return self

    def present(self, cue: Any) -> Simulator:
        """Give the network a new cue. Nodes keep their states, and default constants are set anew.

        Parameters
        ----------
        cue : array
            One cue, or for a batch as many as it has.

        Returns
        -------
        Simulator
            This one.
        """
        cues, given = as_cues(cue, self.memory.size, self.memory.labels)
        if len(cues) != len(self._source.cue):
            raise InputError(
                f"present takes as many cues as the simulation has, {len(self._source.cue)}, got "
                f"{len(cues)}; use stream to show cues in turn"
            )
        self._present(cues.copy(), given._replace(single=self._given.single))
        return self

    def _present(self, cues: Floats, given: Given) -> None:
        self._engine.present(self.memory.stimulus(cues), cues)
        self._source, self._given, self._mean = self.memory.source(cues), given, None

    def stream(self, cues: Any, rounds: int) -> Floats:
        """Present each cue in turn, and run it.

        Parameters
        ----------
        cues : (count, n) array
            The cues, in order.
        rounds : int
            How long each is shown.

        Returns
        -------
        (count, n) array
            The message that the network held at the end of each cue's turn.
        """
        engine, memory, rounds = self._engine, self.memory, whole("rounds", rounds, 1)
        if len(self._source.cue) > 1:
            raise InputError("stream needs a simulation of one cue, not of a batch; use present")
        rows, given = as_cues(cues, memory.size, memory.labels)
        rows, estimates = rows.copy(), np.zeros((len(rows), memory.graph.n))
        times = {place: column[-1:] for place, column in given.times.items()}
        last = Given(self._given.single, given.order, times)
        with progress_bar("simulating", len(rows) * rounds) as show:
            if engine.protocol.sends_cue and engine.protocol.plasticity:
                engine.stream(memory.stimulus(rows), rows, rounds, estimates, show)
                self._source, self._given, self._mean = memory.source(rows[-1:]), last, None
            else:
                for index in range(len(rows)):
                    self._present(rows[index : index + 1], last)
                    engine.step(rounds)
                    estimates[index] = engine.state("estimate")[0]
                    show((index + 1) * rounds)
        self._checked()
        return frozen(given.restored(memory.source(rows).message(memory.graph, estimates)))

    def kill(self, *, messages: Nodes = 0.0, constraints: Nodes = 0.0) -> Simulator:
        """Silence some nodes for good. A dead message node takes its part of the cue with it.

        Parameters
        ----------
        messages, constraints : float or list of int
            The nodes' indices, or a share of the layer, which the seed picks among the living.

        Returns
        -------
        Simulator
            This one.
        """
        nodes = share_or_nodes("constraints", constraints), share_or_nodes("messages", messages)
        self._engine.kill(nodes)
        self._mean = None
        return self

    def _note(self) -> str:
        return self._engine.why_diverged() if self._engine.diverged().any() else ""

    def _shaped(self, values: Any) -> Any:
        return shaped(values, self._given.single)

    def __getitem__(self, name: str) -> Any:
        return self._shaped(self._engine.state(name))

    @property
    def memory(self) -> Memory | DictionaryMemory:
        """The memory that the simulation started from."""
        return self._memory

    @property
    def estimate(self) -> Any:
        """The error, as the message nodes now have it."""
        return self["estimate"]

    @property
    def round(self) -> int:
        """How many rounds have run."""
        return self._engine.now

    @property
    def dead_constraints(self) -> Ints:
        """The indices of the constraint nodes that are dead."""
        return self._dead(0)

    @property
    def dead_messages(self) -> Ints:
        """The indices of the message nodes that are dead."""
        return self._dead(1)

    def _dead(self, side: int) -> Ints:
        chip = self._engine.chip
        return frozen(np.flatnonzero(chip.alive[side] == 0 if chip else []))

    @property
    def trace(self) -> Trace | None:
        """All that was recorded so far."""
        if (trace := self._engine.trace(self._first)) is None:
            return None
        note = self._note()
        endings = [Ending(each, note * (each == "diverged")) for each in self._statuses().tolist()]
        trace = replace(trace, endings=tuple(endings), mean=self._mean)
        return trace.of_cue(0) if self._given.single else trace

    def _statuses(self) -> Any:
        engine = self._engine
        return _ENDINGS[np.where(engine.diverged(), stopping.DIVERGED, engine.watch["ending"])]

    def message_node(self, index: int) -> Node:
        """Look at a message node's state, and at the weights and messages on its edges.

        Parameters
        ----------
        index : int
            Its column of B.

        Returns
        -------
        Node
        """
        return node_of(self._engine, 1, index, self._shaped)

    def constraint_node(self, index: int) -> Node:
        """Look at a constraint node's state, and at the weights and messages on its edges.

        Parameters
        ----------
        index : int
            Its row of B.

        Returns
        -------
        Node
        """
        return node_of(self._engine, 0, index, self._shaped)

    def learned(self) -> Memory:
        """The memory with the weights that plasticity has left, as the edges store them."""
        chip, memory = self._engine.chip, self.memory
        if not (chip and self._engine.protocol.plasticity and isinstance(memory, Memory)):
            raise InputError("learned needs a protocol with plasticity, on a constraint memory")
        if isinstance(memory, SoftMemory):
            raise InputError(
                "soft constraints are tied to the noise that they were learned with; "
                "start the simulation from memory.orthonormal()"
            )
        return memory.with_weights(chip.stored())

    def result(self) -> Run:
        """The run so far."""
        engine = self._engine
        estimate = engine.state("estimate") if self._mean is None else self._mean
        costs = Costs.of(engine.counts(), self._given.single)
        return Run(
            estimate=self._shaped(estimate),
            message=self._shaped(
                self._given.restored(self._source.message(engine.graph, estimate))
            ),
            rounds=costs.rounds,
            status=self._shaped(self._statuses()),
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
    average: int = 0,
    hardware: Hardware | None = None,
    seed: int = 0,
    record: bool | Record = True,
    threads: int | None = None,
) -> Run:
    """Run one protocol node by node on the memory's own graph.

    Parameters
    ----------
    memory : Memory, DictionaryMemory, or anything that Graph takes
        The network.
    cue : (n,) or (cues, n) array
        One cue or a batch. NaN marks a missing entry.
    protocol : Protocol, optional
        By default IST, as in Appendix B of the paper.
    rounds : int, optional
        It runs exactly that many unless it diverges; by default, until the residual settles.
    average : int
        Give the mean estimate of that many rounds at the end, which smooths out random faults.
    hardware : Hardware, optional
        The faults to run under.
    seed : int
        Fixes every random event.
    record : bool or Record
        What the trace keeps.
    threads : int, optional
        By default, one for each core.

    Returns
    -------
    Run

    Examples
    --------
    >>> import assocmem as am
    >>> graph = am.datasets.subspace(n=60, m=30, seed=0).graph
    >>> run = am.simulate(graph, am.datasets.errors(60, 3, seed=1), am.IST(), rounds=50)
    >>> run.trace["estimate"].shape
    (51, 60)
    """
    options: dict[str, Any] = {"hardware": hardware, "seed": seed, "threads": threads}
    simulator = Simulator(memory, cue, protocol, record=record, **options)
    return simulator.run(rounds, average=average).result()


def load(path: str | Path) -> Any:
    """Open a memory or a trace that was saved.

    Parameters
    ----------
    path : str or Path
        A file that `save` wrote.

    Returns
    -------
    Memory, DictionaryMemory or Trace

    Examples
    --------
    >>> import assocmem as am
    >>> am.Memory([[1, 2, 0], [0, 1, -1]]).save("memory.npz")
    >>> am.load("memory.npz").rank
    1
    """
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
