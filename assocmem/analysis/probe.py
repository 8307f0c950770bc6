"""Experiments that show how fast and how far influence travels on a graph."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..engine.assembly import named_rows
from ..engine.live import faulty_part
from ..engine.simulator import Engine
from ..engine.state import STATE
from ..engine.stimulus import Stimulus
from ..engine.stopping import DIVERGED
from ..errors import InputError
from ..graph import Graph
from ..graph.dense import Dense
from ..inputs import Floats
from ..protocols.base import Protocol, Setup

_RING_SIZE = 240
_WARM_UP, _WATCHED = (1, 6, 25), 8
# Further than this from a change, a constant has depended on the whole graph or cue.
NEARBY = 12
EVERYWHERE = 10**6  # the reach of a constant that all nodes share
_GROUPS = ("shared", "broadcast", "constraint", "message")


def ring(like: Graph) -> Graph:
    """A long, banded B with orthonormal rows, so that every protocol can run on it.

    It is stored like the user's graph, since a set-up may treat sparse and dense ones differently.
    """
    rng = np.random.default_rng(0)
    basis = np.eye(_RING_SIZE)
    for shift in (0, 1, 0):
        for first in range(shift, _RING_SIZE, 2):
            angle, pair = rng.uniform(0.6, 1.0), [first, (first + 1) % _RING_SIZE]
            cos, sin = np.cos(angle), np.sin(angle)
            basis[pair] = np.array([[cos, sin], [-sin, cos]]) @ basis[pair]
    return _stored_like(like, basis[::2])


def uneven(graph: Graph) -> Graph:
    """The ring with columns of other sizes, so that B B' is no longer its own inverse."""
    sizes = 10 ** np.random.default_rng(2).uniform(-2, 0, graph.n)
    return _stored_like(graph, graph.matrix() * sizes)


def _stored_like(like: Graph, B: Floats) -> Graph:
    return Graph(B) if like.is_sparse else Graph(Dense(B))


def _disturb(engine: Engine, side: int, node: int) -> int:
    """Alter a message node, or what a constraint node will hear. Returns its head start."""
    if side:
        layer = engine.net.messages
        layer.rows[:, STATE : STATE + layer.states, node] += 20
    if engine.ends:
        constraints, messages = engine.ends
        edge = messages.first[node] if side else constraints.twin[constraints.first[node]]
        messages.table[:, messages.incoming :, edge] += 20
        # The message node reads that edge again too, and is one step from the constraint node.
        return 0 if side else 1
    if not side:
        delivery = faulty_part(engine.delivery).forward if engine.chip else engine.delivery
        delivery.arriving[:, 0, node] += 20
    return -2 if side else -1


@dataclass(frozen=True)
class Reach:
    """How far a change got."""

    lead: int  # in edges beyond one edge a step; 0 is local
    constants: dict[tuple[str, str], int]  # by group and name: the furthest that each changed

    def far(self) -> list[str]:
        """The names of the constants that changed far away."""
        return list(dict.fromkeys(name for (_, name), at in self.constants.items() if at > NEARBY))


