"""One piece of imperfect hardware: a graph with the lasting faults that a seed gives it."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ...graph import Graph
from ...hardware import Hardware
from ...inputs import Floats, frozen, require_room, rms
from ...protocols.base import Protocol
from ..state import STATE, Network
from . import per_edge
from .base import usual_fields
from .faulty import Faults, Faulty, levels_of, to_level
from .faulty_edges import FaultyEdges


class Chip:
    def __init__(self, graph: Graph, hardware: Hardware, seed: int) -> None:
        import scipy.sparse

        self.graph, self.hardware = graph, hardware
        start, constraint, weight = graph.edges
        parts = weight.copy(), constraint.view(np.int32), start.view(np.int32)
        self.forward = scipy.sparse.csc_array(parts, graph.shape)
        if hardware.weight_bits and graph.edge_count:
            step = np.abs(self.forward.data).max() / (levels_of(hardware.weight_bits) - 1)
            self.forward.data = np.rint(self.forward.data / step) * step
        for_weights, for_nodes = np.random.default_rng(seed).spawn(2)
        self.backward = self.forward
        if hardware.asymmetry:
            self.backward = self.forward.copy()
            self.backward.data *= for_weights.normal(1, hardware.asymmetry, graph.edge_count)
        self.dead = tuple(
            for_nodes.permutation(count) < round(hardware.dead * count) for count in graph.shape
        )
        self.noise_gain = (
            hardware.edge_noise * np.sqrt(self.forward.power(2).sum(axis=1)),
            hardware.edge_noise * np.sqrt(self.backward.power(2).sum(axis=0)),
        )

    def full_scale(self, drive: Floats, target: Floats) -> Floats:
        """(cues, 2), from the cues and from r as ideal hardware would have it."""
        if self.hardware.full_scale:
            return np.full((len(drive), 2), float(self.hardware.full_scale))
        at_constraints = np.abs(target).max(axis=1)
        implied = at_constraints / (np.abs(self.forward.data).max(initial=0) or 1)
        peaks = np.stack([at_constraints, np.maximum(np.abs(drive).max(axis=1), implied)], axis=1)
        return np.asarray(np.ldexp(1.0, np.frexp(2 * peaks)[1]))

    def noise_floor(self, drive: Floats, full_scale: Floats) -> Floats:
        """(cues,): the rms noise at a constraint node that this hardware's data sheet implies."""
        hardware, graph = self.hardware, self.graph
        variance = np.full(len(drive), hardware.node_noise**2 + hardware.edge_noise**2, float)
        if hardware.message_bits:
            variance += (full_scale[:, 1] / levels_of(hardware.message_bits)) ** 2 / 12
        rounding = np.sum((self.forward.data - graph.edges.weight) ** 2) / graph.m
        return np.asarray(np.sqrt(variance * graph.row_rms**2 + rounding * rms(drive) ** 2))

    def deliver_cue(
        self, drive: Floats, keys: NDArray[np.uint64], full_scale: Floats
    ) -> tuple[Floats, Floats]:
        """Round 0: what arrives at the constraint nodes, and the saturations of each cue.

        The cue meets the same weights, rounding, noise and dead nodes as every later message.
        It is held until each edge has carried it, so loss and delay do not alter it.
        """
        hardware, (m, n) = self.hardware, self.graph.shape
        noise = np.array([np.random.default_rng(key).standard_normal(n + m) for key in keys])
        sent = drive + hardware.node_noise * noise[:, :n]
        saturated = np.zeros(len(drive))
        if levels := levels_of(hardware.message_bits):
            level, clipped = to_level(sent, full_scale[:, 1:], levels)
            sent, saturated = level * full_scale[:, 1:] / levels, clipped.sum(axis=1)
        arrived = (sent * ~self.dead[1]) @ self.forward.T + self.noise_gain[0] * noise[:, n:]
        return arrived, saturated

    def wire(
        self, protocol: Protocol, keys: NDArray[np.uint64], full_scale: Floats, net: Network
    ) -> Faulty | FaultyEdges:
        hardware, levels = self.hardware, levels_of(self.hardware.message_bits)
        faults = Faults(
            keys,
            (self.dead[0], self.dead[1]),
            full_scale,
            (levels, 0.0 if protocol.spikes else levels),
            levels_of(hardware.state_bits),
            float(hardware.node_noise),
            float(hardware.drop),
            float(hardware.update),
            int(hardware.delay),
        )
        states = max(len(protocol.constraint_state), len(protocol.message_state))
        wire = self._wire_edges if protocol.to_messages else self._wire_sums
        return wire(protocol, faults, net, states)

    def _history(self, cues: int, *shapes: tuple[int, ...]) -> tuple[Floats, Floats]:
        depth = self.hardware.delay + 2
        numbers = depth * sum(map(math.prod, shapes)) + 2 * self.graph.edge_count * bool(
            self.hardware.drop
        )
        way_out = "simulate fewer cues at a time, or a shorter delay"
        require_room("the messages in flight", 8 * cues * numbers, way_out)
        return np.zeros((cues, depth, *shapes[0])), np.zeros((cues, depth, *shapes[1]))

    def _wire_sums(self, protocol: Protocol, faults: Faults, net: Network, states: int) -> Faulty:
        graph, cues = self.graph, len(faults.keys)
        held = graph.edge_count if faults.drop and self.hardware.lost == "last" else 0
        spike = protocol.sends[1] if protocol.spikes else None
        return Faulty(
            *usual_fields(net, 256),
            faults,
            graph.edges._replace(weight=frozen(self.forward.data)),
            self.backward.data,
            self.noise_gain,
            self._history(cues, (graph.m,), (graph.n,)),
            np.zeros((2, cues, held)),
            np.zeros((cues, net.parts, STATE + states + 8)),
            STATE + protocol.message_state.index(spike) if spike else -1,
        )

    def _wire_edges(
        self, protocol: Protocol, faults: Faults, net: Network, states: int
    ) -> FaultyEdges:
        graph, cues = self.graph, len(faults.keys)
        ends = per_edge.ends_of(graph, protocol, cues, (self.forward.data, self.backward.data))
        rows = states + max(end.table.shape[1] for end in ends)
        return FaultyEdges(
            per_edge.blocks_of(graph),
            True,
            ends,
            faults,
            self._history(cues, *((end.outgoing, len(end.weight)) for end in ends)),
            np.zeros((cues, net.parts, rows, 1 + max(degrees.max() for degrees in graph.degrees))),
            float(self.hardware.edge_noise),
            self.hardware.lost == "last",
        )
