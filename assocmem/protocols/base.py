"""The contract between a protocol and the engine."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..graph import Graph
from ..hardware import IDEAL, Hardware
from ..inputs import Bools, Floats, one_of, rms
from .chance import cue_keys, node_keys
from .neurons import Kind

# A named tuple of floats: a node's state, its own constants, or the shared ones.
Values = Any
# What a kernel returns: the new state, the number sent along the edges, the numbers for the pool.
Output = tuple[tuple[float, ...], float, tuple[float, ...]]
EdgeOutput = tuple[tuple[float, ...], tuple[float, ...]]


@dataclass(frozen=True)
class Problem:
    """What a protocol's set-up may look at. The task is to find a sparse e with B e = target.

    Attributes
    ----------
    graph : Graph
        The weights that the hardware really has. Where a lost message counts as zero, they are
        scaled by the share of messages that arrive.
    design : Graph
        The weights as they were given.
    yields : (float, float)
        That share, of what constraint nodes send and of what message nodes send.
    target : (cues, m) array
        r, as it arrived in round 0.
    cue : (cues, n) array
        What the message nodes hold, with 0 for a missing entry. For a dictionary, it is `target`.
    weight : (cues, n) array
        1, or 0 where an entry is missing and so costs no penalty.
    noise : (cues,) array
        How far B e may stay from r, as the rms over constraint nodes.
    hardware : Hardware
        The faults of this run.
    allowed, start : (cues, n) array or None
        For a refit: the nodes that may be non-zero, and the estimate that an earlier stage left.
    seed : int
        The run's.
    identity : (cues, any) array or None
        What random numbers depend on, if not on the cue.
    round : int
        The round after which this cue came: 0, except for a simulator's later cues.
    explained : (cues, m) array or None
        B e, for the estimate that an earlier cue left.
    """

    graph: Graph
    target: Floats
    weight: Floats
    noise: Floats
    hardware: Hardware = IDEAL
    allowed: Bools | None = None
    start: Floats | None = None
    cue: Any = None
    seed: int = 0
    design: Any = None
    yields: tuple[float, ...] = (1.0, 1.0)
    identity: Floats | None = None
    round: int = 0
    explained: Floats | None = None

    def keys(self, layer: str) -> Floats:
        """Make a key for each node, to give to `uniform` and `normal`.

        Parameters
        ----------
        layer : {"constraint", "message"}
            Whose nodes.

        Returns
        -------
        (cues, nodes) array
        """
        one_of("layer", layer, ("constraint", "message"))
        side = int(layer == "message")
        keys = cue_keys(self.cue if self.identity is None else self.identity, self.seed)
        return node_keys(keys, side, self.graph.shape[side])

    @property
    def demand(self) -> Floats:
        """(cues, m): r, or `explained` where that is larger, since it has to be undone."""
        if self.explained is None:
            return self.target
        is_larger = rms(self.explained) > rms(self.target)
        return np.where(is_larger[:, None], self.explained, self.target)

    @cached_property
    def target_rms(self) -> Floats:
        """The typical size of `demand`, for each cue."""
        return rms(self.demand)

    @property
    def column_rms(self) -> float:
        """The typical norm of a column of B."""
        return self.graph.row_rms * math.sqrt(self.graph.m / self.graph.n)

    @property
    def weight_rms(self) -> float:
        """The typical size of a weight."""
        return self.graph.row_rms * math.sqrt(self.graph.m / self.graph.edge_count)

    @property
    def caution(self) -> float:
        """The share of its usual step that a protocol can take when messages come late.

        Losses that count as zero are noise in proportion to the signal, and call for less again.
        """
        return float(self.yields[0] ** 1.5 / (2 * self.hardware.lag + 1))


@dataclass(frozen=True)
class Setup:
    """A protocol's constants for one batch of cues, by the names that its kernels use.

    Parameters
    ----------
    shared : dict
        Numbers or (cues,) arrays. Every kernel finds them in `shared`.
    constraint, message : dict
        Numbers, (nodes,) arrays or (cues, nodes) arrays. Each node finds its values in `own`.
    broadcast : dict
        Like `shared`, but the pool rewrites them.
    """

    shared: Mapping[str, Any] = field(default_factory=dict)
    constraint: Mapping[str, Any] = field(default_factory=dict)
    message: Mapping[str, Any] = field(default_factory=dict)
    broadcast: Mapping[str, Any] = field(default_factory=dict)


class Protocol:
    """Two kernels, `kernel(state, inbox, own, shared, t) -> (state, sent, to_pool)`, and a set-up.

    A round runs `constraint` on every constraint node, `pool_constraints`, `message` on every
    message node, and `pool_messages`. States start at zero and `t` counts rounds from 1.
    The pool steps are optional: `pool(shared, total, t)` gets the sums of a layer's `to_pool`
    and returns the new broadcast.

    So is `plasticity(weight, constraint, message, shared, t)`, which returns an edge's new weight
    from the states at its two ends. It runs after the message kernel, before that node sends.

    Attributes
    ----------
    constraint_state, message_state : tuple of str
        The names of a node's states. They must include "residual" and "estimate" respectively.
    spikes, constraint_spikes : bool
        Whether message nodes send only -1, 0 and +1, and whether constraint nodes do.
    constraint_maxima, message_maxima : tuple of int
        The places in `to_pool` of which the pool takes the largest, and not the sum.
    patience : int
        Rounds without a smaller residual after which a run counts as settled; 0 for never.
    """

    constraint_state: ClassVar[tuple[str, ...]] = ("residual",)
    message_state: ClassVar[tuple[str, ...]] = ("estimate",)
    # The states that equal what each layer sends. Where there is none, a trace records it too.
    sends: ClassVar[tuple[str | None, str | None]] = (None, None)
    spikes: ClassVar[bool] = False
    constraint_spikes: ClassVar[bool] = False
    # If the kernels are those of single neurons: the ones that make up each node.
    neurons: ClassVar[tuple[Kind, ...]] = ()
    # Whether the kernels send the cue themselves, and the set-up reads neither r nor the weights.
    sends_cue: ClassVar[bool] = False
    # A state or constant of the message nodes. Those at which it is zero ignore their inbox, so
    # that delivery may skip them: always, or only while the broadcast value `skips_while` is set.
    listens_if: ClassVar[str | None] = None
    skips_while: ClassVar[str | None] = None
    # A broadcast value that the pool sets when a run has reached its goal.
    ends_if: ClassVar[str | None] = None
    patience: ClassVar[int] = 100
    # Internal: for an estimate that can slide along a valid message, leaving the residual at zero.
    # A method (setup, inbox, state) that gives how the last round changed it.
    last_move: ClassVar[Any] = None

    constraint_maxima: ClassVar[tuple[int, ...]] = ()
    message_maxima: ClassVar[tuple[int, ...]] = ()
    # Only an EdgeProtocol has these.
    to_messages: ClassVar[tuple[str, ...]] = ()
    to_constraints: ClassVar[tuple[str, ...]] = ()

    constraint: ClassVar[Any]
    message: ClassVar[Any]
    pool_constraints: ClassVar[Any] = None
    pool_messages: ClassVar[Any] = None
    plasticity: ClassVar[Any] = None

    @property
    def name(self) -> str:
        """What results and traces call it: the name of its class."""
        return type(self).__name__

    @property
    def anneals(self) -> bool:
        """Internal: whether its penalty falls from round to round."""
        return False

    def laid_out(self, hardware: Hardware = IDEAL) -> Protocol:
        """Internal: the protocol whose kernels run on this hardware."""
        return self

    def edge_rows(self, side: int) -> tuple[str, ...]:
        """Internal: what a constraint (0) or message (1) node finds on an edge, but its weight."""
        return ()

    def setup(self, problem: Problem) -> Setup:
        """Choose the constants. It runs in plain Python, before the first round of a cue.

        Parameters
        ----------
        problem : Problem
            The graph, the cues and the hardware.

        Returns
        -------
        Setup
            By default constraint nodes get `own.target`, and message nodes `own.weight`.
        """
        return Setup(constraint={"target": problem.target}, message={"weight": problem.weight})

    def stable_range(self, graph: Graph) -> str:
        """Say which constants are stable, for a user whose run diverged.

        Parameters
        ----------
        graph : Graph
            The one that it ran on.

        Returns
        -------
        str
        """
        return f"for most protocols a step of at most 1/L = {1 / graph.lipschitz:.4g} is stable"


class EdgeProtocol(Protocol):
    """Kernels `kernel(state, edges, own, shared, t) -> (state, to_pool)` that see each edge.

    `edges` has an array for "weight" and for each name below, with an item for each of the node's
    edges. A kernel reads what the other layer wrote, and writes in place what it sends and what
    it keeps. All start at zero, and keep their values from round to round.

    Costly arithmetic is faster in the optional `constraint_edge` and `message_edge`. After the
    node's kernel, `kernel(edge, weight, shared, t)` runs on each of its edges in SIMD, and returns
    all that this end sends and keeps there. Likewise `constraint_finish` and `message_finish` run
    on each node, as `kernel(state, own, shared, t)`, and return its state.

    Attributes
    ----------
    to_messages, to_constraints : tuple of str
        The names of the numbers that an edge carries each way.
    constraint_edge_state, message_edge_state : tuple of str
        The names of further numbers that each end keeps on each edge.
    """

    constraint_edge_state: ClassVar[tuple[str, ...]] = ()
    message_edge_state: ClassVar[tuple[str, ...]] = ()

    constraint_edge: ClassVar[Any]
    message_edge: ClassVar[Any]
    constraint_finish: ClassVar[Any]
    message_finish: ClassVar[Any]

    sends = ("residual", "estimate")

    def edge_rows(self, side: int) -> tuple[str, ...]:
        if side:
            return *self.to_messages, *self.to_constraints, *self.message_edge_state
        return *self.to_constraints, *self.to_messages, *self.constraint_edge_state