class Probe:
    """Distances are counted along edges alone, so whatever goes through a pool shows as a lead.

    Both runs of a pair get the same random numbers.
    """

    def __init__(self, protocol: Protocol, graph: Graph, sites: int) -> None:
        from scipy.sparse import block_array

        self.protocol, self.graph = protocol.laid_out(), graph
        joined = graph.to_scipy() != 0
        self._joined = block_array([[None, joined], [joined.T, None]], format="csr")
        rng = np.random.default_rng(1)
        # Pairs of a constraint node and a message node, at the two ends of some edges.
        self.sites = np.transpose(joined.nonzero())[rng.integers(joined.nnz, size=sites)].tolist()
        # One cue that keeps every node busy, and one with errors only here and there.
        shares = np.array([[1.0]] if protocol.plasticity else [[1.0], [0.15]])
        shape = len(shares), graph.n
        self.cues = rng.uniform(1, 3, shape) * rng.choice([-1, 1], shape)
        self.cues *= rng.random(shape) < shares
        self.setup = self._set_up(self.cues)
        # Constants that differ between like set-ups are random. Runs hold them fixed, and only a
        # change far beyond their scatter counts.
        self._scatter: dict[tuple[str, str], float] = {}
        for again in (self._set_up(self.cues) for _ in range(3)):
            for group in _GROUPS:
                for name, value in getattr(self.setup, group).items():
                    if not np.array_equal(value, other := getattr(again, group)[name]):
                        gap = float(np.nanmax(np.abs(1.0 * value - other)))
                        self._scatter[group, name] = max(gap, self._scatter.get((group, name), 0))

    def _distances(self, side: int, node: int) -> Floats:
        from scipy.sparse.csgraph import shortest_path

        found = shortest_path(self._joined, unweighted=True, indices=node + side * self.graph.m)
        return np.asarray(np.minimum(found, EVERYWHERE))

    def _stimulus(self, cues: Floats, graph: Graph, noise: float = 1e-12) -> Stimulus:
        target, floor = graph.operator.forward(cues), np.full(len(cues), noise)
        return Stimulus(target, np.ones(cues.shape), floor, cues, identity=self.cues)

    def _set_up(self, cues: Floats, graph: Graph | None = None, noise: float = 1e-12) -> Setup:
        graph = graph or self.graph
        return Engine(graph, self._stimulus(cues, graph, noise), self.protocol, threads=1).setup

    def _engine(self, cues: Floats, setup: Setup) -> Engine:
        for group, name in self._scatter:
            fixed = {**getattr(setup, group), name: getattr(self.setup, group)[name]}
            setup = replace(setup, **{group: fixed})
        stimulus = self._stimulus(cues, self.graph)
        engine = Engine(self.graph, stimulus, self.protocol, threads=1, setup=setup)
        if engine.ends:  # a decoder with no step to lower may well grow on so thin a graph
            engine.watch["start"] = 1e250
        return engine

    def _pair(self, warm_up: int) -> tuple[Engine, Engine]:
        plain, changed = self._engine(self.cues, self.setup), self._engine(self.cues, self.setup)
        plain.step(warm_up)
        changed.step(warm_up)
        return plain, changed

    def _differing(self, a: Engine, b: Engine, tolerance: float = 0.0) -> Any:
        """For each node, constraint nodes first, whether any of its states differs."""
        layers = []
        for side in range(2):
            rows = named_rows(self.protocol, side).values()
            gaps = np.array([np.abs(a.row(side, row) - b.row(side, row)) for row in rows])
            if not np.isfinite(gaps).all() or DIVERGED in a.watch["ending"]:
                raise InputError(
                    f"{self.protocol.name} blew up on the audit's probe graph, whose L is 1, so "
                    "nothing can be measured; give it constants that are stable there"
                )
            layers.append(np.any(gaps.reshape(-1, self.graph.shape[side]) > tolerance, axis=0))
        return np.concatenate(layers)

    def _lead(self, plain: Engine, changed: Engine, distances: Floats, head_start: int) -> int:
        lead = 0
        for elapsed in range(1, _WATCHED + 1):
            plain.step(1)
            changed.step(1)
            reached = distances[self._differing(plain, changed)].max(initial=0)
            lead = max(lead, int(reached) - 2 * elapsed - head_start)
        return lead

    def from_nodes(self) -> int:
        """The lead of a disturbance of one node in the middle of a run. A round is two steps."""
        leads = []
        for site in self.sites:
            for side, node in enumerate(site):
                distances = self._distances(side, node)
                for warm_up in _WARM_UP:
                    plain, changed = self._pair(warm_up)
                    leads.append(
                        self._lead(plain, changed, distances, _disturb(changed, side, node))
                    )
        return max(leads)

    def from_cue(self, runs: bool = True) -> Reach:
        """Change one entry of the cue: a little, a lot, and to zero."""
        lead, constants = 0, []
        for _, node in self.sites:
            distances = self._distances(1, node)
            for change in (0.3, 50.0, -self.cues[:, node]):
                cues = self.cues.copy()
                cues[:, node] += change
                setup = self._set_up(cues)
                constants.append(self._changed(setup, distances))
                if runs:
                    pair = self._engine(self.cues, self.setup), self._engine(cues, setup)
                    lead = max(lead, self._lead(*pair, distances, 0))
        return self._reach(lead, constants)

    def from_weights(self) -> Reach | None:
        """Change one constraint's weights, under a cue that it does not see. None if refused."""
        constants = []
        for node, neighbour in self.sites:
            B, cues = self.graph.matrix(), self.cues.copy()
            B[node] *= 3
            B[node, neighbour] *= 10  # or a set-up that normalises rows would see no change
            cues[:, B[node] != 0] = 0
            plain = self._set_up(cues)
            try:
                changed = self._set_up(cues, _stored_like(self.graph, B))
            except InputError:
                return None
            constants.append(self._changed(changed, self._distances(0, node), plain))
        return self._reach(0, constants)

    def from_noise_floor(self) -> Reach:
        """Raise the noise floor, which a run takes from the whole cue."""
        everywhere = np.full(sum(self.graph.shape), EVERYWHERE)
        return self._reach(0, [self._changed(self._set_up(self.cues, noise=1.0), everywhere)])

    def _changed(
        self, setup: Setup, distances: Any, plain: Setup | None = None
    ) -> dict[tuple[str, str], int]:
        where = {"constraint": distances[: self.graph.m], "message": distances[self.graph.m :]}
        found = {}
        for group in _GROUPS:
            for name, value in getattr(plain or self.setup, group).items():
                roundoff = 1e-13 * np.max(np.abs(np.nan_to_num(1.0 * value, posinf=0, neginf=0)))
                least = max(roundoff, 10 * self._scatter.get((group, name), 0))
                changed = ~np.isclose(value, getattr(setup, group)[name], rtol=1e-9, atol=least)
                if changed.any():
                    found[group, name] = int(np.max(changed * where.get(group, EVERYWHERE)))
        return found

    def _reach(self, lead: int, constants: list[dict[tuple[str, str], int]]) -> Reach:
        keys = (key for found in constants for key in found)
        return Reach(lead, {key: max(found.get(key, 0) for found in constants) for key in keys})

    def uses_clock(self) -> bool:
        """Whether nodes act differently when the round counter jumps."""
        for jump in (1, 7):
            plain, changed = self._pair(3)
            changed.watch["rounds"] += jump
            plain.step(_WATCHED)
            changed.step(_WATCHED)
            if self._differing(plain, changed, 1e-9).any():
                return True
        return False
