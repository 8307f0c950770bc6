"""The weights that a piece of hardware really has."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..fixed_point import levels_of, scale_for
from ..graph import Graph
from ..graph.pruning import pruned
from ..hardware import Hardware
from ..inputs import Floats
from ..protocols.neurons import Kind, synapses


class Weights(NamedTuple):
    """The arrays have an item for each edge of `layout`, and are empty if they alter nothing."""

    layout: Graph  # the edges that are left after pruning
    stored: Floats  # their rounded weights
    step: float  # between two levels, or 0
    gains: tuple[Floats, Floats]  # what mismatch makes of them: towards each layer
    forward: Graph  # from the message nodes
    backward: Graph
    leak: float  # the rms that a valid message of rms 1 leaves at a constraint node


def weights_on(graph: Graph, hardware: Hardware, seed: int, refit: bool) -> Weights:
    """The last answer is kept with the graph: its L costs more than a short run."""
    none = np.zeros(0)
    settings = hardware.prune, hardware.weight_bits, hardware.mismatch, hardware.asymmetry
    if not any(settings):
        return Weights(graph, none, 0.0, (none, none), graph, graph, 0.0)
    key = *settings, hardware.integer, refit, seed if hardware.mismatch or hardware.asymmetry else 0
    last = graph.derived(_last_built)
    if (found := last.get("weights")) is None or found[0] != key:
        layout = last.get("layout", (None,))
        if layout[0] != (hardware.prune, refit):
            cut = pruned(graph, hardware.prune, refit) if hardware.prune else None
            last["layout"] = layout = (hardware.prune, refit), *(cut or (Graph(graph), 0.0))
        last["weights"] = found = key, _built(layout[1], layout[2], hardware, seed)
    weights: Weights = found[1]
    return weights


def _last_built(graph: Graph) -> dict[str, Any]:
    return {}


def _built(layout: Graph, leak: float, hardware: Hardware, seed: int) -> Weights:
    designed = layout.edges.weight
    stored, step = designed, 0.0
    if hardware.weight_bits and len(designed):
        largest, levels = float(np.abs(designed).max()), levels_of(hardware.weight_bits)
        step = largest / (levels - 1)
        if hardware.integer:
            step = float(scale_for(largest, hardware.weight_bits)) / levels
        stored = np.rint(designed / step) * step
        if hardware.integer:  # a factor on all the weights leaks nothing
            designed = designed * (
                (stored / largest) @ designed / ((designed / largest) @ designed)
            )
    for_asymmetry, _, for_mismatch = np.random.default_rng(seed).spawn(3)
    gains = [np.zeros(0)] * 2
    if hardware.mismatch or hardware.asymmetry:
        gains[0] = for_mismatch.normal(1, hardware.mismatch, len(stored))
        gains[1] = gains[0] * for_asymmetry.normal(1, hardware.asymmetry, len(stored))
    real = [stored * gain if len(gain) else stored for gain in gains]
    forward = with_weights(layout, real[0])
    backward = with_weights(layout, real[1]) if hardware.asymmetry else forward
    leak = float(np.sqrt(leak**2 + np.sum((real[0] - designed) ** 2) / layout.m))
    return Weights(layout, stored, step, (gains[0], gains[1]), forward, backward, leak)


def with_weights(layout: Graph, weights: Floats) -> Graph:
    """The same edges with other weights, less those that are zero."""
    import scipy.sparse

    start, constraint, _ = layout.edges
    parts = weights, constraint.view(np.int32), start.view(np.int32)
    return Graph(scipy.sparse.csc_array(parts, layout.shape))


def between_neurons(
    forward: Graph, backward: Graph, kinds: tuple[Kind, ...]
) -> tuple[Graph, Graph]:
    """The synapses, if each node is a neuron of each of these kinds; or else the edges as given."""
    if not kinds:
        return forward, backward
    built = forward.derived(_last_built), backward.derived(_last_built)
    if (out := f"forward {kinds}") not in built[0]:
        built[0][out] = Graph(synapses(forward.to_scipy(), kinds))
    if (back := f"backward {kinds}") not in built[1]:
        built[1][back] = Graph(synapses(backward.to_scipy().T, kinds).T)
    return built[0][out], built[1][back]


def in_the_mean(graph: Graph, share: float) -> Graph:
    """The weights as they act when only that share of the messages arrives."""
    if not 0 < share < 1:
        return graph
    last = graph.derived(_last_built)
    if (found := last.get("mean")) is None or found[0] != share:
        scaled = graph.operator.scaled(np.full(graph.m, share), np.ones(graph.n))
        last["mean"] = found = share, Graph(scaled)
    return Graph.of(found[1])
