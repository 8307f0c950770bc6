"""The recorder: copies node states out of a running network, under a memory budget."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..inputs import Floats, Ints, number, size_in_words, whole
from ..jit import entry, routine
from .native.vectors import copy
from .state import Network
from .units import Nodes


@dataclass(frozen=True)
class Record:
    """What a trace keeps. Pass it as `record=`.

    Parameters
    ----------
    stride : int
        Keep every `stride`-th round, and the last.
    messages, constraints : list of int, optional
        The nodes to keep. By default, all.
    budget : float
        The most bytes. A run of known length that would pass it is refused. A run that stops by
        itself doubles its stride whenever the budget is full.

    Examples
    --------
    >>> import assocmem as am
    >>> run = am.simulate([[1, 2, 0], [0, 1, -1]], [0, 1, 0], rounds=25, record=am.Record(10))
    >>> run.trace.rounds.tolist()
    [0, 10, 20, 25]
    """

    stride: int = 1
    messages: Sequence[int] | None = None
    constraints: Sequence[int] | None = None
    budget: float = 1e9

    def __post_init__(self) -> None:
        whole("stride", self.stride, 1)
        number("budget", self.budget, positive=True)


class Tape(NamedTuple):
    """The recorder as compiled code sees it. A stride of 0 records nothing."""

    values: Floats  # (recorded rounds, cues, width)
    stride: int
    constraint_rows: Ints
    message_rows: Ints
    constraints: Ints
    messages: Ints
    edge_tables: tuple[Floats, Floats]  # of each layer, if messages are per edge
    edge_rows: tuple[Ints, Ints]
    edges: tuple[Ints, Ints]  # the same edges, in each layer's order
    broadcast: int  # how many of the shared values, at their end, the pool rewrites
    sums: Floats = np.zeros((0, 0))  # (cues, n): one row of the message nodes, added up over rounds
    summed_row: int = 0


_NONE = np.zeros(0, np.int64)
_EMPTY = np.zeros((0, 0, 0))
_NO_EDGES = (_EMPTY, _EMPTY), (_NONE, _NONE), (_NONE, _NONE)
NO_TAPE = Tape(_EMPTY, 0, _NONE, _NONE, _NONE, _NONE, *_NO_EDGES, 0)


@routine
def record(tape: Tape, net: Network, cue: int, slot: int) -> None:
    out = tape.values[slot, cue]
    for layer, rows, nodes in (
        (net.constraints, tape.constraint_rows, tape.constraints),
        (net.messages, tape.message_rows, tape.messages),
    ):
        for row in rows:
            values = layer.rows[cue, row]
            if len(nodes) == layer.size:
                copy(out[: len(nodes)], values)
            else:
                for index in range(len(nodes)):
                    out[index] = values[nodes[index]]
            out = out[len(nodes) :]
    for side in range(2):
        edges = tape.edges[side]
        for row in tape.edge_rows[side]:
            values = tape.edge_tables[side][cue, row]
            for index in range(len(edges)):
                out[index] = values[edges[index]]
            out = out[len(edges) :]
    copy(out, net.shared[cue, net.shared.shape[1] - tape.broadcast :])


def _record_all(tape: Tape, net: Network, slot: int) -> None:
    for cue in range(len(net.shared)):
        record(tape, net, cue, slot)


class Recorder:
    """Owns the tape. `rows` names the recorded rows of the constraint and the message layer.

    `edge_rows` does the same for each layer's table of edges, if there is one. `on_edges` has
    those tables, where each message node's edges start, and their places in the first table.
    """

    def __init__(
        self,
        request: Record,
        net: Network,
        rows: tuple[Mapping[str, int], Mapping[str, int]],
        broadcast: Sequence[str],
        edge_rows: tuple[Mapping[str, int], Mapping[str, int]],
        on_edges: Any,
        units: Nodes,
    ) -> None:
        self._budget, self._net, self._units = request.budget, net, units
        m, n = net.constraints.size // units.count, net.messages.size // units.count
        self.constraints = _nodes("constraints", request.constraints, m)
        self.messages = _nodes("messages", request.messages, n)
        constraints, messages = units.places(self.constraints, m), units.places(self.messages, n)
        self.edges, edge_fields = _NONE, _NO_EDGES
        if on_edges:  # the edges of the recorded message nodes
            tables, first, twin = on_edges
            is_recorded = np.isin(np.arange(net.messages.size), self.messages)
            self.edges = np.flatnonzero(np.repeat(is_recorded, np.diff(first)))
            places = twin[self.edges].astype(np.int64), self.edges
            edge_fields = tables, (_listed(edge_rows[0]), _listed(edge_rows[1])), places
        self._widths = (
            dict.fromkeys(rows[0], len(constraints))
            | dict.fromkeys(rows[1], len(messages))
            | dict.fromkeys([*edge_rows[0], *edge_rows[1]], len(self.edges))
            | dict.fromkeys(broadcast, 1)
        )
        self._row_shape = (len(net.shared), sum(self._widths.values()))
        self._row_bytes = 8 * self._row_shape[0] * self._row_shape[1]
        self._broadcast = broadcast
        self.tape = Tape(
            np.zeros((0, *self._row_shape)),
            request.stride,
            _listed(rows[0]),
            _listed(rows[1]),
            constraints,
            messages,
            *edge_fields,
            len(broadcast),
        )
        self.reserve(0, may_thin=False)
        entry(_record_all)(self.tape, net, 0)

    def has_room(self, last_round: int) -> bool:
        return last_round // self.tape.stride + 2 <= len(self.tape.values)

    def reserve(self, last_round: int, may_thin: bool) -> None:
        """Make room for the rounds up to `last_round`, and for a last one between strides."""
        values, stride = self.tape.values, self.tape.stride
        most = int(self._budget // max(self._row_bytes, 1))
        while may_thin and last_round // stride + 2 > most >= 3:
            values, stride = values[::2], 2 * stride
        rows = last_round // stride + 2
        if rows > most:
            raise InputError(
                f"the trace would take {size_in_words(rows * self._row_bytes)}, over the budget of "
                f"{size_in_words(self._budget)}; record less with Record(stride=...), "
                "raise Record(budget=...), or pass record=False"
            )
        if rows > len(values) or stride != self.tape.stride:
            grown = np.empty((min(most, max(rows, 2 * len(values))), *self._row_shape))
            grown[: len(values)] = values
            self.tape = self.tape._replace(values=grown, stride=stride)

    def read(self, rounds: Ints) -> tuple[Ints, dict[str, Floats]]:
        """The recorded rounds and states, given how many rounds each cue has run."""
        stride, last = self.tape.stride, int(rounds.max())
        recorded = np.unique(np.append(np.arange(0, last + 1, stride), last))
        values = self.tape.values[: len(recorded)]
        if last % stride or rounds.min() < last:
            final = self.tape._replace(values=np.empty((1, *self._row_shape)))
            entry(_record_all)(final, self._net, 0)
            values = values.copy()  # further rounds would overwrite what is filled in here
            for cue, count in enumerate(rounds):  # a cue that ended early holds its last state
                values[count // stride + 1 :, cue] = final.values[0, cue]
        columns = np.split(values, np.cumsum(list(self._widths.values()))[:-1], axis=2)
        states: dict[str, Floats] = {}
        for name, column in zip(self._widths, columns, strict=True):
            states |= self._units.by_node(name, column)
        return recorded, states | {name: states[name][..., 0] for name in self._broadcast}


def _listed(rows: Mapping[str, int]) -> Ints:
    return np.array(list(rows.values()), np.int64)


def _nodes(name: str, chosen: Any, count: int) -> Ints:
    if chosen is None:
        return np.arange(count)
    nodes = [whole(f"a node in {name}", node, 0, count - 1) for node in chosen]
    return np.unique(np.array(nodes, np.int64))
