"""One run of one protocol, as the pictures read it. Side 0 is the constraint layer."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..graph import Graph
from ..inputs import Bools, Floats, Ints
from ..trace import Trace

LAYERS = ("constraint", "message")
# The state that colours each layer's nodes.
SHOWN = ("residual", "estimate")
# A diagram has at most this many nodes in a layer.
MOST_DRAWN = 2000


class EdgeList(NamedTuple):
    """Edges in the order of their message nodes. Weights are for what each layer sends."""

    ends: tuple[Ints, Ints]
    weights: tuple[Floats, Floats]
    places: Ints | None  # in the forward graph's `to_scipy().data`, if the trace refers to those


class Stage:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.nodes = trace.constraints, trace.messages
        self.drawn = trace.constraints[:MOST_DRAWN], trace.messages[:MOST_DRAWN]
        self.forward, self.backward = trace.built or (trace.graph, trace.graph)
        self.is_per_edge = all(trace.edge_layers)
        self.learns = "weight" in trace.edge_layers[1]
        self.delay = int((trace.hardware or {}).get("delay", 0))
        self.loses = bool((trace.hardware or {}).get("drop"))
        # Stages with the same key have the same edges, and estimates in the same units.
        self.key = id(trace.graph), trace.protocol if trace.hardware else ""

    def side_of(self, state: str) -> int:
        return int(state in self.trace.layers[1])

    def layer_name(self, side: int, count: int | None = None) -> str:
        """`count` is how many of its nodes are shown; by default, all that were recorded."""
        count, total = count or len(self.nodes[side]), self.trace.graph.shape[side]
        name = f"{LAYERS[side]} node"
        return name if count == total else f"{name} ({count:,} of {total:,} shown)"

    def labels(self, side: int) -> list[str]:
        """Of the drawn nodes."""
        names = names_of(self.trace.graph, side)
        return [str(node if names is None else names[node]) for node in self.drawn[side]]

    def dead(self, side: int, row: int) -> Bools:
        """Of the recorded nodes, those that took no part in that row's round."""
        if self.trace.died is None:
            return np.zeros(len(self.nodes[side]), bool)
        died = self.trace.died[side][self.nodes[side]]
        return np.asarray((died >= 0) & (died < max(self.trace.rounds[row], 1)))

    @cached_property
    def spiking(self) -> list[str]:
        """The states that a layer sends and that are only ever -1, 0 or +1."""

        def is_spike(values: Floats) -> object:
            return all(np.array_equal(row, np.sign(row)) for row in values[::-1]) and values.any()

        trace = self.trace
        return [name for name in trace.sends[::-1] if name not in SHOWN and is_spike(trace[name])]

    def at_cue(self, name: str, row: int) -> Floats:
        """The target or a constant, which are set anew for each cue."""
        trace, key = self.trace, name if name == "target" else f"constant.{name}"
        presented = () if trace.presented is None else trace.presented
        if count := np.searchsorted(presented, trace.rounds[row]):
            return np.asarray(trace.later[key][count - 1])
        return trace.target if name == "target" else trace.constants[name]

    def threshold(self, row: int) -> Floats | None:
        """What each potential must pass for its node to speak, where the protocol has that."""
        trace = self.trace
        constants = {name: self.at_cue(name, row) for name in trace.constants}
        t = max(int(trace.rounds[row]), 1)
        if "potential" not in trace.layers[1] or "weight" not in constants:
            return None
        if trace.protocol == "Spiking":
            level = 2 * constants["quantum"]
        elif {"step", "penalty"} <= set(constants):
            falling = constants.get("first_penalty", 0) * constants.get("decay", 1) ** (t - 1)
            with np.errstate(over="ignore"):  # with a step that blows the run up
                level = constants["step"] * np.maximum(constants["penalty"], falling)
        else:
            return None
        return np.asarray(level * constants["weight"])[trace.messages]

    def edges(self, messages: Ints) -> EdgeList:
        """All edges of these message nodes, with the weights that the hardware has."""
        if self.trace.built is None and self.trace.edges is None and not self.forward.is_sparse:
            columns = scipy.sparse.csc_array(self.forward.operator.columns(messages))
            ends = columns.indices, np.repeat(messages, np.diff(columns.indptr))
            return EdgeList(ends, (columns.data, columns.data), None)
        start, constraint, weight = self.forward.edges
        first, counts = start[messages].astype(np.int64), self.forward.message_degrees[messages]
        places = np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        ends = constraint[places].astype(np.int64), np.repeat(messages, counts)
        back = forth = weight[places]
        if self.backward is not self.forward and len(places):
            back = self.backward.operator.to_scipy()[ends]
        return EdgeList(ends, (back, forth), places)

    def on_edges(self, state: str, rows: Ints, edges: EdgeList) -> Floats:
        """(rows, edges): a state that each edge has."""
        assert self.trace.edges is not None and edges.places is not None
        return self.trace[state][np.ix_(rows, np.searchsorted(self.trace.edges, edges.places))]

    @cached_property
    def _drawn_edges(self) -> EdgeList:
        return self.edges(self.drawn[1])

    def _block(self, values: Floats | Bools) -> Floats:
        """A value for each edge of the drawn message nodes, as a table over the drawn nodes."""
        constraint, message = self._drawn_edges.ends
        kept, block = np.isin(constraint, self.drawn[0]), np.zeros(tuple(map(len, self.drawn)))
        at = np.searchsorted(self.drawn[0], constraint[kept])
        block[at, np.searchsorted(self.drawn[1], message[kept])] = values[kept]
        return block

    @cached_property
    def weights(self) -> tuple[Floats, Floats]:
        """Between the drawn nodes, for what each layer sends. Plastic ones are as they end."""
        if self.learns:
            last = self._on_drawn_edges("weight", -1)
            return last, last
        back, forth = map(self._block, self._drawn_edges.weights)
        return back, forth

    def _on_drawn_edges(self, state: str, row: int) -> Floats:
        return self._block(self.on_edges(state, np.array([row]), self._drawn_edges)[0])

    def carried(self, side: int, row: int) -> Floats:
        """Like `weights`: what that layer put on each edge."""
        trace = self.trace
        if self.is_per_edge:
            return self._on_drawn_edges(trace.edge_layers[side][0], row)
        sent = trace[trace.sends[side]][row, :MOST_DRAWN]
        weights = self._on_drawn_edges("weight", row) if self.learns else self.weights[side]
        return weights * (sent if side else sent[:, None])

    def lost(self, side: int, row: int) -> Bools:
        """Like `weights`: where a message of that layer was lost in that row's round."""
        if not (self.loses and row):
            return np.zeros(self.weights[side].shape, bool)
        lost = self.trace.lost(int(self.trace.rounds[row]), side)
        return np.asarray(self._block(lost[self._drawn_edges.places]) != 0)


def names_of(graph: Graph, side: int) -> tuple[object, ...] | None:
    return graph.message_labels if side else graph.constraint_labels
