"""The contract between a protocol and the engine."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from ..graph import Graph
from ..hardware import IDEAL, Hardware
from ..inputs import Bools, Floats, rms

# A named tuple of floats: a node's state, its own constants, or the shared ones.
Values = Any
# What a kernel returns: the new state, the number sent along the edges, the numbers for the pool.
Output = tuple[tuple[float, ...], float, tuple[float, ...]]


@dataclass(frozen=True)
class Problem:
    """What a protocol's set-up may look at: find a sparse e with B e = target, for each cue."""

    graph: Graph
    target: Floats  # (cues, m): r, as it arrived in round 0
    weight: Floats  # (cues, n): 1, or 0 where an entry is missing and so costs no penalty
    noise: Floats  # (cues,): how far B e may stay from r, as the rms over constraint nodes
    hardware: Hardware = IDEAL
    allowed: Bools | None = None  # (cues, n): for a refit, the nodes that may be non-zero
    start: Floats | None = None  # (cues, n): the estimate that an earlier stage left

    @cached_property
    def target_rms(self) -> Floats:
        """(cues,)"""
        return rms(self.target)

    @property
    def column_rms(self) -> float:
        """The typical norm of a column of B."""
        return self.graph.row_rms * math.sqrt(self.graph.m / self.graph.n)

    @property
    def caution(self) -> float:
        """The share of its usual step that a protocol can take when messages come late."""
        return 1 / (2 * self.hardware.lag + 1)


@dataclass(frozen=True)
class Setup:
    """A protocol's constants for one batch of cues, by the names that its kernels use.

    `shared` and `broadcast` hold numbers or (cues,) arrays; kernels find both in `shared`, and
    the pool rewrites the second. `constraint` and `message` hold numbers, (nodes,) arrays or
    (cues, nodes) arrays, and become each node's `own`.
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
    """

    constraint_state: ClassVar[tuple[str, ...]] = ("residual",)
    message_state: ClassVar[tuple[str, ...]] = ("estimate",)
    # The states that equal what each layer sends. Where there is none, a trace records it too.
    sends: ClassVar[tuple[str | None, str | None]] = (None, None)
    # Whether message nodes send only -1, 0 and +1.
    spikes: ClassVar[bool] = False
    # A state or constant of the message nodes. Those at which it is zero ignore their inbox, so
    # that delivery may skip them: always, or only while the broadcast value `skips_while` is set.
    listens_if: ClassVar[str | None] = None
    skips_while: ClassVar[str | None] = None
    # A broadcast value that the pool sets when a run has reached its goal.
    ends_if: ClassVar[str | None] = None
    # Rounds without a smaller residual after which a run counts as settled; 0 for never.
    patience: ClassVar[int] = 100

    constraint: ClassVar[Any]
    message: ClassVar[Any]
    pool_constraints: ClassVar[Any] = None
    pool_messages: ClassVar[Any] = None

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def anneals(self) -> bool:
        """Whether its penalty falls from round to round."""
        return False

    def setup(self, problem: Problem) -> Setup:
        """By default constraint nodes get `own.target` and message nodes `own.weight`."""
        return Setup(constraint={"target": problem.target}, message={"weight": problem.weight})

    def stable_range(self, graph: Graph) -> str:
        """What to tell a user whose run diverged."""
        return f"for most protocols a step of at most 1/L = {1 / graph.lipschitz:.4g} is stable"
