"""Delivery by any operator, in Python, between the compiled steps of the two layers."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...graph import Graph, Operator
from ...inputs import Ints
from ..state import INBOX, PADDING, SENT, Network
from .base import Blocks

CUES_TOGETHER = 1


class _LayersAlone(NamedTuple):
    """The compiled part, which finds each inbox filled already."""

    blocks: Blocks
    shares_constraints: bool

    def prepare(self, side: int, cue: int, part: int, t: int) -> None:
        pass

    def collect(self, net: Network, cues: Ints, part: int, start: int, stop: int, t: int) -> None:
        pass


class Implicit(NamedTuple):
    operator: Operator
    layers: Any = _LayersAlone(((2048, PADDING), (2048, PADDING)), True)

    def deliver(self, net: Network, cues: Ints, side: int) -> None:
        """Carry what the constraint (`side` 0) or the message nodes sent to the other layer."""
        net = getattr(self.layers, "ports", net)
        source, sink = (net.messages, net.constraints) if side else (net.constraints, net.messages)
        sent, inbox = source.rows[:, SENT, : source.size], sink.rows[:, INBOX, : sink.size]
        if len(cues) == len(sent):
            self.operator.write(sent, inbox, adjoint=not side)
        else:
            inbox[cues] = (self.operator.forward if side else self.operator.adjoint)(sent[cues])


def work(graph: Graph) -> int:
    return 50 * graph.n


def wire(graph: Graph, net: Network) -> Implicit:
    return Implicit(graph.operator)
