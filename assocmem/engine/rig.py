"""A rig is all that a run allocates: the state of the nodes, and a delivery between them."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from ..graph import Graph
from ..protocols.base import Protocol, Setup
from . import spares
from .assembly import assemble
from .delivery import dense as complete
from .delivery import mixed as rough
from .delivery import sparse
from .rounds import Group
from .state import Network


class Rig:
    def __init__(self, net: Network, delivery: Any, layout: object = None) -> None:
        self.net, self.delivery, self.layout = net, delivery, layout

    @cached_property
    def all_lanes(self) -> Group:
        return Group(self.delivery, self.net, np.arange(len(self.net.shared)))

    def clear(self) -> None:
        net = self.net
        for state in (net.constraints.rows, net.messages.rows, net.arriving, net.tally):
            state.fill(0)
        if isinstance(self.delivery, rough.Rough):
            self.delivery.arriving.fill(0)
            self.delivery.anchor.fill(0)


def ideal_rig(
    graph: Graph, protocol: Protocol, setup: Setup, lanes: int, threads: int, roughly: bool
) -> Rig:
    """With every state at zero."""
    names = *setup.shared, 0, *setup.constraint, 0, *setup.message, 0, *setup.broadcast
    layout = names, setup.awake is None, lanes, threads, roughly
    rig: Rig | None = spares.take(graph, type(protocol), layout)
    if rig:
        rig.clear()
        return rig
    net = assemble(graph, protocol, setup, lanes, threads, visit=8 if graph.is_sparse else 1)
    delivery = sparse if graph.is_sparse else rough if roughly else complete
    return Rig(net, delivery.wire(graph, lanes, net.parts), layout)
