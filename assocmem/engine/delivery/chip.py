"""One piece of imperfect hardware: a graph with the lasting faults that a seed gives it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...fixed_point import levels_of
from ...graph import Graph
from ...hardware import Hardware, Nodes
from ...inputs import Floats, require_room, rms
from ...losses import LAST, NO_LOSS, ZERO
from ...protocols.base import Protocol
from ..formats import Formats
from ..integer import IntegerFormats
from ..state import SENT, STATE, Network, aligned_zeros
from ..stimulus import Stimulus
from ..units import units_of
from ..weights import between_neurons, weights_on, with_weights
from . import edge_list, per_edge
from .choice import delivery_for
from .faulty import Faults, Faulty
from .faulty_edges import FaultyEdges
from .implicit import Implicit
from .plastic import NO_SCHEDULE, Plastic


class Chip:
    """Pairs of values are for (constraint, message) nodes, or for what they send."""

    def __init__(
        self,
        graph: Graph,
        hardware: Hardware,
        protocol: Protocol,
        seed: int,
        keys: NDArray[np.uint64],
        cue_is_sent: bool,
    ) -> None:
        self.hardware, self.protocol, self.keys = hardware, protocol, keys
        self.weights = weights_on(graph, hardware, seed, refit=cue_is_sent)
        for_nodes = np.random.default_rng(seed).spawn(2)[1]
        self._order_of_death = [for_nodes.permutation(count) for count in graph.shape]
        self.alive = np.ones(graph.m), np.ones(graph.n)
        self._units = units_of(protocol)
        self._units_alive = self._units.spread(self.alive[0]), self._units.spread(self.alive[1])
        self.run_ends = self._units_alive[0].astype(np.int64), self._units_alive[1].astype(np.int64)
        for side, name in enumerate(("dead_constraints", "dead_messages")):
            both = (self.chosen(name, side, n) for n in (hardware.dead, getattr(hardware, name)))
            self.kill(side, np.concatenate(list(both)))
        kind = IntegerFormats if hardware.integer else Formats
        self.formats = kind(hardware, protocol, self.weights, len(keys))
        spikes = protocol.constraint_spikes, protocol.spikes
        self.on_loss = tuple(
            NO_LOSS if not hardware.drop else ZERO if spike or hardware.lost == "zero" else LAST
            for spike in spikes
        )
        # The share of what is sent that arrives, in the mean. A node that sees each edge can tell.
        self.yields = tuple(
            (1 - hardware.drop * (mode == ZERO)) * (hardware.update if spike else 1.0)
            if not protocol.to_messages
            else 1.0
            for mode, spike in zip(self.on_loss, spikes, strict=True)
        )
        self._learning: Floats | None = None
        if protocol.plasticity:
            built = self.weights
            self._learning = np.array(built.stored if len(built.stored) else graph.edges.weight)

    def chosen(self, name: str, side: int, nodes: Nodes) -> NDArray[np.int64]:
        """A list of nodes, checked; or that share of the layer, from among the living."""
        order = self._order_of_death[side]
        if isinstance(nodes, int | float):
            return order[self.alive[side][order] > 0][: round(nodes * len(order))]
        if nodes[-1] >= len(order):
            raise InputError(f"a node in {name} must be below {len(order)}, got {nodes[-1]}")
        return np.array(nodes)

    def kill(self, side: int, nodes: NDArray[np.int64]) -> None:
        self.alive[side][nodes] = 0
        alive = self._units_alive[side]
        alive[:] = self._units.spread(self.alive[side])
        ends = np.append(np.flatnonzero(np.diff(alive)) + 1, len(alive))
        self.run_ends[side][:] = np.repeat(ends, np.diff(ends, prepend=0))

    def dead_from_start(self) -> tuple[NDArray[np.int64], ...]:
        """The nodes that are dead now, as `Trace.died` has those that never lived."""
        return tuple(-alive.astype(np.int64) for alive in self.alive)

    @property
    def layout(self) -> Graph:
        """The edges that carry messages. One of weight zero counts only if it can learn."""
        return self.weights.forward if self._learning is None else self.weights.layout

    @property
    def synapses(self) -> tuple[Graph, Graph]:
        """The forward and the backward weights between the units that the kernels run on."""
        return between_neurons(self.weights.forward, self.weights.backward, self.protocol.neurons)

    @property
    def wiring(self) -> Graph:
        """`layout`, between those units."""
        return self.synapses[0] if self.protocol.neurons else self.layout

    def graphs(self) -> tuple[Graph, Graph]:
        """The forward and the backward weights, as they are now."""
        built, now = self.weights, self._learning
        if now is None:
            return built.forward, built.backward
        forward, backward = (
            with_weights(built.layout, now * gain if len(gain) else now) for gain in built.gains
        )
        return forward, backward

    def stored(self) -> Graph:
        """The weights as a plasticity rule has left them, before any mismatch."""
        assert self._learning is not None
        return with_weights(self.weights.layout, self._learning)

    def edge_noise(self, side: int) -> Floats:
        """The standard deviation that it has in each inbox of that layer."""
        forward, backward = self.synapses
        norms = backward.column_norms if side else forward.row_norms
        return self.hardware.edge_noise * norms

    def deliver_cue(self, cue: Stimulus, forward: Graph, t: int) -> tuple[Floats, Floats, Floats]:
        """Round 0: r as it arrives, the noise floor of r, and the saturations, for each cue.

        The cue meets the same weights, rounding, noise and dead nodes as every later message. It
        is held for long, so delay does not alter it, and of its losses only the mean counts.
        """
        hardware, (m, n), cues = self.hardware, forward.shape, len(cue.target)
        sent = np.zeros((cues, 1)) if cue.drive is None else cue.drive
        size, noise, arrived = rms(sent), np.zeros((cues, n + m)), cue.target
        self.formats.make_room(sent, cue.target)
        if cue.drive is not None and (hardware.node_noise or hardware.edge_noise):
            keys = np.resize(self.keys, cues).tolist()
            noise[:] = [np.random.default_rng([key, t]).standard_normal(n + m) for key in keys]
            sent = sent + hardware.node_noise * noise[:, :n]
        sent, variance, saturated = self.formats.round_cue(sent)
        if cue.drive is not None:
            arrived = forward.operator.forward(sent * self.alive[1])
            arrived = arrived + hardware.edge_noise * forward.row_norms * noise[:, n:]
        variance = variance + hardware.node_noise**2 + hardware.edge_noise**2
        floor = np.sqrt(variance * forward.row_rms**2 + (self.weights.leak * size) ** 2)
        target, clipped = self.formats.round_target(arrived, self.yields[1])
        return target, self.yields[1] * np.maximum(cue.noise, floor), saturated + clipped

    @property
    def has_edge_state(self) -> bool:
        """Whether each edge is visited for each cue, and not in one sum for several cues."""
        return bool(self.hardware.drop or self.protocol.plasticity or self.protocol.to_messages)

    def work(self) -> int:
        if self.protocol.to_messages:
            return 3 * per_edge.work(self.layout)
        carrier = edge_list if self.has_edge_state else delivery_for(self.wiring)
        return int(carrier.work(self.wiring))

    def wire(self, net: Network, rule: int = 0, ends: Any = None) -> Any:
        """`rule` is a plasticity rule's address, and `ends` the edge tables of a run under way."""
        hardware, protocol = self.hardware, self.protocol
        levels = levels_of(hardware.message_bits)
        faults = Faults(
            self.keys,
            self._units_alive,
            self.formats.by_row,
            (0.0 if protocol.constraint_spikes else levels, 0.0 if protocol.spikes else levels),
            levels_of(hardware.state_bits),
            levels_of(hardware.inbox_bits),
            float(hardware.node_noise),
            float(hardware.drop),
            float(hardware.update),
            int(hardware.delay),
        )
        if protocol.to_messages:
            return self._wire_edges(faults, net, ends)
        ports = _ports(net) if hardware.delay else net
        if self.has_edge_state:
            return self._wire_edge_list(faults, net, ports, rule)
        out, back = self.synapses
        forward = backward = delivery_for(out).wire(out, ports)
        if isinstance(forward, Implicit):
            layers = self._around(forward.layers, forward.layers, faults, net, ports)
            return forward._replace(layers=layers)
        if back is not out:
            backward = delivery_for(out).wire(back, ports)
        return self._around(forward, backward, faults, net, ports)

    def _wire_edge_list(self, faults: Faults, net: Network, ports: Network, rule: int) -> Any:
        built, stored, on_loss = self.weights, self._learning, (self.on_loss[0], self.on_loss[1])
        losses = self.keys, faults.drop, on_loss, self.protocol.constraint_spikes and stored is None
        if self.protocol.neurons:  # their synapses one way are not those of the other
            forward, backward = (
                edge_list.wire(way, ports, (np.array(way.edges.weight),) * 2, *losses)
                for way in self.synapses
            )
            return self._around(forward, backward, faults, net, ports)
        gains = built.gains[1], built.gains[0]
        if stored is None:
            weights = [np.array(built.forward.edges.weight)] * 2
            if built.backward is not built.forward:
                weights[0] = np.array(built.backward.edges.weight)
        else:
            weights = [stored * gain if len(gain) else stored for gain in gains]
        edges = edge_list.wire(self.layout, ports, (weights[0], weights[1]), *losses, rule != 0)
        faulty = self._around(edges, edges, faults, net, ports)
        if stored is None:
            return faulty
        largest = built.step * (levels_of(self.hardware.weight_bits) - 1)
        return Plastic(*faulty[:2], faulty, rule, stored, built.step, largest, gains, NO_SCHEDULE)

    def _around(
        self, forward: Any, backward: Any, faults: Faults, net: Network, ports: Network
    ) -> Faulty:
        protocol, cues, idles = self.protocol, len(self.keys), self.hardware.update < 1
        pairs = []
        for side, (layer, spikes, states) in enumerate(
            [
                (net.constraints, protocol.constraint_spikes, protocol.constraint_state),
                (net.messages, protocol.spikes, protocol.message_state),
            ]
        ):
            name = protocol.sends[side]
            pairs.append(
                (
                    self.edge_noise(side) if self.hardware.edge_noise else np.zeros(0),
                    self._history(1, (layer.size,)),
                    np.tile(self._units_alive[side], (cues, 1)),
                    np.zeros((cues, STATE + layer.states, layer.size * idles)),
                    -1 if not spikes else STATE + states.index(name) if name else SENT,
                )
            )
        by_layer: Any = zip(*pairs, strict=True)
        carriers = forward.blocks, forward.shares_constraints, forward, backward
        return Faulty(*carriers, ports, faults, self.run_ends, *by_layer)

    def _history(self, spare: int, shape: tuple[int, ...]) -> Floats:
        shape = len(self.keys), self.hardware.delay + spare, *shape
        way_out = "simulate fewer cues at a time, or a shorter delay"
        require_room("the messages in flight", 16 * math.prod(shape), way_out)
        return np.zeros(shape)

    def _wire_edges(self, faults: Faults, net: Network, ends: Any) -> FaultyEdges:
        graph, protocol, cues = self.layout, self.protocol, len(self.keys)
        weights = self.weights.forward.edges.weight, self.weights.backward.edges.weight
        ends = ends or per_edge.ends_of(graph, protocol, cues, weights)
        rows = max(layer.states for layer in net[:2]) + max(end.table.shape[1] for end in ends)
        history = [self._history(2, (end.outgoing, len(end.weight))) for end in ends]
        for past, end in zip(history, ends, strict=True):
            past[:] = end.table[:, None, end.incoming : end.incoming + end.outgoing]
        messages = graph.edges.messages().astype(np.uint32)
        return FaultyEdges(
            per_edge.blocks_of(graph),
            True,
            ends,
            faults,
            (messages[ends[0].twin], graph.edges.constraint.copy()),
            (history[0], history[1]),
            np.zeros((cues, net.parts, rows, 1 + max(degrees.max() for degrees in graph.degrees))),
            float(self.hardware.edge_noise),
            (self.on_loss[0] == LAST, self.on_loss[1] == LAST),
        )


def _ports(net: Network) -> Network:
    constraints, messages = (
        layer._replace(rows=aligned_zeros((len(layer.rows), STATE, layer.rows.shape[2])))
        for layer in (net.constraints, net.messages)
    )
    return net._replace(constraints=constraints, messages=messages, listening_row=-1)
