"""What a layer's kernel runs on: its nodes, or several neurons for each node.

Outside the engine there are only nodes. Arrays here have nodes or neurons along their last axis.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..inputs import Floats, Ints
from ..protocols.base import Protocol, Setup


class Nodes:
    """Each node is one unit."""

    count = 1

    def spread(self, values: Any) -> Any:
        """Each node's value at each of its units."""
        return values

    def setup(self, setup: Setup) -> Setup:
        return setup

    def places(self, nodes: Ints, size: int) -> Ints:
        """The units of these nodes, in a layer of `size` nodes."""
        return (size * np.arange(self.count)[:, None] + nodes).ravel()

    def by_node(self, name: str, values: Floats) -> dict[str, Floats]:
        """A state of the units, as states of the nodes."""
        return {name: values}

    def names(self, states: Iterable[str]) -> dict[str, str]:
        """The nodes' states, each with the state of the units that it comes from."""
        return {name: name for name in states}


class Neurons(Nodes):
    """Numbered kind by kind. A state gets the name of each kind as a suffix."""

    def __init__(self, protocol: Protocol) -> None:
        self._kinds, self.count = protocol.neurons, len(protocol.neurons)
        self._polarity = np.array([kind.polarity for kind in self._kinds], float)
        # Every neuron has the whole residual, but only its own sign's part of what the node sends.
        self._net = dict.fromkeys((*protocol.sends, "estimate"), 2 / self.count)
        self._net["residual"] = 1 / self.count

    def spread(self, values: Any) -> Any:
        return np.tile(values, self.count) if np.ndim(values) else values

    def setup(self, setup: Setup) -> Setup:
        constraint, message = (
            {name: self.spread(value) for name, value in own.items()}
            for own in (setup.constraint, setup.message)
        )
        constraint["target"] = np.kron(self._polarity, setup.constraint["target"])
        return replace(setup, constraint=constraint, message=message)

    def by_node(self, name: str, values: Floats) -> dict[str, Floats]:
        each = np.split(values, self.count, axis=-1)
        states = {f"{name}_{kind.name}": own for kind, own in zip(self._kinds, each, strict=True)}
        if name in self._net:
            states[name] = self._net[name] * np.tensordot(self._polarity, each, 1)
        return states

    def names(self, states: Iterable[str]) -> dict[str, str]:
        return {own: name for name in states for own in self.by_node(name, np.zeros(self.count))}


def units_of(protocol: Protocol) -> Nodes:
    return Neurons(protocol) if protocol.neurons else Nodes()
