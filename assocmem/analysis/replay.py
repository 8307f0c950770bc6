"""Repeats a run on integer hardware in Python integers: its edges, faults and rounding."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..hardware import Hardware
from ..inputs import Floats, Ints
from ..losses import UPDATE, lost_on, stream_of
from ..protocols.chance import uniform_at
from ..protocols.neurons import DALE, Kind, without_kind
from ..trace import Trace, scaled
from .integer_form import STEPS
from .whole import ZERO, Fixed

_NODE = Kind("", 1, 0)


class _Edges(NamedTuple):
    sender: Ints
    receiver: Ints
    receivers: int
    weight: Fixed


class Replay:
    """Iterating gives (round, name, values): r and every state, in the order of their steps."""

    def __init__(self, trace: Trace) -> None:
        assert trace.hardware and trace.built
        self.trace, self.graph = trace, trace.built[0]
        self.hardware = hardware = Hardware(
            **{k: v for k, v in trace.hardware.items() if k != "seed"}
        )
        self.kinds = DALE if "spike_on_e" in trace.states else (_NODE,)
        if trace.died and max(rounds.max() for rounds in trace.died) > 0:
            raise InputError("a run in which nodes were killed after round 0 cannot be checked")
        if trace.key is None and (hardware.drop or hardware.update < 1):
            raise InputError("under Dale's law, a run with drop or update cannot be checked")
        died = trace.died or [np.full(size, -1) for size in self.graph.shape]
        self.alive = [np.tile(rounds < 0, len(self.kinds)) for rounds in died]
        self.spikes, self.is_per_edge = trace.protocol == "LIF", trace.edges is not None
        self.edges = self._edges(0, self.kinds), self._edges(1, self.kinds)

    def _edges(self, side: int, kinds: tuple[Kind, ...]) -> _Edges:
        """Those that leave this layer. Neurons are numbered kind by kind."""
        entries, shape = self.graph.to_scipy().tocoo(), self.graph.shape
        ends, parts = (entries.row, entries.col), []
        for to, receiver in enumerate(kinds):
            for of, sender in enumerate(kinds):
                weight = receiver.polarity * sender.polarity * entries.data
                kept = sender.sign * weight >= 0
                nodes = ends[side] + of * shape[side], ends[1 - side] + to * shape[1 - side]
                parts.append([values[kept] for values in (*nodes, weight)])
        senders, receivers, weights = map(np.concatenate, zip(*parts, strict=True))
        exact = Fixed.of(weights)
        return _Edges(senders, receivers, len(kinds) * shape[1 - side], exact)

    def _format(self, name: str, bits: Any = None) -> tuple[int, int]:
        """The exponent of the unit, and the bits."""
        bits = bits or self.hardware.state_bits
        return int(np.frexp(self.constants[f"{without_kind(name)}_full_scale"])[1]) - bits, bits

    def _take(self, cue: Floats, constants: Mapping[str, Floats]) -> Floats:
        """Go on with this cue. Returns r."""
        trace, self.constants = self.trace, constants
        self.listens = np.ones(len(self.alive[0]), bool)
        if trace.kind == "dictionary":
            arrived = Fixed.of(np.nan_to_num(cue))
            self.listens = np.tile(~np.isnan(cue), len(self.kinds))
        else:
            held = np.nan_to_num(scaled(cue, trace.offset, trace.scale)) * self.alive[1][: len(cue)]
            sent = Fixed.of(held).rounded(*self._format("cue", self.hardware.message_bits))
            edges = self._edges(1, (_NODE,))
            arrived = (edges.weight * sent[edges.sender]).summed(edges.receiver, edges.receivers)
        target = (Fixed.of(constants["cue_gain"]) * arrived).rounded(*self._format("target"))
        spread = {k: np.tile(v, len(self.kinds)) if np.ndim(v) else v for k, v in constants.items()}
        spread["target"] = np.kron([kind.polarity for kind in self.kinds], target.floats())
        exact = {name: Fixed.of(value) for name, value in spread.items()}
        self.c = SimpleNamespace(**exact, edges=self.edges[1], format_of=self._format)
        return np.asarray(target.floats())

    def __iter__(self) -> Iterator[tuple[int, str, Floats]]:
        trace, delay = self.trace, self.hardware.delay
        yield 0, "target", self._take(trace.cue, trace.constants)
        sizes = [*map(len, self.alive), *[self.graph.edge_count] * 2]
        states: dict[str, Fixed] = {}
        for names, size in zip(trace.layers + trace.edge_layers, sizes, strict=True):
            stems = map(without_kind, names) if self.kinds == DALE else names
            states |= dict.fromkeys(stems, Fixed.of(np.zeros(size)))
        yield from self._shown(0, states)
        self.held = [ZERO, ZERO]
        under_way = [deque([Fixed.of(np.zeros(size))] * (delay + 1), delay + 1) for size in sizes]
        under_way = under_way[2 * self.is_per_edge :]
        presented = [] if trace.presented is None else trace.presented.tolist()
        for t in range(1, int(trace.rounds[-1]) + 1):
            for index in np.flatnonzero(np.equal(presented, t - 1)):
                later = {k.removeprefix("constant."): v[index] for k, v in trace.later.items()}
                yield t - 1, "target", self._take(later.pop("cue"), later)
            for side, step in enumerate(STEPS[trace.protocol]):
                heard = self._heard(side, under_way[1 - side][0], t - 1 + side)
                new = self._kept(side, step(SimpleNamespace(**states), heard, self.c, t), states, t)
                under_way[side].append(self._sent(side, new))
                states |= new
                yield from self._shown(t, new)

    def _heard(self, side: int, sent: Fixed, sent_in: int) -> Fixed:
        hardware, edges = self.hardware, self.edges[1 - side]
        arrived = sent if self.is_per_edge else sent[edges.sender]
        if hardware.drop:
            ends = (edges.receiver, edges.sender) if side else (edges.sender, edges.receiver)
            lost = lost_on(self.trace.key, 1 - side, sent_in, hardware.drop, *ends)
            arrived = arrived.where(~lost, self.held[side])
            if hardware.lost == "last" and not self.spikes:
                self.held[side] = arrived
        if self.is_per_edge:
            return arrived
        total = (edges.weight * arrived).summed(edges.receiver, edges.receivers)
        name = "message_inbox" if side else "constraint_inbox"
        inbox = total.rounded(*self._format(name, hardware.inbox_bits))
        return inbox if side else inbox.where(self.listens, ZERO)

    @np.errstate(over="ignore")  # random bits wrap around
    def _kept(self, side: int, new: Any, old: Any, t: int) -> dict[str, Fixed]:
        """Rounded, at the nodes that act."""
        acts, trace = self.alive[side], self.trace
        if self.hardware.update < 1:
            stream = stream_of(np.array(trace.key, np.uint64, ndmin=1), UPDATE, side, t)
            acts = acts & (uniform_at(stream, np.arange(len(acts))) < self.hardware.update)
        kept = {}
        for name, value in new.items():
            mask = acts[self.edges[side].sender] if name in trace.edge_layers[side] else acts
            if self.spikes and name == trace.sends[side]:
                kept[name] = value.where(mask, ZERO)
            else:
                kept[name] = value.rounded(*self._format(name)).where(mask, old[name])
        return kept

    def _sent(self, side: int, new: dict[str, Fixed]) -> Fixed:
        name = (*self.trace.edge_layers[side], self.trace.sends[side])[0]
        if self.spikes:
            return new[name] if side else self.c.strength * new[name]
        sent = new[name].rounded(*self._format(name, self.hardware.message_bits))
        if name.endswith("_sent"):  # no state, so the trace has it as it left
            new[name] = sent
        return sent

    def _shown(self, t: int, states: dict[str, Fixed]) -> Iterator[tuple[int, str, Floats]]:
        for name, value in states.items():
            if self.kinds != DALE:
                yield t, name, value.floats()
                continue
            each = value.floats().reshape(len(DALE), -1)
            yield from ((t, f"{name}_{k.name}", own) for k, own in zip(DALE, each, strict=True))
            if name in self.trace.states:  # the node's, from its neurons'
                net = np.array([kind.polarity for kind in DALE]) @ each
                yield t, name, net / (4 if name == "residual" else 2)
