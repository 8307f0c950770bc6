"""Experiments on a long ring of nodes, which show how fast and how far influence travels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine.assembly import named_rows
from ..engine.simulator import Engine
from ..engine.state import STATE
from ..engine.stimulus import Stimulus
from ..engine.stopping import DIVERGED
from ..errors import InputError
from ..graph import Graph
from ..graph.dense import Dense
from ..inputs import Floats
from ..protocols.base import Protocol, Setup

_SIZE, _SITES = 240, (31, 80, 150, 203)
_WARM_UP, _WATCHED = (1, 6, 25), 8
# Further than this from a change, a constant has depended on the whole graph or cue.
NEARBY = 12


def ring() -> Floats:
    """A banded B with orthonormal rows, so that every protocol can run on it."""
    rng = np.random.default_rng(0)
    basis = np.eye(_SIZE)
    for shift in (0, 1, 0):
        for first in range(shift, _SIZE, 2):
            angle, pair = rng.uniform(0.6, 1.0), [first, (first + 1) % _SIZE]
            cos, sin = np.cos(angle), np.sin(angle)
            basis[pair] = np.array([[cos, sin], [-sin, cos]]) @ basis[pair]
    return basis[::2]


def _disturb(engine: Engine, side: int, site: int) -> int:
    """Alter a message node, or what a constraint node will hear. Returns its head start."""
    if side:
        layer = engine.net.messages
        layer.rows[:, STATE : STATE + layer.states, site] += 20
    if engine.ends:
        constraints, messages = engine.ends
        edge = messages.first[site] if side else constraints.twin[constraints.first[site // 2]]
        messages.table[:, messages.incoming :, edge] += 20
        # The message node reads that edge again too, and is one step from the constraint node.
        return 0 if side else 1
    if not side:
        engine.delivery.arriving[:, 0, site // 2] += 20
    return -2 if side else -1


@dataclass(frozen=True)
class Reach:
    """How far a change got. `lead` is in edges beyond one edge a step; 0 is local."""

    lead: int
    constants: tuple[str, ...] = ()  # those that changed far from it


class Probe:
    """Distances are counted along edges alone, so whatever goes through a pool shows as a lead."""

    def __init__(self, protocol: Protocol, like: Graph) -> None:
        from scipy.sparse import block_array
        from scipy.sparse.csgraph import shortest_path

        self.protocol, self.like, self.B = protocol, like, ring()
        self.graph = self._stored(self.B)
        joined = self.graph.to_scipy() != 0
        self.distance = shortest_path(
            block_array([[None, joined], [joined.T, None]]), unweighted=True
        )
        rng = np.random.default_rng(1)
        # One cue that keeps every node busy, and one with errors only here and there.
        shares = np.array([[1.0], [0.15]])
        self.cues = rng.uniform(1, 3, (2, _SIZE)) * rng.choice([-1, 1], (2, _SIZE))
        self.cues *= rng.random((2, _SIZE)) < shares

    def _stored(self, B: Floats) -> Graph:
        """A set-up may treat sparse and dense graphs differently."""
        return Graph(B) if self.like.is_sparse else Graph(Dense(B))

    def _engine(self, cues: Floats, graph: Graph | None = None, noise: float = 1e-12) -> Engine:
        graph = graph or self.graph
        stimulus = Stimulus(
            graph.operator.forward(cues), np.ones(cues.shape), np.full(2, noise), cues
        )
        engine = Engine(graph, stimulus, self.protocol, threads=1)
        if engine.ends:  # a decoder with no step to lower may well grow on so thin a graph
            engine.watch["start"] = 1e250
        return engine

    def setup(self) -> Setup:
        return self._engine(self.cues).setup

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
            layers.append(np.any(gaps > tolerance, axis=(0, 1)))
        return np.concatenate(layers)

    def _lead(self, plain: Engine, changed: Engine, node: int, head_start: int) -> int:
        lead = 0
        for elapsed in range(1, _WATCHED + 1):
            plain.step(1)
            changed.step(1)
            reached = self.distance[node][self._differing(plain, changed)].max(initial=0)
            lead = max(lead, int(reached) - 2 * elapsed - head_start)
        return lead

    def from_nodes(self) -> Reach:
        """Disturb one node in the middle of a run. A round is two steps."""
        leads = []
        for site in _SITES:
            for warm_up in _WARM_UP:
                for side in range(2):
                    plain, changed = self._engine(self.cues), self._engine(self.cues)
                    plain.step(warm_up)
                    changed.step(warm_up)
                    node = self.graph.m + site if side else site // 2
                    leads.append(self._lead(plain, changed, node, _disturb(changed, side, site)))
        return Reach(max(leads))

    def from_cue(self) -> Reach:
        """Change one entry of the cue: a little, a lot, and to zero."""
        leads, constants = [], []
        for site in _SITES:
            for change in (0.3, 50.0, -self.cues[:, site]):
                cues = self.cues.copy()
                cues[:, site] += change
                plain, changed = self._engine(self.cues), self._engine(cues)
                constants += self._far_constants(plain.setup, changed.setup, self.graph.m + site)
                leads.append(self._lead(plain, changed, self.graph.m + site, 0))
        return Reach(max(leads), tuple(dict.fromkeys(constants)))

    def from_weights(self) -> Reach | None:
        """Change one constraint's weights, under a cue that it does not see. None if refused."""
        constants = []
        for site in _SITES:
            B, cues = self.B.copy(), self.cues.copy()
            B[site // 2] *= 3
            cues[:, B[site // 2] != 0] = 0
            plain = self._engine(cues)
            try:
                changed = self._engine(cues, self._stored(B))
            except InputError:
                return None
            constants += self._far_constants(plain.setup, changed.setup, site // 2)
        return Reach(0, tuple(dict.fromkeys(constants)))

    def from_noise_floor(self) -> Reach:
        """Raise the noise floor, which a run takes from the whole cue."""
        plain, changed = self._engine(self.cues), self._engine(self.cues, noise=1.0)
        return Reach(0, tuple(self._far_constants(plain.setup, changed.setup, 0)))

    def _far_constants(self, a: Setup, b: Setup, node: int) -> list[str]:
        far = self.distance[node] > NEARBY
        where = {"constraint": far[: self.graph.m], "message": far[self.graph.m :]}
        names = []
        for group in ("shared", "broadcast", "constraint", "message"):
            for name, value in getattr(a, group).items():
                changed = ~np.isclose(value, getattr(b, group)[name], rtol=1e-9, atol=0)
                if np.any(changed & where.get(group, True)):
                    names.append(name)
        return names

    def uses_clock(self) -> bool:
        """Whether nodes act differently when the round counter jumps."""
        for jump in (1, 7):
            plain, changed = self._engine(self.cues), self._engine(self.cues)
            plain.step(3)
            changed.step(3)
            changed.watch["rounds"] += jump
            plain.step(_WATCHED)
            changed.step(_WATCHED)
            if self._differing(plain, changed, 1e-9).any():
                return True
        return False
