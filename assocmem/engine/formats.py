"""The full scale of each number on a chip. Pairs are for (constraint, message) nodes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..fixed_point import above, levels_of, scale_for, scale_name
from ..graph import Graph
from ..hardware import Hardware
from ..inputs import Floats, rms
from ..protocols.base import Protocol, Setup
from .assembly import LAYERS
from .delivery.faulty import to_level
from .weights import Weights


class Formats:
    """A number has its layer's scale, unless the set-up has a constant `<name>_full_scale`."""

    def __init__(self, hardware: Hardware, protocol: Protocol, weights: Weights, cues: int) -> None:
        self.hardware, self.protocol, self.weights = hardware, protocol, weights
        self.rounds = bool(hardware.message_bits or hardware.state_bits)
        self.by_layer = np.zeros((cues, 2))
        # The rows of a layer, and then those of its table of edges.
        self.names = [
            (
                f"{layer}_inbox",
                protocol.sends[side] or f"{layer}_sent",
                *getattr(protocol, f"{layer}_state"),
                *protocol.edge_rows(side),
            )
            for side, layer in enumerate(LAYERS)
        ]
        self.by_row = np.ones((cues, len(self.names[0]))), np.ones((cues, len(self.names[1])))

    def make_room(self, drive: Floats, target: Floats) -> None:
        """Raise the layers' scales to what these cues need."""
        if self.hardware.full_scale:
            self.by_layer[:] = self.hardware.full_scale
        elif self.rounds:
            at_constraints = np.abs(target).max(axis=1)
            implied = at_constraints / self.weights.forward.derived(largest_weight)
            peaks = np.stack([at_constraints, np.maximum(np.abs(drive).max(axis=1), implied)], 1)
            needed = above(2 * peaks).reshape(len(self.by_layer), -1, 2).max(axis=1)
            np.maximum(self.by_layer, needed, out=self.by_layer)

    def round_cue(self, drive: Floats) -> tuple[Floats, Any, Floats]:
        """The cues as they are sent; and for each, the variance of its rounding and its clips."""
        hardware, scale = self.hardware, self.by_layer[:, 1]
        if not hardware.message_bits:
            return drive, 0.0, np.zeros(len(drive))
        # Unlike a state, a cue cannot grow. So where it is a number apart, it needs no headroom.
        is_apart = hardware.integer or self.protocol.to_messages
        if is_apart and not hardware.full_scale:
            scale = scale_for(np.abs(drive).max(axis=1), hardware.message_bits)
        self.cue_scale = scale
        sent, clipped = rounded(drive, scale, hardware.message_bits)
        usual = (scale / levels_of(hardware.message_bits)) ** 2 / 12
        return sent, rms(sent - drive) ** 2 if is_apart else usual, clipped

    def round_target(self, arrived: Floats, share: float) -> tuple[Floats, Any]:
        """That share of r, as the constraint nodes keep it; and each cue's clips."""
        return share * arrived, 0.0

    def fit(self, setup: Setup) -> Setup:
        """Take up the scales that a set-up asks for. Returns it as the hardware holds it."""
        for side in range(2 * (self.rounds and isinstance(setup, Setup))):
            for row, name in enumerate(self.names[side]):
                own = setup.shared.get(scale_name(name), self.by_layer[:, side])
                self.by_row[side][:, row] = own
        return setup


def rounded(values: Floats, full_scale: Floats, bits: int) -> tuple[Floats, Floats]:
    """Each cue's row on the levels of its full scale, and how many of its values were clipped."""
    level, clipped = to_level(values, full_scale[:, None], levels_of(bits))
    return level * full_scale[:, None] / levels_of(bits), clipped.sum(axis=1)


def largest_weight(graph: Graph) -> float:
    return float(np.abs(graph.edges.weight).max(initial=0) or 1)
