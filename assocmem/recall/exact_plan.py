"""Which protocols recall runs, in what order, and for how long."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..graph import Graph
from ..graph.basis import Frame
from ..inputs import Floats
from ..protocols.base import Protocol
from ..protocols.bregman import Bregman
from ..protocols.fista import FISTA
from ..protocols.gated import Gated
from ..protocols.mixture import MixtureVAMP
from ..protocols.vamp import VAMP

_LONG = 10_000


@dataclass(frozen=True)
class Stage:
    """One attempt at the cues that are still unresolved."""

    protocol: Protocol
    graph: Graph
    rounds: int
    convex: bool = False  # its estimate is worth keeping even when it is not `ok`
    rough: bool = False  # float32 sums will do
    as_named: bool = False  # the user's graph, run to the floor; otherwise a refit follows


def named(protocol: Protocol, graph: Graph, rounds: int | None) -> list[Stage]:
    return [Stage(protocol, graph, rounds or _LONG, convex=True, as_named=True)]


def on_own_graph(
    graph: Graph, noisy: bool, alphabet: Sequence[float] | None, rounds: int | None
) -> list[Stage]:
    """For a recording: no other basis and no refit, so that a trace ends on the answer."""
    if noisy:
        return named(FISTA(), graph, rounds)
    fast: list[Protocol] = [Gated()] if graph.is_sparse else []
    if graph.is_orthonormal:
        fast += _message_passing(alphabet)
    stages = [Stage(protocol, graph, 1000, as_named=True) for protocol in fast]
    return stages + named(Bregman(), graph, rounds)


def default(frame: Frame, noisy: bool, alphabet: Sequence[float] | None) -> list[Stage]:
    """Fast protocols first and a convex one last."""
    graph = frame.graph
    passing = [
        Stage(protocol, graph, 600, rough=True)
        for protocol in (_message_passing(alphabet) if graph.is_orthonormal else [])
    ]
    if noisy:
        # With more constraints the estimate settles sooner, so the penalty can fall faster.
        lasso = FISTA(decay=1 - 0.32 * (graph.m / graph.n) ** 1.5 if graph.is_orthonormal else 0.93)
        even = graph.column_norms.min() > 0.7 * graph.column_norms.max()  # or VAMP runs wild
        first = Stage(lasso, graph, 2000, convex=True, rough=True)
        return [first, *passing[:1]] if even else [first]
    gated = [Stage(Gated(), frame.sparse, 600)] if frame.sparse else []
    plan = [(0.25, 300), (0.25, 4000)] if graph.is_orthonormal else [(0.25, 1000), (0.25, _LONG)]
    if frame.is_dense and frame.is_uneven:  # then the best threshold depends on the cue
        rounds = int(np.clip(1e8 / graph.edge_count, 2000, 30_000))
        plan[1:1] = [(3.0, rounds), (0.01, rounds)]
    pursuit = [
        Stage(Bregman(threshold=threshold), graph, rounds, convex=True, rough=True)
        for threshold, rounds in plan
    ]
    return gated + passing + pursuit


def _message_passing(alphabet: Sequence[float] | None) -> list[Protocol]:
    mixture = MixtureVAMP(alphabet=alphabet)
    return [VAMP(), mixture] if alphabet is None else [mixture, VAMP()]


def rounds_to_floor(protocol: FISTA, misfit: Floats, floor: Floats) -> Floats:
    """How long FISTA's penalty takes to fall to the floor, and then to settle there."""
    falling = np.log(np.maximum(2 * misfit / floor, 1)) / -np.log(protocol.decay)
    return np.asarray(falling + 4 / (1 - protocol.decay))
