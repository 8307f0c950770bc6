"""For the audit: the signs of each neuron's synapses, and the rates at which it sends."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine.assembly import LAYERS
from ..engine.simulator import Engine
from ..engine.state import SENT
from ..graph import Graph


@dataclass(frozen=True)
class Activity:
    """What one layer sent in a trial run. A rate is the share of the rounds in which a unit sent.

    A node that sends both signs counts as an ON and an OFF unit.
    """

    spikes_only: bool  # each unit sent one size or nothing
    signed: bool  # some message was negative
    mean_rate: float
    peak_rate: float

    def __str__(self) -> str:
        what = "real numbers" if not self.spikes_only else "ON and OFF spikes"
        what = "spikes" if self.spikes_only and not self.signed else what
        return (
            f"{what}; a unit sends in {self.mean_rate:.1%} of rounds, at most {self.peak_rate:.1%}"
        )


def sign_counts(forward: Graph, backward: Graph) -> dict[str, int]:
    """How many units have outgoing weights of which signs."""
    outgoing = (backward.weights, 1), (forward.weights, 0)
    excites = np.concatenate([(weights > 0).sum(axis=axis) > 0 for weights, axis in outgoing])
    inhibits = np.concatenate([(weights < 0).sum(axis=axis) > 0 for weights, axis in outgoing])
    return {
        "excitatory": int(np.sum(excites & ~inhibits)),
        "inhibitory": int(np.sum(inhibits & ~excites)),
        "mixed": int(np.sum(excites & inhibits)),
    }


def activity(engine: Engine, rounds: int) -> dict[str, Activity]:
    """Run that many rounds, and watch what the units send."""
    counts: list[Any] = [0, 0]
    least: list[Any] = [np.inf, np.inf]
    most: list[Any] = [0, 0]
    for _ in range(rounds):
        engine.step(1)
        for side in range(2):
            sent = engine.row(side, SENT)[0]
            counts[side] = counts[side] + np.array([sent > 0, sent < 0])
            least[side] = np.minimum(least[side], np.where(sent == 0, np.inf, np.abs(sent)))
            most[side] = np.maximum(most[side], np.abs(sent))
    found = {}
    for side, layer in enumerate(LAYERS):
        signed = bool(counts[side][1].any())
        rates = counts[side][: 1 + signed] / rounds
        one_size = bool(np.all(most[side] <= least[side]))
        found[layer] = Activity(one_size, signed, float(rates.mean()), float(rates.max()))
    return found
